/* SPDX-License-Identifier: GPL-2.0-only */
/* The messages of dapltest 2.1.10. Pure functions. */
#ifndef KDT_WIRE_H
#define KDT_WIRE_H

#include "check.h"

#define KDT_WIRE_VERSION	6
#define KDT_CONTROL_SIZE	8192	/* of each of the three control messages */
#define KDT_REGION_SIZE		12
#define KDT_TABLE_SIZE		(KDAPLTEST_MAX_OPS * KDT_REGION_SIZE)
#define KDT_SYNC_SIZE		64
#define KDT_REASON_SIZE		256

/* Every release refuses a test that it does not know in these words. */
#define KDT_UNKNOWN_TEST	"the test type is unknown"

/* The private data of a transaction test's connections, without the NUL. */
#define KDT_GREETING		"DAPL and RDMA rule! Test 4321."

struct kdt_region {
	__u32 key;
	__u64 address;
};

/*
 * An encoder writes every byte of its message. A decoder trusts none, and
 * returns NULL or what is wrong.
 */
void kdt_encode_hello(__u8 *message, const struct kdapltest_plan *plan);
const char *kdt_decode_hello(const __u8 *message, __u32 *test);

void kdt_encode_command(__u8 *message, const struct kdapltest_config *config);
const char *kdt_decode_command(const __u8 *message, __u32 test, struct kdapltest_plan *plan);

void kdt_encode_reply(__u8 *message, __u32 first_qualifier);
void kdt_encode_refusal(__u8 *message, const char *reason);
/* @reason, of KDT_REASON_SIZE bytes, returns a refusal's printable text or "". */
const char *kdt_decode_reply(const __u8 *message, __u32 *first_qualifier, char *reason);

void kdt_encode_region(__u8 *table, __u32 index, struct kdt_region region);
struct kdt_region kdt_decode_region(const __u8 *table, __u32 index);

/* Every byte of validated data has this value. Iterations count from zero. */
static inline __u8 kdt_pattern(__u32 iteration)
{
	return iteration + 1;
}

#endif /* KDT_WIRE_H */
