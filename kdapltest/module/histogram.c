// SPDX-License-Identifier: GPL-2.0-only
/* A log-linear histogram: a sample's leading eight bits choose its bucket. */
#include <linux/bitops.h>
#include <linux/math64.h>
#include <linux/minmax.h>

#include "histogram.h"

void kdt_histogram_add(struct kdt_histogram *histogram, u64 sample)
{
	int dropped = max(fls64(sample) - KDT_HISTOGRAM_SHIFT - 1, 0);

	histogram->buckets[(dropped << KDT_HISTOGRAM_SHIFT) + (sample >> dropped)]++;
	histogram->min = histogram->count++ ? min(histogram->min, sample) : sample;
	histogram->max = max(histogram->max, sample);
}

/* The middle of a bucket, unless no sample has come that far. */
u64 kdt_histogram_value(const struct kdt_histogram *histogram, int bucket)
{
	int dropped = max((bucket >> KDT_HISTOGRAM_SHIFT) - 1, 0);
	u64 leading = bucket - (dropped << KDT_HISTOGRAM_SHIFT);

	return clamp((leading << dropped) + (BIT_ULL(dropped) >> 1), histogram->min,
		     histogram->max);
}

/* The least value that @permille thousandths of the samples do not exceed. */
u64 kdt_histogram_permille(const struct kdt_histogram *histogram, u32 permille)
{
	u64 rank = div_u64((u64)histogram->count * permille + 999, 1000);
	u64 seen = 0;
	int i;

	for (i = 0; i < KDT_HISTOGRAM_BUCKETS - 1; i++) {
		seen += histogram->buckets[i];
		if (seen >= rank)
			break;
	}
	return kdt_histogram_value(histogram, i);
}
