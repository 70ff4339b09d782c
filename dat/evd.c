// SPDX-License-Identifier: GPL-2.0-only
/* Calls on EVDs. */
#include "core.h"

#define DAT_EVD_ALL_STREAMS	(DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG)

static bool dat_policy_is_valid(enum dat_upcall_policy policy)
{
	return policy == DAT_UPCALL_TEARDOWN || policy == DAT_UPCALL_DISABLE ||
	       policy == DAT_UPCALL_SINGLE_INSTANCE || policy == DAT_UPCALL_MANY;
}

static u32 dat_evd_create(struct dat_ia *ia, const struct dat_evd_attr *attr,
			  struct dat_evd **evd)
{
	u32 bad = dat_need(attr && attr->min_qlen > 0, 2) ?:
		  dat_need(dat_policy_is_valid(attr->policy), 3) ?:
		  dat_need(attr->flags && !(attr->flags & ~DAT_EVD_ALL_STREAMS),
			   5) ?:
		  dat_need(evd, 6);

	return dat_call(IA, ia, bad, evd_create, attr, evd);
}

u32 dat_evd_kcreate(struct dat_ia *ia, int min_qlen,
		    enum dat_upcall_policy policy,
		    const struct dat_upcall_object *upcall,
		    enum dat_evd_flags flags, struct dat_evd **evd)
{
	struct dat_evd_attr attr = {
		.min_qlen = min_qlen,
		.flags = flags,
		.policy = policy,
		.upcall = upcall ? *upcall : DAT_UPCALL_NULL,
	};
	u32 ret = dat_evd_create(ia, &attr, evd);

	return dat_trace(ret, ia, ", qlen %d, policy %d, flags %#x, evd %#lx",
			 min_qlen, policy, flags, dat_new_id(ret, evd));
}
EXPORT_SYMBOL_GPL(dat_evd_kcreate);

u32 dat_evd_kcreate_attr(struct dat_ia *ia, const struct dat_evd_attr *attr,
			 struct dat_evd **evd)
{
	u32 ret = dat_renumber(dat_evd_create(ia, attr, evd), "122223");

	return dat_trace(ret, ia, ", evd %#lx", dat_new_id(ret, evd));
}
EXPORT_SYMBOL_GPL(dat_evd_kcreate_attr);

u32 dat_evd_modify_upcall(struct dat_evd *evd, enum dat_upcall_policy policy,
			  const struct dat_upcall_object *upcall)
{
	u32 ret;

	if (policy == DAT_UPCALL_TEARDOWN)
		ret = dat_call(EVD, evd, 0, evd_teardown, upcall);
	else
		ret = dat_call_rcu(EVD, evd,
				   dat_need(dat_policy_is_valid(policy), 2),
				   evd_modify_upcall, policy, upcall);
	return dat_trace(ret, evd, ", policy %d", policy);
}
EXPORT_SYMBOL_GPL(dat_evd_modify_upcall);

u32 dat_evd_query(struct dat_evd *evd, u32 mask, struct dat_evd_param *param)
{
	u32 bad = dat_check_query(mask, DAT_EVD_FIELD_ALL, param);

	return dat_trace0(dat_call_rcu(EVD, evd, bad, evd_query, param), evd);
}
EXPORT_SYMBOL_GPL(dat_evd_query);

u32 dat_evd_resize(struct dat_evd *evd, int min_qlen)
{
	u32 ret = dat_call(EVD, evd, dat_need(min_qlen > 0, 2), evd_resize,
			   min_qlen);

	return dat_trace(ret, evd, ", qlen %d", min_qlen);
}
EXPORT_SYMBOL_GPL(dat_evd_resize);

u32 dat_evd_post_se(struct dat_evd *evd, const struct dat_event *event)
{
	u32 bad = dat_need(event && event->event_number == DAT_SOFTWARE_EVENT, 2);
	u32 ret = dat_call_rcu(EVD, evd, bad, evd_post_se,
			       event->event_data.software_event_data.pointer);

	return dat_trace0(ret, evd);
}
EXPORT_SYMBOL_GPL(dat_evd_post_se);

u32 dat_evd_dequeue(struct dat_evd *evd, struct dat_event *event)
{
	int taken;
	u32 ret = dat_call_bh(EVD, evd, dat_need(event, 2), evd_dequeue, event,
			      1, &taken);

	return dat_trace(ret, evd, ", %s",
			 ret ? "none" : dat_event_name(event->event_number));
}
EXPORT_SYMBOL_GPL(dat_evd_dequeue);

u32 dat_evd_dequeue_many(struct dat_evd *evd, struct dat_event *events,
			 int max_events, int *num_events)
{
	u32 bad = dat_need(events, 2) ?: dat_need(max_events > 0, 3) ?:
		  dat_need(num_events, 4);
	u32 ret = dat_call_bh(EVD, evd, bad, evd_dequeue, events, max_events,
			      num_events);

	return dat_trace(ret, evd, ", took %d", ret ? 0 : *num_events);
}
EXPORT_SYMBOL_GPL(dat_evd_dequeue_many);

u32 dat_evd_wait(struct dat_evd *evd, u32 timeout, struct dat_event *event)
{
	u32 ret = dat_call(EVD, evd, dat_need(event, 3), evd_wait, timeout,
			   event);

	return dat_trace(ret, evd, ", timeout %u, %s", timeout,
			 ret ? "none" : dat_event_name(event->event_number));
}
EXPORT_SYMBOL_GPL(dat_evd_wait);

u32 dat_evd_wait_interruptible(struct dat_evd *evd, u32 timeout, struct dat_event *event)
{
	u32 ret = dat_call_ext(EVD, evd, dat_need(event, 3), evd_wait_interruptible, timeout,
			       event);

	return dat_trace(ret, evd, ", timeout %u, %s", timeout,
			 ret ? "none" : dat_event_name(event->event_number));
}
EXPORT_SYMBOL_GPL(dat_evd_wait_interruptible);

u32 dat_evd_free(struct dat_evd *evd)
{
	return dat_trace0(dat_call(EVD, evd, 0, evd_free), evd);
}
EXPORT_SYMBOL_GPL(dat_evd_free);
