/* SPDX-License-Identifier: MIT */
/* The lines of the log, and what the reason of an access fault names. */
#include <fcntl.h>
#include <inttypes.h>
#include <regex.h>

#include "reader.h"

#define TIME "[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\\.[0-9]{6}Z"
#define TEXT_SIZE 4096

static void assert_matches(const char *text, const char *pattern)
{
	regex_t compiled;
	int result;

	assert_ok(regcomp(&compiled, pattern, REG_EXTENDED | REG_NEWLINE | REG_NOSUB));
	result = regexec(&compiled, text, 0, NULL, 0);
	regfree(&compiled);
	if (result)
		fail_msg("no match for %s in:\n%s", pattern, text);
}

TEST(a_line_has_the_time_the_process_the_serial_and_the_peer)
{
	char path[100], pattern[300], text[TEXT_SIZE] = "";
	uint64_t listener, child;
	unsigned int port;
	time_t now = time(NULL);
	struct tm logged = { 0 };
	struct pair p;

	snprintf(path, sizeof(path), "%s/log", directory_new());
	setenv("VAHANA_LOG_FILE", path, 1);
	p = pair_new(&(msk_trans_attr_t){ .debug = MSK_DEBUG_EVENT });
	listener = serial_of(p.listener);
	child = serial_of(p.server);
	port = ntohs(msk_get_dst_port(p.server->t));
	destroy(p.server);
	destroy(p.client);
	destroy(p.listener);
	unsetenv("VAHANA_LOG_FILE");
	assert_true(read(owned_descriptor(open(path, O_RDONLY)), text, sizeof(text) - 1) > 0);
	snprintf(pattern, sizeof(pattern),
		 "^vahana: " TIME " pid %d listener %" PRIu64 ": listening on ", getpid(),
		 listener);
	assert_matches(text, pattern);
	snprintf(pattern, sizeof(pattern),
		 "^vahana: " TIME " pid %d conn %" PRIu64 " peer %s:%u: closed by this side$",
		 getpid(), child, test_address(), port);
	assert_matches(text, pattern);
	assert_non_null(strptime(text, "vahana: %Y-%m-%dT%H:%M:%S", &logged));
	assert_true(timegm(&logged) >= now && timegm(&logged) <= time(NULL) + 1);
	snprintf(pattern, sizeof(pattern), " conn [0-9]+ peer %s:%s: connected with ",
		 test_address(), p.listener->port);
	assert_matches(text, pattern);
}

TEST(serial_numbers_are_not_used_again_and_cannot_be_set)
{
	struct end *first = end_new(NULL, 0, "1");
	uint64_t serial = serial_of(first);

	assert_int_equal(msk_set_option(first->t, MSK_OPT_SERIAL, 1), EINVAL);
	destroy(first);
	assert_int_equal(serial_of(end_new(NULL, 0, "1")), serial + 1);
}

static void keep_line(int bit, const char *line, void *kept)
{
	snprintf(kept, TEXT_SIZE, "%s", line);
}

TEST(a_callback_gets_its_lines_in_the_released_form)
{
	struct end *listener = end_new(&(msk_trans_attr_t){ .debug = MSK_DEBUG_EVENT }, 1, "0");
	char *kept = scratch(TEXT_SIZE), expected[100];

	msk_set_log_callback(keep_line, kept);
	bind_listener(listener);
	msk_set_log_callback(NULL, NULL);
	listener->t->debug = 0;
	snprintf(expected, sizeof(expected), "vahana: %p: listening on %s:%s", (void *)listener->t,
		 test_address(), listener->port);
	assert_string_equal(kept, expected);
}

static void assert_reason_names(const struct end *end, uint32_t key, uint64_t address,
				uint32_t length)
{
	const char *reason;
	char pattern[100];

	eventually(end->disconnects);
	msk_get_reason(end->t, &reason);
	snprintf(pattern, sizeof(pattern), ": key %#x, address %#" PRIx64 ", length %u$", key,
		 address, length);
	assert_matches(reason, pattern);
}

static void try_forbidden(int (*post)(struct op *op, const struct op *remote))
{
	struct pair p = pair_new(NULL);
	struct op *op = ops_new(p.client, 1, 24);
	struct op *remote = ops_with_access(p.server, 1, 24, IBV_ACCESS_LOCAL_WRITE);
	msk_rloc_t rloc = op_rloc(remote);

	skip_on_iwarp("an iWARP device does not say which access its peer has refused");
	assert_ok(post(op, remote));
	assert_reason_names(p.client, rloc.rkey, rloc.raddr, 24);
	if (!on_verbs())
		assert_reason_names(p.server, rloc.rkey, rloc.raddr, 24);
}

TEST(a_forbidden_write_is_named_by_key_address_and_length)
{
	try_forbidden(post_write);
}

TEST(a_forbidden_read_is_named_by_key_address_and_length)
{
	try_forbidden(post_read);
}

TEST(a_buffer_that_cannot_be_written_is_named_too)
{
	struct pair p = pair_new(NULL);
	struct op *sink = ops_with_access(p.client, 1, 24, 0);

	skip_on_iwarp("siw refuses the post of such a read");
	assert_ok(post_read(sink, ops_new(p.server, 1, 24)));
	assert_reason_names(p.client, sink->d.mr->lkey, (uintptr_t)sink->d.data, 24);
}
