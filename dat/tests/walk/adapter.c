// SPDX-License-Identifier: GPL-2.0-only
/* Steps on the registry, on IAs, and on handles of any type. */
#include <linux/delay.h>
#include <linux/slab.h>
#include <net/net_namespace.h>

#include "walk.h"

/* An adapter that lacks a feature need not succeed at its calls. */
static void waive_missing_features(const struct dat_ia_attr *limits)
{
	walk_count_call(WALK_dat_ib_post_rdma_write_immed,
			!(limits->extensions & DAT_EXT_IMMEDIATE));
	walk_count_call(WALK_dat_ib_post_fetch_and_add,
			!(limits->extensions & DAT_EXT_ATOMIC));
	walk_count_call(WALK_dat_ib_post_cmp_and_swap,
			!(limits->extensions & DAT_EXT_ATOMIC));
}

static struct walk_object *pinned(struct walk_site *site, int kind)
{
	struct walk_object *object = walk_new(site, kind, 1);

	object->pinned = true;
	return object;
}

bool walk_site_open(struct walker *w)
{
	struct walk_site *site = w->site;
	struct walk_round *round = site->round;
	struct dat_evd *async = NULL;
	struct dat_ia_status status;
	struct dat_ia *ia;
	struct dat_pz *pz;
	u32 ret;

	ret = CALL(w, dat_ia_open, walk_ia_name, 16, &async, &ia);
	if (ret)
		goto fail;
	site->ia = pinned(site, DAT_HANDLE_TYPE_IA);
	walk_publish(site->ia, ia);
	site->async = pinned(site, DAT_HANDLE_TYPE_EVD);
	walk_evd_adopt(site->async, async);

	ret = dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &round->limits, 0, NULL) ?:
	      dat_registry_query(walk_ia_name, &status, &round->address, 1) ?:
	      dat_pz_create(ia, &pz);
	if (ret)
		goto fail;
	site->home = pinned(site, DAT_HANDLE_TYPE_PZ);
	walk_publish(site->home, pz);
	waive_missing_features(&round->limits);
	walk_waive_datagrams(&round->limits);
	if (CALL(w, dat_ia_set_cm, ia, round->cm))
		round->cm = DAT_CM_RDMA;
	if (!walk_buffer_init(&site->loose, false))
		return true;
	ret = DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_MEMORY);
fail:
	walk_fail("cannot open a site: %s", dat_return_name(ret));
	return false;
}

void walk_site_close(struct walker *w, enum dat_close_flags flags)
{
	struct walk_site *site = w->site;
	struct walk_object *evd;
	u32 ret;

	/* Lets walk_cr_arrived() finish reading private data. */
	WRITE_ONCE(site->closing, true);
	synchronize_rcu_expedited();

	walk_free_begin(site->ia);
	ret = CALL(w, dat_ia_close, walk_exactly(w, site->ia), flags);
	if (!walk_free_end(site->ia, ret)) {
		walk_fail("dat_ia_close(%d) returned %s", flags, dat_return_name(ret));
		return;
	}
	walk_for_each(evd, site->round, DAT_HANDLE_TYPE_EVD)
		if (evd->site == site && atomic_read(&evd->evd.running))
			walk_fail("dat_ia_close() returned during an upcall");
}

/* The home PZ is enough to make a graceful close fail. */
static void close_too_early(struct walker *w)
{
	struct dat_ia *ia = walk_subject(w, w->site->ia);
	bool abrupt = w->context != WALK_IN_THREAD && walk_one_in(w, 2);

	if (READ_ONCE(w->site->closing))
		ia = NULL;
	w->bad_value = true;
	CALL(w, dat_ia_close, ia, abrupt ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG);
}

static void sleep_in_softirq(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, NULL);
	u32 ret;

	if (w->context != WALK_IN_SOFTIRQ || !ep || !in_serving_softirq())
		return;
	ret = dat_ep_free(ep->handle);
	if (DAT_GET_TYPE(ret) != DAT_INVALID_STATE)
		walk_fail("dat_ep_free() returned %s in a softirq", dat_return_name(ret));
}

static void open_another(struct walker *w)
{
	struct dat_evd *async = NULL;
	struct dat_ia *ia;

	if (walk_one_in(w, 3))
		async = walk_exactly(w, w->site->async);
	else if (walk_one_in(w, 2) && !READ_ONCE(w->site->closing))
		async = DAT_EVD_ASYNC_EXISTS;
	/* Sharing fails if the site is being closed. */
	walk_exactly(w, w->site->ia);
	w->bad_handle &= async == w->site->async->handle;
	if (walk_one_in(w, 2) ?
	    CALL(w, dat_ia_open_net, &init_net, walk_ia_name, 4, &async, &ia) :
	    CALL(w, dat_ia_openv, walk_ia_name, 4, &async, &ia,
		 walk_value(w, DAT_VERSION_MAJOR, 7), walk_below(w, 3), walk_one_in(w, 2)))
		return;
	if (CALL(w, dat_ia_close, ia, walk_below(w, 2)))
		walk_fail("an empty IA did not close");
}

static void query_ia(struct walker *w)
{
	struct {
		struct dat_ia_attr ia;
		struct dat_provider_attr provider;
	} *attr = kmalloc(sizeof(*attr), GFP_KERNEL);
	struct dat_evd *async;

	if (!attr)
		return;
	CALL(w, dat_ia_query, walk_subject(w, w->site->ia), &async,
	     walk_value(w, DAT_IA_FIELD_ALL, ~0ULL), &attr->ia,
	     walk_value(w, DAT_PROVIDER_FIELD_ALL, ~0ULL), &attr->provider);
	kfree(attr);
}

static void query_registry(struct walker *w)
{
	struct dat_provider_info info, *list[8];
	struct sockaddr_storage address;
	struct dat_ia_status status;
	enum dat_ia_fault fault;
	int entries;

	for (int i = 0; i < ARRAY_SIZE(list); i++)
		list[i] = &info;
	CALL(w, dat_registry_list_providers, walk_value(w, ARRAY_SIZE(list), 0),
	     &entries, list);
	CALL(w, dat_registry_query, walk_value(w, true, false) ? walk_ia_name : "none",
	     &status, &address, walk_below(w, 2));
	CALL(w, dat_registry_list_net, &init_net, ARRAY_SIZE(list), &entries, list);
	CALL(w, dat_registry_query_net, walk_value(w, true, false) ? &init_net : NULL,
	     walk_ia_name, &status, &address, 1);
	if (!CALL(w, dat_registry_diagnose, &init_net, walk_ia_name, &fault) && fault)
		walk_fail("the IA has fault %d", fault);
}

static void called_back(struct walk_object *object)
{
	if (READ_ONCE(object->freed))
		walk_fail("a callback of kind %d followed its end", object->kind);
	atomic_inc(&object->callback.count);
}

static void watched(void *context, const char *name, enum dat_ia_change change)
{
	called_back(context);
}

static void resolved(void *context, u32 result, const struct dat_route *route)
{
	if (!result != !!route)
		walk_fail("a route callback has %s and %p", dat_return_name(result), route);
	called_back(context);
}

static void start_watch(struct walker *w)
{
	struct walk_object *watch = walk_new(w->site, WALK_WATCH, 2);
	struct dat_watch *handle;

	if (watch && !(walk_one_in(w, 2) ?
		       CALL(w, dat_registry_watch, watched, watch, &handle) :
		       CALL(w, dat_registry_watch_net, &init_net, watched, watch, &handle)))
		walk_publish(watch, handle);
}

void walk_callback_end(struct walker *w, struct walk_object *object)
{
	u32 ret = DAT_SUCCESS;

	if (object->kind == WALK_WATCH) {
		walk_free_begin(object);
		ret = CALL(w, dat_registry_unwatch, walk_subject(w, object));
	} else {
		if (atomic_xchg(&object->freeing, 1))
			return;
		object->callback.cancelled = dat_route_cancel(object->handle);
		if (dat_route_cancel(object->handle))
			walk_fail("a route request was cancelled twice");
		walk_count_call(WALK_dat_route_cancel, true);
	}
	walk_free_end(object, ret);
}

static struct dat_route_attr choose_route(struct walker *w)
{
	struct sockaddr *own = (struct sockaddr *)&w->site->round->address;

	return (struct dat_route_attr){
		.destination = own,
		.source = walk_one_in(w, 2) ? own : NULL,
		.ia_name = walk_one_in(w, 2) ? walk_ia_name : NULL,
		.timeout = walk_value(w, USEC_PER_SEC, 0),
	};
}

static void start_route(struct walker *w)
{
	struct walk_object *route = walk_new(w->site, WALK_ROUTE, 2);
	struct dat_route_request *handle;
	struct dat_route_attr attr;

	if (!route)
		return;
	attr = choose_route(w);
	if (walk_one_in(w, 2) ?
	    CALL(w, dat_route_resolve, attr.destination, attr.timeout, resolved, route, &handle) :
	    CALL(w, dat_route_resolve_attr, &attr, resolved, route, &handle))
		return;
	walk_publish(route, handle);
	if (walk_one_in(w, 2))
		walk_callback_end(w, route);
}

static void find_route(struct walker *w)
{
	struct dat_route_attr attr = choose_route(w);
	struct dat_route route;

	if (walk_one_in(w, 2))
		CALL(w, dat_route_find, attr.destination, attr.timeout, &route);
	else
		CALL(w, dat_route_find_attr, &attr, &route);
}

static u32 count_added(void *context, struct dat_ia *ia, void **ia_context)
{
	atomic_inc(context);
	return DAT_SUCCESS;
}

static void refuse(void *ia_context, struct dat_ia *ia, struct dat_cr *cr)
{
	dat_cr_reject(cr);
}

static void count_removed(void *ia_context)
{
	atomic_dec(ia_context);
}

/* No EP connects to these few qualifiers, but the threads' listeners collide on them. */
static void listen_everywhere(struct walker *w)
{
	atomic_t open = ATOMIC_INIT(0);
	struct dat_listener_attr attr = {
		.conn_qual = walk_value(w, 19990 + walk_below(w, 2), 0),
		.context = &open,
		.add = count_added,
		.request = refuse,
		.remove = count_removed,
	};
	struct dat_listener *listener;

	if (!CALL(w, dat_listener_create, &attr, &listener) && CALL(w, dat_listener_free, listener))
		walk_fail("a listener could not be freed");
	if (atomic_read(&open))
		walk_fail("a listener has left %d IAs", atomic_read(&open));
}

static void end_callback(struct walker *w)
{
	struct walk_object *object = walk_pick(w, WALK_WATCH + walk_below(w, 2), NULL);

	if (object)
		walk_callback_end(w, object);
}

static void use_any_handle(struct walker *w)
{
	struct walk_object *object = walk_pick(w, walk_below(w, WALK_WATCH), NULL);
	union dat_context context = { .as_ptr = object };
	enum dat_handle_type type;

	if (!object)
		return;
	if (!CALL(w, dat_get_handle_type, walk_exactly(w, object), &type) &&
	    type != object->kind)
		walk_fail("a handle of type %d has type %d", object->kind, type);
	if (walk_one_in(w, 2))
		CALL(w, dat_set_consumer_context, walk_exactly(w, object), context);
	if (!CALL(w, dat_get_consumer_context, walk_exactly(w, object), &context) &&
	    context.as_ptr && context.as_ptr != object)
		walk_fail("a handle has the context of another");
}

#define QUERY(w, object, name, TYPE) do {				\
	struct dat_##name##_param param;				\
									\
	if (!CALL(w, dat_##name##_query, walk_subject(w, object),	\
		  walk_value(w, DAT_##TYPE##_FIELD_ALL, U32_MAX), &param) && \
	    param.ia_handle != (w)->site->ia->handle)			\
		walk_fail("dat_" #name "_query() names another IA");	\
} while (0)

static void query_object(struct walker *w)
{
	struct walk_object *object = walk_pick(w, walk_below(w, WALK_WATCH), NULL);
	struct sockaddr_storage address;
	struct dat_cr_param cr;

	switch (object ? object->kind : DAT_HANDLE_TYPE_IA) {
	case DAT_HANDLE_TYPE_CR:
		CALL(w, dat_cr_query, walk_subject(w, object),
		     walk_value(w, DAT_CR_FIELD_ALL, U32_MAX), &cr);
		CALL(w, dat_cr_get_addresses, walk_subject(w, object), &address, NULL);
		break;
	case DAT_HANDLE_TYPE_EP:
		QUERY(w, object, ep, EP);
		CALL(w, dat_ep_get_addresses, walk_subject(w, object), NULL, &address);
		break;
	case DAT_HANDLE_TYPE_EVD:
		QUERY(w, object, evd, EVD);
		break;
	case DAT_HANDLE_TYPE_LMR:
		QUERY(w, object, lmr, LMR);
		break;
	case DAT_HANDLE_TYPE_PSP:
		QUERY(w, object, psp, PSP);
		break;
	case DAT_HANDLE_TYPE_PZ:
		QUERY(w, object, pz, PZ);
		break;
	case DAT_HANDLE_TYPE_RMR:
		QUERY(w, object, rmr, RMR);
		break;
	case DAT_HANDLE_TYPE_RSP:
		QUERY(w, object, rsp, RSP);
		break;
	case DAT_HANDLE_TYPE_SRQ:
		QUERY(w, object, srq, SRQ);
		break;
	}
}

static void name_numbers(struct walker *w)
{
	u32 number = walk_below(w, U32_MAX) >> walk_below(w, 32);
	struct dat_event event = { .event_number = number };

	walk_count_call(WALK_dat_ib_is_address,
			!dat_ib_is_address((struct sockaddr *)&w->site->round->address));
	walk_count_call(WALK_dat_errno, dat_errno(number) <= 0);
	walk_count_call(WALK_dat_dto_errno, dat_dto_errno(number) <= 0);
	walk_count_call(WALK_dat_event_errno, dat_event_errno(&event) <= 0);
	walk_count_call(WALK_dat_end_reason_name, *dat_end_reason_name(number));
	walk_count_call(WALK_dat_return_name, *dat_return_name(number));
	walk_count_call(WALK_dat_event_name, *dat_event_name(number));
	walk_count_call(WALK_dat_dto_status_name, *dat_dto_status_name(number));
	walk_count_call(WALK_dat_ep_state_name, *dat_ep_state_name(number));
}

/* Gives connections time to come up, and upcalls time to run. */
static void pause(struct walker *w)
{
	fsleep(200 + walk_below(w, 2000));
}

const struct walk_step walk_adapter_steps[] = {
	{ close_too_early,	3,	WALK_IN_SOFTIRQ },
	{ sleep_in_softirq,	10,	WALK_IN_SOFTIRQ },
	{ open_another,		3,	WALK_IN_THREAD },
	{ listen_everywhere,	2,	WALK_IN_THREAD },
	{ query_ia,		3,	WALK_IN_UPCALL },
	{ query_registry,	2,	WALK_IN_UPCALL },
	{ start_watch,		2,	WALK_IN_UPCALL },
	{ start_route,		3,	WALK_IN_UPCALL },
	{ find_route,		2,	WALK_IN_UPCALL },
	{ end_callback,		6,	WALK_IN_UPCALL },
	{ use_any_handle,	15,	WALK_IN_SOFTIRQ },
	{ query_object,		40,	WALK_IN_SOFTIRQ },
	{ name_numbers,		3,	WALK_IN_SOFTIRQ },
	{ pause,		60,	WALK_IN_UPCALL },
	{}
};
