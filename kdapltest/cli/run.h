/* SPDX-License-Identifier: GPL-2.0-only */
/* Running a command in the module, and showing the records that come back. */
#ifndef KDT_RUN_H
#define KDT_RUN_H

#include <arpa/inet.h>
#include <net/if.h>
#include <stdio.h>
#include <kdapl_version.h>

#include "command.h"

struct run;

/* A way to show a run. end() comes once, whatever happened before it. */
struct format {
	void (*begin)(const struct run *run);
	void (*record)(struct run *run, const struct kdapltest_record *record);
	void (*end)(const struct run *run);
	/* One step of a check. It has no @detail if it has failed. */
	void (*verdict)(const char *step, const char *detail);
};

struct run {
	const struct command *command;
	const struct format *format;
	struct kdapltest_config config;	/* with the present address and size */
	char ia_name[KDAPLTEST_NAME_SIZE];
	unsigned int starts;		/* how often a server has agreed */
	unsigned int steps;		/* towards the server, in the last session */
	unsigned int results;		/* adapters or measurements shown */
	unsigned int buckets;		/* shown since the last of those */
	double best;			/* of the figures that --expect judges */
	enum kdapltest_status status;
	char error[1024];
};

extern const struct format text_format, json_format;

/* session.c */
__printf(2, 3) void run_fail(struct run *run, const char *format, ...);
bool find_modules(struct run *run);
void run_session(struct run *run);

/* hosts.c */
bool set_source(struct run *run);
void run_with_server(struct run *run);

/* checklist.c */
void run_checklist(struct run *run);

/* report.c: the text of the results that dapltest has too. */
void report_transaction(const struct run *run, const struct kdapltest_transaction *result);
void report_performance(const struct run *run, const struct kdapltest_performance *result);
void report_sweep_row(const struct run *run, const struct kdapltest_performance *result);
void report_limit(const struct kdapltest_record *record);
void report_function(const struct kdapltest_record *record);

/* perftest_report.c */
struct figures {
	double rate;		/* these two in messages a second */
	double peak_rate;
	double mean_us;
	double deviation_us;
};

const char *perftest_name(const struct kdapltest_perftest_result *result);
struct figures perftest_figures(const struct kdapltest_perftest_result *result);
void report_perftest(struct run *run, const struct kdapltest_perftest_result *result);
void report_bucket(struct run *run, const struct kdapltest_bucket *bucket);
void report_perftest_end(const struct run *run);
void note_perftest(struct run *run, const struct kdapltest_perftest_result *result);
void judge_perftest(struct run *run);

/* values.c */
struct address_text {
	char text[INET6_ADDRSTRLEN + 1 + IF_NAMESIZE];
};

struct address_text address_text(const struct kdapltest_address *address);
struct address_text gid_text(const __u8 *gid);
void put_printable(FILE *stream, const char *text);
__printf(2, 3) void put_line(FILE *stream, const char *format, ...);
const char *adapter_remedy(const struct kdapltest_adapter *adapter);
char *read_objects(const char *ia_name, const char **problem);
double per_second(double amount, __u64 nanoseconds);
double mean_us(const struct kdapltest_timing *timing);
double cpu_percent(const struct kdapltest_performance *result);

struct adapter_limit {
	const char *key;
	const char *label;
	size_t offset;
};

extern const struct adapter_limit adapter_limits[];	/* ends in a NULL key */
__u64 adapter_limit(const struct kdapltest_adapter *adapter, const struct adapter_limit *limit);

#endif /* KDT_RUN_H */
