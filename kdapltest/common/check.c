// SPDX-License-Identifier: GPL-2.0-only
/*
 * One set of rules for the command line, the ioctl and the wire. The messages
 * are shown to the user as they are, so they speak in the command line's terms.
 */
#include "check.h"

static bool is_zero(const void *data, size_t size)
{
	const __u8 *bytes = data;

	while (size--)
		if (bytes[size])
			return false;
	return true;
}

const char *kdt_check_op(const struct kdapltest_op *op)
{
	if (op->type > KDAPLTEST_OP_SEND)
		return "an operation is not SR, RR or RW";
	if (op->flags & ~(KDAPLTEST_OP_BY_SERVER | KDAPLTEST_OP_PAIRED))
		return "an operation has unknown flags";
	if (!op->segment_count || op->segment_count > KDT_MAX_SEGMENTS)
		return "an operation must have 1 to 256 segments";
	if (kdt_op_bytes(op) > KDT_MAX_OP_BYTES)
		return "an operation may move 1 GiB at most";
	if (op->flags & KDAPLTEST_OP_PAIRED && op->type != KDAPLTEST_OP_SEND)
		return "-f goes with SR operations only";
	return NULL;
}

static bool is_send(const struct kdapltest_op *op, bool by_server)
{
	return op->type == KDAPLTEST_OP_SEND && kdt_op_by_server(op) == by_server;
}

static const char *check_pairs(const struct kdapltest_plan *plan)
{
	int open = 0;
	__u32 i;

	for (i = 0; i < plan->num_ops && open >= 0; i++)
		if (plan->ops[i].flags & KDAPLTEST_OP_PAIRED)
			open += kdt_op_by_server(&plan->ops[i]) ? -1 : 1;
	return open ? "each 'client SR -f' must be followed by one 'server SR -f'" : NULL;
}

static const char *check_transaction(const struct kdapltest_plan *plan)
{
	const struct kdapltest_op *end = plan->ops + plan->num_ops, *op;
	bool client_sends = false, server_sends = false;

	if (!plan->threads || plan->threads > KDT_MAX_THREADS)
		return "-t must be 1 to 65536 threads";
	if (!plan->endpoints || (__u64)plan->threads * plan->endpoints > KDT_MAX_ENDPOINTS)
		return "-t times -w must be 1 to 65536 endpoints";

	/* The sends are the only flow control that the protocol has. */
	for (op = plan->ops; op < end; op++) {
		client_sends |= is_send(op, false);
		server_sends |= is_send(op, true);
	}
	if (!client_sends || !server_sends)
		return "each side must send: give 'client SR' and 'server SR', or -V";

	if (plan->flags & KDAPLTEST_PLAN_VALIDATE &&
	    (plan->num_ops < KDT_VALIDATION_OPS || !is_send(end - 3, true) ||
	     !is_send(end - 2, false) || !is_send(end - 1, true)))
		return "a validated test must end in server, client and server SR";
	return check_pairs(plan);
}

static const char *check_performance(const struct kdapltest_plan *plan)
{
	if (plan->threads != 1 || plan->endpoints != 1 || plan->flags & ~KDAPLTEST_PLAN_POLL)
		return "a performance test has one connection, and no -V or -r";
	if (plan->num_ops != 1 || plan->ops[0].type == KDAPLTEST_OP_SEND || plan->ops[0].flags)
		return "a performance test takes one operation, RR or RW";
	return NULL;
}

static const char *check_perftest_kind(const struct kdapltest_plan *plan)
{
	const struct kdapltest_perftest *test = &plan->perftest;
	bool latency = test->flags & KDAPLTEST_PERFTEST_LATENCY;

	if (test->flags & KDAPLTEST_PERFTEST_DATAGRAM && test->operation != KDAPLTEST_PERFTEST_SEND)
		return "--connection UD goes only with the send tests";
	if (kdt_is_atomic(test) && (test->first_size != 8 || test->last_size != 8))
		return "an atomic has 8 bytes: leave out --size and --all";
	if (!latency && test->flags & KDAPLTEST_PERFTEST_HISTOGRAM)
		return "--report-histogram goes only with the latency tests";
	if (latency && (test->flags & KDAPLTEST_PERFTEST_BIDIRECTIONAL || plan->endpoints > 1 ||
			test->post_list > 1 || test->moderation > 1))
		return "--bidirectional, --qp, --post_list and --cq-mod go only with the bandwidth tests";
	if (latency && test->operation == KDAPLTEST_PERFTEST_WRITE &&
	    !(plan->flags & KDAPLTEST_PLAN_POLL))
		return "a write gives its target no event: leave out --events";
	return NULL;
}

static const char *check_perftest(const struct kdapltest_plan *plan)
{
	const struct kdapltest_perftest *test = &plan->perftest;

	if (plan->num_ops || plan->threads != 1 || plan->flags & KDAPLTEST_PLAN_RSP ||
	    test->operation > KDAPLTEST_PERFTEST_CMP_SWAP ||
	    test->flags >= 2 * KDAPLTEST_PERFTEST_HISTOGRAM ||
	    !is_zero(test + 1, sizeof(plan->ops) - sizeof(*test)))
		return "the test has unknown options";
	if (!plan->iterations || !plan->endpoints || plan->endpoints > KDT_MAX_ENDPOINTS)
		return "--iters must be at least 1, and --qp 1 to 65536";
	if (!test->first_size || test->first_size > test->last_size ||
	    test->last_size > KDT_MAX_OP_BYTES)
		return "--size must be 1 byte to 1 GiB";
	if (!test->tx_depth || test->tx_depth > KDT_MAX_DEPTH || !test->rx_depth ||
	    test->rx_depth > KDT_MAX_DEPTH || test->reads > KDT_MAX_READS)
		return "a depth must be 1 to 32768, and --outs 255 at most";
	if (!test->post_list || test->post_list > test->tx_depth)
		return "--post_list must be from 1 to --tx-depth";
	if (test->duration > KDT_MAX_DURATION ||
	    (test->margin && 2ULL * test->margin >= test->duration))
		return "--duration must be more than twice --margin, and a week at most";
	return check_perftest_kind(plan);
}

const char *kdt_check_plan(const struct kdapltest_plan *plan)
{
	const char *problem;
	__u32 i;

	if (plan->test > KDAPLTEST_PERFTEST)
		return "the test type is unknown";
	if (plan->reserved || plan->flags &
	    ~(KDAPLTEST_PLAN_VALIDATE | KDAPLTEST_PLAN_POLL | KDAPLTEST_PLAN_RSP))
		return "the test has unknown flags";
	if (plan->test == KDAPLTEST_PERFTEST)
		return check_perftest(plan);
	if (plan->num_ops > KDAPLTEST_MAX_OPS)
		return "a test may have 100 operations at most, or 97 with -V";
	for (i = 0; i < plan->num_ops; i++) {
		problem = kdt_check_op(&plan->ops[i]);
		if (problem)
			return problem;
	}

	if (plan->test != KDAPLTEST_TRANSACTION && plan->test != KDAPLTEST_PERFORMANCE)
		return plan->num_ops || plan->flags ? "this test takes no operations" : NULL;
	if (!plan->iterations)
		return "-i must be at least 1";
	if (plan->test == KDAPLTEST_TRANSACTION)
		return check_transaction(plan);
	return check_performance(plan);
}

static const char *check_address(const struct kdapltest_address *address, bool needed)
{
	switch (address->ip_version) {
	case 0:
		return needed ? "this test needs the server's address: give -s" : NULL;
	case 4:
		if (address->scope_id || !is_zero(address->bytes + 4, sizeof(address->bytes) - 4))
			return "the IPv4 address is too long";
		return NULL;
	case 6:
		return NULL;
	default:
		return "the address is not IPv4 or IPv6";
	}
}

static const char *check_path(const struct kdapltest_path *path)
{
	if (path->options & ~(KDAPLTEST_PATH_TOS | KDAPLTEST_PATH_ACK_TIMEOUT |
			      KDAPLTEST_PATH_RETRY_COUNT | KDAPLTEST_PATH_RNR_RETRY_COUNT))
		return "an option is unknown";
	if (path->options & KDAPLTEST_PATH_ACK_TIMEOUT &&
	    (!path->ack_timeout || path->ack_timeout > KDT_MAX_ACK_TIMEOUT))
		return "--ack-timeout must be 1 to 31";
	if (path->retry_count > KDT_MAX_RETRIES || path->rnr_retry_count > KDT_MAX_RETRIES)
		return "--retries and --rnr-retries must be 0 to 7";
	return check_address(&path->source, false);
}

static const char *check_perftest_corruption(const struct kdapltest_config *config)
{
	const struct kdapltest_perftest *test = &config->plan.perftest;

	if (!(config->plan.flags & KDAPLTEST_PLAN_VALIDATE) || kdt_is_atomic(test))
		return "--corrupt needs --validate, and a send, a write or a read";
	if (!kdt_pushes_data(test) && !(test->flags & KDAPLTEST_PERFTEST_BIDIRECTIONAL))
		return "a read's data comes from the server: give --corrupt to the server";
	if (config->corrupt_offset >= test->last_size)
		return "the offset of --corrupt is beyond the message";
	return NULL;
}

static const char *check_corruption(const struct kdapltest_config *config)
{
	const struct kdapltest_plan *plan = &config->plan;
	const struct kdapltest_op *op;

	/* A server has yet to learn its clients' operations. */
	if (!config->corrupt_op || plan->test == KDAPLTEST_SERVER)
		return NULL;
	if (plan->test == KDAPLTEST_PERFTEST)
		return check_perftest_corruption(config);
	if (config->corrupt_op > kdt_validated_ops(plan))
		return "--corrupt needs -V, and the number of one of the operations";

	op = &plan->ops[config->corrupt_op - 1];
	if (kdt_op_from_server(op))
		return "that operation's data comes from the server: give --corrupt to the server";
	if (config->corrupt_offset >= kdt_op_bytes(op))
		return "the offset of --corrupt is beyond the operation's data";
	return NULL;
}

static const char *check_cases(const struct kdapltest_config *config)
{
	if (config->feature > KDAPLTEST_FEATURE_QUERYINFO)
		return "the feature is unknown";
	if (config->plan.test == KDAPLTEST_FUNCTION && config->cases && !config->feature)
		return "cases belong to a feature: give -f";
	if (config->plan.test != KDAPLTEST_LIMIT)
		return NULL;

	if (config->cases >> (KDAPLTEST_LIMIT_SIZE_LMR + 1))
		return "a limit case is unknown";
	if (!config->maximum || config->maximum > KDT_MAX_OBJECTS)
		return "-m must be 1 to 16777216";
	if (!config->plan.endpoints || config->plan.endpoints > KDT_MAX_ENDPOINTS)
		return "-w must be 1 to 65536";
	return NULL;
}

static const char *check_options(const struct kdapltest_config *config)
{
	if (config->version != KDAPLTEST_ABI_VERSION)
		return "the version is unknown";
	if (config->flags & ~(KDAPLTEST_DEBUG | KDAPLTEST_USE_RMR | KDAPLTEST_USE_SRQ |
			      KDAPLTEST_NEED_ROUTE | KDAPLTEST_USE_UD_CM | KDAPLTEST_SERVE_ONCE) ||
	    !is_zero((const char *)config->reserved + sizeof(config->path),
		     sizeof(config->reserved) - sizeof(config->path)))
		return "an option is unknown";
	if (!memchr(config->ia_name, 0, sizeof(config->ia_name)))
		return "the IA's name is too long";
	if (!config->qualifier || config->qualifier > KDT_MAX_QUALIFIER)
		return "-n must be 1 to 2147483647";
	if (config->qos > 8 || config->qos & (config->qos - 1))
		return "the quality of service is unknown";
	if (config->memory > KDAPLTEST_MEMORY_IA)
		return "the memory type is unknown";
	if (!config->timeout_seconds || config->timeout_seconds > KDT_MAX_TIMEOUT)
		return "--timeout must be 1 to 3600 seconds";
	return NULL;
}

const char *kdt_check_config(const struct kdapltest_config *config)
{
	const char *problem = check_options(config);

	if (!problem)
		problem = check_address(&config->server, kdt_test_has_server(config->plan.test));
	if (!problem)
		problem = check_path(&config->path);
	if (!problem)
		problem = kdt_check_plan(&config->plan);
	if (!problem)
		problem = check_cases(config);
	return problem ?: check_corruption(config);
}
