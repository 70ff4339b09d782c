/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * perftest's tests run in rounds. The client names a size and a count over the control link,
 * both sides prepare, and only then does the clock start. So one mechanism gives all sizes, a
 * duration, flow control where the transport has none, and a moment at which to check the data.
 */
#ifndef KDT_PERFTEST_H
#define KDT_PERFTEST_H

#include "histogram.h"
#include "test.h"

/* A link's buffers. An atomic's target is the sink's first word; its result goes to the source. */
enum { KDT_SOURCE, KDT_SINK, KDT_SCRATCH, KDT_PERFTEST_BUFFERS };

/* What goes with one link. The counts are of this round. */
struct kdt_flow {
	struct kdt_region peer[KDT_SCRATCH];
	struct dat_ib_ah *ah;
	u32 posted;
	u32 signalled;
	u32 completed;
	u32 receives_posted;
	u32 received;
};

struct kdt_round {
	struct kdt_test *test;
	struct kdt_group *group;
	const struct kdapltest_perftest *plan;
	bool posts;		/* this side has requests to make */
	bool targeted;		/* the peer has */

	u32 number;
	u32 size;
	u32 count;		/* on each link */
	u32 stride;		/* from one message's memory to the next; zero unless validating */
	u32 moderation;
	bool streaming;		/* each completion makes room for more posts */
	u64 posts_made;
	u64 requests_left;
	u64 receives_left;

	u64 elapsed;
	/* The least time from a post to the completion of the window that it starts; or zero. */
	u64 peak;
	u64 window_start;	/* zero while no window is open */
	u64 window_end;		/* in requests_left */
	bool in_last_margin;	/* latencies are no longer counted */
	u64 latency_sum;
	u64 latency_squares;
	struct kdt_histogram latencies;
	char wrong[KDAPLTEST_TEXT_SIZE];	/* the first wrong data that was found */

	struct kdt_flow flows[];
};

static inline u32 kdt_peak_window(const struct kdt_round *round)
{
	return round->plan->tx_depth * round->group->shape.links;
}

/* perftest_round.c */
int kdt_round_completed(struct kdt_link *link, const struct dat_dto_completion_event_data *done);
int kdt_round_prepare(struct kdt_round *round, u32 size, u32 count);
int kdt_round_run(struct kdt_round *round);
int kdt_round_validate(struct kdt_round *round);

#endif /* KDT_PERFTEST_H */
