/* SPDX-License-Identifier: MIT */
/* A libFuzzer target for the capture reader: a survey, then the events, and a plan for them. */
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../tools/capture/reader.h"
#include "../../tools/common/message.h"
#include "../../tools/rreplay/memory/plan.h"

static void check_event(const struct capture_event *e)
{
	assert(e->stored <= e->size && e->size <= CAPTURE_MAX_MESSAGE);
	assert(e->type != EVENT_SEND || e->size <= e->conversation->parties[e->from].largest);
	/* The sanitizer checks that all of it is there. */
	if (e->stored)
		assert(memchr(e->data, e->data[e->stored - 1], e->stored));
}

static void plan(struct script *script, struct spool *spool, enum side side)
{
	struct plan plan = { .obstacle = NONE };

	assert(!spool_map(spool));
	script_attach(script, spool);
	if (script->count && !plan_regions(&plan, script) && plan.obstacle == NONE)
		assert(!plan_stand_ins(&plan, script, side));
	for (uint32_t i = 0; i < script->count; i++)
		for (uint32_t f = script->steps[i].first_field; f != NONE; f = plan.fields[f].next)
			assert(plan.fields[f].offset + plan.fields[f].size <=
			       script->steps[i].event.stored);
	plan_clear(&plan, script);
}

static void read_through(const char *path, const struct reader_options *options)
{
	struct script script = { 0 };
	struct spool spool = { 0 };
	const struct census *census;
	struct capture_event e;
	struct reader *reader;
	uint64_t skipped = 0;

	assert(!reader_open(&reader, &path, 1, options));
	while (!reader_next(reader, &e) && e.conversation) {
		check_event(&e);
		if (kind_is_rdma(e.conversation->kind) && e.type != EVENT_ATOMIC)
			assert(!script_add(&script, &spool, &e));
	}
	census = reader_census(reader);
	for (enum skip skip = 0; skip < SKIPS; skip++) {
		assert(census->skipped[skip] <= census->packets);
		skipped += census->skipped[skip];
	}
	assert(skipped <= census->packets);
	plan(&script, &spool, (enum side)options->banner);
	script_free(&script);
	spool_close(&spool);
	reader_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	/* The time zone in a pcap file's header, which nothing uses. */
	int choice = size > 8 ? data[8] : 0;
	struct reader_options options = { (enum framing)(choice & 3), choice & 4, SELECT_NONE,
					  choice >> 3 & 3 };
	int fd = memfd_create("input", 0);
	char path[32];

	tool_init("fuzz");
	assert(fd >= 0 && write(fd, data, size) == (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	read_through(path, &options);
	options.selection = SELECT_ONE;
	read_through(path, &options);
	close(fd);
	return 0;
}
