// SPDX-License-Identifier: GPL-2.0-only
/* From the names of hosts to their addresses. */
#include <netdb.h>

#include "run.h"

static void set_address(struct kdapltest_address *to, const struct sockaddr *from)
{
	const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)from;
	const struct sockaddr_in *in = (const struct sockaddr_in *)from;

	*to = (struct kdapltest_address){ .ip_version = from->sa_family == AF_INET ? 4 : 6 };
	if (from->sa_family == AF_INET) {
		memcpy(to->bytes, &in->sin_addr, sizeof(in->sin_addr));
	} else {
		memcpy(to->bytes, &in6->sin6_addr, sizeof(in6->sin6_addr));
		to->scope_id = in6->sin6_scope_id;
	}
}

/* Returns a name's addresses, for freeaddrinfo(), or fails the run. */
static struct addrinfo *look_up(struct run *run, const char *name, int family, const char *option)
{
	const struct addrinfo hints = { .ai_family = family, .ai_socktype = SOCK_STREAM };
	struct addrinfo *addresses;
	int err = getaddrinfo(name, NULL, &hints, &addresses);

	if (!err)
		return addresses;
	run_fail(run, "cannot find the %saddress of '%.256s' (%s): check %s",
		 family == AF_INET ? "IPv4 " : family == AF_INET6 ? "IPv6 " : "", name,
		 gai_strerror(err), option);
	return NULL;
}

bool set_source(struct run *run)
{
	struct addrinfo *addresses = look_up(run, run->command->source, AF_UNSPEC, "--source");

	if (!addresses)
		return false;
	set_address(&run->config.path.source, addresses->ai_addr);
	freeaddrinfo(addresses);
	return true;
}

/*
 * Tries each address of the server's name until one answers. If none does, the error is that
 * of the attempt that got furthest.
 */
void run_with_server(struct run *run)
{
	__u32 version = run->config.path.source.ip_version;
	struct addrinfo *addresses = look_up(run, run->command->server,
					     !version ? AF_UNSPEC :
					     version == 4 ? AF_INET : AF_INET6,
					     version ? "-s and --source" : "-s");
	char error[sizeof(run->error)] = "";
	unsigned int furthest = 0;

	if (!addresses)
		return;
	if (addresses->ai_next)
		run->config.flags |= KDAPLTEST_NEED_ROUTE;
	for (const struct addrinfo *address = addresses; address; address = address->ai_next) {
		set_address(&run->config.server, address->ai_addr);
		run_session(run);
		if (run->status != KDAPLTEST_UNREACHED)
			break;
		if (!error[0] || run->steps > furthest) {
			memcpy(error, run->error, sizeof(error));
			furthest = run->steps;
		}
	}
	if (run->status == KDAPLTEST_UNREACHED)
		memcpy(run->error, error, sizeof(error));
	freeaddrinfo(addresses);
}
