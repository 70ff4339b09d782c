/* SPDX-License-Identifier: GPL-2.0-only */
/* What the driver's files share, and the twins do not see. */
#ifndef BENCH_DRIVER_H
#define BENCH_DRIVER_H

#include <linux/seq_file.h>

#include "bench.h"

#define BENCH_MAX_RUNS	32

/* Nanoseconds for a whole run. */
struct bench_sample {
	u64 total;
	u64 idle;	/* of the first CPU */
	u64 post;	/* BENCH_CALLS: in posts of requests */
	u64 post_recv;
};

/* flow.c */
int bench_stream(struct bench_rig *rig, u32 count);
int bench_calls(struct bench_rig *rig, u32 count, struct bench_sample *sample);

/* measure.c */
void bench_measure(const struct bench_twin *twin, const struct bench_job *job,
		   struct seq_file *out);

/* probe.c */
int bench_allocations_start(void);
long bench_allocations_stop(void);
long bench_free_bytes(void);
int bench_profile_start(void);
void bench_profile_stop(struct seq_file *out);

#endif /* BENCH_DRIVER_H */
