// SPDX-License-Identifier: GPL-2.0-only
/* A run as JSON: one object a line, as things happen, so that a server can be followed. */
#include <stdlib.h>

#include "run.h"

/* Names are bytes in no known encoding, so each byte becomes one character. */
static void put_quoted(const char *text)
{
	putchar('"');
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (*at < ' ' || *at > '~' || *at == '"' || *at == '\\')
			printf("\\u%04x", *at);
		else
			putchar(*at);
	}
	putchar('"');
}

static void open_object(const char *type)
{
	printf("{\"type\":\"%s\"", type);
}

static void close_object(void)
{
	puts("}");
}

static void put_string(const char *key, const char *value)
{
	printf(",\"%s\":", key);
	put_quoted(value);
}

static void put_count(const char *key, __u64 value)
{
	printf(",\"%s\":%llu", key, value);
}

static void put_real(const char *key, double value)
{
	printf(",\"%s\":%.9g", key, value);
}

static void put_bool(const char *key, bool value)
{
	printf(",\"%s\":%s", key, value ? "true" : "false");
}

static void put_adapter(const struct run *run, const struct kdapltest_adapter *adapter)
{
	const char *problem;
	char *objects;

	put_string("transport", name_of(transport_names, adapter->transport));
	put_string("state", name_of(state_names, adapter->state));
	fputs(",\"addresses\":[", stdout);
	for (__u32 i = 0; i < adapter->num_addresses && i < KDAPLTEST_MAX_ADDRESSES; i++) {
		if (i)
			putchar(',');
		put_quoted(address_text(&adapter->addresses[i]).text);
	}
	putchar(']');

	if (adapter->state == KDAPLTEST_ADAPTER_UP) {
		put_string("vendor", adapter->vendor);
		for (const struct adapter_limit *limit = adapter_limits; limit->key; limit++)
			put_count(limit->key, adapter_limit(adapter, limit));
		put_count("max_private_data", adapter->max_private_data);
	}
	if (run->config.plan.test == KDAPLTEST_INFO && run->config.flags & KDAPLTEST_DEBUG) {
		objects = read_objects(run->ia_name, &problem);
		put_string(objects ? "objects" : "objects_error", objects ?: problem);
		free(objects);
	}
}

static void put_transaction(const struct kdapltest_plan *plan,
			    const struct kdapltest_transaction *result)
{
	put_count("threads", plan->threads);
	put_count("endpoints", plan->endpoints);
	put_count("iterations", plan->iterations);
	put_bool("validated", plan->flags & KDAPLTEST_PLAN_VALIDATE);
	put_real("seconds", result->elapsed / 1e9);
	put_count("operations", result->operations);
	put_real("operations_per_second", per_second(result->operations, result->elapsed));
	put_count("bytes_sent", result->bytes_sent);
	put_count("bytes_received", result->bytes_received);
	put_count("bytes_read", result->bytes_read);
	put_count("bytes_written", result->bytes_written);
}

/* Leaves the inner object open. */
static void open_timing(const char *key, const struct kdapltest_timing *timing)
{
	printf(",\"%s\":{\"count\":%llu", key, timing->count);
	put_real("mean", mean_us(timing));
	put_real("min", timing->min / 1e3);
	put_real("max", timing->max / 1e3);
}

static void put_calls(const char *key, const struct kdapltest_timing *timing)
{
	open_timing(key, timing);
	put_count("switched", timing->switched);
	putchar('}');
}

static void put_performance(const struct kdapltest_plan *plan,
			    const struct kdapltest_performance *result)
{
	double rate = per_second(plan->iterations, result->elapsed);

	put_string("operation", kdt_op_name(plan->ops));
	put_bool("polling", plan->flags & KDAPLTEST_PLAN_POLL);
	put_count("iterations", plan->iterations);
	put_count("segment_size", plan->ops->segment_size);
	put_count("segments", plan->ops->segment_count);
	put_count("pipeline", result->pipeline);
	put_real("seconds", result->elapsed / 1e9);
	put_real("cpu_percent", cpu_percent(result));
	put_real("operations_per_second", rate);
	put_real("bytes_per_second", rate * kdt_op_bytes(plan->ops));
	open_timing("latency_us", &result->latency);
	put_real("p50", result->latency_p50 / 1e3);
	put_real("p99", result->latency_p99 / 1e3);
	put_real("p999", result->latency_p999 / 1e3);
	putchar('}');
	put_calls("post_us", &result->post);
	put_calls("reap_us", &result->reap);
}

static void put_perftest(const struct kdapltest_perftest_result *result)
{
	struct figures figures = perftest_figures(result);

	put_string("test", perftest_name(result));
	put_count("bytes", result->size);
	put_count("iterations", result->messages);
	put_real("seconds", result->elapsed / 1e9);
	put_real("operations_per_second", figures.rate);
	if (!(result->flags & KDAPLTEST_PERFTEST_LATENCY)) {
		put_real("bytes_per_second", figures.rate * result->size);
		put_real("peak_bytes_per_second", figures.peak_rate * result->size);
		return;
	}
	printf(",\"latency_us\":{\"count\":%llu", result->latency_count);
	put_real("mean", figures.mean_us);
	put_real("deviation", figures.deviation_us);
	put_real("min", result->latency_min / 1e3);
	put_real("max", result->latency_max / 1e3);
	put_real("p50", result->latency_p50 / 1e3);
	put_real("p99", result->latency_p99 / 1e3);
	put_real("p999", result->latency_p999 / 1e3);
	putchar('}');
}

static void put_route(const struct kdapltest_path_record *record)
{
	const struct kdapltest_route *route = &record->route;

	put_string("transport", name_of(transport_names, route->transport));
	put_count("adapter_port", route->port);
	put_string("source", address_text(&route->source).text);
	put_string("destination", address_text(&route->destination).text);
	put_string("sgid", gid_text(route->sgid).text);
	put_string("dgid", gid_text(route->dgid).text);
	put_count("slid", route->slid);
	put_count("dlid", route->dlid);
	put_count("sl", route->sl);
	put_count("pkey", route->pkey);
	put_count("mtu", route->mtu);
	put_count("rate_mbps", rate_in_mbps(record->rate));
}

static void put_payload(struct run *run, const struct kdapltest_record *record)
{
	switch (record->type) {
	case KDAPLTEST_RECORD_ADAPTER:
		put_adapter(run, &record->adapter);
		break;
	case KDAPLTEST_RECORD_LISTENING:
		put_count("port", run->config.qualifier);
		break;
	case KDAPLTEST_RECORD_CLIENT:
		put_string("address", address_text(&record->client.address).text);
		put_string("test", record->client.test ? name_of(test_names, record->client.test) :
							 "unknown");
		put_string("status", name_of(status_names, record->client.status));
		break;
	case KDAPLTEST_RECORD_STARTED:
		put_string("server", address_text(&run->config.server).text);
		break;
	case KDAPLTEST_RECORD_TRANSACTION:
		put_transaction(&run->config.plan, &record->transaction);
		break;
	case KDAPLTEST_RECORD_PERFORMANCE:
		put_performance(&run->config.plan, &record->performance);
		break;
	case KDAPLTEST_RECORD_PERFTEST:
		note_perftest(run, &record->perftest);
		put_perftest(&record->perftest);
		break;
	case KDAPLTEST_RECORD_BUCKET:
		put_real("latency_us", record->bucket.latency / 1e3);
		put_count("count", record->bucket.count);
		break;
	case KDAPLTEST_RECORD_LIMIT:
		put_string("case", name_of(limit_names, record->limit.limit));
		put_count("value", record->limit.value);
		put_bool("reached", record->limit.reached);
		if (record->limit.limit == KDAPLTEST_LIMIT_RPOST)
			put_count("total", record->limit.total);
		break;
	case KDAPLTEST_RECORD_FUNCTION:
		put_string("feature", name_of(feature_names, record->function.feature));
		printf(",\"case\":\"case%u\"", record->function.number);
		put_string("title", record->function.title);
		put_string("result", name_of(verdict_names, record->function.verdict));
		break;
	case KDAPLTEST_RECORD_ROUTE:
		put_route(&record->path_record);
	}
}

static void show_record(struct run *run, const struct kdapltest_record *record)
{
	static const struct {
		const char *type;
		const char *text;	/* the key of the record's text */
	} kinds[] = {
		[KDAPLTEST_RECORD_STEP]		= { "step", "message" },
		[KDAPLTEST_RECORD_WARNING]	= { "warning", "message" },
		[KDAPLTEST_RECORD_ADAPTER]	= { "adapter", "ia" },
		[KDAPLTEST_RECORD_LISTENING]	= { "listening", "ia" },
		[KDAPLTEST_RECORD_CLIENT]	= { "client", "error" },
		[KDAPLTEST_RECORD_STARTED]	= { "started", "message" },
		[KDAPLTEST_RECORD_TRANSACTION]	= { "transaction", "message" },
		[KDAPLTEST_RECORD_PERFORMANCE]	= { "performance", "message" },
		[KDAPLTEST_RECORD_LIMIT]	= { "limit", "reason" },
		[KDAPLTEST_RECORD_FUNCTION]	= { "function", "error" },
		[KDAPLTEST_RECORD_ROUTE]	= { "route", "ia" },
		[KDAPLTEST_RECORD_PERFTEST]	= { "perftest", "message" },
		[KDAPLTEST_RECORD_BUCKET]	= { "bucket", "message" },
	};

	if (record->type >= ARRAY_SIZE(kinds) || !kinds[record->type].type)
		return;
	open_object(kinds[record->type].type);
	if (record->text[0])
		put_string(kinds[record->type].text, record->text);
	put_payload(run, record);
	close_object();
}

static void begin(const struct run *run)
{
	open_object("begin");
	put_string("test", run->command->subcommand ?: name_of(test_names, run->config.plan.test));
	put_string("version", KDAPL_VERSION);
	close_object();
}

static void end(const struct run *run)
{
	open_object("end");
	put_string("status", name_of(status_names, run->status));
	if (run->status != KDAPLTEST_PASSED)
		put_string("error", run->error);
	close_object();
}

static void show_verdict(const char *step, const char *detail)
{
	open_object("check");
	put_string("step", step);
	put_bool("passed", detail);
	if (detail)
		put_string("detail", detail);
	close_object();
}

const struct format json_format = { begin, show_record, end, show_verdict };
