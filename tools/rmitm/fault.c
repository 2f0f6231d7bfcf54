/* SPDX-License-Identifier: MIT */
/* Reproducible random corruption of relayed data, for --rand-byte and --flip-bit. */
#include "fault.h"

#include <math.h>
#include <stdlib.h>

#define NEVER (UINT64_C(1) << 62)

/*
 * Draw the number of bytes to leave intact before the next corrupted one. That number has a
 * geometric distribution, so one draw replaces a draw for every byte.
 */
static uint64_t draw_gap(struct fault *f)
{
	double gap;

	if (f->probability <= 0)
		return NEVER;
	gap = log1p(-erand48(f->state)) / log1p(-f->probability);
	return gap < (double)NEVER ? (uint64_t)gap : NEVER;
}

/* SplitMix64's mixing function. It keeps neighbouring seeds from giving related sequences. */
static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
	return x ^ x >> 31;
}

void fault_init(struct fault *f, enum fault_kind kind, double probability, uint64_t seed,
		uint64_t stream)
{
	uint64_t bits = mix(mix(seed) + stream * FAULT_KINDS + kind + 1);

	*f = (struct fault){ kind, probability, { bits, bits >> 16, bits >> 32 }, 0 };
	f->gap = draw_gap(f);
}

void fault_apply(struct fault *f, uint8_t *data, uint32_t size)
{
	uint64_t at = f->gap;

	for (; at < size; at += 1 + draw_gap(f)) {
		double draw = erand48(f->state);

		/* The mask is never 0, so the byte always changes. */
		data[at] ^=
			f->kind == FAULT_FLIP_BIT ? 1 << (int)(draw * 8) : 1 + (int)(draw * 255);
	}
	f->gap = at - size;
}
