/* SPDX-License-Identifier: MIT */
/*
 * capture-dump FILE list | client STREAM | server STREAM
 * Lists the conversations, or writes the messages of one side, joined, to stdout.
 */
#include "capture/reader.h"
#include "common/message.h"

#include <errno.h>
#include <inttypes.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>

static void print_party(const struct party *party)
{
	char host[NI_MAXHOST] = "?", port[NI_MAXSERV] = "?";

	getnameinfo((const void *)&party->address, sizeof(party->address), host, sizeof(host), port,
		    sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	printf(" %s:%s %" PRIu64 " %" PRIu64 "%s", host, port, party->messages, party->bytes,
	       party->first_truncated ? " truncated" : "");
}

static void list(const struct reader *reader)
{
	const struct conversation *c;

	for (unsigned int number = 1; (c = reader_conversation(reader, number)); number++) {
		printf("%u %s", number, c->kind);
		print_party(&c->parties[SIDE_CLIENT]);
		print_party(&c->parties[SIDE_SERVER]);
		printf("%s%s\n", *c->flaw ? " " : "", c->flaw);
	}
}

int main(int argc, char **argv)
{
	struct reader_options options = { .survey = argc == 3 };
	struct capture_message m;
	struct reader *reader;
	enum side side;
	int err;

	tool_init("capture-dump");
	if (argc != 3 && argc != 4)
		return tool_error(EINVAL, "usage: FILE list | client STREAM | server STREAM");
	side = strcmp(argv[2], "server") ? SIDE_CLIENT : SIDE_SERVER;
	if (!options.survey)
		options.stream = strtoul(argv[3], NULL, 10);
	err = reader_open(&reader, argv[1], &options);
	if (err)
		return err;
	while (!(err = reader_next(reader, &m)) && m.conversation)
		if (m.data && m.from == side)
			fwrite(m.data, 1, m.stored, stdout);
	if (options.survey)
		list(reader);
	if (!err && reader_cut(reader))
		err = tool_error(ENODATA, "%s", reader_cut(reader));
	reader_close(reader);
	return err;
}
