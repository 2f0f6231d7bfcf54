/* SPDX-License-Identifier: MIT */
/* A histogram of times in nanoseconds. It has a fixed size, and is accurate to 0.2%. */
#ifndef TOOLS_HISTOGRAM_H
#define TOOLS_HISTOGRAM_H

#include <stdint.h>

#define HISTOGRAM_BITS 8
#define HISTOGRAM_OCTAVES 30

struct histogram {
	uint64_t count;
	uint32_t bins[HISTOGRAM_OCTAVES << HISTOGRAM_BITS];
};

void histogram_add(struct histogram *histogram, uint64_t ns);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* Return the time that the given @fraction of the samples do not exceed. */
double histogram_quantile(const struct histogram *histogram, double fraction);

#endif /* TOOLS_HISTOGRAM_H */
