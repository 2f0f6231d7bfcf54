/* SPDX-License-Identifier: MIT */
/* A log-linear histogram of times, from which the tools take their percentiles. */
#include "histogram.h"

#define STEPS (1U << HISTOGRAM_BITS)
#define BINS (HISTOGRAM_OCTAVES * STEPS)

/* The bin number is built like a floating-point number: an exponent, then the leading bits. */
void histogram_add(struct histogram *h, uint64_t ns)
{
	unsigned int shift = ns < STEPS ? 0 : 63 - __builtin_clzll(ns) - HISTOGRAM_BITS;
	uint64_t bin = (uint64_t)shift * STEPS + (ns >> shift);

	h->bins[bin < BINS ? bin : BINS - 1]++;
	h->count++;
}

static double bin_midpoint(unsigned int bin)
{
	unsigned int shift = bin < STEPS ? 0 : bin / STEPS - 1;
	uint64_t width = UINT64_C(1) << shift;

	return (double)((bin - shift * STEPS) * width) + (double)(width - 1) / 2;
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	for (unsigned int bin = 0; bin < BINS; bin++)
		into->bins[bin] += from->bins[bin];
	into->count += from->count;
}

double histogram_quantile(const struct histogram *h, double fraction)
{
	uint64_t seen = 0;

	for (unsigned int bin = 0; bin < BINS; bin++) {
		seen += h->bins[bin];
		if (seen && (double)seen >= fraction * (double)h->count)
			return bin_midpoint(bin);
	}
	return 0;
}
