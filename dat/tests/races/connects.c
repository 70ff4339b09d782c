// SPDX-License-Identifier: GPL-2.0-only
/* Many connections: those that fail, those that race, and those that work. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <linux/vmstat.h>

#include "races.h"

#define AT_ONCE		100
#define RACERS		16
#define CYCLE_BYTES	2048

static void reject(void *instance, const struct dat_event *event, bool more)
{
	WORKS(dat_cr_reject(event->event_data.cr_arrival_event_data.cr_handle));
}

static bool dial_anew(struct rig *rig, struct rig_end *end)
{
	struct dat_lmr_triplet sink = rig_local(&rig->memory, 0, 64);

	return rig_end(rig, end) && WORKS(dat_ep_post_recv(end->ep, 1, &sink, COOKIE(0), 0)) &&
	       rig_dial(rig, end->ep, race_options.port ?: rig->conn_qual,
			race_options.timeout_ms * USEC_PER_MSEC);
}

/* The attempt ends as expected, and has flushed its receive by then. */
static bool fails_as_expected(struct rig_end *end)
{
	struct dat_event event, flush;
	const char *name;

	if (!rig_next(end->connection, &event))
		return false;
	name = dat_event_name(event.event_number);
	if (strcmp(name, race_options.expect)) {
		pr_err("%s came instead of %s\n", name, race_options.expect);
		return CHECK(false);
	}
	return WORKS(dat_evd_dequeue(end->dto, &flush)) &&
	       CHECK(flush.event_data.dto_completion_event_data.status == DAT_DTO_ERR_FLUSHED);
}

/* With no port given, they go to the rig's own listener, which rejects them. */
bool race_failed_connects(struct rig *rig)
{
	struct dat_upcall_object upcall = { NULL, reject };
	struct rig_end end = { .depth = 1 };
	struct dat_ep **eps = rig_alloc(rig, AT_ONCE * sizeof(*eps));

	if (!eps || !WORKS(dat_evd_modify_upcall(rig->requests, DAT_UPCALL_MANY, &upcall)))
		return false;
	for (unsigned int left = race_options.count, batch; left; left -= batch) {
		batch = min_t(unsigned int, left, AT_ONCE);
		for (int i = 0; i < batch; i++) {
			if (!dial_anew(rig, &end))
				return false;
			eps[i] = end.ep;
		}
		for (int i = 0; i < batch; i++)
			if (!fails_as_expected(&end))
				return false;
		if (!rig_is_empty(end.connection))
			return false;
		for (int i = 0; i < batch; i++)
			WORKS(dat_ep_free(eps[i]));
	}
	return true;
}

struct racer {
	struct dat_ep *ep;
	bool established;
	bool ended;
	bool freed;
};

struct contest {
	struct rig *rig;
	struct rig_end active;
	struct racer racers[RACERS];
	u32 span;		/* microseconds over which the rivals are spread */
	unsigned int established;
	unsigned int timed_out;
	unsigned int freed_early;
};

static u32 random_below(u32 limit)
{
	return reciprocal_scale(get_random_u32(), limit);
}

/* The passive side accepts every request, and frees each EP that ends. */
static void accept_all(void *instance, const struct dat_event *event, bool more)
{
	struct contest *c = instance;
	struct dat_ep *ep;

	if (event->event_number == DAT_CONNECTION_EVENT_ESTABLISHED)
		return;
	if (event->event_number != DAT_CONNECTION_REQUEST_EVENT)
		WORKS(dat_ep_free(event->event_data.connect_event_data.ep_handle));
	else if (WORKS(dat_ep_create(c->rig->ia, c->rig->pz, NULL, NULL, event->evd_handle, NULL,
				     &ep)))
		WORKS(dat_cr_accept(event->event_data.cr_arrival_event_data.cr_handle, ep, 0,
				    NULL));
}

/* The thread that frees also dequeues, so no event may name a freed EP. */
static bool score(struct contest *c, const struct dat_event *event)
{
	struct racer *racer = NULL;

	for (int i = 0; i < RACERS; i++)
		if (c->racers[i].ep == event->event_data.connect_event_data.ep_handle)
			racer = &c->racers[i];
	if (!CHECK(racer && !racer->freed) || !CHECK(!racer->ended))
		return false;

	switch (event->event_number) {
	case DAT_CONNECTION_EVENT_ESTABLISHED:
		CHECK(!racer->established);
		racer->established = true;
		c->established++;
		return true;
	case DAT_CONNECTION_EVENT_DISCONNECTED:
	case DAT_CONNECTION_EVENT_BROKEN:
		racer->ended = true;
		return CHECK(racer->established);
	default:
		racer->ended = true;
		c->timed_out += event->event_number == DAT_CONNECTION_EVENT_TIMED_OUT;
		return CHECK(!racer->established);
	}
}

static bool is_pending(const struct racer *racer)
{
	return !racer->established && !racer->ended && !racer->freed;
}

static void retire(struct contest *c, struct racer *racer)
{
	c->freed_early += is_pending(racer);
	if (!racer->freed)
		WORKS(dat_ep_free(racer->ep));
	racer->freed = true;
}

static bool run_heat(struct rig *rig, struct contest *c)
{
	unsigned int lead = c->established - c->timed_out;
	struct dat_event event;

	for (int i = 0; i < RACERS; i++) {
		if (!rig_end(rig, &c->active) ||
		    !rig_dial(rig, c->active.ep, race_options.port, 1 + random_below(c->span)))
			return false;
		c->racers[i] = (struct racer){ .ep = c->active.ep };
		if (i % 4 == 3)
			retire(c, &c->racers[i - random_below(4)]);
	}
	for (int i = 0; i < RACERS; i++)
		while (is_pending(&c->racers[i]))
			if (!rig_next(c->active.connection, &event) || !score(c, &event))
				return false;
	while (!dat_evd_wait(c->active.connection, 2000, &event))
		if (!score(c, &event))
			return false;
	for (int i = 0; i < RACERS; i++)
		retire(c, &c->racers[i]);

	/* Home in on the span at which timeouts and accepts are neck and neck. */
	if ((int)(c->established - c->timed_out - lead) > 0)
		c->span = c->span / 2 + 1;
	else
		c->span = min_t(u32, 2 * c->span, 20 * USEC_PER_SEC);
	return true;
}

/* Timeout, accept and free race on many EPs, until each has won often. */
bool race_outcomes(struct rig *rig)
{
	struct contest *c = rig_alloc(rig, sizeof(*c));
	struct dat_evd_attr attr = {
		.flags = DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG,
		.upcall = { c, accept_all },
	};
	unsigned int goal = race_options.count;
	struct dat_psp *psp;
	struct dat_evd *evd;

	if (!c || !rig_evd(rig, attr, &evd) ||
	    !WORKS(dat_psp_create(rig->ia, race_options.port, evd, DAT_PSP_CONSUMER_FLAG, &psp)))
		return false;
	c->rig = rig;
	c->active.depth = 1;
	c->span = 50000;
	for (int heat = 0; min3(c->established, c->timed_out, c->freed_early) < goal; heat++)
		if (!CHECK(heat < 20 + 4 * goal) || !run_heat(rig, c))
			return false;
	pr_info("%u established, %u timed out, %u freed early\n", c->established, c->timed_out,
		c->freed_early);
	return WORKS(dat_evd_modify_upcall(evd, DAT_UPCALL_TEARDOWN, DAT_UPCALL_SAME));
}

static bool cycle_transfer(struct rig *rig, struct rig_pair *pair, u8 value)
{
	struct dat_lmr_triplet landing = rig_local(&rig->memory, CYCLE_BYTES, CYCLE_BYTES);
	struct dat_rmr_triplet remote = rig_remote(&rig->memory, CYCLE_BYTES, CYCLE_BYTES);
	struct dat_lmr_triplet copy = rig_local(&rig->memory, 2 * CYCLE_BYTES, CYCLE_BYTES);
	struct dat_lmr_triplet source = rig_local(&rig->memory, 0, CYCLE_BYTES);

	memset(rig->memory.data, value, CYCLE_BYTES);
	return WORKS(dat_ep_post_recv(pair->passive.ep, 1, &landing, COOKIE(1), 0)) &&
	       WORKS(dat_ep_post_send(pair->active.ep, 1, &source, COOKIE(2), 0)) &&
	       rig_done(pair->passive.dto, 1) && rig_done(pair->active.dto, 2) &&
	       WORKS(dat_ep_post_rdma_read(pair->active.ep, 1, &copy, COOKIE(3), &remote, 0)) &&
	       rig_done(pair->active.dto, 3) &&
	       CHECK(!memchr_inv(rig->memory.data, value, 3 * CYCLE_BYTES));
}

/* Takes turns in who hangs up, how, and whether the EPs are reset or freed. */
static bool cycle_end(struct rig_pair *pair, unsigned int n)
{
	struct rig_end *ends[] = { &pair->active, &pair->passive };
	struct dat_event event;

	if (!WORKS(dat_ep_disconnect(ends[n & 1]->ep, n & 2 ? DAT_CLOSE_GRACEFUL_FLAG :
							      DAT_CLOSE_ABRUPT_FLAG)))
		return false;
	for (int i = 0; i < ARRAY_SIZE(ends); i++) {
		/* An abrupt end may look broken from the other side. */
		if (!(n & 2 ? rig_expect(ends[i]->connection, DAT_CONNECTION_EVENT_DISCONNECTED,
					 &event) : rig_next(ends[i]->connection, &event)) ||
		    !WORKS(n & 4 ? dat_ep_reset(ends[i]->ep) : dat_ep_free(ends[i]->ep)))
			return false;
		if (!(n & 4))
			ends[i]->ep = NULL;
	}
	return true;
}

static void finish_deferred_frees(void)
{
	/* ib_cm remembers each closed connection for a while. */
	msleep(race_options.settle_ms);
	/* rxe's queues are vmalloc memory, whose freed areas pile up for thousands of cycles. */
	vm_unmap_aliases();
	/* kfree_rcu() holds memory for seconds. Since 6.12, destroying a cache flushes that. */
	rcu_barrier();
	kmem_cache_destroy(kmem_cache_create("dat_races", 64, 0, 0, NULL));
}

/* Connect, transfer and disconnect. Logs the memory in use at each tenth. */
bool race_cycles(struct rig *rig)
{
	struct rig_pair pair = { .active.depth = 4, .passive.depth = 4 };
	unsigned int tenth = DIV_ROUND_UP(race_options.count, 10);

	for (unsigned int n = 1; n <= race_options.count; n++) {
		if (!rig_pair(rig, &pair) || !cycle_transfer(rig, &pair, n) || !cycle_end(&pair, n))
			return false;
		if (n % tenth)
			continue;
		finish_deferred_frees();
		pr_info("after %u cycles: %lu KiB of slab\n", n,
			global_node_page_state_pages(NR_SLAB_UNRECLAIMABLE_B) *
			(PAGE_SIZE / SZ_1K));
	}
	return true;
}
