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
	expect_cut("", "inside a message of the server");
	tcp(S, TH_FIN | TH_ACK, BYTES(""));
	expect("tcp/push", "<no push here");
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
	craft.options.survey = true;
	expect("tcp/push", "");
	assert_int_equal(outcome.listed, 1);
	assert_int_equal(outcome.count, 2);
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
		cmocka_unit_test(ports_used_again),
		cmocka_unit_test(a_port_scan_displaces_nothing),
		cmocka_unit_test(more_conversations_than_are_listed),
		cmocka_unit_test(many_segments_backwards),
		cmocka_unit_test(waiting_is_bounded),
	};

	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
