// SPDX-License-Identifier: GPL-2.0-only
/* Steps on EVDs, and what is checked of each event that they hand out. */
#include <linux/cpumask.h>
#include <linux/preempt.h>

#include "walk.h"

#define MOST_EVDS	6
#define DRAIN_LIMIT	(2 * WALK_POSTS)
#define DTO_FLAGS	(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG)
#define CM_FLAGS	(DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_SOFTWARE_FLAG)

/* Bits of walk_evd.claims. */
enum {
	CLAIM_POLICY,
	CLAIM_WAIT,
};

static struct walk_object *connection_event(struct walk_round *round,
					    const struct dat_event *event)
{
	struct walk_object *ep = walk_find(round, DAT_HANDLE_TYPE_EP,
					   event->event_data.connect_event_data.ep_handle);

	if (!ep) {
		walk_fail("%s names an unknown EP", dat_event_name(event->event_number));
	} else if (event->event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
		atomic_inc(&ep->ep.established);
		walk_count(WALK_ESTABLISHED);
	} else {
		atomic_inc(&ep->ep.ended);
	}
	return ep;
}

/* @since is a tick at which the event had not yet been handed out. */
static void record(struct walk_object *evd, const struct dat_event *event,
		   enum walk_lane lane, unsigned long since)
{
	const char *name = dat_event_name(event->event_number);
	const union dat_event_data *data = &event->event_data;
	struct walk_object *ep = NULL;
	unsigned long freed;

	switch (event->event_number) {
	case DAT_DTO_COMPLETION_EVENT:
	case DAT_RMR_BIND_COMPLETION_EVENT:
		ep = walk_completed(evd->site->round, event, lane);
		break;
	case DAT_CONNECTION_REQUEST_EVENT:
		walk_cr_arrived(evd->site, data->cr_arrival_event_data.cr_handle);
		break;
	case DAT_CONNECTION_EVENT_ESTABLISHED ... DAT_CONNECTION_EVENT_UNREACHABLE:
		ep = connection_event(evd->site->round, event);
		break;
	case DAT_SOFTWARE_EVENT:
		if (data->software_event_data.pointer != evd)
			walk_fail("a software event came from another EVD");
		break;
	case DAT_ASYNC_ERROR_EVD_OVERFLOW:
	case DAT_ASYNC_ERROR_EP_BROKEN:
	case DAT_ASYNC_WATERMARK_EVENT:
		break;
	default:
		walk_fail("unexpected event %#x (%s)", event->event_number, name);
	}
	if (event->evd_handle != evd->handle)
		walk_fail("%s names another EVD", name);
	freed = ep ? READ_ONCE(ep->freed) : 0;
	if (freed && time_before(freed, since))
		walk_fail("%s was handed out after dat_ep_free()", name);
}

static void check_may_run(struct walk_object *evd)
{
	if (READ_ONCE(evd->freed) || READ_ONCE(evd->site->ia->freed))
		walk_fail("an upcall ran after the free of its EVD or IA");
	if (READ_ONCE(evd->evd.torn_down))
		walk_fail("an upcall ran after DAT_UPCALL_TEARDOWN");
}

static void handle_event(void *instance, const struct dat_event *event, bool more)
{
	struct walk_object *evd = instance;

	if (atomic_inc_return(&evd->evd.running) != 1)
		walk_fail("two upcalls of one EVD ran at once");
	if (evd->evd.softirq ? !in_softirq() : !in_task())
		walk_fail("an upcall ran in the wrong context");
	if (!evd->evd.softirq)
		might_sleep();
	check_may_run(evd);
	record(evd, event, WALK_BY_UPCALL, evd->evd.last_upcall);
	walk_step_in_upcall(evd->site, evd->evd.softirq ? WALK_IN_SOFTIRQ : WALK_IN_UPCALL);
	check_may_run(evd);
	evd->evd.last_upcall = walk_tick();
	atomic_dec_return(&evd->evd.running);
}

/* For the async EVD, which the open made. */
void walk_evd_adopt(struct walk_object *evd, struct dat_evd *handle)
{
	spin_lock_init(&evd->evd.lock);
	walk_publish(evd, handle);
}

static bool takes_completions(struct walk_object *evd)
{
	return evd->evd.flags & DAT_EVD_DTO_FLAG;
}

static bool takes_connections(struct walk_object *evd)
{
	return evd->evd.flags & DAT_EVD_CONNECTION_FLAG;
}

/* An EVD of the wrong kind counts as a bad handle, so none is picked. */
struct walk_object *walk_pick_evd(struct walker *w, enum dat_evd_flags flag)
{
	struct walk_object *evd;

	evd = walk_pick(w, DAT_HANDLE_TYPE_EVD,
			flag & DTO_FLAGS ? takes_completions : takes_connections);
	return evd && (evd->evd.flags & flag) ? evd : NULL;
}

static void choose_attr(struct walker *w, struct dat_evd_attr *attr)
{
	if (!walk_pick_evd(w, DAT_EVD_CONNECTION_FLAG) || walk_slip(w, 3))
		attr->flags = CM_FLAGS | (walk_one_in(w, 2) ? DTO_FLAGS : 0);
	else
		attr->flags = DTO_FLAGS;
	attr->policy = walk_slip(w, 4) ? DAT_UPCALL_DISABLE : DAT_UPCALL_SINGLE_INSTANCE;
	attr->min_qlen = walk_value(w, 2 + walk_below(w, 15), 0);

	if (attr->flags == DTO_FLAGS && walk_one_in(w, 2)) {
		attr->options = DAT_EVD_OPT_SOFTIRQ;
	} else if (walk_one_in(w, 3)) {
		attr->options = DAT_EVD_OPT_CPU;
		attr->cpu = walk_value(w, walk_below(w, num_online_cpus()), nr_cpu_ids);
	}
	if (walk_one_in(w, 3)) {
		int vectors = w->site->round->limits.num_comp_vectors;

		attr->options |= DAT_EVD_OPT_VECTOR;
		attr->comp_vector = walk_value(w, walk_below(w, vectors), vectors);
	}
}

void walk_evd_create(struct walker *w)
{
	struct walk_object *evd = walk_new(w->site, DAT_HANDLE_TYPE_EVD, MOST_EVDS);
	struct dat_evd_attr attr = { .upcall = { evd, handle_event } };
	struct dat_evd *handle;
	struct dat_ia *ia;
	u32 ret;

	if (!evd)
		return;
	choose_attr(w, &attr);
	evd->evd.flags = attr.flags;
	evd->evd.softirq = attr.options & DAT_EVD_OPT_SOFTIRQ;
	ia = walk_subject(w, w->site->ia);
	if (attr.options)
		ret = CALL(w, dat_evd_kcreate_attr, ia, &attr, &handle);
	else
		ret = CALL(w, dat_evd_kcreate, ia, attr.min_qlen, attr.policy,
			   &attr.upcall, attr.flags, &handle);
	if (!ret)
		walk_evd_adopt(evd, handle);
}

void walk_evd_free(struct walker *w, struct walk_object *evd)
{
	if (evd->pinned && READ_ONCE(evd->site->closing))
		return;
	w->bad_value = evd->pinned || w->context != WALK_IN_THREAD;
	walk_free_begin(evd);
	if (walk_free_end(evd, CALL(w, dat_evd_free, walk_subject(w, evd))) &&
	    atomic_read(&evd->evd.running))
		walk_fail("dat_evd_free() returned during an upcall");
}

static void free_evd(struct walker *w)
{
	struct walk_object *evd = walk_pick(w, DAT_HANDLE_TYPE_EVD, NULL);

	if (evd)
		walk_evd_free(w, evd);
}

static void set_policy(struct walker *w, struct walk_object *evd,
		       enum dat_upcall_policy policy)
{
	struct dat_upcall_object object = { evd, handle_event };
	bool teardown = policy == DAT_UPCALL_TEARDOWN;

	/* With two changes at once, the outcome would not be known. */
	if (test_and_set_bit_lock(CLAIM_POLICY, &evd->evd.claims))
		return;
	WRITE_ONCE(evd->evd.torn_down, false);
	w->bad_value = teardown && w->context != WALK_IN_THREAD;
	if (!CALL(w, dat_evd_modify_upcall, walk_subject(w, evd), policy,
		  evd->pinned || walk_one_in(w, 2) ? &object : DAT_UPCALL_SAME) &&
	    teardown) {
		WRITE_ONCE(evd->evd.torn_down, true);
		if (atomic_read(&evd->evd.running))
			walk_fail("DAT_UPCALL_TEARDOWN returned during an upcall");
	}
	clear_bit_unlock(CLAIM_POLICY, &evd->evd.claims);
}

void walk_evd_silence(struct walker *w, struct walk_object *evd)
{
	set_policy(w, evd, DAT_UPCALL_TEARDOWN);
}

static void change_policy(struct walker *w)
{
	static const enum dat_upcall_policy policies[] = {
		DAT_UPCALL_TEARDOWN, DAT_UPCALL_DISABLE, DAT_UPCALL_MANY,
		DAT_UPCALL_SINGLE_INSTANCE, DAT_UPCALL_SINGLE_INSTANCE,
		DAT_UPCALL_SINGLE_INSTANCE,
	};
	struct walk_object *evd = walk_pick(w, DAT_HANDLE_TYPE_EVD, NULL);

	if (evd)
		set_policy(w, evd, policies[walk_below(w, ARRAY_SIZE(policies))]);
}

static u32 dequeue(struct walker *w, struct walk_object *evd)
{
	bool ordered = !walk_slip(w, 4);
	struct dat_event events[4];
	unsigned long since;
	int count = 1;
	u32 ret;

	if (ordered)
		spin_lock_bh(&evd->evd.lock);
	since = walk_tick();
	if (walk_one_in(w, 2))
		ret = CALL(w, dat_evd_dequeue, walk_subject(w, evd), events);
	else
		ret = CALL(w, dat_evd_dequeue_many, walk_subject(w, evd), events,
			   walk_value(w, 1 + walk_below(w, ARRAY_SIZE(events)), 0),
			   &count);
	for (int i = 0; !ret && i < count; i++)
		record(evd, &events[i], ordered ? WALK_BY_DEQUEUE : WALK_UNORDERED, since);
	if (ordered)
		spin_unlock_bh(&evd->evd.lock);
	return ret;
}

/* Returns whether the EVD was seen to be empty. */
bool walk_evd_drain(struct walker *w, struct walk_object *evd)
{
	u32 ret = DAT_SUCCESS;

	for (int i = 0; !ret && i < DRAIN_LIMIT; i++)
		ret = dequeue(w, evd);
	return DAT_GET_TYPE(ret) == DAT_QUEUE_EMPTY;
}

static void poll_evd(struct walker *w)
{
	struct walk_object *evd = walk_pick(w, DAT_HANDLE_TYPE_EVD, NULL);

	for (int i = 0; evd && i < 4; i++)
		if (dequeue(w, evd))
			break;
}

static void wait_for_event(struct walker *w)
{
	struct walk_object *evd = walk_pick(w, DAT_HANDLE_TYPE_EVD, NULL);
	struct dat_event event;
	unsigned long since;
	u32 timeout;
	bool first;

	if (!evd)
		return;
	first = !test_and_set_bit_lock(CLAIM_WAIT, &evd->evd.claims);
	since = walk_tick();
	timeout = 1000 * walk_below(w, 3);
	if (!(walk_one_in(w, 2) ?
	      CALL(w, dat_evd_wait, walk_subject(w, evd), timeout, &event) :
	      CALL(w, dat_evd_wait_interruptible, walk_subject(w, evd), timeout, &event)))
		record(evd, &event, first ? WALK_BY_WAIT : WALK_UNORDERED, since);
	if (first)
		clear_bit_unlock(CLAIM_WAIT, &evd->evd.claims);
}

static void post_software_event(struct walker *w)
{
	struct walk_object *evd = walk_pick(w, DAT_HANDLE_TYPE_EVD, takes_connections);
	struct dat_event event = { .event_data.software_event_data.pointer = evd };

	if (!evd)
		return;
	event.event_number = walk_value(w, DAT_SOFTWARE_EVENT, DAT_DTO_COMPLETION_EVENT);
	CALL(w, dat_evd_post_se, walk_subject(w, evd), &event);
}

static void resize(struct walker *w)
{
	struct walk_object *evd = walk_pick(w, DAT_HANDLE_TYPE_EVD, NULL);

	if (evd)
		CALL(w, dat_evd_resize, walk_subject(w, evd),
		     walk_value(w, 1 + walk_below(w, 32), 0));
}

const struct walk_step walk_event_steps[] = {
	{ walk_evd_create,	8,	WALK_IN_UPCALL },
	{ free_evd,		6,	WALK_IN_UPCALL },
	{ change_policy,	20,	WALK_IN_SOFTIRQ },
	{ poll_evd,		120,	WALK_IN_SOFTIRQ },
	{ wait_for_event,	20,	WALK_IN_UPCALL },
	{ post_software_event,	20,	WALK_IN_SOFTIRQ },
	{ resize,		6,	WALK_IN_UPCALL },
	{}
};
