// SPDX-License-Identifier: GPL-2.0-only
/*
 * kdapltest check: the module's tests in the order in which a person would try them, with one
 * line for each, until the first that fails. The server is an ordinary one.
 *
 * A machine may have adapters that are not in use. So the first steps each narrow the list of
 * IAs, and fail only if none is left.
 */
#include <stdarg.h>
#include <stdlib.h>

#include "run.h"

/* Every adapter can register the large size. */
#define SMALL			"64"
#define LARGE			"262144"
#define FEWEST_ITERATIONS	32
#define MOST_ITERATIONS		50000
#define MEASURE_NS		2e8

struct candidate {
	char name[KDAPLTEST_NAME_SIZE];
	struct kdapltest_adapter adapter;
};

struct checklist {
	struct run test;	/* the one that is running; it must come first */
	struct run *run;
	const char *step;
	struct candidate *ias;
	size_t num_ias;
	struct kdapltest_record result;	/* of the last test */
};

static void keep_record(struct run *test, const struct kdapltest_record *record)
{
	struct checklist *list = (struct checklist *)test;
	struct candidate *ias;

	if (record->type == KDAPLTEST_RECORD_ROUTE || record->type == KDAPLTEST_RECORD_LIMIT ||
	    record->type == KDAPLTEST_RECORD_PERFORMANCE)
		list->result = *record;
	if (test->config.plan.test != KDAPLTEST_INFO || record->type != KDAPLTEST_RECORD_ADAPTER)
		return;
	ias = reallocarray(list->ias, list->num_ias + 1, sizeof(*ias));
	if (!ias)
		return;
	list->ias = ias;
	ias[list->num_ias].adapter = record->adapter;
	memcpy(ias[list->num_ias++].name, test->ia_name, sizeof(ias->name));
}

static const struct format silent_format = { .record = keep_record };

static __printf(2, 3) bool pass(struct checklist *list, const char *format, ...)
{
	char detail[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(detail, sizeof(detail), format, args);
	va_end(args);
	list->run->format->verdict(list->step, detail);
	return true;
}

/* The reason is in the run's error. */
static bool fail(struct checklist *list)
{
	list->run->format->verdict(list->step, NULL);
	return false;
}

static bool has_passed(struct checklist *list)
{
	if (list->test.status == KDAPLTEST_PASSED)
		return true;
	run_fail(list->run, "%s", list->test.error);
	list->run->status = list->test.status;
	return fail(list);
}

/* Readies a test with the user's options. @ia overrides the choice of the adapter. */
static struct kdapltest_config *prepare(struct checklist *list, __u32 test,
					const struct candidate *ia)
{
	struct kdapltest_config *config = &list->test.config;

	list->test = (struct run){
		.command = list->run->command,
		.format = &silent_format,
		.config = list->run->config,
	};
	config->plan.test = test;
	if (ia)
		memcpy(config->ia_name, ia->name, sizeof(config->ia_name));
	return config;
}

static bool run_alone(struct checklist *list)
{
	run_session(&list->test);
	return has_passed(list);
}

static bool check_modules(struct checklist *list)
{
	list->step = "modules";
	return find_modules(list->run) ? pass(list, "loaded") : fail(list);
}

static const char *transport_of(const struct kdapltest_adapter *adapter)
{
	return name_of(transport_names, adapter->transport);
}

static const char *state_of(const struct kdapltest_adapter *adapter)
{
	return name_of(state_names, adapter->state);
}

/* The steps that an adapter's state decides. */
enum stage { ADAPTER, LINK, ADDRESS, USABLE };

static enum stage stage_reached(const struct kdapltest_adapter *adapter)
{
	switch (adapter->state) {
	case KDAPLTEST_ADAPTER_UP:
		return USABLE;
	case KDAPLTEST_ADAPTER_NO_ADDRESS:
	case KDAPLTEST_ADAPTER_INIT_NET_ONLY:
		return ADDRESS;
	case KDAPLTEST_ADAPTER_LINK_DOWN:
	case KDAPLTEST_ADAPTER_NO_SM:
	case KDAPLTEST_ADAPTER_NO_CM:
		return LINK;
	default:
		return ADAPTER;
	}
}

/* Drops the IAs that fail at @stage, and says of each how it has fared. */
static bool check_stage(struct checklist *list, enum stage stage)
{
	static const char *const steps[] = { "adapter", "link", "address" };
	struct candidate meant = list->ias[0];
	char detail[1024] = "";
	size_t kept = 0;

	list->step = steps[stage];
	for (const struct candidate *ia = list->ias; ia < list->ias + list->num_ias; ia++) {
		struct address_text address = address_text(ia->adapter.addresses);
		bool passes = stage_reached(&ia->adapter) > stage;
		size_t used = strlen(detail);

		snprintf(detail + used, sizeof(detail) - used, "%s%s: %s", used ? "; " : "", ia->name,
			 !passes ? state_of(&ia->adapter) : stage == ADAPTER ?
			 transport_of(&ia->adapter) : stage == LINK ? "up" : address.text);
		/* One that has an address is the likeliest to be the one that the user means. */
		if (ia->adapter.num_addresses && !meant.adapter.num_addresses)
			meant = *ia;
		if (passes)
			list->ias[kept++] = *ia;
	}
	list->num_ias = kept;
	if (kept)
		return pass(list, "%s", detail);
	run_fail(list->run, "%s: %s: %s", meant.name, state_of(&meant.adapter),
		 adapter_remedy(&meant.adapter));
	return fail(list);
}

static bool check_adapters(struct checklist *list)
{
	list->step = "adapter";
	prepare(list, KDAPLTEST_INFO, NULL);
	if (!run_alone(list))
		return false;
	if (!list->num_ias) {
		run_fail(list->run, "the adapters went away while they were being listed");
		return fail(list);
	}
	return check_stage(list, ADAPTER) && check_stage(list, LINK) && check_stage(list, ADDRESS);
}

/* A route has just been found. This shows it, and goes on with the IA that it leads through. */
static bool check_local_path(struct checklist *list)
{
	const struct kdapltest_route route = list->result.route;
	struct kdapltest_config *config;
	struct candidate ia = {};

	snprintf(ia.name, sizeof(ia.name), "%.255s", list->result.text);
	pass(list, "%s: from %s to %s", ia.name, address_text(&route.source).text,
	     address_text(&route.destination).text);

	/* Nothing agrees on an MTU between RoCE hosts, so a mismatch shows only in a transfer. */
	list->step = "MTU";
	pass(list, "%s: %u bytes%s", ia.name, route.mtu,
	     route.transport == KDAPLTEST_ROCE && route.mtu > 1024 ?
	     ", so peers and switches need jumbo frames too" : "");

	list->step = "registration";
	config = prepare(list, KDAPLTEST_LIMIT, &ia);
	config->cases = 1 << KDAPLTEST_LIMIT_LMR;
	config->maximum = 1;
	if (!run_alone(list))
		return false;
	if (list->result.limit.value)
		return pass(list, "%s: memory can be opened to a peer", ia.name);
	run_fail(list->run, "%s: %s: see 'dmesg'. On iWARP, let the firewall pass TCP from the host to itself",
		 ia.name, list->result.text);
	return fail(list);
}

static bool check_own_routes(struct checklist *list)
{
	for (const struct candidate *ia = list->ias; ia < list->ias + list->num_ias; ia++) {
		const struct kdapltest_address *source = &list->run->config.path.source;

		list->step = "route";
		prepare(list, KDAPLTEST_ROUTE, source->ip_version ? NULL : ia)->server =
			source->ip_version ? *source : ia->adapter.addresses[0];
		if (!run_alone(list) || !check_local_path(list))
			return false;
		if (source->ip_version)
			break;
	}
	return true;
}

static bool check_route(struct checklist *list)
{
	list->step = "route";
	prepare(list, KDAPLTEST_ROUTE, NULL);
	run_with_server(&list->test);
	return has_passed(list) && check_local_path(list);
}

/* Readies a test of the server. @words are its operands, as on a command line. */
static void prepare_plan(struct checklist *list, __u32 test, __u32 flags, __u32 iterations,
			 char **words)
{
	struct command command = { .config = *prepare(list, test, NULL) };
	int count = 0;

	while (words[count])
		count++;
	command.config.plan.flags = flags;
	command.config.plan.iterations = iterations;
	parse_operands(&command, 0, count, words);
	list->test.config = command.config;
}

#define WORDS(...)	((char *[]){ __VA_ARGS__, NULL })

/* The later tests keep to the address that has answered. */
static bool check_connect(struct checklist *list)
{
	list->step = "connect";
	prepare_plan(list, KDAPLTEST_TRANSACTION, 0, 1, WORDS("client", "SR", "1", "server", "SR", "1"));
	run_with_server(&list->test);
	list->run->config.server = list->test.config.server;
	return has_passed(list) && pass(list, "%s port %u", address_text(&list->test.config.server).text,
					list->test.config.qualifier);
}

static bool check_transfer(struct checklist *list, const char *step, char *op)
{
	list->step = step;
	prepare_plan(list, KDAPLTEST_TRANSACTION, KDAPLTEST_PLAN_VALIDATE, 2,
		     WORDS("client", op, SMALL, "server", op, SMALL,
			   "client", op, LARGE, "server", op, LARGE));
	return run_alone(list) && pass(list, SMALL " and " LARGE " bytes each way, checked");
}

/* A short run tells how many iterations take a moment. */
static bool measure(struct checklist *list, const char *step, char *op, char *size)
{
	const struct kdapltest_performance *result = &list->result.performance;
	double iterations;

	list->step = step;
	prepare_plan(list, KDAPLTEST_PERFORMANCE, 0, FEWEST_ITERATIONS, WORDS(op, size));
	if (!run_alone(list))
		return false;
	iterations = FEWEST_ITERATIONS * MEASURE_NS / (result->elapsed + result->latency.total + 1);
	if (iterations <= FEWEST_ITERATIONS)
		return true;
	prepare_plan(list, KDAPLTEST_PERFORMANCE, 0,
		     iterations < MOST_ITERATIONS ? iterations : MOST_ITERATIONS, WORDS(op, size));
	return run_alone(list);
}

static bool check_speed(struct checklist *list)
{
	const struct kdapltest_performance *result = &list->result.performance;
	const struct kdapltest_plan *plan = &list->test.config.plan;

	return measure(list, "latency", "RR", SMALL) &&
	       pass(list, "%.2f us for a read of " SMALL " bytes", result->latency_p50 / 1e3) &&
	       measure(list, "bandwidth", "RW", "65536") &&
	       pass(list, "%.2f Gb/s in writes of 65536 bytes",
		    per_second(8e-9 * plan->iterations * kdt_op_bytes(plan->ops), result->elapsed));
}

static bool check_server(struct checklist *list)
{
	return check_route(list) && check_connect(list) && check_transfer(list, "send", "SR") &&
	       check_transfer(list, "write", "RW") && check_transfer(list, "read", "RR") &&
	       check_speed(list);
}

void run_checklist(struct run *run)
{
	struct checklist list = { .run = run };

	if (check_modules(&list) && check_adapters(&list)) {
		if (run->command->server)
			check_server(&list);
		else
			check_own_routes(&list);
	}
	free(list.ias);
}
