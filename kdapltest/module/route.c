// SPDX-License-Identifier: GPL-2.0-only
/* Addresses, and -T A: which IA reaches one, and by what path. */
#include <linux/in.h>
#include <linux/in6.h>
#include <net/ipv6.h>

#include "kdapltest.h"

void kdt_address_import(struct sockaddr_storage *to, const struct kdapltest_address *from)
{
	struct sockaddr_in6 *in6 = (struct sockaddr_in6 *)to;
	struct sockaddr_in *in = (struct sockaddr_in *)to;

	memset(to, 0, sizeof(*to));
	if (from->ip_version == 4) {
		in->sin_family = AF_INET;
		memcpy(&in->sin_addr, from->bytes, sizeof(in->sin_addr));
	} else if (from->ip_version == 6) {
		in6->sin6_family = AF_INET6;
		in6->sin6_scope_id = from->scope_id;
		memcpy(&in6->sin6_addr, from->bytes, sizeof(in6->sin6_addr));
	}
}

void kdt_address_export(struct kdapltest_address *to, const void *sockaddr)
{
	const struct sockaddr_in6 *in6 = sockaddr;
	const struct sockaddr_in *in = sockaddr;

	memset(to, 0, sizeof(*to));
	if (in->sin_family == AF_INET) {
		to->ip_version = 4;
		memcpy(to->bytes, &in->sin_addr, sizeof(in->sin_addr));
	} else if (in->sin_family == AF_INET6) {
		to->ip_version = 6;
		to->scope_id = in6->sin6_scope_id;
		memcpy(to->bytes, &in6->sin6_addr, sizeof(in6->sin6_addr));
	}
}

/* A loopback address has no route to look up: a connect takes it for the IA's own. */
bool kdt_address_is_loopback(const struct sockaddr_storage *address)
{
	if (address->ss_family == AF_INET)
		return ipv4_is_loopback(((const struct sockaddr_in *)address)->sin_addr.s_addr);
	return ipv6_addr_loopback(&((const struct sockaddr_in6 *)address)->sin6_addr);
}

struct lookup {
	struct completion done;
	struct dat_route *route;
	u32 result;
};

static void route_found(void *context, u32 result, const struct dat_route *route)
{
	struct lookup *lookup = context;

	lookup->result = result;
	if (route)
		*lookup->route = *route;
	complete(&lookup->done);
}

static const char *why_unreached(u32 ret)
{
	if (DAT_GET_TYPE(ret) == DAT_TIMEOUT_EXPIRED)
		return "nothing answered there in time";
	if (DAT_GET_SUBTYPE(ret) == DAT_INVALID_ADDRESS_UNREACHABLE)
		return "no route to it leads through an IA, or nothing answers there";
	if (DAT_GET_SUBTYPE(ret) == DAT_INVALID_ADDRESS_MALFORMED)
		return "it is not the address of one host";
	if (DAT_GET_SUBTYPE(ret) == DAT_INVALID_ADDRESS_UNSUPPORTED)
		return "--source is of the other IP version";
	return dat_return_name(ret);
}

static struct dat_route_attr to_server(struct kdt_job *job, const char *ia_name, u32 seconds)
{
	return (struct dat_route_attr){
		.net = job->session->net,
		.destination = (struct sockaddr *)&job->session->server,
		.source = kdt_source(job->session),
		.ia_name = ia_name,
		.timeout = seconds * USEC_PER_SEC,
	};
}

/* Nothing agrees on an MTU between two RoCE hosts, and only 1024 fits every Ethernet link. */
bool kdt_route_needs_jumbo_frames(struct kdt_job *job)
{
	struct dat_route_attr attr = to_server(job, job->session->adapter.name, 1);
	struct dat_route route;

	return job->session->adapter.summary.transport == KDAPLTEST_ROCE &&
	       dat_route_find_attr(&attr, &route) == DAT_SUCCESS && route.mtu > 1024;
}

/* Finds the route to the session's server. */
int kdt_route_find(struct kdt_job *job, const char *ia_name, struct dat_route *route)
{
	struct dat_route_attr attr = to_server(job, ia_name, kdt_config(job)->timeout_seconds);
	struct lookup lookup = { COMPLETION_INITIALIZER_ONSTACK(lookup.done), route };
	struct dat_route_request *request;
	u32 ret;
	int err;

	ret = dat_route_resolve_attr(&attr, route_found, &lookup, &request);
	if (ret == DAT_SUCCESS) {
		err = kdt_wait_for(job, &lookup.done);
		/* Also waits for the callback to be done with our stack. */
		dat_route_cancel(request);
		if (err)
			return err;
		ret = lookup.result;
	}
	if (ret == DAT_SUCCESS)
		return 0;
	return kdt_fail_as(job, KDAPLTEST_UNREACHED,
			   "%s %s %pISc (%s): check the address, and see 'kdapltest -T I'",
			   ia_name ?: "no IA", ia_name ? "does not reach" : "reaches",
			   attr.destination, why_unreached(ret));
}

void kdt_run_route(struct kdt_job *job)
{
	const struct sockaddr_storage *server = &job->session->server;
	const char *ia_name = job->session->adapter.name;
	struct kdapltest_path_record record = {};
	struct kdapltest_route *result = &record.route;
	struct dat_route route;

	if (kdt_address_is_loopback(server)) {
		kdt_set_error(job, KDAPLTEST_UNREACHED,
			      "%pISc is a loopback address, which each IA takes for its own, so it has no one route: give an address that 'kdapltest -T I' lists",
			      server);
		return;
	}
	if (kdt_route_find(job, ia_name[0] ? ia_name : NULL, &route))
		return;

	kdt_address_export(&result->source, &route.source);
	kdt_address_export(&result->destination, &route.destination);
	result->transport = route.transport;
	result->port = route.port;
	result->mtu = route.mtu;
	memcpy(result->sgid, route.sgid, sizeof(result->sgid));
	memcpy(result->dgid, route.dgid, sizeof(result->dgid));
	result->slid = route.slid;
	result->dlid = route.dlid;
	result->pkey = route.pkey;
	result->sl = route.sl;
	record.rate = route.rate;
	kdt_emit_text(job, KDAPLTEST_RECORD_ROUTE, &record, sizeof(record), "%s", route.ia_name);
}
