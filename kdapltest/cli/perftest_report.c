// SPDX-License-Identifier: GPL-2.0-only
/* The results of perftest's tests, in its columns and units, since scripts look for them. */
#include <math.h>

#include "run.h"

#define MIB	1048576.0

static const char rule[] =
	"---------------------------------------------------------------------------------------";

static bool is_latency(const struct kdapltest_perftest_result *result)
{
	return result->flags & KDAPLTEST_PERFTEST_LATENCY;
}

const char *perftest_name(const struct kdapltest_perftest_result *result)
{
	__u64 operation = result->operation < KDAPLTEST_PERFTEST_FETCH_ADD ?
			  result->operation : KDAPLTEST_PERFTEST_FETCH_ADD;

	return perftest_names[2 * operation + is_latency(result)];
}

/* Messages a second at one end: over the whole run, or in its fastest window. */
static double rate_of(const struct kdapltest_perftest_result *result, __u64 elapsed, __u64 peak)
{
	double mean = elapsed ? per_second(result->messages, elapsed) : 0;

	return peak ? fmax(mean, per_second(result->peak_messages, peak)) : mean;
}

/* With both directions, a rate is the sum of the two. */
struct figures perftest_figures(const struct kdapltest_perftest_result *result)
{
	double count = result->latency_count ?: 1, mean = result->latency_sum / count;

	return (struct figures){
		.rate = rate_of(result, result->elapsed, 0) +
			rate_of(result, result->server_elapsed, 0),
		.peak_rate = rate_of(result, result->elapsed, result->peak) +
			     rate_of(result, result->server_elapsed, result->server_peak),
		.mean_us = mean / 1e3,
		.deviation_us = sqrt(fmax(result->latency_squares / count - mean * mean, 0)) / 1e3,
	};
}

static double in_unit(const struct kdapltest_perftest_result *result, double rate, enum unit unit)
{
	if (unit == UNIT_US)
		return result->latency_p50 / 1e3;
	return unit == UNIT_MPPS ? rate / 1e6 :
	       rate * result->size / (unit == UNIT_MB ? MIB : 1e9 / 8);
}

static void print_heading(const struct run *run, const struct kdapltest_perftest_result *result)
{
	const char *unit = run->command->report.gigabits ? "Gb" : "MB";

	printf("%s\n %s, from the kernel\n", rule, perftest_name(result));
	put_line(stdout, " Device          : %s", run->ia_name);
	printf(" Connection type : %s\n%s\n",
	       result->flags & KDAPLTEST_PERFTEST_DATAGRAM ? "UD" : "RC", rule);
	if (!is_latency(result))
		printf(" #bytes     #iterations    BW peak[%s/sec]    BW average[%s/sec]   MsgRate[Mpps]\n",
		       unit, unit);
	else if (result->duration)
		puts(" #bytes        #iterations       t_avg[usec]    tps average");
	else
		puts(" #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    t_stdev[usec]   99% percentile[usec]   99.9% percentile[usec]");
}

static void print_row(const struct run *run, const struct kdapltest_perftest_result *result)
{
	const struct perftest_report *report = &run->command->report;
	enum unit unit = report->gigabits ? UNIT_GBIT : UNIT_MB;
	struct figures figures = perftest_figures(result);
	bool peak = !report->no_peak && !result->duration;

	if (report->one_figure)
		printf("%f\n", is_latency(result) ? figures.mean_us :
		       in_unit(result, figures.rate, report->message_rate ? UNIT_MPPS : unit));
	else if (!is_latency(result))
		printf(" %-10llu %-14llu %-18.2f %-20.2f %.6f\n", result->size, result->messages,
		       peak ? in_unit(result, figures.peak_rate, unit) : 0,
		       in_unit(result, figures.rate, unit),
		       in_unit(result, figures.rate, UNIT_MPPS));
	else if (result->duration)
		printf(" %-13llu %-17llu %-14.2f %.2f\n", result->size, result->messages,
		       figures.mean_us, figures.rate);
	else
		printf(" %-6llu %-14llu %-14.2f %-12.2f %-18.2f %-14.2f %-15.2f %-22.2f %.2f\n",
		       result->size, result->messages, result->latency_min / 1e3,
		       result->latency_max / 1e3, result->latency_p50 / 1e3, figures.mean_us,
		       figures.deviation_us, result->latency_p99 / 1e3, result->latency_p999 / 1e3);
}

/* A histogram comes before its row, which then needs the heading again. */
void report_perftest(struct run *run, const struct kdapltest_perftest_result *result)
{
	if ((!run->results++ || run->buckets) && !run->command->report.one_figure)
		print_heading(run, result);
	run->buckets = 0;
	note_perftest(run, result);
	print_row(run, result);
}

void report_bucket(struct run *run, const struct kdapltest_bucket *bucket)
{
	if (!run->buckets++)
		puts("usec, count");
	printf("%.3f, %llu\n", bucket->latency / 1e3, bucket->count);
}

void report_perftest_end(const struct run *run)
{
	if (run->results && !run->command->report.one_figure)
		puts(rule);
}

/* Of several sizes, --expect judges the best. */
void note_perftest(struct run *run, const struct kdapltest_perftest_result *result)
{
	enum unit unit = run->command->report.bound_unit;
	double figure = in_unit(result, perftest_figures(result).rate, unit);

	if (!run->best || (unit == UNIT_US ? figure < run->best : figure > run->best))
		run->best = figure;
}

void judge_perftest(struct run *run)
{
	const struct perftest_report *report = &run->command->report;
	const char *unit = unit_names[report->bound_unit];
	bool latency = report->bound_unit == UNIT_US;

	if (run->status == KDAPLTEST_PASSED && report->bound &&
	    (latency ? !run->best || run->best > report->bound : run->best < report->bound))
		run_fail(run, "the %s is %.6g %s, and %s %g %s was expected",
			 latency ? "typical latency" : "average", run->best, unit,
			 latency ? "at most" : "at least", report->bound, unit);
}
