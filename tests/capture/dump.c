/* SPDX-License-Identifier: MIT */
/*
 * capture-dump FILE list | events | client STREAM | server STREAM
 * Lists the conversations, or all their events; or writes the messages of one side, joined.
 */
#include "capture/reader.h"
#include "common/message.h"
#include "iwarp/codec.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_party(const struct party *party)
{
	printf(" %s:%u %" PRIu64 " %" PRIu64 "%s", party->address.host, party->address.port,
	       party->counts[EVENT_SEND], party->bytes[EVENT_SEND],
	       party->first_truncated ? " truncated" : "");
}

static void list(const struct reader *reader)
{
	const struct conversation *c;

	for (unsigned int number = 1; (c = reader_conversation(reader, number)); number++) {
		printf("%u %s", number, kind_name(c->kind));
		print_party(&c->parties[SIDE_CLIENT]);
		print_party(&c->parties[SIDE_SERVER]);
		printf("%s%s\n", *c->why ? " " : "", c->why);
	}
}

/* The stream, the side, the type, the size, a CRC of the data, and any address and immediate. */
static void print_event(const struct capture_event *e)
{
	printf("%u %s %s %u %08x", e->conversation->number, side_name(e->from), event_name(e->type),
	       e->size, crc32c(0, e->data, e->stored));
	if (e->type != EVENT_SEND)
		printf(" %x@%" PRIx64, e->key, e->address);
	if (e->has_immediate)
		printf(" +%x", e->immediate);
	putchar('\n');
}

static int ending_of(const struct reader *reader, unsigned int stream)
{
	const struct conversation *c = reader_conversation(reader, stream);

	if (reader_cut(reader))
		return tool_error(ENODATA, "%s", reader_cut(reader));
	if (c && c->ending != ENDING_CLEAN)
		return tool_error(c->ending == ENDING_CUT ? ENODATA : EINVAL, "%s", c->why);
	return 0;
}

int main(int argc, char **argv)
{
	struct reader_options options = { 0 };
	struct capture_event e;
	struct reader *reader;
	int err;

	tool_init("capture-dump");
	if (argc != 3 && argc != 4)
		return tool_error(EINVAL,
				  "usage: FILE list | events | client STREAM | server STREAM");
	if (argc == 4)
		options.stream = strtoul(argv[3], NULL, 10);
	else
		options.selection = strcmp(argv[2], "list") ? SELECT_ALL : SELECT_NONE;
	err = reader_open(&reader, (const char *const *)argv + 1, 1, &options);
	if (err)
		return err;
	while (!(err = reader_next(reader, &e)) && e.conversation) {
		if (options.selection == SELECT_ALL)
			print_event(&e);
		else if (e.type == EVENT_SEND && !strcmp(argv[2], side_name(e.from)))
			fwrite(e.data, 1, e.stored, stdout);
	}
	if (options.selection == SELECT_NONE)
		list(reader);
	err = err ?: ending_of(reader, options.stream);
	reader_close(reader);
	return err;
}
