/* SPDX-License-Identifier: MIT */
/* The reader on each format, link layer and IP header, and on files that it must refuse. */
#include "craft.h"

#define MACS "\2\0\0\0\0\1\2\0\0\0\0\2"

static void dialogue(void)
{
	handshake();
	say(C, "ping");
	say(S, "pong");
	expect("tcp/push", ">ping<pong");
	assert_int_equal(port_of(S), 564);
	assert_string_equal(outcome.chosen.parties[C].address.host,
			    craft.ipv6 ? "2001:db8::c000:201" : "192.0.2.1");
}

static void link_types(void **state)
{
	static const struct {
		uint32_t type;
		bool ipv6;
		const char *header;
		size_t size;
	} links[] = {
		{ 1, false, BYTES(MACS "\x08\0") },
		{ 1, true, BYTES(MACS "\x86\xdd") },
		{ 1, false, BYTES(MACS "\x81\0\0\5\x08\0") },
		{ 1, true, BYTES(MACS "\x88\xa8\0\5\x81\0\0\6\x86\xdd") },
		{ 113, false, BYTES("\0\0\0\1\0\6\2\0\0\0\0\1\0\0\x08\0") },
		{ 276, true, BYTES("\x86\xdd\0\0\0\0\0\1\0\1\0\6\2\0\0\0\0\1\0\0") },
		{ 0, false, BYTES("\2\0\0\0") },
		{ 108, true, BYTES("\0\0\0\x18") },
		{ LINK_RAW, false, BYTES("") },
		{ LINK_RAW, true, BYTES("") },
		{ 228, false, BYTES("") },
		{ 229, true, BYTES("") },
	};

	for (size_t i = 0; i < 2 * sizeof(links) / sizeof(*links); i++) {
		(i % 2 ? begin_pcapng : begin)(links[i / 2].type);
		craft.link_header = links[i / 2].header;
		craft.link_size = links[i / 2].size;
		craft.ipv6 = links[i / 2].ipv6;
		dialogue();
	}
}

static void ip_options_and_offloaded_lengths(void **state)
{
	for (int variant = 0; variant < 8; variant++) {
		begin(LINK_RAW);
		craft.ipv6 = variant & 1;
		craft.extensions = variant & 2;
		craft.offloaded = variant & 4;
		dialogue();
	}
}

static void set_trailer(const char *bytes, size_t size)
{
	craft.trailer = bytes;
	craft.trailer_size = size;
}

static void ethernet_padding(void **state)
{
	begin(1);
	craft.link_header = MACS "\x08\0";
	craft.link_size = 14;
	set_trailer(BYTES("\0\0\0\0\0\0"));
	dialogue();
}

static void refusals(void **state)
{
	static const uint32_t absurd[8] = { 0, 0, 0x7fffffff, 0x7fffffff };

	begin(105);
	expect_refusal("unknown link type 105");
	craft.cut = 10;
	expect_refusal("is not a capture");
	craft.cut = 24;
	expect_refusal("is empty");
	begin(LINK_RAW);
	expect("", "");
	raw_bytes(absurd, sizeof(absurd));
	expect_refusal("cannot read record 1 ");
}

static void cut_inside_a_record(void **state)
{
	for (int format = 0; format < 2; format++) {
		(format ? begin_pcapng : begin)(LINK_RAW);
		dialogue();
		for (craft.cut = 1; craft.cut < 60; craft.cut++)
			expect_cut(">ping", "inside a record");
	}
}

/* Whichever header a snapshot ends in, nothing is made up. */
static void every_snapshot_length(void **state)
{
	for (uint32_t snapshot = 0; snapshot < 88; snapshot++) {
		begin(LINK_RAW);
		craft.ipv6 = craft.extensions = true;
		craft.snapshot = snapshot;
		say(C, "ping");
		read_back();
		assert_int_equal(outcome.err, 0);
		assert_int_equal(outcome.count, snapshot >= 78);
		assert_int_equal(outcome.chosen.parties[C].first_truncated, outcome.count);
	}
}

static void rmitm_handshake(void)
{
	set_trailer(BYTES("VHNA\1\0\0\2hi"));
	tcp(C, TH_SYN, BYTES(""));
	set_trailer(BYTES("VHNA\1\1\0\5hello"));
	tcp(S, TH_SYN | TH_ACK, BYTES(""));
	set_trailer(BYTES(""));
}

static void rmitm_messages(void **state)
{
	begin(LINK_RAW);
	rmitm_handshake();
	udp(S, BYTES(""));
	tcp(C, TH_ACK, BYTES("MPA ID "));
	say(C, "Req Frame");
	udp(C, BYTES(""));
	craft.snapshot = 42;
	tcp(S, TH_ACK, BYTES("long"));
	craft.snapshot = 40;
	say(S, "er");
	craft.options.framing = FRAMING_SEGMENT;
	expect("rmitm", "<>MPA ID Req Frame><lo+4");
	assert_string_equal(outcome.private_data[C], "hi");
	assert_string_equal(outcome.private_data[S], "hello");
	assert_int_equal(outcome.chosen.parties[S].first_truncated, 2);
	assert_int_equal(outcome.chosen.parties[C].largest, 16);
}

static void rmitm_refusal_is_no_conversation(void **state)
{
	begin(LINK_RAW);
	set_trailer(BYTES("VHNA\1\0\0\2no"));
	tcp(C, TH_SYN, BYTES(""));
	tcp(S, TH_RST | TH_ACK, BYTES(""));
	rmitm_handshake();
	say(C, "a");
	expect("rmitm", ">a");
	assert_int_equal(outcome.listed, 1);
	assert_string_equal(outcome.private_data[C], "hi");
}

static void rmitm_of_the_future(void **state)
{
	begin(LINK_RAW);
	set_trailer(BYTES("VHNA\2\0\0\0"));
	handshake();
	expect_refusal("version 2 of rmitm's layout");
}

static void begin_mooshika(void)
{
	begin(LINK_RAW);
	craft.mooshika = true;
	craft.seq[C] = craft.seq[S] = 0;
	/* Labelled backwards. */
	craft.ports[C] = 564;
	craft.ports[S] = 40000;
}

static void mooshika_roles(void **state)
{
	begin_mooshika();
	say(C, "");
	say(C, "a");
	say(S, "b");
	expect("mooshika", ">>a<b");
	assert_int_equal(port_of(S), 564);
	craft.options.banner = true;
	expect("mooshika", "<<a>b");
	craft.lose = true;
	say(S, "c");
	say(S, "d");
	expect_flaw("<<a>b", "a hole in the client's stream");
}

static void mooshika_record_that_only_looks_whole(void **state)
{
	static const char full[65535 - 60];

	begin_mooshika();
	tcp(C, TH_ACK, full, sizeof(full) - 1);
	tcp(C, TH_ACK, full, sizeof(full));
	read_back();
	assert_int_equal(outcome.chosen.parties[C].first_truncated, 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(link_types),
		cmocka_unit_test(ip_options_and_offloaded_lengths),
		cmocka_unit_test(ethernet_padding),
		cmocka_unit_test(refusals),
		cmocka_unit_test(cut_inside_a_record),
		cmocka_unit_test(every_snapshot_length),
		cmocka_unit_test(rmitm_messages),
		cmocka_unit_test(rmitm_refusal_is_no_conversation),
		cmocka_unit_test(rmitm_of_the_future),
		cmocka_unit_test(mooshika_roles),
		cmocka_unit_test(mooshika_record_that_only_looks_whole),
	};

	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
