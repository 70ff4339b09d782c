/* SPDX-License-Identifier: GPL-2.0-only */
/* One side of a test between a client and a server: its threads and their links. */
#ifndef KDT_TEST_H
#define KDT_TEST_H

#include "group.h"

struct kdt_worker {
	struct kdt_test *test;
	u32 index;
	struct kdt_group group;
	struct kdt_thread thread;
	bool reap_due;	/* our last send is reaped after the peer's answer */
	u64 elapsed;
};

/* What makes it one kind of test or another. */
struct kdt_test_ops {
	int (*prepare)(struct kdt_worker *worker);
	void (*run)(struct kdt_test *test);
};

extern const struct kdt_test_ops kdt_transaction_ops, kdt_performance_ops, kdt_perftest_ops;

static inline const struct kdt_test_ops *kdt_ops_for(const struct kdapltest_plan *plan)
{
	if (plan->test == KDAPLTEST_PERFTEST)
		return &kdt_perftest_ops;
	return plan->test == KDAPLTEST_TRANSACTION ? &kdt_transaction_ops : &kdt_performance_ops;
}

struct kdt_test {
	const struct kdt_test_ops *ops;
	struct kdt_job *job;
	const struct kdapltest_plan *plan;
	bool server;
	u32 first_qualifier;
	bool early_loss;	/* the connection failed before it carried anything */
	atomic_t unready;	/* workers that have yet to connect */
	struct completion ready;
	struct kdt_link *control;	/* these two are for perftest's tests */
	struct kdt_round *round;
	struct kdt_worker workers[];
};

/*
 * Creating a test takes all that it needs, so that it can be refused before the
 * peer counts on it. Then a server listens, and both sides run it.
 */
struct kdt_test *kdt_test_create(struct kdt_job *job, const struct kdapltest_plan *plan,
				 const struct kdt_test_ops *ops, bool server);
int kdt_test_listen(struct kdt_test *test, u32 first_qualifier);
void kdt_test_destroy(struct kdt_test *test);
int kdt_test_connect(struct kdt_worker *worker, struct kdt_link *link);
int kdt_test_init_op(struct kdt_link *link, u32 buffer, const struct kdapltest_op *op, bool server);

/* The control connection: a group of one link, with a buffer for each message. */
#define KDT_CONTROL_MESSAGES	3
int kdt_control_init(struct kdt_group *group, struct kdt_job *job, u32 incoming);

#endif /* KDT_TEST_H */
