/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Extensions for network namespaces. Include <dat/ext.h>.
 *
 * The calls without a namespace mean init_net. The caller of these holds a
 * reference on its namespace, but only until the call returns.
 */
#ifndef _DAT_EXT_NET_H
#define _DAT_EXT_NET_H

#include <dat/ext_adapter.h>

struct net;

u32 __dat_ia_open_net(struct net *net, const char *name, int async_min_qlen,
		      struct dat_evd **async_evd, struct dat_ia **ia,
		      struct module *owner);

/**
 * dat_ia_open_net() - open an IA in a network namespace
 * @net: the namespace, whose addresses, routes and port numbers the IA uses
 * @name: as for dat_ia_open()
 * @async_min_qlen: as for dat_ia_open()
 * @async_evd: as for dat_ia_open(). DAT_EVD_ASYNC_EXISTS looks only in @net.
 * @ia: returns the IA
 *
 * Once no process is in the namespace and no file or mount names it, it counts
 * as deleted. The IA then ends as if its adapter had been removed.
 *
 * Context: Process context. May sleep.
 * Return: as dat_ia_open(). DAT_MODEL_NOT_SUPPORTED if the driver works only in
 * init_net; DAT_ERR_ADAPTER_GONE if the namespace has been deleted.
 */
static inline u32 dat_ia_open_net(struct net *net, const char *name,
				  int async_min_qlen,
				  struct dat_evd **async_evd,
				  struct dat_ia **ia)
{
	return __dat_ia_open_net(net, name, async_min_qlen, async_evd, ia,
				 THIS_MODULE);
}

/**
 * dat_registry_list_net() - list the IAs that a namespace may use
 * @net: the namespace
 * @max_to_return: as for dat_registry_list_providers()
 * @entries: as for dat_registry_list_providers()
 * @list: as for dat_registry_list_providers()
 *
 * In the RDMA subsystem's shared mode those are all. In its exclusive mode they
 * are the adapters that have been moved there.
 *
 * Context: Process context. May sleep.
 * Return: as dat_registry_list_providers().
 */
u32 dat_registry_list_net(struct net *net, int max_to_return, int *entries,
			  struct dat_provider_info *list[]);

/**
 * dat_registry_query_net() - report an IA's link, and its addresses in a namespace
 * @net: the namespace
 * @name: as for dat_registry_query()
 * @status: as for dat_registry_query()
 * @addresses: as for dat_registry_query()
 * @max_addresses: as for dat_registry_query()
 *
 * Context: Process context. May sleep.
 * Return: as dat_registry_query().
 */
u32 dat_registry_query_net(struct net *net, const char *name,
			   struct dat_ia_status *status,
			   struct sockaddr_storage *addresses,
			   int max_addresses);

enum dat_ia_fault {
	DAT_IA_FAULT_NONE		= 0,
	DAT_IA_FAULT_LINK_DOWN		= 1,
	DAT_IA_FAULT_NO_ADDRESS		= 2,
	DAT_IA_FAULT_INIT_NET_ONLY	= 3,	/* its driver works in no other */
	DAT_IA_FAULT_MANAGEMENT_QP	= 4,	/* that is in error; the IA still opens */
	DAT_IA_FAULT_NO_SUBNET_MANAGER	= 5,	/* an InfiniBand link waits for one */
};

/**
 * dat_registry_diagnose() - find out what keeps an IA from making connections
 * @net: the namespace
 * @name: the IA's name
 * @fault: returns the first thing that is wrong
 *
 * Context: Process context. May sleep.
 * Return: DAT_PROVIDER_NOT_FOUND for an unknown name; DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_registry_diagnose(struct net *net, const char *name,
			  enum dat_ia_fault *fault);

u32 __dat_registry_watch_net(struct net *net, dat_watch_fn notify, void *context,
			     struct dat_watch **watch, struct module *owner);

/**
 * dat_registry_watch_net() - hear of the IAs that a namespace may use
 * @net: the namespace; when it is destroyed, each of its IAs is DAT_IA_REMOVED
 * @notify: as for dat_registry_watch()
 * @context: passed to @notify
 * @watch: returns the watch, before the first call
 *
 * Context: Process context. May sleep.
 * Return: as dat_registry_watch().
 */
static inline u32 dat_registry_watch_net(struct net *net, dat_watch_fn notify,
					 void *context, struct dat_watch **watch)
{
	return __dat_registry_watch_net(net, notify, context, watch, THIS_MODULE);
}

struct dat_route_attr {
	struct net *net;			/* NULL for init_net */
	const struct sockaddr *destination;
	const struct sockaddr *source;		/* NULL for the kernel's choice */
	const char *ia_name;			/* NULL for the kernel's choice */
	u32 timeout;				/* as for dat_route_find() */
};

/**
 * dat_route_find_attr() - find a route in a namespace, from an address or through an IA
 * @attr: what to find
 * @route: returns the route
 *
 * Context: Process context. Sleeps until the timeout at the latest.
 * Return: as dat_route_find().
 */
u32 dat_route_find_attr(const struct dat_route_attr *attr, struct dat_route *route);

u32 __dat_route_resolve_attr(const struct dat_route_attr *attr, dat_route_fn done,
			     void *context, struct dat_route_request **request,
			     struct module *owner);

/**
 * dat_route_resolve_attr() - the same, with a callback
 * @attr: what to find; copied, with all that it points to
 * @done: as for dat_route_resolve()
 * @context: passed to @done
 * @request: as for dat_route_resolve()
 *
 * Context: Process context. May sleep.
 * Return: as dat_route_resolve().
 */
static inline u32 dat_route_resolve_attr(const struct dat_route_attr *attr,
					 dat_route_fn done, void *context,
					 struct dat_route_request **request)
{
	return __dat_route_resolve_attr(attr, done, context, request, THIS_MODULE);
}

#endif /* _DAT_EXT_NET_H */
