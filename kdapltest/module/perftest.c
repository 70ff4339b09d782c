// SPDX-License-Identifier: GPL-2.0-only
/*
 * Setting a perftest test up, and what its ends say over the control link. The client asks, and
 * the server answers each question with one message of the same kind. The server trusts none.
 */
#include <linux/slab.h>
#include <net/ipv6.h>

#include "perftest.h"

/* The control link's first buffer is incoming at either end, and its last outgoing. */
#define INCOMING	0
#define OUTGOING	(KDT_CONTROL_MESSAGES - 1)

#define DEFAULT_READS		16
#define BYTES_OF_A_POST		512	/* what we reckon that a queue's entry takes */
#define MOST_VALIDATED_BYTES	SZ_4M	/* in one round on one link, unless one message is more */
/* Within a duration, rounds grow until one takes this long. */
#define TIMED_ROUND_NS		(100 * NSEC_PER_MSEC)
#define RESULT_WORDS		(sizeof(struct kdapltest_perftest_result) / sizeof(u64))

enum kind { DESCRIBE = 1, START, FINISH, REPORT, END };

struct message {
	__le32 kind;
	__le32 size;	/* DESCRIBE: the largest that the sender can do. START: the round's */
	__le32 count;	/* DESCRIBE: the bytes of a buffer. START: the messages on each link */
	__le32 wrong;	/* FINISH: the server has found wrong data */
	union {
		u8 regions[KDT_SCRATCH * KDT_REGION_SIZE];	/* DESCRIBE */
		struct dat_ib_address address;			/* the same, for datagrams */
		struct {					/* FINISH */
			__le64 elapsed;
			__le64 peak;
		};
		__le64 result[RESULT_WORDS];			/* REPORT */
	};
};

/* What both ends can do. */
struct limits {
	u32 size;
	u32 buffer;
};

static const char *transport_lack(const struct kdt_test *test)
{
	u32 extensions = test->job->session->adapter.attr.extensions;
	const struct kdapltest_perftest *plan = &test->plan->perftest;

	if (kdt_is_atomic(plan) && !(extensions & DAT_EXT_ATOMIC))
		return "atomics";
	if (plan->flags & KDAPLTEST_PERFTEST_DATAGRAM && !(extensions & DAT_EXT_UD))
		return "datagrams";
	return NULL;
}

static u32 largest_size(const struct kdt_worker *worker)
{
	const struct dat_ia_attr *attr = &worker->test->job->session->adapter.attr;
	const struct kdapltest_perftest *plan = &worker->test->plan->perftest;
	struct dat_ep_param ep = {};

	dat_ep_query(worker->group.links->ep, DAT_EP_FIELD_ALL, &ep);
	return min3((u64)plan->last_size, attr->max_lmr_block_size,
		    plan->operation == KDAPLTEST_PERFTEST_SEND ? ep.ep_attr.max_message_size :
								 attr->max_rdma_size);
}

static int make_buffers(struct kdt_worker *worker)
{
	const struct kdapltest_plan *plan = worker->test->plan;
	enum dat_mem_priv_flags to_source = DAT_MEM_PRIV_NONE_FLAG;
	enum dat_mem_priv_flags to_sink = DAT_MEM_PRIV_NONE_FLAG;
	u64 most = worker->test->job->session->adapter.attr.max_lmr_block_size;
	u64 length = largest_size(worker);
	struct kdt_zone *zone = &worker->group.zone;
	struct kdt_link *link;
	int err = 0;

	if (plan->flags & KDAPLTEST_PLAN_VALIDATE)
		length = max(length, min3(length * plan->perftest.tx_depth, most,
					  (u64)MOST_VALIDATED_BYTES));
	if (!worker->group.shape.datagram)
		to_source = DAT_MEM_PRIV_REMOTE_READ_FLAG;
	if (plan->perftest.operation == KDAPLTEST_PERFTEST_WRITE)
		to_sink = DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
	else if (kdt_is_atomic(&plan->perftest))
		to_sink = DAT_IB_MEM_PRIV_REMOTE_ATOMIC;

	zone->without_rmrs = true;
	kdt_for_each_link(link, &worker->group)
		err = err ?:
		      kdt_buffer_init(&link->buffers[KDT_SOURCE], zone, length, 1, to_source) ?:
		      kdt_buffer_init(&link->buffers[KDT_SINK], zone, length, 1, to_sink) ?:
		      kdt_buffer_init(&link->buffers[KDT_SCRATCH], zone, 1, 1, 0);
	return err;
}

static int kdt_perftest_prepare(struct kdt_worker *worker)
{
	struct kdt_test *test = worker->test;
	const struct kdapltest_perftest *plan = &test->plan->perftest;
	const struct kdt_adapter *adapter = &test->job->session->adapter;
	bool both_post = plan->flags & KDAPLTEST_PERFTEST_BIDIRECTIONAL ||
			 (plan->flags & KDAPLTEST_PERFTEST_LATENCY && kdt_pushes_data(plan));
	const struct kdt_shape shape = {
		.links = test->plan->endpoints,
		.buffers = KDT_PERFTEST_BUFFERS,
		.recv_depth = plan->operation == KDAPLTEST_PERFTEST_SEND ? plan->rx_depth : 1,
		.request_depth = plan->tx_depth,
		.segments = 1,
		.reads = plan->reads ?: DEFAULT_READS,
		.datagram = plan->flags & KDAPLTEST_PERFTEST_DATAGRAM,
		.completed = kdt_round_completed,
	};
	u32 depth = max(shape.recv_depth, shape.request_depth);

	if (transport_lack(test))
		return kdt_fail(test->job, "%s has no %s%s", adapter->name, transport_lack(test),
				adapter->summary.transport == KDAPLTEST_IWARP ? ": it is iWARP" : "");
	if (depth > adapter->attr.max_dto_per_ep)
		return kdt_fail(test->job, "a queue of %u is too deep: %s allows %d", depth,
				adapter->name, adapter->attr.max_dto_per_ep);
	if (kdt_charge(test->job, KDT_MEMORY, 2ULL * depth * shape.links * BYTES_OF_A_POST))
		return -EIO;

	test->round = kvzalloc(struct_size(test->round, flows, shape.links), GFP_KERNEL);
	if (!test->round)
		return kdt_fail(test->job, "cannot allocate the test's state");
	test->round->test = test;
	test->round->group = &worker->group;
	test->round->plan = plan;
	test->round->posts = both_post || !test->server;
	test->round->targeted = both_post || test->server;
	return kdt_group_init(&worker->group, test->job, &shape) ?: make_buffers(worker);
}

static int send_message(struct kdt_test *test, const struct message *message)
{
	int err = kdt_link_reap(test->control, 0, "our last message to be sent");

	if (err)
		return err;
	memcpy(test->control->buffers[OUTGOING].data, message, sizeof(*message));
	return kdt_link_post_recv(test->control, INCOMING) ?:
	       kdt_link_post(test->control, OUTGOING, KDAPLTEST_OP_SEND);
}

static int receive_message(struct kdt_test *test, struct message *message)
{
	int err = kdt_link_receive(test->control, test->server ? "its next step" : "its answer");

	memcpy(message, test->control->buffers[INCOMING].data, sizeof(*message));
	return err;
}

static int expect_message(struct kdt_test *test, struct message *message, enum kind kind)
{
	int err = receive_message(test, message);

	if (!err && le32_to_cpu(message->kind) != kind)
		return kdt_fail(test->job, "the peer sent a message out of turn");
	return err;
}

/* The server's answer replaces the question. */
static int ask(struct kdt_test *test, struct message *message, enum kind kind)
{
	message->kind = cpu_to_le32(kind);
	return send_message(test, message) ?: expect_message(test, message, kind);
}

static int describe_link(struct kdt_test *test, struct kdt_link *link, struct message *message)
{
	struct kdt_region region;

	memset(message, 0, sizeof(*message));
	message->kind = cpu_to_le32(DESCRIBE);
	message->size = cpu_to_le32(largest_size(test->workers));
	message->count = cpu_to_le32(link->buffers[KDT_SINK].length);
	if (link->group->shape.datagram)
		return kdt_call(test->job, "get an EP's address",
				dat_ib_ud_ep_address(link->ep, &message->address));
	for (int i = 0; i < KDT_SCRATCH; i++) {
		kdt_link_expose(link, i, &region);
		kdt_encode_region(message->regions, i, region);
	}
	return 0;
}

/* On RoCE a GID is an IP address, and that of the control link is known to work. */
static void take_peer_ip(struct kdt_test *test, struct dat_ib_address *address)
{
	struct kdapltest_address ip = {};
	struct dat_ep_param control;
	struct in6_addr gid;

	if (!dat_ep_query(test->control->ep, DAT_EP_FIELD_ALL, &control) &&
	    control.remote_ia_address_ptr)
		kdt_address_export(&ip, control.remote_ia_address_ptr);
	memcpy(&gid, ip.bytes, sizeof(gid));
	if (ip.ip_version == 4)
		ipv6_addr_set_v4mapped(gid.s6_addr32[0], &gid);
	memcpy(address->gid, &gid, sizeof(address->gid));
}

static int learn_link(struct kdt_test *test, struct kdt_link *link, struct message *message,
		      struct limits *limits)
{
	struct kdt_flow *flow = &test->round->flows[link->index];

	limits->size = min(limits->size, le32_to_cpu(message->size));
	limits->buffer = min(limits->buffer, le32_to_cpu(message->count));
	if (!link->group->shape.datagram) {
		for (int i = 0; i < KDT_SCRATCH; i++)
			flow->peer[i] = kdt_decode_region(message->regions, i);
		return 0;
	}
	message->address.family = AF_INET6;
	if (test->job->session->adapter.summary.transport == KDAPLTEST_ROCE)
		take_peer_ip(test, &message->address);
	return kdt_call(test->job, "make an address handle",
			dat_ib_ud_ah_create(link->ep, &message->address, &flow->ah));
}

static int connect_links(struct kdt_test *test, struct limits *limits)
{
	struct kdt_group *group = &test->workers->group;
	struct message ours, theirs;
	struct kdt_link *link;
	int err = 0;

	*limits = (struct limits){ largest_size(test->workers),
				   group->links->buffers[KDT_SINK].length };
	kdt_for_each_link(link, group) {
		if (!err && !group->shape.datagram)
			err = kdt_test_connect(test->workers, link);
		err = err ?: describe_link(test, link, &ours);
		if (test->server)
			err = err ?: expect_message(test, &theirs, DESCRIBE) ?:
			      send_message(test, &ours);
		else
			err = err ?: send_message(test, &ours) ?:
			      expect_message(test, &theirs, DESCRIBE);
		err = err ?: learn_link(test, link, &theirs, limits);
	}
	group->polling = test->plan->flags & KDAPLTEST_PLAN_POLL;
	limits->size = min(limits->size, limits->buffer);
	return err;
}

/* The most messages of a size that one round can have on each link. */
static u32 round_limit(const struct kdt_test *test, const struct limits *limits, u32 size)
{
	const struct kdapltest_perftest *plan = &test->plan->perftest;
	u32 most = test->plan->flags & KDAPLTEST_PLAN_VALIDATE ? limits->buffer / size : U32_MAX;
	/* Only a reliable connection on InfiniBand or RoCE waits for a receive. */
	bool waits = test->job->session->adapter.summary.transport != KDAPLTEST_IWARP &&
		     !(plan->flags & KDAPLTEST_PERFTEST_DATAGRAM);

	if (plan->operation == KDAPLTEST_PERFTEST_SEND && !waits)
		most = min(most, plan->rx_depth);
	return most;
}

/* The peer may be at work for the whole round before it speaks again. */
static int prepare_round(struct kdt_test *test, u32 size, u32 count)
{
	u64 messages = min_t(u64, (u64)count * test->plan->endpoints, U32_MAX);

	kdt_group_allow(test->control->group, messages, messages * size);
	return kdt_round_prepare(test->round, size, count);
}

static int serve_round(struct kdt_test *test, const struct limits *limits, struct message *message)
{
	u32 size = le32_to_cpu(message->size), count = le32_to_cpu(message->count);
	struct kdt_job *job = test->job;
	const char *wrong = test->round->wrong;
	int err;

	if (size < test->plan->perftest.first_size && size != limits->size)
		size = 0;
	if (!size || size > limits->size || !count || count > round_limit(test, limits, size) ||
	    (kdt_is_atomic(&test->plan->perftest) && size != sizeof(u64)))
		return kdt_fail(job, "the client asked for a round that does not fit its test");
	err = prepare_round(test, size, count) ?: send_message(test, message) ?:
	      kdt_round_run(test->round) ?: expect_message(test, message, FINISH) ?:
	      kdt_round_validate(test->round);
	if (err)
		return err;

	message->wrong = cpu_to_le32(!!wrong[0]);
	message->elapsed = cpu_to_le64(test->round->elapsed);
	message->peak = cpu_to_le64(test->round->peak);
	err = send_message(test, message);
	if (!wrong[0])
		return err;
	kdt_link_linger(test->control, jiffies + KDT_LINGER);
	return kdt_fail_as(job, KDAPLTEST_CORRUPTED, "%s", wrong);
}

static int serve_report(struct kdt_test *test, const struct message *message)
{
	u64 words[RESULT_WORDS];

	for (int i = 0; i < RESULT_WORDS; i++)
		words[i] = le64_to_cpu(message->result[i]);
	if (kdt_config(test->job)->flags & KDAPLTEST_SERVE_ONCE)
		kdt_emit(test->job, KDAPLTEST_RECORD_PERFTEST, words, sizeof(words));
	return send_message(test, message);
}

static void serve(struct kdt_test *test, const struct limits *limits)
{
	struct message message;
	int err = 0;

	while (!err && !receive_message(test, &message)) {
		switch (le32_to_cpu(message.kind)) {
		case START:
			err = serve_round(test, limits, &message);
			break;
		case REPORT:
			err = serve_report(test, &message);
			break;
		case END:
			if (!send_message(test, &message))
				kdt_link_linger(test->control, jiffies + KDT_LINGER);
			return;
		default:
			err = kdt_fail(test->job, "the peer sent a message out of turn");
		}
	}
}

/* Runs a round, and adds it to @result. */
static int run_round(struct kdt_test *test, u32 count, struct kdapltest_perftest_result *result)
{
	struct message message = { .size = cpu_to_le32(result->size), .count = cpu_to_le32(count) };
	struct kdt_round *round = test->round;
	int err;

	err = prepare_round(test, result->size, count) ?: ask(test, &message, START) ?:
	      kdt_round_run(round) ?: ask(test, &message, FINISH) ?: kdt_round_validate(round);
	if (err)
		return err;
	if (round->wrong[0])
		return kdt_fail_as(test->job, KDAPLTEST_CORRUPTED, "%s", round->wrong);
	if (message.wrong)
		return kdt_fail_as(test->job, KDAPLTEST_CORRUPTED,
				   "the server found wrong data in a message of %llu bytes", result->size);

	result->messages += (u64)count * test->plan->endpoints;
	result->elapsed += round->elapsed;
	result->peak = min_not_zero(result->peak, round->peak);
	if (round->plan->flags & KDAPLTEST_PERFTEST_BIDIRECTIONAL) {
		result->server_elapsed += le64_to_cpu(message.elapsed);
		result->server_peak = min_not_zero(result->server_peak, le64_to_cpu(message.peak));
	}
	return 0;
}

static void forget_results(struct kdt_round *round, struct kdapltest_perftest_result *result)
{
	*result = (struct kdapltest_perftest_result){ .size = result->size };
	memset(&round->latencies, 0, sizeof(round->latencies));
	round->in_last_margin = false;
	round->latency_sum = 0;
	round->latency_squares = 0;
}

static int run_iterations(struct kdt_test *test, u32 most, struct kdapltest_perftest_result *result)
{
	u32 left = test->plan->iterations;
	int err = 0;

	for (u32 count; !err && (count = min(left, most)); left -= count)
		err = run_round(test, count, result);
	return err;
}

/* As in perftest, a margin at either end of the time is run but not counted. */
static int run_duration(struct kdt_test *test, u32 most, struct kdapltest_perftest_result *result)
{
	const struct kdapltest_perftest *plan = &test->plan->perftest;
	u64 start = ktime_get_ns(), margin = (u64)plan->margin * NSEC_PER_SEC;
	u64 end = start + (u64)plan->duration * NSEC_PER_SEC;
	struct kdapltest_perftest_result counted = {};
	u64 began, now = start;
	u32 count = 1;
	int err;

	do {
		began = now;
		if (began < start + margin)
			forget_results(test->round, result);
		test->round->in_last_margin = began >= end - margin;
		err = run_round(test, count, result);
		if (!test->round->in_last_margin)
			counted = *result;
		now = ktime_get_ns();
		if (now - began < TIMED_ROUND_NS)
			count = min_t(u64, 2ULL * count, most);
	} while (!err && now < end);
	*result = counted;
	return err;
}

static void add_latencies(const struct kdt_round *round, struct kdapltest_perftest_result *result)
{
	const struct kdt_histogram *latencies = &round->latencies;

	result->latency_count = latencies->count;
	result->latency_sum = round->latency_sum;
	result->latency_squares = round->latency_squares;
	result->latency_min = latencies->min;
	result->latency_max = latencies->max;
	result->latency_p50 = kdt_histogram_permille(latencies, 500);
	result->latency_p99 = kdt_histogram_permille(latencies, 990);
	result->latency_p999 = kdt_histogram_permille(latencies, 999);
}

static void emit_histogram(struct kdt_test *test)
{
	const struct kdt_histogram *latencies = &test->round->latencies;

	for (int i = 0; i < KDT_HISTOGRAM_BUCKETS; i++) {
		struct kdapltest_bucket bucket = { kdt_histogram_value(latencies, i),
						   latencies->buckets[i] };

		if (bucket.count)
			kdt_emit(test->job, KDAPLTEST_RECORD_BUCKET, &bucket, sizeof(bucket));
	}
}

static int report(struct kdt_test *test, struct kdapltest_perftest_result *result)
{
	const struct kdapltest_perftest *plan = &test->plan->perftest;
	struct message message = {};

	result->operation = plan->operation;
	result->flags = plan->flags;
	result->duration = plan->duration;
	result->peak_messages = kdt_peak_window(test->round);
	add_latencies(test->round, result);
	if (plan->flags & KDAPLTEST_PERFTEST_HISTOGRAM)
		emit_histogram(test);
	kdt_emit(test->job, KDAPLTEST_RECORD_PERFTEST, result, sizeof(*result));

	for (int i = 0; i < RESULT_WORDS; i++)
		message.result[i] = cpu_to_le64(((u64 *)result)[i]);
	return ask(test, &message, REPORT);
}

/* A first message, which is not counted, pays for what an adapter does only once. */
static int measure(struct kdt_test *test, const struct limits *limits, u32 size)
{
	struct kdapltest_perftest_result result = { .size = size };
	u32 most = round_limit(test, limits, size);
	int err = run_round(test, 1, &result);

	if (err)
		return err;
	forget_results(test->round, &result);
	err = test->plan->perftest.duration ? run_duration(test, most, &result) :
					      run_iterations(test, most, &result);
	return err ?: report(test, &result);
}

static void measure_sizes(struct kdt_test *test, const struct limits *limits)
{
	const struct kdapltest_perftest *plan = &test->plan->perftest;
	bool datagram = plan->flags & KDAPLTEST_PERFTEST_DATAGRAM;
	u32 size = datagram ? min(plan->first_size, limits->size) : plan->first_size;
	struct message message = {};
	int err = 0;

	if (!size || size > limits->size) {
		if (!ask(test, &message, END))
			kdt_set_error(test->job, KDAPLTEST_FAILED,
				      "a message of %u bytes is too large: the adapters allow %u",
				      plan->first_size, limits->size);
		return;
	}
	for (; !err && size <= limits->size; size *= 2)
		err = measure(test, limits, size);
	if (!err && limits->size < plan->last_size)
		kdt_warn(test->job, "%s at most %u bytes, so no larger size was run",
			 datagram ? "a datagram holds" : "the adapters allow a message of",
			 limits->size);
	if (!err)
		ask(test, &message, END);
}

static void kdt_perftest_run(struct kdt_test *test)
{
	struct limits limits;

	if (connect_links(test, &limits))
		return;
	if (test->server)
		serve(test, &limits);
	else
		measure_sizes(test, &limits);
}

const struct kdt_test_ops kdt_perftest_ops = {
	.prepare = kdt_perftest_prepare,
	.run = kdt_perftest_run,
};
