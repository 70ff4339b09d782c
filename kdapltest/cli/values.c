// SPDX-License-Identifier: GPL-2.0-only
/* Turning what the module reports into figures and text, for either format. */
#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

#include "run.h"

#define OBJECTS_FOLDER	"/sys/kernel/debug/ib_dat_provider"

#define LIMIT(field, label)	{ #field, label, offsetof(struct kdapltest_adapter, field) }

const struct adapter_limit adapter_limits[] = {
	LIMIT(max_eps, "EPs"),
	LIMIT(max_dto_per_ep, "Posts per EP"),
	LIMIT(max_segments, "Segments per post"),
	LIMIT(max_reads_in, "RDMA reads in"),
	LIMIT(max_reads_out, "RDMA reads out"),
	LIMIT(max_evds, "EVDs"),
	LIMIT(max_evd_qlen, "EVD length"),
	LIMIT(max_pzs, "PZs"),
	LIMIT(max_lmrs, "LMRs"),
	LIMIT(max_rmrs, "RMRs"),
	LIMIT(max_srqs, "SRQs"),
	LIMIT(max_lmr_size, "Bytes per LMR"),
	LIMIT(max_message_size, "Bytes per message"),
	LIMIT(max_rdma_size, "Bytes per RDMA"),
	{}
};

__u64 adapter_limit(const struct kdapltest_adapter *adapter, const struct adapter_limit *limit)
{
	return *(const __u64 *)((const char *)adapter + limit->offset);
}

struct address_text address_text(const struct kdapltest_address *address)
{
	struct address_text out = { "unknown" };
	char interface[IF_NAMESIZE];

	if (address->ip_version)
		inet_ntop(address->ip_version == 4 ? AF_INET : AF_INET6, address->bytes, out.text,
			  INET6_ADDRSTRLEN);
	if (address->scope_id && if_indextoname(address->scope_id, interface))
		snprintf(out.text + strlen(out.text), 1 + IF_NAMESIZE, "%%%s", interface);
	return out;
}

struct address_text gid_text(const __u8 *gid)
{
	struct address_text out;

	inet_ntop(AF_INET6, gid, out.text, sizeof(out.text));
	return out;
}

/* Names come from users and peers, and must not steer the terminal. */
void put_printable(FILE *stream, const char *text)
{
	for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
		if (isprint(*at))
			fputc(*at, stream);
		else
			fprintf(stream, "\\x%02x", *at);
	}
}

void put_line(FILE *stream, const char *format, ...)
{
	char line[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(line, sizeof(line), format, args);
	va_end(args);
	put_printable(stream, line);
	fputc('\n', stream);
}

/* The provider's account of an IA's objects, for free(), or NULL and why. */
char *read_objects(const char *ia_name, const char **problem)
{
	char path[PATH_MAX], *text = NULL;
	size_t size = 0;
	FILE *file;

	snprintf(path, sizeof(path), OBJECTS_FOLDER "/%s", ia_name);
	file = fopen(path, "re");
	if (!file) {
		*problem = errno == ENOENT ? "run 'mount -t debugfs none /sys/kernel/debug'" :
					     strerror(errno);
		return NULL;
	}
	if (getdelim(&text, &size, '\0', file) < 0) {
		*problem = strerror(errno);
		free(text);
		text = ferror(file) ? NULL : strdup("");
	}
	fclose(file);
	return text;
}

double per_second(double amount, __u64 nanoseconds)
{
	return amount * 1e9 / (nanoseconds ?: 1);
}

double mean_us(const struct kdapltest_timing *timing)
{
	return timing->count ? timing->total / 1e3 / timing->count : 0;
}

/* The kernel counts CPU time in ticks, so a short run can seem to exceed the whole. */
double cpu_percent(const struct kdapltest_performance *result)
{
	double percent = 100.0 * result->cpu_busy / (result->elapsed ?: 1) / result->cpus;

	return percent < 100 ? percent : 100;
}

/* What to do about an adapter that is not up. */
const char *adapter_remedy(const struct kdapltest_adapter *adapter)
{
	bool infiniband = adapter->transport == KDAPLTEST_INFINIBAND;

	switch (adapter->state) {
	case KDAPLTEST_ADAPTER_LINK_DOWN:
		return infiniband ? "check the cable, and the port at its other end" :
		       "run 'ip link set INTERFACE up' for the one that 'rdma link' names, and check the cable";
	case KDAPLTEST_ADAPTER_NO_ADDRESS:
		return infiniband ?
		       "run 'modprobe ib_ipoib', then give the port's interface an address and set it up" :
		       "run 'ip address add ADDRESS/BITS dev INTERFACE' for the one that 'rdma link' names";
	case KDAPLTEST_ADAPTER_INIT_NET_ONLY:
		return "run this without 'ip netns exec', or use siw or a newer kernel";
	case KDAPLTEST_ADAPTER_NO_CM:
		return "run 'rdma link delete' and 'rdma link add' for rxe, or reload another driver";
	case KDAPLTEST_ADAPTER_NO_SM:
		return "start opensm on a host of the fabric, or the manager in its switch";
	default:
		return "run 'dmesg' to see why it cannot be opened";
	}
}
