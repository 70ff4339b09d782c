// SPDX-License-Identifier: GPL-2.0-only
/*
 * Address translation. A work item asks each provider in turn, and then races
 * the cancel for the request: whichever claims it first has it.
 */
#include <linux/completion.h>
#include <linux/in.h>
#include <linux/slab.h>
#include <net/ipv6.h>

#include "core.h"

enum dat_resolver_state {
	DAT_RESOLVER_PENDING,
	DAT_RESOLVER_ANSWERED,
	DAT_RESOLVER_CANCELLED,
};

struct dat_resolver {
	struct dat_object obj;	/* its first reference is the work's */
	struct rcu_head rcu;
	struct work_struct work;
	struct completion finished;
	atomic_t state;
	dat_route_fn done;
	void *context;
	struct net *net;	/* referenced until the work has asked */
	struct dat_route_query query;
};

static struct dat_resolver *to_resolver(struct dat_object *obj)
{
	return container_of(obj, struct dat_resolver, obj);
}

static void dat_resolver_release(struct dat_object *obj)
{
	struct dat_resolver *resolver = to_resolver(obj);

	kfree_rcu(resolver, rcu);
}

static const struct dat_ops dat_resolver_ops = {
	.release = dat_resolver_release,
};

static bool dat_resolver_claim(struct dat_resolver *resolver, int state)
{
	return atomic_cmpxchg(&resolver->state, DAT_RESOLVER_PENDING, state) ==
	       DAT_RESOLVER_PENDING;
}

static void dat_copy_address(struct sockaddr_storage *to, const struct sockaddr *from)
{
	memcpy(to, (const void *)from, from->sa_family == AF_INET ? sizeof(struct sockaddr_in) :
								    sizeof(struct sockaddr_in6));
}

static void dat_query_init(struct dat_route_query *query, const struct dat_route_attr *attr)
{
	*query = (struct dat_route_query){
		.deadline = jiffies + usecs_to_jiffies(attr->timeout) + 1,
	};
	init_waitqueue_head(&query->wait);
	dat_copy_address(&query->route.destination, attr->destination);
	if (attr->source)
		dat_copy_address(&query->route.source, attr->source);
	if (attr->ia_name)
		strscpy(query->route.ia_name, attr->ia_name, sizeof(query->route.ia_name));
}

static u32 dat_query_providers(struct dat_route_query *query, struct net *net)
{
	/* A provider without namespaces knows neither of these conditions. */
	bool plain = !query->route.source.ss_family && !query->route.ia_name[0];
	u32 ret = DAT_ERROR(DAT_INVALID_ADDRESS,
			    DAT_INVALID_ADDRESS_UNREACHABLE);
	const struct dat_ops *ops = NULL;
	const struct dat_ext_ops *ext;

	while (DAT_GET_TYPE(ret) == DAT_INVALID_ADDRESS &&
	       (ops = dat_registry_next_ops(ops, net, &ext))) {
		if (ext->route_resolve_net)
			ret = ext->route_resolve_net(query, net);
		else if (ops->route_resolve && plain)
			ret = ops->route_resolve(query);
		module_put(ops->module);
	}
	return ret;
}

static void dat_resolver_work(struct work_struct *work)
{
	struct dat_resolver *resolver = container_of(work, struct dat_resolver,
						     work);
	u32 ret = dat_query_providers(&resolver->query, resolver->net);

	put_net(resolver->net);
	if (dat_resolver_claim(resolver, DAT_RESOLVER_ANSWERED))
		resolver->done(resolver->context, ret,
			       ret ? NULL : &resolver->query.route);

	dat_object_withdraw(&resolver->obj);
	complete_all(&resolver->finished);
	dat_object_put(&resolver->obj);
}

/**
 * dat_check_address() - tell whether a connection could have an address
 * @address: the address
 *
 * Context: Any context.
 * Return: DAT_INVALID_ADDRESS unless it is a unicast IPv4 or IPv6 address.
 */
u32 dat_check_address(const struct sockaddr *address)
{
	const struct sockaddr_in6 *in6 = (const void *)address;
	const struct sockaddr_in *in = (const void *)address;
	bool good;

	switch (address->sa_family) {
	case AF_INET:
		good = !ipv4_is_zeronet(in->sin_addr.s_addr) &&
		       !ipv4_is_multicast(in->sin_addr.s_addr) &&
		       !ipv4_is_lbcast(in->sin_addr.s_addr);
		break;
	case AF_INET6:
		good = !ipv6_addr_any(&in6->sin6_addr) &&
		       !ipv6_addr_is_multicast(&in6->sin6_addr);
		break;
	default:
		return DAT_ERROR(DAT_INVALID_ADDRESS,
				 DAT_INVALID_ADDRESS_UNSUPPORTED);
	}
	return good ? DAT_SUCCESS :
	       DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_MALFORMED);
}
EXPORT_SYMBOL_GPL(dat_check_address);

static u32 dat_check_route_attr(const struct dat_route_attr *attr)
{
	u32 ret = dat_need(attr && attr->destination && attr->timeout, 1) ?:
		  dat_check_address(attr->destination);

	if (ret || !attr->source)
		return ret;
	if (attr->source->sa_family != attr->destination->sa_family)
		return DAT_ERROR(DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
	return dat_check_address(attr->source);
}

u32 dat_route_find_attr(const struct dat_route_attr *attr, struct dat_route *route)
{
	u32 ret = dat_may_sleep() ?: dat_need(route, 2) ?: dat_check_route_attr(attr);
	struct dat_route_query query;

	if (ret)
		return dat_trace0(ret, NULL);

	dat_query_init(&query, attr);
	ret = dat_query_providers(&query, attr->net ?: &init_net);
	if (!ret)
		*route = query.route;
	return dat_trace(ret, NULL, ", %pISc, timeout %u", attr->destination, attr->timeout);
}
EXPORT_SYMBOL_GPL(dat_route_find_attr);

u32 dat_route_find(const struct sockaddr *destination, u32 timeout,
		   struct dat_route *route)
{
	struct dat_route_attr attr = { .destination = destination, .timeout = timeout };
	u32 bad = dat_need(destination, 1) ?: dat_need(timeout, 2) ?: dat_need(route, 3);

	return bad ? dat_trace0(bad, NULL) : dat_route_find_attr(&attr, route);
}
EXPORT_SYMBOL_GPL(dat_route_find);

u32 __dat_route_resolve_attr(const struct dat_route_attr *attr, dat_route_fn done, void *context,
			     struct dat_route_request **request, struct module *owner)
{
	struct dat_resolver *resolver;
	u32 ret = dat_may_sleep() ?: dat_need(done, 2) ?: dat_need(request, 4) ?:
		  dat_check_route_attr(attr);

	if (ret)
		return dat_trace0(ret, NULL);

	resolver = kzalloc(sizeof(*resolver), GFP_KERNEL);
	if (!resolver)
		return dat_trace0(DAT_OUT_OF(MEMORY), NULL);
	resolver->obj.type = DAT_HANDLE_TYPE_ROUTE;
	resolver->obj.ops = &dat_resolver_ops;
	resolver->obj.owner = owner;
	INIT_WORK(&resolver->work, dat_resolver_work);
	init_completion(&resolver->finished);
	resolver->done = done;
	resolver->context = context;
	dat_query_init(&resolver->query, attr);

	ret = dat_trace(dat_table_add(&resolver->obj), NULL,
			", %pISc, timeout %u", attr->destination, attr->timeout);
	if (ret) {
		kfree(resolver);
		return ret;
	}
	resolver->net = get_net(attr->net ?: &init_net);
	*request = resolver->obj.handle;
	queue_work(dat_wq, &resolver->work);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL_GPL(__dat_route_resolve_attr);

u32 __dat_route_resolve(const struct sockaddr *destination, u32 timeout,
			dat_route_fn done, void *context,
			struct dat_route_request **request,
			struct module *owner)
{
	struct dat_route_attr attr = { .destination = destination, .timeout = timeout };
	u32 bad = dat_need(destination, 1) ?: dat_need(timeout, 2) ?: dat_need(done, 3) ?:
		  dat_need(request, 5);

	return bad ? dat_trace0(bad, NULL) :
		     __dat_route_resolve_attr(&attr, done, context, request, owner);
}
EXPORT_SYMBOL_GPL(__dat_route_resolve);

bool dat_route_cancel(struct dat_route_request *request)
{
	struct dat_resolver *resolver;
	struct dat_object *obj;
	bool cancelled;

	if (dat_enter(request, DAT_HANDLE_TYPE_ROUTE, &obj))
		return false;
	resolver = to_resolver(obj);

	cancelled = dat_resolver_claim(resolver, DAT_RESOLVER_CANCELLED);
	if (cancelled) {
		WRITE_ONCE(resolver->query.cancelled, true);
		wake_up(&resolver->query.wait);
		/* It may be queued behind a thousand others. */
		if (cancel_work(&resolver->work))
			dat_resolver_work(&resolver->work);
	}
	if (current_work() != &resolver->work)
		wait_for_completion(&resolver->finished);
	dat_object_put(obj);
	return cancelled;
}
EXPORT_SYMBOL_GPL(dat_route_cancel);
