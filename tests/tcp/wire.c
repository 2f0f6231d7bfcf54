/* SPDX-License-Identifier: MIT */
/* The codec, against bytes from RFC 5044 and from Linux's siw. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <cmocka.h>

#include "iwarp/codec.h"

#define BYTES(text) (const uint8_t *)(text)

static void crc_vectors(void **state)
{
	uint8_t bytes[100];

	assert_int_equal(crc32c(0, "123456789", 9), 0xe3069283);
	assert_int_equal(crc32c_portable(0, "123456789", 9), 0xe3069283);
	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (uint8_t)(i * 37);
	for (size_t cut = 0; cut <= sizeof(bytes); cut++)
		assert_int_equal(crc32c(crc32c(0, bytes, cut), bytes + cut, sizeof(bytes) - cut),
				 crc32c_portable(0, bytes, sizeof(bytes)));
}

/* The lengths span two of the largest blocks that are summed in three streams, and a remainder. */
static void crc_at_every_length_and_alignment(void **state)
{
	static uint8_t bytes[26000];
	uint32_t noise = 1;

	for (size_t i = 0; i < sizeof(bytes); i++) {
		noise = noise * 1664525 + 1013904223;
		bytes[i] = (uint8_t)(noise >> 24);
	}
	for (size_t offset = 0; offset < 8; offset++) {
		uint32_t start = noise * (uint32_t)offset, expected = start;

		for (size_t size = 0; offset + size < sizeof(bytes); size++) {
			assert_int_equal(crc32c(start, bytes + offset, size), expected);
			expected = crc32c_portable(expected, bytes + offset + size, 1);
		}
	}
}

static void tagged_frames(void **state)
{
	struct segment seg = { .opcode = RDMAP_WRITE, .last = true, .stag = 1 };
	uint8_t frame[64];

	assert_int_equal(frame_encode(frame, &seg, NULL, true), 20);
	assert_memory_equal(frame, "\x00\x0e\xc1\x40\0\0\0\1\0\0\0\0\0\0\0\0\xeb\xd3\x4c\x5f", 20);
	assert_int_equal(
		segment_decode(BYTES("\x00\x0e\xc1\x42\0\0\0\1\0\0\0\0\0\0\0\0\x21\xa3\xe8\x3e"),
			       &seg),
		FAULT_NONE);
	assert_true(seg.opcode == RDMAP_READ_RESPONSE && seg.last && seg.stag == 1 && !seg.size);
}

static void untagged_frames(void **state)
{
	struct segment seg = { .opcode = RDMAP_SEND, .last = true, .msn = 1, .size = 24 };
	uint8_t frame[64], zeros[24] = { 0 };

	assert_int_equal(frame_encode(frame, &seg, zeros, true), 48);
	assert_memory_equal(frame, "\x00\x2a\x41\x43\0\0\0\0\0\0\0\0\0\0\0\1\0\0\0\0", 20);
	assert_memory_equal(frame + 44, "\xb7\x24\x3e\xc3", 4);
	seg.size = 1;
	assert_int_equal(frame_encode(frame, &seg, zeros, false), 28);
}

static enum fault fault_with(int index, uint8_t value)
{
	uint8_t header[] = { 0, 0x2a, 0x41, 0x43, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0 };
	struct segment seg;

	header[index] = value;
	return segment_decode(header, &seg);
}

static void bad_headers(void **state)
{
	assert_int_equal(fault_with(0, 0), FAULT_NONE);
	assert_int_equal(fault_with(1, 17), FAULT_STREAM);
	assert_int_equal(fault_with(2, 0x42), FAULT_UNTAGGED_VERSION);
	assert_int_equal(fault_with(2, 0xc1), FAULT_OPCODE);
	assert_int_equal(fault_with(3, 0x83), FAULT_RDMAP_VERSION);
	assert_int_equal(fault_with(3, 0x44), FAULT_INVALIDATE);
	assert_int_equal(fault_with(3, 0x4f), FAULT_OPCODE);
	assert_int_equal(fault_with(11, 1), FAULT_QUEUE);
}

static void start_up_frames(void **state)
{
	static const char siw[] = "MPA ID Req Frame\x10\x02\x00\x04\x00\x01\x00\x01";
	uint8_t bytes[MPA_MAX_SIZE];
	struct mpa_frame frame;

	assert_int_equal(mpa_frame_size(BYTES(siw), false), 24);
	assert_int_equal(mpa_frame_size(BYTES(siw), true), 0);
	assert_int_equal(mpa_frame_size(BYTES("MPA ID Req Frame\x00\x01\x02\x01"), false), 0);
	assert_int_equal(mpa_frame_size(BYTES("MPA ID Req Frame\x10\x02\x00\x03"), false), 0);
	assert_int_equal(mpa_frame_size(BYTES("MPA ID Req Frame\x00\x03\x00\x00"), false), 0);
	mpa_decode(BYTES(siw), &frame);
	assert_true(frame.enhanced && !frame.peer_to_peer && !frame.crc && !frame.size);
	assert_true(frame.ird == 1 && frame.ord == 1);

	frame.peer_to_peer = true;
	frame.rtr = RTR_WRITE | RTR_READ;
	assert_int_equal(mpa_encode(bytes, &frame), 24);
	assert_memory_equal(bytes + 16, "\x10\x02\x00\x04\x80\x01\xc0\x01", 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(crc_vectors),
		cmocka_unit_test(tagged_frames),
		cmocka_unit_test(untagged_frames),
		cmocka_unit_test(bad_headers),
		cmocka_unit_test(start_up_frames),
		cmocka_unit_test(crc_at_every_length_and_alignment),
	};

	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
