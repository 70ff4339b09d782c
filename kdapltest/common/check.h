/* SPDX-License-Identifier: GPL-2.0-only */
/* Checks of what a program or a peer asks for. Pure functions. */
#ifndef KDT_CHECK_H
#define KDT_CHECK_H

#include "portable.h"

/* Ceilings that keep sums from overflowing. The adjustable limits are lower. */
#define KDT_MAX_THREADS		65536
#define KDT_MAX_ENDPOINTS	65536
#define KDT_MAX_SEGMENTS	256
#define KDT_MAX_OP_BYTES	0x40000000
#define KDT_MAX_QUALIFIER	0x7fffffff
#define KDT_MAX_TIMEOUT		3600
#define KDT_MAX_OBJECTS		0x1000000
#define KDT_MAX_ACK_TIMEOUT	31
#define KDT_MAX_RETRIES		7
#define KDT_MAX_DEPTH		32768
#define KDT_MAX_READS		255
#define KDT_MAX_DURATION	604800

/* The sends that end each iteration of a validated test. */
#define KDT_VALIDATION_OPS	3

static inline __u64 kdt_op_bytes(const struct kdapltest_op *op)
{
	return (__u64)op->segment_size * op->segment_count;
}

static inline bool kdt_op_by_server(const struct kdapltest_op *op)
{
	return op->flags & KDAPLTEST_OP_BY_SERVER;
}

/* Does the data start at the server? A read fetches the other side's. */
static inline bool kdt_op_from_server(const struct kdapltest_op *op)
{
	return kdt_op_by_server(op) != (op->type == KDAPLTEST_OP_READ);
}

static inline const char *kdt_op_name(const struct kdapltest_op *op)
{
	if (op->type == KDAPLTEST_OP_SEND)
		return "SR";
	return op->type == KDAPLTEST_OP_READ ? "RR" : "RW";
}

/* How many operations, from the first, carry data that is filled and checked. */
static inline __u32 kdt_validated_ops(const struct kdapltest_plan *plan)
{
	return plan->flags & KDAPLTEST_PLAN_VALIDATE && plan->num_ops ?
	       plan->num_ops - KDT_VALIDATION_OPS : 0;
}

static inline bool kdt_is_atomic(const struct kdapltest_perftest *test)
{
	return test->operation >= KDAPLTEST_PERFTEST_FETCH_ADD;
}

/* Does the data go the way of the request, so that nothing comes back by itself? */
static inline bool kdt_pushes_data(const struct kdapltest_perftest *test)
{
	return test->operation == KDAPLTEST_PERFTEST_SEND ||
	       test->operation == KDAPLTEST_PERFTEST_WRITE;
}

static inline bool kdt_test_has_server(__u32 test)
{
	return test == KDAPLTEST_TRANSACTION || test == KDAPLTEST_PERFORMANCE ||
	       test == KDAPLTEST_QUIT || test == KDAPLTEST_ROUTE || test == KDAPLTEST_PERFTEST;
}

/* Each returns NULL, or what is wrong. The last includes the others. */
const char *kdt_check_op(const struct kdapltest_op *op);
const char *kdt_check_plan(const struct kdapltest_plan *plan);
const char *kdt_check_config(const struct kdapltest_config *config);

#endif /* KDT_CHECK_H */
