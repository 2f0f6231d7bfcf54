/* SPDX-License-Identifier: MIT */
/* The reader on iWARP and RoCE. */
#include "craft.h"

#define REQUEST "MPA ID Req Frame"
#define REPLY "MPA ID Rep Frame"
#define WRITE_RTR "\0\x0e\xc1\x40\0\0\0\1\0\0\0\0\0\0\0\0crc."
#define WRITE "\0\x11\xc1\x40\0\0\0\1\0\0\0\0\0\0\0\0abc\0crc."
#define READ_REQUEST                                                 \
	"\0\x2e\x41\x41\0\0\0\0\0\0\0\1\0\0\0\1\0\0\0\0"             \
	"sink\0\0\0\0\0\0\0\x10\0\0\0\4\0\0\0\x09\0\0\0\0\0\0\0\x20" \
	"crc."
#define READ_RESPONSE                          \
	"\0\x12\xc1\x42sink\0\0\0\0\0\0\0\x10" \
	"datacrc."
/* The address 0x20 and the key 9, to be followed by a length. */
#define RETH "\0\0\0\0\0\0\0\x20\0\0\0\x09"
#define AETH "\0\0\0\0"

enum {
	FIRST,
	MIDDLE,
	LAST,
	ONLY = 4,
	ONLY_IMMEDIATE,
	WRITE_ONLY = 10,
	READ = 12,
	RESPONSE_FIRST,
	RESPONSE_MIDDLE,
	RESPONSE_LAST,
	RESPONSE_ONLY,
	ACK,
	FETCH_ADD = 20,
	UNRELIABLE = 32
};

static size_t segment_size;
static uint32_t queue_pairs[SIDES];

static void stream(enum side from, const void *bytes, size_t size)
{
	for (size_t at = 0; at < size; at += segment_size)
		tcp(from, PUSH, (const char *)bytes + at,
		    size - at < segment_size ? size - at : segment_size);
}

static void untagged(enum side from, uint8_t opcode, bool last, uint32_t offset, const char *text)
{
	uint8_t fpdu[64] = { [2] = last ? 0x41 : 0x01, [3] = 0x40 | opcode };
	size_t size = strlen(text);

	put_be(fpdu, 18 + size, 2);
	put_be(fpdu + 16, offset, 4);
	memcpy(fpdu + 20, text, size + 1);
	stream(from, fpdu, 24 + ((size + 3) & ~3U));
}

static void begin_iwarp(const char *reply, size_t size)
{
	begin(LINK_RAW);
	segment_size = 1000;
	stream(C, BYTES(REQUEST "\x10\2\0\4\xc0\1\xc0\1"));
	stream(S, reply, size);
}

static void iwarp_in_segments_of_any_size(void **state)
{
	for (segment_size = 1; segment_size < 32; segment_size++) {
		begin(LINK_RAW);
		craft.options.banner = true;
		stream(C, BYTES(REQUEST "\x10\2\0\6\x80\1\xc0\1hi"));
		stream(S, BYTES(REPLY "\x10\2\0\x09\x80\1\x80\1hello"));
		stream(C, BYTES(WRITE_RTR));
		untagged(S, 3, false, 0, "joi");
		stream(S, BYTES(WRITE));
		untagged(S, 3, true, 3, "ned");
		stream(C, BYTES(READ_REQUEST));
		untagged(C, 8, true, 0, "imm.....");
		stream(S, BYTES(READ_RESPONSE));
		untagged(C, 5, true, 0, "");
		expect("iwarp", "<write 1@0:abc<joined>write 0@0:!696d6d2e>read 9@20:data>");
		assert_string_equal(outcome.private_data[C], "hi");
		assert_string_equal(outcome.private_data[S], "hello");
	}
}

static void iwarp_send_as_rtr(void **state)
{
	begin_iwarp(BYTES(REPLY "\x10\2\0\4\xc0\1\0\1"));
	untagged(C, 3, true, 0, "");
	expect("", "");
	untagged(C, 3, true, 0, "");
	expect("iwarp", ">");
}

static void iwarp_revision_1(void **state)
{
	begin_iwarp(BYTES(REPLY "\0\1\0\5hello"));
	untagged(C, 3, true, 0, "");
	untagged(S, 3, false, 0, "half");
	expect_cut(">", "inside a message of the server");
	assert_string_equal(outcome.private_data[S], "hello");
}

static void iwarp_flaws(void **state)
{
	begin_iwarp(BYTES(REPLY "\0\1\0\0"));
	untagged(C, 3, true, 5, "late");
	expect_flaw("", "a hole in a Send");
	begin_iwarp(BYTES(REPLY "\0\1\0\0"));
	untagged(C, 3, true, 1 << 30, "x");
	expect_flaw("", "over 1 GiB");
	begin_iwarp(BYTES(REPLY "\0\1\0\0"));
	say(C, "no frame looks anything like it");
	expect_flaw("", "malformed iWARP frame");
	begin_iwarp(BYTES(REPLY "\0\1\0\0"));
	stream(S, BYTES(READ_RESPONSE));
	expect_flaw("", "fits no request");
	begin_iwarp(BYTES(REPLY "\0\1\2\1"));
	expect_flaw("", "start-up frame");
}

static void iwarp_refusal(void **state)
{
	begin_iwarp(BYTES(REPLY "\x20\1\0\0"));
	expect("", "");
	assert_int_equal(outcome.census.refused, 1);
	assert_int_equal(outcome.census.refusals->kind, KIND_IWARP);
}

static void roce_to(enum side from, uint32_t queue_pair, uint8_t opcode, uint32_t psn,
		    const void *data, size_t size)
{
	uint8_t bytes[300] = { opcode, (-size & 3) << 4 };

	put_be(bytes + 5, queue_pair, 3);
	put_be(bytes + 9, psn, 3);
	memcpy(bytes + 12, data, size);
	udp(from, bytes, 16 + size + (-size & 3));
}

static void roce(enum side from, uint8_t opcode, uint32_t psn, const void *data, size_t size)
{
	roce_to(from, queue_pairs[!from], opcode, psn, data, size);
}

static void acknowledge(enum side from, uint32_t psn)
{
	roce(from, ACK, psn, BYTES("\0\0\0\0"));
}

static void begin_roce(void)
{
	begin(LINK_RAW);
	craft.ports[C] = craft.ports[S] = 4791;
	queue_pairs[C] = 17;
	queue_pairs[S] = 18;
}

/* With an MTU of 1024. */
static void connect_roce(uint32_t id, uint32_t client_psn, uint32_t server_psn)
{
	uint8_t req[264] = {
		[9] = 7, [25] = 0x10, [44] = 1, [82] = 0x30, [208] = 'h', [209] = 'i'
	};
	uint8_t rep[264] = { [9] = 7, [25] = 0x13, [68] = 'h', [69] = 'o' };

	put_be(req + 32, id, 4);
	put_be(req + 46, 1235, 2);
	put_be(req + 64, queue_pairs[C], 3);
	put_be(req + 76, server_psn, 3);
	put_be(rep + 36, id, 4);
	put_be(rep + 44, queue_pairs[S], 3);
	put_be(rep + 52, client_psn, 3);
	roce_to(C, 1, 100, 0, req, sizeof(req));
	roce_to(S, 1, 100, 0, rep, sizeof(rep));
}

static void roce_sends(void **state)
{
	begin_roce();
	connect_roce(1, 0xfffffe, 50);
	roce(S, ONLY_IMMEDIATE, 50, BYTES("imm.banner"));
	connect_roce(1, 0xfffffe, 50);
	roce(C, FIRST, 0xfffffe, BYTES("abcd"));
	roce(C, LAST, 0, BYTES("i"));
	roce(C, FIRST, 0xfffffe, BYTES("abcd"));
	roce(C, MIDDLE, 0xffffff, BYTES("efgh"));
	roce(C, LAST, 0, BYTES("i"));
	acknowledge(S, 0);
	roce(C, WRITE_ONLY, 1, BYTES(RETH "\0\0\0\1x"));
	roce(C, ONLY, 2, BYTES(""));
	expect("roce", "<banner!696d6d2e>abcdefghi>write 9@20:x>");
	assert_int_equal(port_of(S), 1235);
	assert_string_equal(outcome.private_data[C], "hi");
	assert_string_equal(outcome.private_data[S], "ho");
	roce(C, FIRST, 3, BYTES("half"));
	expect_cut("<banner!696d6d2e>abcdefghi>write 9@20:x>", "inside a message of the client");
}

static void roce_reads_take_several_psns(void **state)
{
	for (int cm = 0; cm < 2; cm++) {
		begin_roce();
		if (cm)
			connect_roce(1, 10, 0);
		roce(C, READ, 10, BYTES(RETH "\0\0\x0c\0"));
		roce(C, ONLY, 13, BYTES("a"));
		expect("roce", ">read 9@20:+3072>a");
	}
}

static void roce_read_that_is_asked_for_again(void **state)
{
	begin_roce();
	connect_roce(1, 10, 0);
	roce(C, READ, 10, BYTES(RETH "\0\0\0\x0c"));
	roce(C, ONLY, 13, BYTES("ask"));
	roce(S, RESPONSE_FIRST, 10, BYTES(AETH "abcd"));
	roce(S, ONLY, 0, BYTES("answer"));
	roce(S, RESPONSE_LAST, 12, BYTES(AETH "ijkl"));
	roce(C, READ, 11, BYTES("\0\0\0\0\0\0\0\x24\0\0\0\x09\0\0\0\x08"));
	roce(S, RESPONSE_FIRST, 11, BYTES(AETH "efgh"));
	roce(S, RESPONSE_LAST, 12, BYTES(AETH "ijkl"));
	roce(C, FETCH_ADD, 14, BYTES(RETH "addend..compare."));
	expect("roce", ">read 9@20:abcdefghijkl>ask<answer>atomic 9@20:");
}

static void roce_out_of_order_in_the_file(void **state)
{
	for (int cm = 0; cm < 2; cm++) {
		begin_roce();
		if (cm)
			connect_roce(1, 10, 0);
		roce(C, ONLY, 11, BYTES("b"));
		roce(C, ONLY, 10, BYTES("a"));
		acknowledge(S, 12);
		roce(S, ONLY, 0, BYTES("answer"));
		roce(C, ONLY, 12, BYTES("c"));
		expect("roce", ">a>b>c<answer");
	}
}

static void roce_loss_on_the_network_is_no_hole(void **state)
{
	begin_roce();
	connect_roce(1, 10, 0);
	roce(C, ONLY, 10, BYTES("a"));
	acknowledge(S, 10);
	roce(C, ONLY, 12, BYTES("c"));
	expect_cut(">a", "PSN 11 is still awaited");
}

static void unreliable_connections(void **state)
{
	begin_roce();
	roce(C, UNRELIABLE | FIRST, 10, BYTES("abcd"));
	roce(C, UNRELIABLE | LAST, 11, BYTES("e"));
	roce(S, UNRELIABLE | WRITE_ONLY, 70, BYTES(RETH "\0\0\0\1x"));
	expect("roce", ">abcde<write 9@20:x");
	assert_true(noted(NOTE_PAIRING_GUESSED));
	roce(C, UNRELIABLE | ONLY, 13, BYTES("after a loss"));
	expect_flaw(">abcde<write 9@20:x", "PSN 12 is missing");
}

static void roce_holes(void **state)
{
	begin_roce();
	connect_roce(1, 10, 0);
	roce(C, ONLY, 11, BYTES("b"));
	expect_flaw("", "PSN 10 is missing");
	acknowledge(S, 11);
	roce(S, ONLY, 0, BYTES("never reached"));
	expect_flaw("", "a hole in the client's stream");

	begin_roce();
	roce(C, ONLY, 10, BYTES("a"));
	acknowledge(S, 10);
	acknowledge(S, 11);
	expect_flaw(">a", "PSN 11 is missing");
}

static void roce_pairs_without_the_cm(void **state)
{
	begin_roce();
	roce(C, LAST, 9, BYTES("the end of an earlier one"));
	roce(C, ONLY, 10, BYTES("a"));
	roce_to(C, 28, ONLY, 500, BYTES("x"));
	acknowledge(S, 10);
	roce_to(S, 27, ONLY, 700, BYTES("y"));
	roce(S, ONLY, 90, BYTES("b"));
	expect("roce", ">a<b");
	assert_false(noted(NOTE_PAIRING_GUESSED));
	craft.options.stream = 2;
	expect("roce", ">x<y");
	assert_true(noted(NOTE_PAIRING_GUESSED));
}

static void roce_pairs_that_cannot_be_told_apart_stay_apart(void **state)
{
	begin_roce();
	roce_to(C, 18, ONLY, 0, BYTES("a"));
	roce_to(C, 28, ONLY, 0, BYTES("x"));
	roce_to(S, 27, ACK, 0, BYTES(AETH));
	roce_to(S, 17, ACK, 0, BYTES(AETH));
	roce_to(S, 27, ONLY, 0, BYTES("y"));
	roce_to(S, 17, ONLY, 0, BYTES("b"));
	expect("roce", ">a");
	assert_true(noted(NOTE_UNPAIRED));
	assert_int_equal(outcome.listed, 4);
}

static void roce_refusal(void **state)
{
	uint8_t req[264] = { [9] = 7, [25] = 0x10, [35] = 5, [44] = 1, [47] = 99 };
	uint8_t rej[264] = { [9] = 7, [25] = 0x12, [39] = 5 };

	begin_roce();
	roce_to(C, 1, 100, 0, req, sizeof(req));
	roce_to(S, 1, 100, 0, rej, sizeof(rej));
	expect("", "");
	assert_int_equal(outcome.census.refused, 1);
	assert_int_equal(outcome.census.refusals->addresses[S].port, 99);
}

static void roce_queue_pairs_used_again(void **state)
{
	begin_roce();
	connect_roce(1, 10, 0);
	roce(C, ONLY, 10, BYTES("a"));
	connect_roce(2, 5, 0);
	roce(C, ONLY, 5, BYTES("b"));
	expect("roce", ">a");
	craft.options.stream = 2;
	expect("roce", ">b");
	/* This time the file lacks the CM's messages. */
	roce(C, ONLY, 0xd00000, BYTES("c"));
	craft.options.stream = 3;
	expect("roce", ">c");
	/* And this time the PSN is the same as well, but the bytes are not. */
	roce(C, ONLY, 0xd00000, BYTES("c"));
	roce(C, ONLY, 0xd00000, BYTES("d"));
	craft.options.stream = 4;
	expect("roce", ">d");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(iwarp_in_segments_of_any_size),
		cmocka_unit_test(iwarp_send_as_rtr),
		cmocka_unit_test(iwarp_revision_1),
		cmocka_unit_test(iwarp_flaws),
		cmocka_unit_test(roce_sends),
		cmocka_unit_test(roce_reads_take_several_psns),
		cmocka_unit_test(iwarp_refusal),
		cmocka_unit_test(roce_read_that_is_asked_for_again),
		cmocka_unit_test(roce_out_of_order_in_the_file),
		cmocka_unit_test(roce_loss_on_the_network_is_no_hole),
		cmocka_unit_test(unreliable_connections),
		cmocka_unit_test(roce_pairs_that_cannot_be_told_apart_stay_apart),
		cmocka_unit_test(roce_refusal),
		cmocka_unit_test(roce_holes),
		cmocka_unit_test(roce_pairs_without_the_cm),
		cmocka_unit_test(roce_queue_pairs_used_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
