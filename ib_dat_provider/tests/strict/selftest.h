/* SPDX-License-Identifier: GPL-2.0-only */
/* Two connected QPs on the strict adapter, driven by raw verbs. */
#ifndef STRICT_SELFTEST_H
#define STRICT_SELFTEST_H

#include <kunit/test.h>
#include <rdma/rdma_cm.h>

#define PAIR_DEPTH	4
#define PAIR_PATIENCE	(60 * HZ)

struct pair_end {
	struct pair *pair;
	struct rdma_cm_id *id;
	struct ib_cq *cq;
	unsigned long events;	/* a bit for each enum rdma_cm_event_type seen */
	u8 *page;
	u64 dma;
};

struct pair {
	struct kunit *test;
	wait_queue_head_t wait;
	struct pair_end listener, client, server;
	struct ib_device *device;
	struct ib_pd *pd;
	struct ib_mr *mr;
	bool interrupted, in_hardirq;
	int violations;		/* before the case */
};

int pair_init(struct kunit *test);
void pair_exit(struct kunit *test);
void pair_connect(struct pair *pair);
void pair_await(struct pair_end *end, enum rdma_cm_event_type type);
struct ib_sge pair_sge(struct pair_end *end, u32 length);
void pair_post_receive(struct pair_end *end);
struct ib_wc pair_completion(struct pair_end *end);

#endif
