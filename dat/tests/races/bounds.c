// SPDX-License-Identifier: GPL-2.0-only
/* Calls that have to wait: how long they take, and whether they hold up others of their IA. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/workqueue.h>
#include <dat_compat.h>

#include "races.h"

void rig_lap(const char *what, ktime_t *since)
{
	pr_info("%s took %lld ms\n", what, ktime_ms_delta(ktime_get(), *since));
	*since = ktime_get();
}

bool rig_await_cut(void)
{
	pr_info("ready\n");
	while (!READ_ONCE(race_options.proceed))
		if (!CHECK(!msleep_interruptible(20)))
			return false;
	return true;
}

struct bystander {
	struct work_struct work;
	struct rig *rig;
	bool stop;
	s64 longest_ms;
};

static void keep_calling(struct work_struct *work)
{
	struct bystander *b = container_of(work, struct bystander, work);
	struct dat_pz *pz;

	while (!READ_ONCE(b->stop)) {
		ktime_t start = ktime_get();

		if (WORKS(dat_pz_create(b->rig->ia, &pz)))
			WORKS(dat_pz_free(pz));
		b->longest_ms = max(b->longest_ms, ktime_ms_delta(ktime_get(), start));
		msleep(20);
	}
}

/* Times @call, and the slowest of the calls that another thread makes meanwhile. */
u32 rig_time_call(struct rig *rig, const char *what, u32 (*call)(struct rig *rig, void *arg),
		  void *arg)
{
	struct bystander b = { .rig = rig };
	ktime_t since = ktime_get();
	u32 ret;

	INIT_WORK_ONSTACK(&b.work, keep_calling);
	queue_work(system_dfl_wq, &b.work);
	ret = call(rig, arg);
	rig_lap(what, &since);
	WRITE_ONCE(b.stop, true);
	flush_work(&b.work);
	destroy_work_on_stack(&b.work);
	pr_info("beside_%s took %lld ms\n", what, b.longest_ms);
	return ret;
}

static u32 register_in(struct rig *rig, void *pz)
{
	union dat_region_description region = { .for_va = rig->memory.data };
	struct dat_lmr *lmr;

	return dat_lmr_kcreate(rig->ia, DAT_MEM_TYPE_VIRTUAL, region, RIG_BYTES, pz,
			       DAT_MEM_PRIV_ALL_FLAG, 0, &lmr, NULL, NULL, NULL, NULL);
}

/* A new PZ must connect to its own address to register memory, and that gets no answer. */
bool race_stuck_registration(struct rig *rig)
{
	struct dat_pz *pz;
	ktime_t since;

	if (!WORKS(dat_pz_create(rig->ia, &pz)) || !rig_await_cut() ||
	    !GIVES(rig_time_call(rig, "registration", register_in, pz), DAT_INSUFFICIENT_RESOURCES))
		return false;
	since = ktime_get();
	rig_close(rig);
	rig_lap("close", &since);
	return true;
}

/* The same, but the test removes the adapter meanwhile. */
bool race_interrupted_registration(struct rig *rig)
{
	struct dat_pz *pz;
	ktime_t since;

	if (!WORKS(dat_pz_create(rig->ia, &pz)) || !rig_await_cut())
		return false;
	since = ktime_get();
	CHECK(register_in(rig, pz));
	rig_lap("registration", &since);
	return true;
}

/* The connecting side stays silent, and the accepting side sends as soon as it may post. */
bool race_acceptor_speaks_first(struct rig *rig)
{
	struct rig_pair pair = {};
	ktime_t since;

	if (!rig_pair(rig, &pair))
		return false;
	since = ktime_get();
	if (!WORKS(rig_write(rig, pair.passive.ep, 1, 0)) || !rig_done(pair.passive.dto, 1))
		return false;
	rig_lap("first_write", &since);
	return true;
}

/* All connects wait at once, for a host that never answers. Each must end at its timeout. */
bool race_waiting_connects(struct rig *rig)
{
	struct rig_end end = { .depth = 1 };
	struct dat_event event;
	ktime_t since;

	for (unsigned int i = 0; i < race_options.count; i++)
		if (!rig_end(rig, &end) ||
		    !rig_dial(rig, end.ep, race_options.port,
			      race_options.timeout_ms * USEC_PER_MSEC))
			return false;
	since = ktime_get();
	for (unsigned int i = 0; i < race_options.count; i++)
		if (!rig_next(end.connection, &event) ||
		    !CHECK(!strcmp(dat_event_name(event.event_number), race_options.expect)))
			return false;
	rig_lap("connects", &since);
	rig_close(rig);
	rig_lap("close", &since);
	return true;
}

static const char greeting[] = "still here";

struct sleeper {
	struct rig *rig;
	struct completion entered;
	bool left;
};

/* Sleeps well into the close, and only then follows the pointers that it was given. */
static void sleep_through_close(void *instance, const struct dat_event *event, bool more)
{
	const struct dat_connection_event_data *data = &event->event_data.connect_event_data;
	struct sleeper *s = instance;
	enum dat_handle_type type;

	complete(&s->entered);
	while (!dat_get_handle_type(s->rig->ia, &type))
		msleep(20);
	msleep(1000);
	/* Poison comes seconds after a free. The handle shows at once that the EP has gone. */
	if (WORKS(dat_get_handle_type(data->ep_handle, &type)))
		CHECK(!memcmp(data->private_data, greeting, sizeof(greeting)));
	s->left = true;
}

bool race_close_under_upcall(struct rig *rig)
{
	struct sleeper *s = rig_alloc(rig, sizeof(*s));
	struct dat_evd_attr attr = {
		.flags = DAT_EVD_CONNECTION_FLAG,
		.upcall = { s, sleep_through_close },
	};
	struct rig_pair pair = {};
	struct dat_event event;

	if (!s)
		return false;
	s->rig = rig;
	init_completion(&s->entered);
	if (!rig_evd(rig, attr, &pair.active.connection) || !rig_end(rig, &pair.active) ||
	    !rig_end(rig, &pair.passive) ||
	    !rig_dial(rig, pair.active.ep, rig->conn_qual, DAT_TIMEOUT_INFINITE) ||
	    !rig_expect(rig->requests, DAT_CONNECTION_REQUEST_EVENT, &event) ||
	    !WORKS(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, pair.passive.ep,
				 sizeof(greeting), greeting)) ||
	    !rig_await(&s->entered) || !WORKS(dat_ia_close(rig->ia, DAT_CLOSE_ABRUPT_FLAG)))
		return false;
	rig->ia = NULL;
	return CHECK(s->left);
}
