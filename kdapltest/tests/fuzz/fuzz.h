/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module takes for granted of any plan that the checks let through. */
#ifndef KDT_FUZZ_H
#define KDT_FUZZ_H

#include <assert.h>
#include <stdlib.h>

#include "../../common/wire.h"

int LLVMFuzzerTestOneInput(const __u8 *data, size_t size);

static inline void assert_runnable(const struct kdapltest_plan *plan)
{
	assert(plan->test <= KDAPLTEST_PERFTEST && plan->num_ops <= KDAPLTEST_MAX_OPS);
	assert(kdt_validated_ops(plan) <= plan->num_ops);
	for (const struct kdapltest_op *op = plan->ops; op < plan->ops + plan->num_ops; op++)
		assert(op->type <= KDAPLTEST_OP_SEND && op->segment_count &&
		       kdt_op_bytes(op) <= KDT_MAX_OP_BYTES);
	if (plan->test == KDAPLTEST_TRANSACTION || plan->test == KDAPLTEST_PERFORMANCE)
		assert(plan->iterations && plan->num_ops && plan->threads && plan->endpoints &&
		       (__u64)plan->threads * plan->endpoints <= KDT_MAX_ENDPOINTS);
	if (plan->test == KDAPLTEST_PERFTEST)
		assert(plan->endpoints && plan->perftest.first_size && plan->perftest.post_list &&
		       plan->perftest.post_list <= plan->perftest.tx_depth &&
		       plan->perftest.rx_depth &&
		       plan->perftest.last_size <= KDT_MAX_OP_BYTES);
}

/* What a client may ask for, a server must accept and understand. */
static inline void assert_survives_the_wire(const struct kdapltest_config *config)
{
	const struct kdapltest_plan *sent = &config->plan;
	__u8 message[KDT_CONTROL_SIZE];
	struct kdapltest_plan got;

	assert_runnable(sent);
	if (!sent->num_ops && sent->test != KDAPLTEST_PERFTEST)
		return;
	kdt_encode_command(message, config);
	assert(!kdt_decode_command(message, sent->test, &got));
	assert(got.iterations == sent->iterations && got.threads == sent->threads &&
	       got.endpoints == sent->endpoints && got.num_ops == sent->num_ops);
	assert(sent->num_ops || !memcmp(&got, sent, sizeof(got)));
	for (__u32 i = 0; i < got.num_ops; i++) {
		got.ops[i].flags |= sent->ops[i].flags & KDAPLTEST_OP_PAIRED;
		assert(!memcmp(&got.ops[i], &sent->ops[i], sizeof(got.ops[i])));
	}
}

#endif /* KDT_FUZZ_H */
