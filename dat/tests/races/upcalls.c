// SPDX-License-Identifier: GPL-2.0-only
/* Consumers that do too much in their upcalls. */
#include <linux/completion.h>
#include <linux/delay.h>

#include "races.h"

#define DTO_FLAGS	(DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG)
#define BURST		8
#define FLOOD_ECHOES	50

enum trigger {
	BY_SOFTWARE,
	BY_REQUEST,
	BY_CONNECTION,
	BY_TRANSFER,
	BY_BIND,
	BY_WATERMARK,
	BY_SOFTIRQ,
	TRIGGERS
};

/* One object of each kind, for one upcall to free. */
struct victims {
	struct rig *rig;
	struct completion done;
	bool softirq;
	struct dat_evd *own_evd;
	struct rig_pair own;	/* whose event makes the upcall, if any's does */
	struct rig_pair again;	/* which the upcall connects again */
	struct rig_memory memory;
	struct dat_evd *spare;
	struct dat_psp *psp;
	struct dat_rsp *rsp;
	struct dat_rmr *rmr;
	struct dat_srq *srq;
	struct dat_pz *pz;
	u64 conn_qual;
};

static void free_everything(void *instance, const struct dat_event *event, bool more)
{
	struct victims *v = instance;
	u32 result = v->softirq ? DAT_INVALID_STATE : DAT_SUCCESS;
	struct rig *rig = v->rig;

	WORKS(dat_evd_modify_upcall(v->own_evd, DAT_UPCALL_DISABLE, DAT_UPCALL_SAME));
	GIVES(dat_evd_modify_upcall(v->own_evd, DAT_UPCALL_TEARDOWN, DAT_UPCALL_SAME),
	      DAT_INVALID_STATE);
	GIVES(dat_ia_close(rig->ia, DAT_CLOSE_ABRUPT_FLAG), DAT_INVALID_STATE);
	GIVES(dat_evd_free(v->spare), DAT_INVALID_STATE);

	if (event->event_number == DAT_CONNECTION_REQUEST_EVENT)
		WORKS(dat_cr_reject(event->event_data.cr_arrival_event_data.cr_handle));
	GIVES(dat_ep_free(v->own.active.ep), result);
	GIVES(dat_psp_free(v->psp), result);
	GIVES(dat_rsp_free(v->rsp), result);
	GIVES(dat_rmr_free(v->rmr), result);
	GIVES(dat_lmr_free(v->memory.lmr), result);
	GIVES(dat_srq_free(v->srq), result);
	GIVES(dat_pz_free(v->pz), result);
	GIVES(dat_evd_free(v->own_evd), DAT_INVALID_STATE);

	GIVES(dat_ep_disconnect(v->again.active.ep, DAT_CLOSE_ABRUPT_FLAG), result);
	GIVES(dat_ep_reset(v->again.active.ep), result);
	if (!v->softirq)
		rig_dial(rig, v->again.active.ep, rig->conn_qual, DAT_TIMEOUT_INFINITE);
	complete(&v->done);
}

static bool make_victims(struct rig *rig, struct victims *v, enum trigger trigger)
{
	struct dat_srq_attr srq_attr = { .max_recv_dtos = 4, .max_recv_iov = 1 };
	struct dat_evd_attr spare = { .flags = DAT_EVD_SOFTWARE_FLAG };
	struct dat_evd_attr attr = {
		.flags = DTO_FLAGS,
		.upcall = { v, free_everything },
		.options = DAT_EVD_OPT_SOFTIRQ,
	};

	if (!v->softirq) {
		attr.flags |= DAT_EVD_SOFTWARE_FLAG | DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG;
		attr.options = 0;
	}
	if (trigger == BY_WATERMARK) {
		v->own_evd = rig->async;
		WORKS(dat_evd_modify_upcall(rig->async, DAT_UPCALL_SINGLE_INSTANCE, &attr.upcall));
	} else if (!rig_evd(rig, attr, &v->own_evd)) {
		return false;
	}
	if (trigger == BY_CONNECTION)
		v->own.active.connection = v->own_evd;
	else if (trigger != BY_WATERMARK)
		v->own.active.dto = v->own_evd;

	return rig_end(rig, &v->own.active) && rig_pair(rig, &v->again) &&
	       rig_register(rig, &v->memory) && rig_evd(rig, spare, &v->spare) &&
	       WORKS(dat_psp_create_any(rig->ia, &v->conn_qual,
					trigger == BY_REQUEST ? v->own_evd : rig->requests,
					DAT_PSP_CONSUMER_FLAG, &v->psp)) &&
	       WORKS(dat_rsp_create(rig->ia, 21000 + trigger, NULL, rig->requests, &v->rsp)) &&
	       WORKS(dat_rmr_create(rig->pz, &v->rmr)) &&
	       WORKS(dat_pz_create(rig->ia, &v->pz)) &&
	       WORKS(dat_srq_create(rig->ia, v->pz, &srq_attr, &v->srq));
}

static bool pull(struct rig *rig, struct victims *v, enum trigger trigger)
{
	struct dat_event event = { .event_number = DAT_SOFTWARE_EVENT };
	struct dat_lmr_triplet range = rig_local(&v->memory, 0, 64);
	struct dat_ep *ep = v->own.active.ep;
	u32 key;

	switch (trigger) {
	case BY_SOFTWARE:
		return WORKS(dat_evd_post_se(v->own_evd, &event));
	case BY_REQUEST:
		return rig_dial(rig, ep, v->conn_qual, DAT_TIMEOUT_INFINITE);
	case BY_CONNECTION:
		return rig_end(rig, &v->own.passive) &&
		       rig_dial(rig, ep, rig->conn_qual, DAT_TIMEOUT_INFINITE) &&
		       rig_accept(rig, v->own.passive.ep);
	case BY_BIND:
		return rig_pair(rig, &v->own) &&
		       WORKS(dat_rmr_bind(v->rmr, &range, DAT_MEM_PRIV_REMOTE_READ_FLAG, ep,
					  COOKIE(0), 0, &key));
	case BY_WATERMARK:
		return WORKS(dat_srq_set_lw(v->srq, 1));
	default:
		return rig_pair(rig, &v->own) && WORKS(rig_write(rig, ep, 0, 0));
	}
}

static bool reconnected(struct rig *rig, struct victims *v)
{
	struct rig_end *active = &v->again.active;
	struct rig_end passive = {};
	struct dat_event event;

	return rig_end(rig, &passive) && rig_accept(rig, passive.ep) &&
	       rig_expect(active->connection, DAT_CONNECTION_EVENT_ESTABLISHED, &event) &&
	       WORKS(rig_write(rig, active->ep, 1, 0)) && rig_done(active->dto, 1);
}

/* From each kind of upcall, free each kind of object and connect again. */
bool race_free_in_upcalls(struct rig *rig)
{
	for (enum trigger trigger = 0; trigger < TRIGGERS; trigger++) {
		struct victims *v = rig_alloc(rig, sizeof(*v));

		if (!v)
			return false;
		v->rig = rig;
		v->softirq = trigger == BY_SOFTIRQ;
		init_completion(&v->done);
		if (!make_victims(rig, v, trigger) || !pull(rig, v, trigger) ||
		    !rig_await(&v->done) || !WORKS(dat_evd_free(v->spare)) ||
		    (!v->softirq && !reconnected(rig, v)))
			return false;
	}
	return true;
}

/* Only the upcall touches the counts, once it is enabled. */
struct poller {
	struct rig *rig;
	struct rig_pair pair;
	struct completion done;
	u64 posted;
	u64 completed;
	u64 dequeued;
};

static void take_and_post(struct poller *p, const struct dat_event *event)
{
	const struct dat_dto_completion_event_data *dto =
		&event->event_data.dto_completion_event_data;

	CHECK(dto->status == DAT_DTO_SUCCESS);
	CHECK(dto->user_cookie.as_64 == p->completed);
	if (p->posted < race_options.count)
		WORKS(rig_write(p->rig, p->pair.active.ep, p->posted++, 0));
	if (++p->completed == race_options.count || race_failed())
		complete(&p->done);
}

static void poll_and_post(void *instance, const struct dat_event *event, bool more)
{
	struct poller *p = instance;
	struct dat_event next;

	take_and_post(p, event);
	for (int i = 0; i < BURST / 2 && !dat_evd_dequeue(event->evd_handle, &next); i++) {
		take_and_post(p, &next);
		p->dequeued++;
	}
}

/* From a DTO upcall, dequeue from the same EVD and post again. */
bool race_poll_in_upcall(struct rig *rig)
{
	struct dat_evd_attr attr = {
		.flags = DTO_FLAGS,
		.options = race_options.softirq ? DAT_EVD_OPT_SOFTIRQ : 0,
	};
	struct poller *p = rig_alloc(rig, sizeof(*p));
	struct dat_upcall_object upcall = { p, poll_and_post };
	bool idle = false;

	if (!p || !CHECK(race_options.count >= BURST))
		return false;
	p->rig = rig;
	p->pair.active.depth = BURST;
	init_completion(&p->done);
	if (!rig_evd(rig, attr, &p->pair.active.dto) || !rig_pair(rig, &p->pair))
		return false;
	while (p->posted < BURST)
		WORKS(rig_write(rig, p->pair.active.ep, p->posted++, 0));
	/* Let a few finish, so that the first upcall has something to dequeue. */
	for (int i = 0; i < 1000 && !idle; i++) {
		fsleep(1000);
		dat_ep_get_status(p->pair.active.ep, NULL, NULL, &idle);
	}
	return WORKS(dat_evd_modify_upcall(p->pair.active.dto, DAT_UPCALL_SINGLE_INSTANCE,
					   &upcall)) &&
	       rig_await(&p->done) && CHECK(p->dequeued) && rig_is_empty(p->pair.active.dto);
}

struct flood {
	struct rig *rig;
	struct rig_pair pair;
	struct completion reached;
	u64 goal;
	u64 completed;
};

static void post_again(void *instance, const struct dat_event *event, bool more)
{
	struct flood *flood = instance;

	/* This fails only while the IA is being closed, which ends the flood. */
	rig_write(flood->rig, flood->pair.active.ep, 0, 0);
	if (++flood->completed == flood->goal)
		complete(&flood->reached);
}

static struct flood *start_flood(struct rig *rig, u64 goal, bool disconnected)
{
	struct flood *flood = rig_alloc(rig, sizeof(*flood));
	struct dat_evd_attr attr = {
		.flags = DTO_FLAGS,
		.upcall = { flood, post_again },
		.options = DAT_EVD_OPT_VECTOR |
			   (race_options.softirq ? DAT_EVD_OPT_SOFTIRQ : DAT_EVD_OPT_CPU),
	};
	struct rig_end *end;

	if (!flood)
		return NULL;
	flood->rig = rig;
	flood->goal = goal;
	init_completion(&flood->reached);
	end = &flood->pair.active;
	if (!rig_evd(rig, attr, &end->dto) || !rig_pair(rig, &flood->pair) ||
	    (disconnected && !WORKS(dat_ep_disconnect(end->ep, DAT_CLOSE_ABRUPT_FLAG))))
		return NULL;
	for (int i = 0; i < BURST; i++)
		WORKS(rig_write(rig, end->ep, 0, 0));
	return flood;
}

/*
 * Posts on a disconnected EP are flushed at once, so that EVD is never empty.
 * Under it, on the same CPU, others must connect and move data, and the close
 * must end all of it.
 */
bool race_flood(struct rig *rig)
{
	struct flood *endless, *second;

	endless = start_flood(rig, race_options.count, true);
	if (!endless || !rig_await(&endless->reached))
		return false;
	second = start_flood(rig, FLOOD_ECHOES, false);
	return second && rig_await(&second->reached);
}
