/* SPDX-License-Identifier: GPL-2.0-only */
/* Percentiles of any number of samples, in fixed memory, to within 0.4 %. */
#ifndef KDT_HISTOGRAM_H
#define KDT_HISTOGRAM_H

#include <linux/types.h>

/* Each power of two is cut into this many equal buckets. */
#define KDT_HISTOGRAM_SHIFT	7
#define KDT_HISTOGRAM_BUCKETS	((64 - KDT_HISTOGRAM_SHIFT + 1) << KDT_HISTOGRAM_SHIFT)

struct kdt_histogram {
	u32 count;
	u64 min;
	u64 max;
	u32 buckets[KDT_HISTOGRAM_BUCKETS];
};

void kdt_histogram_add(struct kdt_histogram *histogram, u64 sample);
u64 kdt_histogram_value(const struct kdt_histogram *histogram, int bucket);
u64 kdt_histogram_permille(const struct kdt_histogram *histogram, u32 permille);

#endif /* KDT_HISTOGRAM_H */
