// SPDX-License-Identifier: GPL-2.0-only
/* The results, in dapltest's words and units, since scripts look for them. */
#include "run.h"

#define MB	1e6		/* of the transaction test */
#define MIB	1048576.0	/* of the performance test */

static void print_rule(char character, int length)
{
	while (length--)
		putchar(character);
	putchar('\n');
}

static void print_volume(const char *label, __u64 bytes, __u64 elapsed)
{
	printf("Total %-10s : %10.2f MB - %10.2f MB/Sec\n", label, bytes / MB,
	       per_second(bytes / MB, elapsed));
}

void report_transaction(const struct run *run, const struct kdapltest_transaction *result)
{
	const struct kdapltest_plan *plan = &run->config.plan;

	printf("----- Stats ---- : %u threads, %u EPs\n", plan->threads, plan->endpoints);
	printf("Total WQE        : %10.2f WQE/Sec\n", per_second(result->operations, result->elapsed));
	printf("Total Time       : %10.2f sec\n", result->elapsed / 1e9);
	print_volume("Send", result->bytes_sent, result->elapsed);
	print_volume("Recv", result->bytes_received, result->elapsed);
	print_volume("RDMA Read", result->bytes_read, result->elapsed);
	print_volume("RDMA Write", result->bytes_written, result->elapsed);
	if (plan->flags & KDAPLTEST_PLAN_VALIDATE)
		puts("Validation       : passed");
}

static void print_time(const char *label, double microseconds)
{
	printf("    %-20s : %.2f us\n", label, microseconds);
}

static void print_times(const struct kdapltest_timing *timing)
{
	print_time("Arithmetic mean", mean_us(timing));
	print_time("maximum", timing->max / 1e3);
	print_time("minimum", timing->min / 1e3);
}

static void print_calls(const char *title, const char *calls, const struct kdapltest_timing *timing)
{
	printf("\nTime Per %s\n    %llu %s without context switches\n", title, timing->count, calls);
	print_times(timing);
	printf("    %llu %s with context switches\n", timing->switched, calls);
}

static double mebibytes(const struct kdapltest_plan *plan)
{
	return plan->iterations * (kdt_op_bytes(plan->ops) / MIB);
}

void report_performance(const struct run *run, const struct kdapltest_performance *result)
{
	const struct kdapltest_plan *plan = &run->config.plan;
	double rate = per_second(plan->iterations, result->elapsed);
	double bandwidth = per_second(mebibytes(plan), result->elapsed);
	const struct kdapltest_op *op = plan->ops;

	puts("\n------------------------- Statistics -------------------------\n");
	printf("    Mode                 : %s\n",
	       plan->flags & KDAPLTEST_PLAN_POLL ? "polling" : "blocking");
	printf("    Operation Type       : %s\n", kdt_op_name(op));
	printf("    Number of Operations : %u\n", plan->iterations);
	printf("    Segment Size         : %u\n", op->segment_size);
	printf("    Number of Segments   : %u\n", op->segment_count);
	printf("    Pipeline Length      : %u\n\n", result->pipeline);
	printf("    Total Time           : %.2f sec\n", result->elapsed / 1e9);
	printf("    Total Data Exchanged : %.2f MB\n", mebibytes(plan));
	printf("    CPU Utilization      : %.2f\n", cpu_percent(result));
	printf("    Operation Throughput : %.2f ops/sec\n", rate);
	printf("    Bandwidth            : %.2f MB/sec\n", bandwidth);

	puts("\nLatency");
	print_times(&result->latency);
	print_time("median", result->latency_p50 / 1e3);
	print_time("99th percentile", result->latency_p99 / 1e3);
	print_time("99.9th percentile", result->latency_p999 / 1e3);
	print_calls("Post", "posts", &result->post);
	print_calls("Reap", "reaps", &result->reap);

	puts("\nNOTE: 1 MB = 1024 KB = 1048576 B");
	print_rule('-', 69);
	printf("raw: %s, %u, %u, %u, %u, %.2f, %.2f, %.2f, %.2f, %.2f, %.2f\n", kdt_op_name(op),
	       plan->iterations, op->segment_size, op->segment_count, result->pipeline,
	       cpu_percent(result), rate, bandwidth, mean_us(&result->latency),
	       mean_us(&result->post), mean_us(&result->reap));
	print_rule('-', 69);
}

void report_sweep_row(const struct run *run, const struct kdapltest_performance *result)
{
	const struct kdapltest_plan *plan = &run->config.plan;

	if (!run->results)
		printf("%10s %12s %10s %10s %10s %10s %10s\n", "bytes", "ops/sec", "MB/sec",
		       "mean us", "median us", "99% us", "99.9% us");
	printf("%10llu %12.2f %10.2f %10.2f %10.2f %10.2f %10.2f\n", kdt_op_bytes(plan->ops),
	       per_second(plan->iterations, result->elapsed),
	       per_second(mebibytes(plan), result->elapsed), mean_us(&result->latency),
	       result->latency_p50 / 1e3, result->latency_p99 / 1e3, result->latency_p999 / 1e3);
}

void report_limit(const struct kdapltest_record *record)
{
	static const char *const counted[] = {
		"IAs opened", "PZs created", "EVDs created", "EPs created", "RSPs created",
		"PSPs created", "LMRs created", "recv buffers posted per EP", NULL
	};
	const struct kdapltest_limit_result *result = &record->limit;

	print_rule('*', 70);
	printf("Limitation Test%22s%s\n", "", name_of(limit_names, result->limit));
	if (result->limit != KDAPLTEST_LIMIT_SIZE_LMR)
		printf("LimitTest: %s: %llu\n", name_of(counted, result->limit), result->value);
	else if (result->reached)
		printf("LimitTest: Largest LMR was 0x%llx bytes\n", result->value);
	else
		printf("LimitTest: LMR of 0x%llx bytes OK - stopping now.\n", result->value);
	if (result->limit == KDAPLTEST_LIMIT_RPOST)
		printf("           (total posted: %llu)\n", result->total);
	if (result->reached)
		put_line(stdout, "           The limit: %s", record->text);
}

void report_function(const struct kdapltest_record *record)
{
	const struct kdapltest_function_result *result = &record->function;

	put_line(stdout, "Function feature: %s (%s) case: %u",
		 name_of(feature_names, result->feature), result->title, result->number);
	put_line(stdout, "Result: %s%s%s", name_of(verdict_names, result->verdict),
		 record->text[0] ? ": " : "", record->text);
}
