/* SPDX-License-Identifier: MIT */
/* Times in nanoseconds, to within 0.2%, in constant memory. */
#ifndef RPERF_HISTOGRAM_H
#define RPERF_HISTOGRAM_H

#include <stdint.h>

#define HISTOGRAM_BITS 8
#define HISTOGRAM_OCTAVES 30

struct histogram {
	uint64_t count;
	uint32_t bins[HISTOGRAM_OCTAVES << HISTOGRAM_BITS];
};

void histogram_add(struct histogram *histogram, uint64_t ns);
void histogram_merge(struct histogram *into, const struct histogram *from);
/* The time that @fraction of them do not exceed. */
double histogram_quantile(const struct histogram *histogram, double fraction);

#endif /* RPERF_HISTOGRAM_H */
