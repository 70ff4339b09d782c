// SPDX-License-Identifier: GPL-2.0-only
/*
 * The control exchange is a hello and a command from the client, and a reply
 * from the server. Each is a packed little-endian structure followed by zeros.
 * Names have no effect on any server, so we leave them empty and never read them.
 *
 * dapltest's server cannot say no. Ours replies with version zero, on which any
 * client gives up, and puts its reason in the filler, where only ours looks.
 */
#include "wire.h"

/* Byte offsets. Every message but the quit command starts with the first two. */
enum {
	VERSION			= 0,
	LITTLE_ENDIAN_FLAG	= 4,

	HELLO_TEST		= 8,
	HELLO_CONNECTIONS	= 12,

	REPLY_QUALIFIER		= 8,
	REPLY_REASON		= 16,

	TRANS_ITERATIONS	= 264,
	TRANS_THREADS		= 268,
	TRANS_ENDPOINTS		= 272,
	TRANS_RSP		= 280,
	TRANS_DEBUG		= 284,
	TRANS_VALIDATE		= 288,
	TRANS_POLL		= 292,
	TRANS_QUALIFIER		= 296,
	TRANS_QOS		= 560,
	TRANS_NUM_OPS		= 564,
	TRANS_OPS		= 568,

	OP_BY_SERVER		= 0,
	OP_TYPE			= 4,
	OP_SEGMENT_COUNT	= 8,
	OP_SEGMENT_SIZE		= 12,
	OP_PAIRED		= 16,
	OP_SIZE			= 20,

	PERF_QOS		= 520,
	PERF_DEBUG		= 524,
	PERF_POLL		= 528,
	PERF_ITERATIONS		= 532,
	PERF_PIPELINE		= 536,
	PERF_TYPE		= 540,
	PERF_SEGMENT_SIZE	= 544,
	PERF_SEGMENT_COUNT	= 548,
	PERF_QUALIFIER		= 556,

	/* This command is ours, and has a version of its own. */
	PERFTEST_VERSION	= 8,
	PERFTEST_FLAGS		= 12,
	PERFTEST_ITERATIONS	= 16,
	PERFTEST_ENDPOINTS	= 20,
	PERFTEST_TEST		= 24,	/* the members of struct kdapltest_perftest, in order */
};

#define REFUSAL_VERSION		0
#define OUR_PERFTEST_VERSION	1
#define PERFTEST_WORDS		(sizeof(struct kdapltest_perftest) / sizeof(__u32))
#define PIPELINE_UNLIMITED	0xffffffff

static void put32(__u8 *at, __u32 value)
{
	at[0] = value;
	at[1] = value >> 8;
	at[2] = value >> 16;
	at[3] = value >> 24;
}

static __u32 get32(const __u8 *at)
{
	return at[0] | at[1] << 8 | at[2] << 16 | (__u32)at[3] << 24;
}

static __u32 get_flag(const __u8 *at, __u32 flag)
{
	return get32(at) ? flag : 0;
}

static void encode_header(__u8 *message, __u32 version)
{
	memset(message, 0, KDT_CONTROL_SIZE);
	put32(message + VERSION, version);
	put32(message + LITTLE_ENDIAN_FLAG, 1);
}

static const char *decode_header(const __u8 *message)
{
	if (get32(message + VERSION) != KDT_WIRE_VERSION)
		return "its protocol version is not 6";
	if (!get32(message + LITTLE_ENDIAN_FLAG))
		return "it uses big-endian memory descriptors";
	return NULL;
}

void kdt_encode_hello(__u8 *message, const struct kdapltest_plan *plan)
{
	encode_header(message, KDT_WIRE_VERSION);
	put32(message + HELLO_TEST, plan->test);
	if (plan->test != KDAPLTEST_QUIT)
		put32(message + HELLO_CONNECTIONS, plan->threads * plan->endpoints);
}

/* The count of connections only repeats the command, and is not read. */
const char *kdt_decode_hello(const __u8 *message, __u32 *test)
{
	const char *problem = decode_header(message);
	__u32 type = get32(message + HELLO_TEST);

	if (problem)
		return problem;
	if (type != KDAPLTEST_TRANSACTION && type != KDAPLTEST_PERFORMANCE &&
	    type != KDAPLTEST_QUIT && type != KDAPLTEST_PERFTEST)
		return KDT_UNKNOWN_TEST;
	*test = type;
	return NULL;
}

static void encode_transaction(__u8 *message, const struct kdapltest_config *config)
{
	const struct kdapltest_plan *plan = &config->plan;
	__u8 *at = message + TRANS_OPS;
	const struct kdapltest_op *op;

	put32(message + TRANS_ITERATIONS, plan->iterations);
	put32(message + TRANS_THREADS, plan->threads);
	put32(message + TRANS_ENDPOINTS, plan->endpoints);
	put32(message + TRANS_RSP, !!(plan->flags & KDAPLTEST_PLAN_RSP));
	put32(message + TRANS_DEBUG, !!(config->flags & KDAPLTEST_DEBUG));
	put32(message + TRANS_VALIDATE, !!(plan->flags & KDAPLTEST_PLAN_VALIDATE));
	put32(message + TRANS_POLL, !!(plan->flags & KDAPLTEST_PLAN_POLL));
	put32(message + TRANS_QUALIFIER, config->qualifier);
	put32(message + TRANS_QOS, config->qos);
	put32(message + TRANS_NUM_OPS, plan->num_ops);

	for (op = plan->ops; op < plan->ops + plan->num_ops; op++, at += OP_SIZE) {
		put32(at + OP_BY_SERVER, kdt_op_by_server(op));
		put32(at + OP_TYPE, op->type);
		put32(at + OP_SEGMENT_COUNT, op->segment_count);
		put32(at + OP_SEGMENT_SIZE, op->segment_size);
		put32(at + OP_PAIRED, !!(op->flags & KDAPLTEST_OP_PAIRED));
	}
}

/* -f is the client's own affair, so the server's plan has none. */
static const char *decode_transaction(const __u8 *message, struct kdapltest_plan *plan)
{
	const __u8 *at = message + TRANS_OPS;
	__u32 i;

	plan->iterations = get32(message + TRANS_ITERATIONS);
	plan->threads = get32(message + TRANS_THREADS);
	plan->endpoints = get32(message + TRANS_ENDPOINTS);
	plan->flags = get_flag(message + TRANS_RSP, KDAPLTEST_PLAN_RSP) |
		      get_flag(message + TRANS_VALIDATE, KDAPLTEST_PLAN_VALIDATE) |
		      get_flag(message + TRANS_POLL, KDAPLTEST_PLAN_POLL);
	plan->num_ops = get32(message + TRANS_NUM_OPS);

	for (i = 0; i < plan->num_ops && i < KDAPLTEST_MAX_OPS; i++, at += OP_SIZE) {
		if (get32(at + OP_BY_SERVER) > 1)
			return "an operation belongs to neither client nor server";
		plan->ops[i].flags = get_flag(at + OP_BY_SERVER, KDAPLTEST_OP_BY_SERVER);
		plan->ops[i].type = get32(at + OP_TYPE);
		plan->ops[i].segment_count = get32(at + OP_SEGMENT_COUNT);
		plan->ops[i].segment_size = get32(at + OP_SEGMENT_SIZE);
	}
	return NULL;
}

static void encode_performance(__u8 *message, const struct kdapltest_config *config)
{
	const struct kdapltest_plan *plan = &config->plan;

	put32(message + PERF_QOS, config->qos);
	put32(message + PERF_DEBUG, !!(config->flags & KDAPLTEST_DEBUG));
	put32(message + PERF_POLL, !!(plan->flags & KDAPLTEST_PLAN_POLL));
	put32(message + PERF_ITERATIONS, plan->iterations);
	put32(message + PERF_PIPELINE, plan->pipeline ?: PIPELINE_UNLIMITED);
	put32(message + PERF_TYPE, plan->ops[0].type);
	put32(message + PERF_SEGMENT_SIZE, plan->ops[0].segment_size);
	put32(message + PERF_SEGMENT_COUNT, plan->ops[0].segment_count);
	put32(message + PERF_QUALIFIER, config->qualifier);
}

/* The server is a passive target, to which mode and pipeline mean nothing. */
static void decode_performance(const __u8 *message, struct kdapltest_plan *plan)
{
	plan->iterations = get32(message + PERF_ITERATIONS);
	plan->threads = 1;
	plan->endpoints = 1;
	plan->num_ops = 1;
	plan->ops[0].type = get32(message + PERF_TYPE);
	plan->ops[0].segment_size = get32(message + PERF_SEGMENT_SIZE);
	plan->ops[0].segment_count = get32(message + PERF_SEGMENT_COUNT);
}

static void encode_perftest(__u8 *message, const struct kdapltest_plan *plan)
{
	const __u32 *words = (const __u32 *)&plan->perftest;

	put32(message + PERFTEST_VERSION, OUR_PERFTEST_VERSION);
	put32(message + PERFTEST_FLAGS, plan->flags);
	put32(message + PERFTEST_ITERATIONS, plan->iterations);
	put32(message + PERFTEST_ENDPOINTS, plan->endpoints);
	for (size_t i = 0; i < PERFTEST_WORDS; i++)
		put32(message + PERFTEST_TEST + 4 * i, words[i]);
}

static const char *decode_perftest(const __u8 *message, struct kdapltest_plan *plan)
{
	__u32 *words = (__u32 *)&plan->perftest;

	if (get32(message + PERFTEST_VERSION) != OUR_PERFTEST_VERSION)
		return "the server has version 1 of perftest's tests, and the client another";
	plan->flags = get32(message + PERFTEST_FLAGS);
	plan->iterations = get32(message + PERFTEST_ITERATIONS);
	plan->threads = 1;
	plan->endpoints = get32(message + PERFTEST_ENDPOINTS);
	for (size_t i = 0; i < PERFTEST_WORDS; i++)
		words[i] = get32(message + PERFTEST_TEST + 4 * i);
	return NULL;
}

void kdt_encode_command(__u8 *message, const struct kdapltest_config *config)
{
	if (config->plan.test == KDAPLTEST_QUIT) {
		memset(message, 0, KDT_CONTROL_SIZE);
		return;
	}

	encode_header(message, KDT_WIRE_VERSION);
	if (config->plan.test == KDAPLTEST_TRANSACTION)
		encode_transaction(message, config);
	else if (config->plan.test == KDAPLTEST_PERFTEST)
		encode_perftest(message, &config->plan);
	else
		encode_performance(message, config);
}

const char *kdt_decode_command(const __u8 *message, __u32 test, struct kdapltest_plan *plan)
{
	const char *problem = NULL;

	memset(plan, 0, sizeof(*plan));
	plan->test = test;
	if (test == KDAPLTEST_TRANSACTION)
		problem = decode_transaction(message, plan);
	else if (test == KDAPLTEST_PERFORMANCE)
		decode_performance(message, plan);
	else if (test == KDAPLTEST_PERFTEST)
		problem = decode_perftest(message, plan);
	return problem ?: kdt_check_plan(plan);
}

void kdt_encode_reply(__u8 *message, __u32 first_qualifier)
{
	encode_header(message, KDT_WIRE_VERSION);
	put32(message + REPLY_QUALIFIER, first_qualifier);
}

void kdt_encode_refusal(__u8 *message, const char *reason)
{
	encode_header(message, REFUSAL_VERSION);
	memcpy(message + REPLY_REASON, reason, strnlen(reason, KDT_REASON_SIZE - 1));
}

const char *kdt_decode_reply(const __u8 *message, __u32 *first_qualifier, char *reason)
{
	const __u8 *text = message + REPLY_REASON;
	size_t i = 0;

	if (get32(message + VERSION) == REFUSAL_VERSION)
		for (; i < KDT_REASON_SIZE - 1 && text[i]; i++)
			reason[i] = text[i] >= ' ' && text[i] <= '~' ? text[i] : '?';
	reason[i] = '\0';

	*first_qualifier = get32(message + REPLY_QUALIFIER);
	return i ? reason : decode_header(message);
}

void kdt_encode_region(__u8 *table, __u32 index, struct kdt_region region)
{
	__u8 *at = table + index * KDT_REGION_SIZE;

	put32(at, region.key);
	put32(at + 4, region.address);
	put32(at + 8, region.address >> 32);
}

struct kdt_region kdt_decode_region(const __u8 *table, __u32 index)
{
	const __u8 *at = table + index * KDT_REGION_SIZE;

	return (struct kdt_region){
		.key = get32(at),
		.address = get32(at + 4) | (__u64)get32(at + 8) << 32,
	};
}
