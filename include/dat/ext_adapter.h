/* SPDX-License-Identifier: GPL-2.0-only */
/* Extensions for finding an IA without opening it. Include <dat/ext.h>. */
#ifndef _DAT_EXT_ADAPTER_H
#define _DAT_EXT_ADAPTER_H

#include <dat/dat.h>

struct dat_route_request;
struct dat_watch;

enum dat_transport {
	DAT_TRANSPORT_INFINIBAND	= 0,
	DAT_TRANSPORT_ROCE		= 1,
	DAT_TRANSPORT_IWARP		= 2,
	DAT_TRANSPORT_OTHER		= 3,	/* of a provider that is not verbs */
};

struct dat_ia_status {
	enum dat_transport transport;
	bool link_up;
	int num_addresses;	/* all of them, even if fewer were returned */
};

/**
 * dat_registry_query() - report an IA's transport, link and addresses
 * @name: the IA's name
 * @status: returns its state
 * @addresses: returns its addresses, IPv4 first and link-local last
 * @max_addresses: length of @addresses; may be zero
 *
 * Context: Process context. May sleep.
 * Return: DAT_PROVIDER_NOT_FOUND for an unknown name; DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_registry_query(const char *name, struct dat_ia_status *status,
		       struct sockaddr_storage *addresses, int max_addresses);

enum dat_ia_change {
	DAT_IA_ADDED	= 0,
	DAT_IA_CHANGED	= 1,	/* its link, or its addresses in any namespace */
	DAT_IA_REMOVED	= 2,	/* a rename is REMOVED, then ADDED */
};

typedef void (*dat_watch_fn)(void *context, const char *name,
			     enum dat_ia_change change);

u32 __dat_registry_watch(dat_watch_fn notify, void *context,
			 struct dat_watch **watch, struct module *owner);

/**
 * dat_registry_watch() - hear of IAs that appear, change or go
 * @notify: called in order, in process context, first for each present IA; it
 *	may sleep, and open and close IAs, and nothing waits for it
 * @context: passed to @notify
 * @watch: returns the watch, before the first call
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, DAT_INSUFFICIENT_RESOURCES, or a common error.
 */
static inline u32 dat_registry_watch(dat_watch_fn notify, void *context,
				     struct dat_watch **watch)
{
	return __dat_registry_watch(notify, context, watch, THIS_MODULE);
}

/**
 * dat_registry_unwatch() - end a watch
 * @watch: the watch
 *
 * No call follows. Waits for a running one, unless called from it. If that call
 * has ended the watch itself, this still waits, and gives DAT_INVALID_HANDLE.
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_registry_unwatch(struct dat_watch *watch);

struct dat_route {
	char ia_name[DAT_NAME_MAX_LENGTH];
	enum dat_transport transport;
	struct sockaddr_storage source;
	struct sockaddr_storage destination;
	u32 port;	/* of the adapter, from 1 */
	u32 mtu;	/* of the path, in bytes */
	u8 sgid[16];
	u8 dgid[16];
	u16 slid;	/* the LIDs, the SL and the rate are zero off InfiniBand */
	u16 dlid;
	u16 pkey;
	u8 sl;
	u8 rate;	/* as in a path record: an enum ib_rate */
};

/**
 * dat_route_find() - find the IA and the path that reach an address, and wait
 * @destination: an IPv4 or IPv6 address
 * @timeout: in microseconds, not zero; DAT_TIMEOUT_INFINITE is only the longest
 * @route: returns the route
 *
 * Unlike dat_route_resolve(), it works in the caller's thread, so
 * memalloc_noio_save() covers it and a block driver can call it to reconnect.
 *
 * Context: Process context. Sleeps until @timeout at the latest.
 * Return: DAT_INVALID_ADDRESS if no IA reaches it; DAT_TIMEOUT_EXPIRED;
 * DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_route_find(const struct sockaddr *destination, u32 timeout,
		   struct dat_route *route);

/*
 * result is DAT_SUCCESS with the route in a temporary; or DAT_TIMEOUT_EXPIRED,
 * DAT_INVALID_ADDRESS (no IA reaches it) or another error, with route NULL.
 */
typedef void (*dat_route_fn)(void *context, u32 result,
			     const struct dat_route *route);

u32 __dat_route_resolve(const struct sockaddr *destination, u32 timeout,
			dat_route_fn done, void *context,
			struct dat_route_request **request,
			struct module *owner);

/**
 * dat_route_resolve() - start to find the IA and the path that reach an address
 * @destination: an IPv4 or IPv6 address
 * @timeout: as for dat_route_find()
 * @done: called once, in process context, unless the request is cancelled
 * @context: passed to @done
 * @request: returns the request, before @done can run; it needs no freeing
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_ADDRESS for one that no connection could have;
 * DAT_INSUFFICIENT_RESOURCES.
 */
static inline u32 dat_route_resolve(const struct sockaddr *destination,
				    u32 timeout, dat_route_fn done,
				    void *context,
				    struct dat_route_request **request)
{
	return __dat_route_resolve(destination, timeout, done, context, request,
				   THIS_MODULE);
}

/**
 * dat_route_cancel() - cancel a request, harmlessly if it is over
 * @request: the request
 *
 * No callback follows. Waits for a running one, unless called from it.
 *
 * Context: Process context. May sleep.
 * Return: true if this call cancelled it, false if it was already done.
 */
bool dat_route_cancel(struct dat_route_request *request);

#endif /* _DAT_EXT_ADAPTER_H */
