/* SPDX-License-Identifier: MIT */
#include "craft.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#define SNAPSHOT 65535

struct craft craft;
struct outcome outcome;

static FILE *file;
static char *contents;
static size_t contents_size;
static bool pcapng;

void raw_bytes(const void *bytes, size_t size)
{
	assert_int_equal(fwrite(bytes, 1, size, file), size);
}

#define WORDS(...) raw_bytes((uint32_t[]){ __VA_ARGS__ }, sizeof((uint32_t[]){ __VA_ARGS__ }))
#define HALVES(a, b) raw_bytes((uint16_t[]){ a, b }, 4)

static void reset(bool next_generation)
{
	if (file)
		fclose(file);
	free(contents);
	file = open_memstream(&contents, &contents_size);
	assert_non_null(file);
	pcapng = next_generation;
	craft = (struct craft){ .link_header = "",
				.trailer = "",
				.snapshot = SNAPSHOT,
				.ports = { 40000, 564 },
				.seq = { 1000, 900000000 } };
}

void begin(uint32_t link_type)
{
	reset(false);
	WORDS(0xa1b2c3d4);
	HALVES(2, 4);
	WORDS(0, 0, SNAPSHOT, link_type);
}

void begin_pcapng(uint32_t link_type)
{
	reset(true);
	WORDS(0x0a0d0d0a, 28, 0x1a2b3c4d);
	HALVES(1, 0);
	WORDS(UINT32_MAX, UINT32_MAX, 28, 1, 20);
	HALVES(link_type, 0);
	WORDS(SNAPSHOT, 20);
}

void put_be(uint8_t *at, uint32_t value, size_t size)
{
	for (; size; value >>= 8)
		at[--size] = value;
}

static void record(const uint8_t *bytes, uint32_t size)
{
	uint32_t stored = MIN(size, craft.snapshot), padding = -stored & 3;

	if (craft.lose) {
		craft.lose = false;
	} else if (pcapng) {
		WORDS(6, 32 + stored + padding, 0, 0, 0, stored, size);
		raw_bytes(bytes, stored + padding);
		WORDS(32 + stored + padding);
	} else {
		WORDS(0, 0, stored, size);
		raw_bytes(bytes, stored);
	}
}

static size_t ipv4(uint8_t *ip, enum side from, uint8_t protocol, size_t size)
{
	size_t header = craft.extensions ? 28 : 20;

	ip[0] = 0x40 | header / 4;
	put_be(ip + 2, craft.offloaded ? 0 : header + size, 2);
	ip[9] = protocol;
	put_be(ip + 12, 0xc0000201 + from, 4);
	put_be(ip + 16, 0xc0000201 + !from, 4);
	return header;
}

static size_t ipv6(uint8_t *ip, enum side from, uint8_t protocol, size_t size)
{
	size_t header = craft.extensions ? 64 : 40;

	ip[0] = 0x60;
	put_be(ip + 4, craft.offloaded ? 0 : header - 40 + size, 2);
	ip[6] = craft.extensions ? IPPROTO_HOPOPTS : protocol;
	ip[7] = 1;
	for (int i = 0; i < 2; i++) {
		put_be(ip + 8 + 16 * i + (craft.mooshika ? 8 : 0),
		       craft.mooshika ? 0xffff0000 : 0x20010db8, 4);
		put_be(ip + 20 + 16 * i, 0xc0000201 + (from ^ i), 4);
	}
	if (craft.extensions) {
		ip[40] = IPPROTO_DSTOPTS;
		ip[48] = protocol;
		ip[49] = 1;
	}
	return header;
}

static void packet(enum side from, uint8_t protocol, uint8_t *header, size_t header_size,
		   const void *data, size_t size)
{
	static uint8_t bytes[SNAPSHOT + 256];
	uint8_t *at = mempcpy(memset(bytes, 0, 256), craft.link_header, craft.link_size);

	put_be(header, craft.ports[from], 2);
	put_be(header + 2, craft.ports[!from], 2);
	at += (craft.ipv6 || craft.mooshika ? ipv6 : ipv4)(at, from, protocol, header_size + size);
	at = mempcpy(mempcpy(at, header, header_size), data, size);
	at = mempcpy(at, craft.trailer, craft.trailer_size);
	record(bytes, at - bytes);
}

void udp(enum side from, const void *data, size_t size)
{
	uint8_t header[8] = { 0 };

	put_be(header + 4, sizeof(header) + size, 2);
	packet(from, IPPROTO_UDP, header, sizeof(header), data, size);
}

void tcp_at(enum side from, uint32_t seq, uint8_t flags, const void *data, size_t size)
{
	uint8_t header[20] = { [12] = 0x50, [13] = flags, [15] = 100 };

	put_be(header + 4, seq, 4);
	put_be(header + 8, craft.seq[!from], 4);
	packet(from, IPPROTO_TCP, header, sizeof(header), data, size);
}

void tcp(enum side from, uint8_t flags, const void *data, size_t size)
{
	tcp_at(from, craft.seq[from], flags, data, size);
	craft.seq[from] += size + !!(flags & (TH_SYN | TH_FIN));
}

void say(enum side from, const char *text)
{
	tcp(from, craft.mooshika ? TH_ACK : PUSH, text, strlen(text));
}

void handshake(void)
{
	tcp(C, TH_SYN, BYTES(""));
	tcp(S, TH_SYN | TH_ACK, BYTES(""));
	tcp(C, TH_ACK, BYTES(""));
}

static void transcribe(const struct capture_event *m)
{
	char *at = strchr(outcome.messages, 0);

	outcome.count++;
	if (at + 96 > outcome.messages + sizeof(outcome.messages))
		return;
	*at++ = m->from == C ? '>' : '<';
	if (m->type != EVENT_SEND)
		at += sprintf(at, "%s %x@%" PRIx64 ":", event_name(m->type), m->key, m->address);
	for (uint32_t i = 0; i < MIN(m->stored, 32); i++)
		*at++ = m->data[i] >= ' ' && m->data[i] <= '~' ? m->data[i] : '.';
	if (m->stored < m->size)
		at += sprintf(at, "+%u", m->size - m->stored);
	if (m->has_immediate)
		sprintf(at, "!%x", m->immediate);
}

static void read_all(const char *path)
{
	const struct conversation *chosen;
	struct capture_event m;
	struct reader *reader;

	assert_int_equal(reader_open(&reader, &path, 1, &craft.options), 0);
	while (!(outcome.err = reader_next(reader, &m)) && m.conversation)
		transcribe(&m);
	while (reader_conversation(reader, outcome.listed + 1))
		outcome.listed++;
	outcome.first_notes = outcome.listed ? reader_conversation(reader, 1)->notes : 0;
	chosen = reader_conversation(reader, craft.options.stream ?: 1);
	outcome.chosen = chosen ? *chosen : (struct conversation){ 0 };
	for (enum side side = 0; side < SIDES; side++) {
		const struct party *party = &outcome.chosen.parties[side];

		if (party->private_size)
			memcpy(outcome.private_data[side], party->private_data,
			       party->private_size);
	}
	outcome.census = *reader_census(reader);
	snprintf(outcome.cut, sizeof(outcome.cut), "%s",
		 reader_cut(reader)
			 ?: outcome.chosen.ending == ENDING_CUT ? outcome.chosen.why
								: "");
	reader_close(reader);
}

void read_back(void)
{
	int terminal = dup(STDERR_FILENO), log = memfd_create("stderr", 0);
	int in = memfd_create("capture", 0);
	char path[32];

	assert_int_equal(fflush(file), 0);
	assert_true(in >= 0 && terminal >= 0 && log >= 0);
	assert_int_equal(write(in, contents, contents_size - craft.cut), contents_size - craft.cut);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", in);
	memset(&outcome, 0, sizeof(outcome));
	dup2(log, STDERR_FILENO);
	read_all(path);
	dup2(terminal, STDERR_FILENO);
	assert_true(pread(log, outcome.printed, sizeof(outcome.printed) - 1, 0) >= 0);
	close(terminal);
	close(log);
	close(in);
}

static void expect_within(const char *text, const char *part)
{
	if (!strstr(text, part))
		assert_string_equal(text, part);
}

void expect(const char *kind, const char *messages)
{
	read_back();
	assert_string_equal(outcome.printed, "");
	assert_int_equal(outcome.err, 0);
	assert_string_equal(outcome.messages, messages);
	assert_string_equal(outcome.listed ? kind_name(outcome.chosen.kind) : "", kind);
	assert_string_equal(outcome.chosen.why, "");
	assert_string_equal(outcome.cut, "");
}

void expect_refusal(const char *cause)
{
	read_back();
	expect_within(outcome.printed, cause);
	assert_ptr_equal(strchr(outcome.printed, '\n') + 1, strchr(outcome.printed, 0));
	assert_int_equal(outcome.err, EINVAL);
}

void expect_flaw(const char *messages, const char *cause)
{
	craft.options.selection = SELECT_NONE;
	read_back();
	expect_within(outcome.chosen.why, cause);
	craft.options.selection = SELECT_ONE;
	read_back();
	assert_int_equal(outcome.err, 0);
	assert_int_equal(outcome.chosen.ending, ENDING_FLAWED);
	expect_within(outcome.chosen.why, cause);
	assert_string_equal(outcome.messages, messages);
}

void expect_cut(const char *messages, const char *how)
{
	read_back();
	assert_string_equal(outcome.printed, "");
	assert_int_equal(outcome.err, 0);
	assert_string_equal(outcome.messages, messages);
	expect_within(outcome.cut, how);
}

unsigned int port_of(enum side side)
{
	return outcome.chosen.parties[side].address.port;
}

bool noted(enum note note)
{
	return outcome.chosen.notes & 1U << note;
}
