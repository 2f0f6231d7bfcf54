/* SPDX-License-Identifier: MIT */
/* A libFuzzer target for the capture reader: a survey of the file, and then its messages. */
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "../../tools/capture/reader.h"
#include "../../tools/common/message.h"

static void read_through(const uint8_t *data, size_t size, const struct reader_options *options)
{
	FILE *file = fmemopen((void *)data, size, "r");
	struct capture_message m;
	struct reader *reader;

	if (!file || reader_open_stream(&reader, file, "input", options))
		return;
	while (!reader_next(reader, &m) && m.conversation) {
		const struct party *party = &m.conversation->parties[m.from];

		assert(m.stored <= m.size && m.size <= party->largest &&
		       m.size <= CAPTURE_MAX_MESSAGE);
		/* The sanitizer checks that all of it is there. */
		if (!options->survey && m.stored)
			assert(memchr(m.data, m.data[m.stored - 1], m.stored));
	}
	reader_cut(reader);
	reader_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* The time zone in a pcap file's header, which nothing uses. */
	int choice = size > 8 ? data[8] : 0;
	struct reader_options options = { (enum framing)(choice & 3), choice & 4, true,
					  choice >> 3 & 3 };

	tool_init("fuzz");
	read_through(data, size, &options);
	options.survey = false;
	read_through(data, size, &options);
	return 0;
}
