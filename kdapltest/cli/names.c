// SPDX-License-Identifier: GPL-2.0-only
/* The words for the constants of <uapi/kdapltest.h>, in input and output alike. */
#include "command.h"

const char *const test_names[] = {
	"server", "transaction", "performance", "limit", "quit", "function", "info", "route",
	"perftest", NULL
};

/* For each operation its bandwidth test, and then its latency test. */
const char *const perftest_names[] = {
	"read_bw", "read_lat", "write_bw", "write_lat", "send_bw", "send_lat", "atomic_bw",
	"atomic_lat", NULL
};

const char *const unit_names[] = { "MB/s", "Gb/s", "Mpps", "us", NULL };

const char *const limit_names[] = {
	"limit_ia", "limit_pz", "limit_evd", "limit_ep", "limit_rsp", "limit_psp", "limit_lmr",
	"limit_rpost", "limit_size_lmr", NULL
};

const char *const feature_names[] = {
	"all", "hwconn", "endpoint", "pz", "mem", "connmgt", "queryinfo", NULL
};

const char *const op_names[] = { "RR", "RW", "SR", NULL };
const char *const memory_names[] = { "virtual", "physical", "platform", "ia", NULL };
const char *const transport_names[] = { "InfiniBand", "RoCE", "iWARP", NULL };
const char *const verdict_names[] = { "PASS", "FAIL", "UNSUPP", NULL };

const char *const state_names[] = {
	"up", "link down", "no address", "unusable", "initial namespace only",
	"management QP failed", "no subnet manager", NULL
};

const char *const status_names[] = {
	"passed", "failed", "unreached", "misused", "corrupted", NULL
};

/* InfiniBand's code for a rate, in megabits a second. Returns 0 for one that is not known. */
unsigned int rate_in_mbps(unsigned int code)
{
	static const unsigned short gbps[] = {
		[3] = 10, 30, 5, 20, 40, 60, 80, 120, 14, 56, 112, 168, 25, 100, 200, 300, 28, 50,
		400, 600, 800, [25] = 1600,
	};

	return code == 2 ? 2500 : code < sizeof(gbps) / sizeof(*gbps) ? gbps[code] * 1000U : 0;
}

int find_name(const char *const *names, const char *name)
{
	for (int i = 0; names[i]; i++)
		if (!strcmp(names[i], name))
			return i;
	return -1;
}

/* A newer module may use values that this program has no word for. */
const char *name_of(const char *const *names, __u32 value)
{
	for (; *names; names++)
		if (!value--)
			return *names;
	return "unknown";
}
