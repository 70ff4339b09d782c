// SPDX-License-Identifier: GPL-2.0-only
/* The request queue when it is fought over, when it breaks, and under probes. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/workqueue.h>
#include <dat_compat.h>

#include "races.h"

#define POSTERS		8
#define CROWDED_DEPTH	4
#define TRANSFERS	100
#define BAD_TRANSFER	32
#define BURST		3

struct poster {
	struct work_struct work;
	struct rig *rig;
	struct dat_ep *ep;
	struct dat_rmr *rmr;
	u64 id;
	unsigned int refused;
	unsigned int events;	/* that the main thread has taken */
};

/* Of each four posts, the first two are suppressed. The odd ones are binds. */
static bool is_suppressed(unsigned int n)
{
	return n % 4 < 2;
}

static u32 post_one(struct poster *p, unsigned int n)
{
	struct dat_lmr_triplet range = rig_local(&p->rig->memory, 0, PAGE_SIZE);
	u32 flags = is_suppressed(n) ? DAT_COMPLETION_SUPPRESS_FLAG : 0;
	u64 cookie = p->id << 32 | n;
	u32 key;

	if (n % 2)
		return dat_rmr_bind(p->rmr, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG, p->ep,
				    COOKIE(cookie), flags, &key);
	return rig_write(p->rig, p->ep, cookie, flags);
}

static void post_all(struct work_struct *work)
{
	struct poster *p = container_of(work, struct poster, work);
	unsigned int n = 0;

	while (n < race_options.count && !race_failed()) {
		u32 ret = post_one(p, n);

		if (!ret) {
			n++;
		} else if (GIVES(ret, DAT_INSUFFICIENT_RESOURCES)) {
			p->refused++;
			fsleep(500);
		}
	}
}

static bool take_event(struct dat_evd *evd, struct poster *posters)
{
	struct dat_event event;
	union dat_event_data *data = &event.event_data;
	struct poster *p;
	bool bind;
	u64 cookie;

	if (!rig_next(evd, &event))
		return false;
	bind = event.event_number == DAT_RMR_BIND_COMPLETION_EVENT;
	cookie = bind ? data->rmr_completion_event_data.user_cookie.as_64 :
			data->dto_completion_event_data.user_cookie.as_64;
	if (!CHECK(!(bind ? data->rmr_completion_event_data.status :
			    data->dto_completion_event_data.status)) ||
	    !CHECK(upper_32_bits(cookie) < POSTERS))
		return false;
	p = &posters[upper_32_bits(cookie)];
	if (!CHECK(lower_32_bits(cookie) == p->events / 2 * 4 + 2 + p->events % 2))
		return false;
	return CHECK(bind == p->events++ % 2);
}

/* Eight threads post binds and suppressed work to an EP of depth four. */
bool race_crowded_queue(struct rig *rig)
{
	struct poster *posters = rig_alloc(rig, POSTERS * sizeof(*posters));
	struct rig_pair pair = { .active.depth = CROWDED_DEPTH };
	unsigned int left = POSTERS * race_options.count / 2;
	unsigned int refused = 0;

	if (!posters || !CHECK(race_options.count % 4 == 0) || !rig_pair(rig, &pair))
		return false;
	for (int i = 0; i < POSTERS; i++) {
		posters[i] = (struct poster){ .rig = rig, .ep = pair.active.ep, .id = i };
		INIT_WORK(&posters[i].work, post_all);
		if (!WORKS(dat_rmr_create_sized(rig->pz, 2, &posters[i].rmr)))
			return false;
	}
	for (int i = 0; i < POSTERS; i++)
		queue_work(system_dfl_wq, &posters[i].work);
	while (left && take_event(pair.active.dto, posters))
		left--;
	for (int i = 0; i < POSTERS; i++) {
		flush_work(&posters[i].work);
		refused += posters[i].refused;
	}
	return !left && CHECK(refused) && rig_is_empty(pair.active.dto) &&
	       rig_is_empty(pair.active.connection);
}

static enum dat_dto_operation operation_of(int n)
{
	static const enum dat_dto_operation mix[] = {
		DAT_DTO_SEND, DAT_DTO_RDMA_WRITE, DAT_DTO_RDMA_READ,
	};

	return mix[n % ARRAY_SIZE(mix)];
}

static u32 post_mixed(struct rig *rig, struct dat_ep *ep, int n, u32 dead_key)
{
	struct dat_rmr_triplet remote = rig_remote(&rig->memory, 0, 64);
	struct dat_lmr_triplet local = rig_local(&rig->memory, 128, 64);
	u32 flags = n < TRANSFERS - 1 ? DAT_COMPLETION_MORE_FLAG : 0;

	if (n == BAD_TRANSFER)
		remote.rmr_context = dead_key;
	switch (operation_of(n)) {
	case DAT_DTO_SEND:
		return dat_ep_post_send(ep, 1, &local, COOKIE(n), flags);
	case DAT_DTO_RDMA_READ:
		return dat_ep_post_rdma_read(ep, 1, &local, COOKIE(n), &remote, flags);
	default:
		return rig_write(rig, ep, n, flags);
	}
}

/* Takes TRANSFERS events in order, and returns the first failure or -1. */
static int take_all(struct dat_evd *evd, bool receives, enum dat_dto_completion_status *status)
{
	struct dat_event event;
	struct dat_dto_completion_event_data *dto = &event.event_data.dto_completion_event_data;
	int first = -1;

	for (int n = 0; n < TRANSFERS; n++) {
		if (!rig_expect(evd, DAT_DTO_COMPLETION_EVENT, &event) ||
		    !CHECK(dto->user_cookie.as_64 == n) ||
		    !CHECK(dto->operation == (receives ? DAT_DTO_RECEIVE : operation_of(n))) ||
		    !CHECK(dto->transfered_length == (dto->status ? 0 : 64)))
			return -1;
		if (first < 0 && dto->status) {
			first = n;
			*status = dto->status;
		}
	}
	rig_is_empty(evd);
	return first;
}

/* A read with a dead key breaks the connection under 100 mixed transfers. */
bool race_broken_transfers(struct rig *rig)
{
	struct dat_lmr_triplet sink = rig_local(&rig->memory, 256, 64);
	enum dat_dto_completion_status status;
	struct rig_pair pair = {};
	struct rig_memory dead;
	struct dat_event event;
	int first;

	if (!rig_pair(rig, &pair) || !rig_register(rig, &dead) || !WORKS(dat_lmr_free(dead.lmr)))
		return false;
	for (int n = 0; n < TRANSFERS; n++)
		WORKS(dat_ep_post_recv(pair.passive.ep, 1, &sink, COOKIE(n), 0));
	for (int n = 0; n < TRANSFERS; n++)
		WORKS(post_mixed(rig, pair.active.ep, n, dead.rmr_context));

	first = take_all(pair.active.dto, false, &status);
	if (!CHECK(first >= 0 && first <= BAD_TRANSFER))
		return false;
	pr_info("transfer %d failed first, with %s\n", first, dat_dto_status_name(status));
	/*
	 * An iWARP peer just ends the connection, and names no transfer. rxe handles a refusal in a
	 * worker, which the peer's disconnect can overtake.
	 */
	if (rig->iwarp)
		rig_next(pair.active.connection, &event);
	else if (status == DAT_DTO_ERR_FLUSHED && strstarts(rig->name, "rxe"))
		rig_expect(pair.active.connection, DAT_CONNECTION_EVENT_DISCONNECTED, &event);
	else if (CHECK(first == BAD_TRANSFER && status == DAT_DTO_ERR_REMOTE_ACCESS))
		rig_expect(pair.active.connection, DAT_CONNECTION_EVENT_BROKEN, &event);
	return CHECK(take_all(pair.passive.dto, true, &status) >= 0);
}

static bool read_burst(struct rig *rig, struct dat_ep *ep)
{
	struct dat_rmr_triplet remote = rig_remote(&rig->memory, 0, SZ_4K);
	struct dat_lmr_triplet local = rig_local(&rig->memory, SZ_4K, SZ_4K);

	for (int n = 0; n < BURST; n++)
		if (!WORKS(dat_ep_post_rdma_read(ep, 1, &local, COOKIE(n), &remote, 0)))
			return false;
	return true;
}

static bool burst_done(struct dat_evd *evd)
{
	for (int n = 0; n < BURST; n++)
		if (!rig_done(evd, n))
			return false;
	return true;
}

/* Probes, and the one of a graceful disconnect, reach a peer that is sending. */
bool race_busy_keepalive(struct rig *rig)
{
	struct rig_pair pair = {};
	struct dat_event event;

	if (!rig_pair(rig, &pair) ||
	    !WORKS(dat_ep_set_keepalive(pair.active.ep, 1000, 60 * USEC_PER_SEC)))
		return false;
	for (unsigned int i = 0; i < race_options.count; i++)
		if (!read_burst(rig, pair.active.ep) || !burst_done(pair.active.dto))
			return false;
	return read_burst(rig, pair.active.ep) &&
	       WORKS(dat_ep_disconnect(pair.active.ep, DAT_CLOSE_GRACEFUL_FLAG)) &&
	       burst_done(pair.active.dto) &&
	       rig_expect(pair.active.connection, DAT_CONNECTION_EVENT_DISCONNECTED, &event) &&
	       rig_expect(pair.passive.connection, DAT_CONNECTION_EVENT_DISCONNECTED, &event);
}
