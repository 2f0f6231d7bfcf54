/* SPDX-License-Identifier: MIT */
/* The reader on TCP: reassembly, framing, and its bounds. */
#include "craft.h"

#define TVERSION "\x0b\0\0\0\x64\xff\xffvers"
#define TCLUNK "\x0b\0\0\0\x78\1\0fid1"
#define RCLUNK "\x07\0\0\0\x79\1\0"

static void connected(void)
{
	begin(LINK_RAW);
	handshake();
}

static void disorder_across_the_wrap(void **state)
{
	for (uint32_t base = UINT32_MAX - 12; base != 2; base++) {
		begin(LINK_RAW);
		craft.seq[C] = base - 1;
		handshake();
		tcp_at(C, base + 8, PUSH, BYTES("ijkl"));
		tcp_at(C, base + 3, TH_ACK, BYTES("defghi"));
		tcp_at(C, base + 8, PUSH, BYTES("ijkl"));
		tcp_at(C, base - 1, TH_SYN, BYTES(""));
		tcp_at(C, base, TH_ACK, BYTES("abcd"));
		tcp_at(C, base, PUSH, BYTES("abcd"));
		tcp_at(C, base + 10, PUSH, BYTES("klmn"));
		expect("tcp/push", ">abcdefghijkl>mn");
	}
}

static void an_answer_waits_for_its_request(void **state)
{
	connected();
	craft.lose = true;
	say(C, "question");
	say(S, "answer");
	expect_flaw("", "a hole in the client's stream: 8 bytes are missing at offset 0");
	craft.seq[S] -= 6;
	tcp_at(C, craft.seq[C] - 8, PUSH, BYTES("question"));
	expect("tcp/push", ">question<answer");
}

static void holes(void **state)
{
	connected();
	say(S, "greeting");
	craft.lose = true;
	say(S, "two");
	say(S, "three");
	expect_flaw("<greeting", "a hole in the server's stream: 3 bytes are missing at offset 8");
	/* It might have been filled after the cut. */
	say(S, "four");
	craft.cut = 1;
	expect_cut("<greeting", "inside a record");

	connected();
	say(C, "a");
	craft.lose = true;
	say(C, "b");
	tcp(C, TH_FIN | TH_ACK, BYTES(""));
	expect_flaw(">a", "1 bytes are missing");
}

static void a_lost_fin_is_no_hole(void **state)
{
	connected();
	say(C, "a");
	craft.lose = true;
	tcp(C, TH_FIN | TH_ACK, BYTES(""));
	tcp(S, TH_FIN | TH_ACK, BYTES(""));
	tcp(C, TH_ACK, BYTES(""));
	expect("tcp/push", ">a");
}

static void no_handshake(void **state)
{
	begin(LINK_RAW);
	tcp_at(C, craft.seq[C] + 3, PUSH, BYTES("def"));
	tcp_at(C, craft.seq[C], TH_ACK, BYTES("abc"));
	craft.seq[C] += 6;
	say(S, "ok");
	say(C, "bye");
	expect("tcp/push", ">abcdef<ok>bye");
	craft.options.banner = true;
	expect("tcp/push", "<abcdef>ok<bye");
	assert_int_equal(port_of(C), 564);
}

static void the_file_outranks_banner(void **state)
{
	connected();
	say(C, "a");
	craft.options.banner = true;
	expect("tcp/push", ">a");

	begin(LINK_RAW);
	tcp(S, PUSH, BYTES(RCLUNK));
	tcp(C, PUSH, BYTES(TCLUNK));
	expect("tcp/9p", "<....y..>....x..fid1");
	assert_int_equal(port_of(S), 564);
}

static void framings(void **state)
{
	connected();
	tcp(C, TH_ACK, BYTES(TVERSION "\x0b\0"));
	tcp(C, PUSH, BYTES("\0\0\x78\1\0fid1"));
	expect("tcp/9p", ">....d..vers>....x..fid1");
	craft.options.framing = FRAMING_PUSH;
	expect("tcp/push", ">....d..vers....x..fid1");
	craft.options.framing = FRAMING_SEGMENT;
	expect("tcp/segment", ">....d..vers..>..x..fid1");
}

static void detection_survives_tiny_segments(void **state)
{
	connected();
	for (size_t i = 0; i < sizeof(TVERSION) - 1; i++)
		tcp(C, PUSH, &TVERSION[i], 1);
	expect("tcp/9p", ">....d..vers");

	connected();
	say(C, "M");
	say(C, "PA");
	say(C, " is not what this is");
	expect("tcp/push", ">M>PA> is not what this is");
}

static void impossible_9p_sizes(void **state)
{
	connected();
	tcp(C, PUSH, BYTES(TVERSION "\1\0\0\x40"));
	expect_flaw(">....d..vers", "over 1 GiB");
	connected();
	tcp(C, PUSH, BYTES(TVERSION "\0\0\0\x40"));
	expect_cut(">....d..vers", "inside a message of the client");
	tcp(S, PUSH, BYTES("\6\0\0\0"));
	expect_flaw(">....d..vers", "not 9P");
}

static void truncated_9p(void **state)
{
	connected();
	craft.snapshot = 48;
	tcp(C, PUSH, BYTES(TVERSION));
	expect("tcp/9p", ">....d..v+3");
	tcp(C, PUSH, BYTES(TCLUNK TCLUNK));
	expect_flaw(">....d..v+3>....x..f+3", "length of a message is lost");
}

static void fin_ends_a_message(void **state)
{
	connected();
	tcp(S, TH_ACK, BYTES("no push here"));
	expect("tcp/push", "<no push here");
	assert_true(noted(NOTE_OPEN_END));
	tcp(S, TH_FIN | TH_ACK, BYTES(""));
	expect("tcp/push", "<no push here");
	assert_false(noted(NOTE_OPEN_END));
}

static void an_answer_or_a_reset_ends_a_message(void **state)
{
	connected();
	tcp(C, TH_ACK, BYTES("first "));
	tcp(C, TH_ACK, BYTES("quest."));
	tcp(S, TH_ACK, BYTES("answer"));
	tcp(C, TH_ACK, BYTES("second"));
	tcp(S, TH_ACK, BYTES("last"));
	tcp(C, TH_RST | TH_ACK, BYTES(""));
	expect("tcp/push", ">first quest.<answer>second<last");
	assert_int_equal(outcome.chosen.notes, 0);
}

static void both_may_speak_at_once(void **state)
{
	connected();
	say(C, "hi");
	tcp(C, TH_ACK, BYTES("a full one, "));
	say(S, "meanwhile");
	say(C, "the rest");
	expect("tcp/push", ">hi<meanwhile>a full one, the rest");
}

static void a_keepalive_is_no_message(void **state)
{
	begin(LINK_RAW);
	tcp_at(S, craft.seq[S] - 1, TH_ACK, BYTES("?"));
	tcp(C, TH_ACK, BYTES(""));
	say(C, "question");
	say(S, "answer");
	tcp_at(S, craft.seq[S] - 1, TH_ACK, BYTES("?"));
	expect("tcp/push", ">question<answer");
	assert_int_equal(outcome.census.skipped[SKIP_KEEPALIVE], 2);
}

static void ports_tell_the_roles(void **state)
{
	static const uint16_t pairs[][2] = {
		{ 40000, 445 }, { 800, 2049 }, { 2000, 80 }, { 50000, 8080 }
	};

	for (size_t i = 0; i < sizeof(pairs) / sizeof(*pairs); i++) {
		begin(LINK_RAW);
		memcpy(craft.ports, pairs[i], sizeof(craft.ports));
		say(S, "late answer");
		say(C, "next");
		expect("tcp/push", "<late answer>next");
		assert_int_equal(outcome.chosen.notes, 1U << NOTE_MID_STREAM);
	}
	begin(LINK_RAW);
	craft.ports[S] = 50000;
	say(S, "who knows");
	expect("tcp/push", ">who knows");
	assert_true(noted(NOTE_ROLES_GUESSED));
}

static void a_header_alone_does_not_make_9p(void **state)
{
	static const char tls[700] = "\x17\3\1\0\x20xxxxxxxxxxxxxxxx";

	for (int syn = 0; syn < 2; syn++) {
		begin(LINK_RAW);
		craft.ports[S] = 443;
		if (syn)
			handshake();
		tcp(C, PUSH, tls, sizeof(tls));
		expect("tcp/push", ">.... xxxxxxxxxxxxxxxx...........");
	}
	/*
	 * It has its own size and the type of a Tclunk, which however has one field of four bytes.
	 */
	begin(LINK_RAW);
	craft.ports[S] = 27017;
	tcp(C, PUSH, BYTES("\x0c\0\0\0\x78\0\0mongo"));
	expect("tcp/push", ">....x..mongo");
}

static void ninep_is_found_in_mid_message(void **state)
{
	begin(LINK_RAW);
	craft.ports[S] = 50000;
	tcp(S, TH_ACK, BYTES("the middle of a long Rread, "));
	tcp(S, PUSH, BYTES("and its end" RCLUNK));
	tcp(C, PUSH, BYTES(TCLUNK));
	expect("tcp/9p", "<....y..>....x..fid1");
	assert_int_equal(port_of(S), 50000);
	assert_true(noted(NOTE_PARTIAL_START) && !noted(NOTE_ROLES_GUESSED));
	assert_int_equal(outcome.census.skipped[SKIP_EARLY], 1);
}

static void a_straggler_from_before_the_capture_is_no_hole(void **state)
{
	begin(LINK_RAW);
	say(C, "new");
	tcp_at(C, craft.seq[C] - 100, PUSH, BYTES("sent again"));
	say(S, "ok");
	expect("tcp/push", ">new<ok");
	assert_int_equal(outcome.census.skipped[SKIP_EARLY], 1);
}

/* The capture has the first 23 bytes of a Twrite of 33. */
static void a_gap_is_a_hole_once_it_goes_beyond_the_first_message(void **state)
{
	for (uint32_t gap = 10; gap <= 11; gap++) {
		begin(LINK_RAW);
		tcp(C, TH_ACK, BYTES("\x21\0\0\0\x76\1\0fid1offset..\x0a\0\0\0"));
		craft.seq[C] += gap;
		tcp(C, PUSH, BYTES(TCLUNK));
		tcp(S, PUSH, BYTES(RCLUNK));
		if (gap == 10)
			expect("tcp/9p", ">....x..fid1<....y..");
		else
			expect_flaw("", "a hole in the client's stream");
	}
}

static void a_loss_on_the_network_is_no_hole(void **state)
{
	uint32_t lost;

	connected();
	say(C, "one");
	lost = craft.seq[C];
	tcp_at(C, lost + 3, PUSH, BYTES("three"));
	tcp(S, TH_ACK, BYTES(""));
	expect_cut(">one", "3 bytes of the client are still awaited");
	craft.seq[C] = lost + 8;
	tcp(S, TH_ACK, BYTES(""));
	expect_flaw(">one", "a hole in the client's stream");
}

static void a_refusal_is_listed(void **state)
{
	begin(LINK_RAW);
	tcp(C, TH_SYN, BYTES(""));
	tcp(S, TH_RST | TH_ACK, BYTES(""));
	expect("", "");
	assert_int_equal(outcome.census.refused, 1);
	assert_int_equal(outcome.census.refusals->addresses[S].port, 564);
	assert_int_equal(outcome.census.skipped[SKIP_REFUSED], 2);
}

static void ports_used_again(void **state)
{
	connected();
	say(C, "first");
	craft.seq[C] = 77;
	handshake();
	say(C, "second");
	expect("tcp/push", ">first");
	assert_int_equal(outcome.listed, 2);
	craft.options.stream = 2;
	expect("tcp/push", ">second");
}

static void a_port_scan_displaces_nothing(void **state)
{
	connected();
	say(C, "one");
	for (craft.ports[C] = 1; craft.ports[C] < 30000; craft.ports[C]++) {
		tcp_at(C, 5, TH_SYN, BYTES(""));
		udp(C, BYTES("noise"));
		udp(C, BYTES(""));
	}
	craft.ports[C] = 40000;
	say(S, "two");
	expect("tcp/push", ">one<two");
	assert_int_equal(outcome.listed, 1);
	assert_int_equal(outcome.census.skipped[SKIP_NO_DATA], 29999);
	assert_int_equal(outcome.census.skipped[SKIP_UDP], 2 * 29999);
}

static void more_conversations_than_are_listed(void **state)
{
	char text[16];

	begin(LINK_RAW);
	for (craft.ports[C] = 1; craft.ports[C] <= 20000; craft.ports[C]++) {
		snprintf(text, sizeof(text), "%u", craft.ports[C]);
		say(C, text);
	}
	craft.options.stream = 19999;
	expect("tcp/push", ">19999");
	assert_int_equal(outcome.listed, CAPTURE_MAX_LISTED);
	assert_false(noted(NOTE_EVICTED));
	assert_true(outcome.first_notes & 1U << NOTE_EVICTED);
}

static void many_segments_backwards(void **state)
{
	connected();
	for (uint32_t i = 100000; i--;)
		tcp_at(C, craft.seq[C] + i, PUSH, BYTES("x"));
	read_back();
	assert_int_equal(outcome.err, 0);
	assert_int_equal(outcome.count, 100000);
}

static void waiting_is_bounded(void **state)
{
	static const char filler[60000];
	uint32_t gap;

	connected();
	say(C, "the start");
	gap = craft.seq[C]++;
	for (int i = 0; i < 450; i++)
		tcp(C, PUSH, filler, sizeof(filler));
	tcp_at(C, gap, PUSH, BYTES("x"));
	expect_flaw(">the start", "a hole in the client's stream");
	assert_int_equal(outcome.listed, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(disorder_across_the_wrap),
		cmocka_unit_test(an_answer_waits_for_its_request),
		cmocka_unit_test(holes),
		cmocka_unit_test(a_lost_fin_is_no_hole),
		cmocka_unit_test(no_handshake),
		cmocka_unit_test(the_file_outranks_banner),
		cmocka_unit_test(framings),
		cmocka_unit_test(detection_survives_tiny_segments),
		cmocka_unit_test(impossible_9p_sizes),
		cmocka_unit_test(truncated_9p),
		cmocka_unit_test(fin_ends_a_message),
		cmocka_unit_test(an_answer_or_a_reset_ends_a_message),
		cmocka_unit_test(both_may_speak_at_once),
		cmocka_unit_test(a_keepalive_is_no_message),
		cmocka_unit_test(ports_tell_the_roles),
		cmocka_unit_test(a_header_alone_does_not_make_9p),
		cmocka_unit_test(ninep_is_found_in_mid_message),
		cmocka_unit_test(a_loss_on_the_network_is_no_hole),
		cmocka_unit_test(a_straggler_from_before_the_capture_is_no_hole),
		cmocka_unit_test(a_gap_is_a_hole_once_it_goes_beyond_the_first_message),
		cmocka_unit_test(a_refusal_is_listed),
		cmocka_unit_test(ports_used_again),
		cmocka_unit_test(a_port_scan_displaces_nothing),
		cmocka_unit_test(more_conversations_than_are_listed),
		cmocka_unit_test(many_segments_backwards),
		cmocka_unit_test(waiting_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
