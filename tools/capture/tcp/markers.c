/* SPDX-License-Identifier: MIT */
/*
 * Finding MPA's markers in a stream whose start is not in the file. A sender that uses them begins
 * and ends its segments with whole frames, so a guess at their place can be checked.
 */
#include "iwarp.h"

/*
 * A marker has two zero bytes, and then its distance from the frame's length field, if inside it.
 */
static bool is_marker(struct span bytes, uint32_t at, uint32_t length_at)
{
	return at + MARKER_SIZE <= bytes.stored &&
	       get_be32(bytes.data + at) == (at > length_at ? at - length_at : 0);
}

/* Return whether @bytes are whole frames, if the first marker among them is at @marker. */
static bool are_frames(struct span bytes, uint32_t marker)
{
	uint32_t at = 0;

	while (at < bytes.stored) {
		uint32_t length_at = at == marker ? at + MARKER_SIZE : at;

		if (length_at + LENGTH_SIZE > bytes.stored || !get_be16(bytes.data + length_at))
			return false;
		at += roundup(LENGTH_SIZE + get_be16(bytes.data + length_at), 4) + CRC_SIZE;
		for (; marker < at; marker += MARKER_DISTANCE, at += MARKER_SIZE)
			if (!is_marker(bytes, marker, length_at))
				return false;
	}
	return at == bytes.size;
}

bool find_markers(struct span bytes, uint32_t *first)
{
	if (are_frames(bytes, UINT32_MAX))
		return false;
	for (*first = 0; *first < MIN(bytes.stored, MARKER_DISTANCE); *first += MARKER_SIZE)
		if (are_frames(bytes, *first))
			return true;
	return false;
}
