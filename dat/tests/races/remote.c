// SPDX-License-Identifier: GPL-2.0-only
/*
 * A server and its clients, for two guests and a bad network between them.
 *
 * The server tells each client where its memory is, and answers each message
 * with a copy. A client logs "ready" when it is time to lose the server.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/random.h>

#include "races.h"

#define KEEPALIVE_INTERVAL	(1 * USEC_PER_SEC)
#define KEEPALIVE_TIMEOUT	(3 * USEC_PER_SEC)
/* On a bad network an answer may take this long. */
#define PATIENT_TIMEOUT		(40 * USEC_PER_SEC)

/* The layout of the memory, on both sides. */
#define BLOCK		SZ_16K
#define MESSAGE		SZ_4K
#define BLOCK_OUT	0
#define BLOCK_IN	BLOCK
#define MESSAGE_IN	(2 * BLOCK)
#define WRITES		4	/* for one block */

struct greeting {
	__be64 address;
	__be32 key;
};

struct client {
	struct rig *rig;
	struct rig_end end;
	struct rig_memory server;	/* only its key and address */
	unsigned int outstanding;
	bool lost;			/* a transfer has failed */
};

static void greet(struct rig *rig, struct dat_evd *evd, struct dat_cr *cr)
{
	struct dat_lmr_triplet sink = rig_local(&rig->memory, MESSAGE_IN, MESSAGE);
	struct greeting greeting = {};
	struct rig_end end = { .dto = evd, .connection = evd, .depth = 4 };

	greeting.address = cpu_to_be64(rig->memory.address);
	greeting.key = cpu_to_be32(rig->memory.rmr_context);
	if (rig_end(rig, &end) && WORKS(dat_ep_post_recv(end.ep, 1, &sink, COOKIE(0), 0)))
		WORKS(dat_cr_accept(cr, end.ep, sizeof(greeting), &greeting));
}

/* A post fails only if the connection is ending, and an event will say so. */
static void echo(struct rig *rig, const struct dat_dto_completion_event_data *dto)
{
	struct dat_lmr_triplet copy = rig_local(&rig->memory, MESSAGE_IN, dto->transfered_length);
	struct dat_lmr_triplet sink = rig_local(&rig->memory, MESSAGE_IN, MESSAGE);

	if (dto->status || dto->operation != DAT_DTO_RECEIVE)
		return;
	dat_ep_post_recv(dto->ep_handle, 1, &sink, COOKIE(0), 0);
	dat_ep_post_send(dto->ep_handle, 1, &copy, COOKIE(0), DAT_COMPLETION_SUPPRESS_FLAG);
}

static void serve(void *instance, const struct dat_event *event, bool more)
{
	const union dat_event_data *data = &event->event_data;

	switch (event->event_number) {
	case DAT_CONNECTION_REQUEST_EVENT:
		greet(instance, event->evd_handle, data->cr_arrival_event_data.cr_handle);
		break;
	case DAT_DTO_COMPLETION_EVENT:
		echo(instance, &data->dto_completion_event_data);
		break;
	case DAT_CONNECTION_EVENT_ESTABLISHED:
		break;
	default:
		dat_ep_free(data->connect_event_data.ep_handle);
	}
}

bool race_serve(struct rig *rig)
{
	struct dat_evd_attr attr = {
		.flags = DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_DTO_FLAG,
		.upcall = { rig, serve },
	};
	struct dat_psp *psp;
	struct dat_evd *evd;

	return rig_evd(rig, attr, &evd) &&
	       WORKS(dat_psp_create(rig->ia, race_options.port, evd, DAT_PSP_CONSUMER_FLAG, &psp));
}

static bool client_connect(struct rig *rig, struct client *c, u32 keepalive_timeout)
{
	struct dat_event event;
	struct dat_connection_event_data *data = &event.event_data.connect_event_data;
	struct greeting greeting;

	*c = (struct client){ .rig = rig };
	if (!rig_end(rig, &c->end) ||
	    !WORKS(dat_ep_set_keepalive(c->end.ep, keepalive_timeout ? KEEPALIVE_INTERVAL : 0,
					keepalive_timeout)) ||
	    !rig_dial(rig, c->end.ep, race_options.port, race_options.timeout_ms * USEC_PER_MSEC) ||
	    !rig_expect(c->end.connection, DAT_CONNECTION_EVENT_ESTABLISHED, &event) ||
	    !CHECK(data->private_data_size >= sizeof(greeting)))
		return false;
	memcpy(&greeting, data->private_data, sizeof(greeting));
	c->server.address = be64_to_cpu(greeting.address);
	c->server.rmr_context = be32_to_cpu(greeting.key);
	return true;
}

static void posted(struct client *c, u32 ret)
{
	c->outstanding += WORKS(ret);
}

static bool finish_all(struct client *c)
{
	struct dat_event event;

	for (; c->outstanding; c->outstanding--) {
		if (!rig_expect(c->end.dto, DAT_DTO_COMPLETION_EVENT, &event))
			return false;
		c->lost |= event.event_data.dto_completion_event_data.status;
	}
	return !race_failed();
}

/* Writes a block and reads it back, and has a part echoed. Both must match. */
static bool exchange(struct client *c)
{
	u32 length = 1 + get_random_u32() % MESSAGE;
	struct rig_memory *memory = &c->rig->memory;
	struct dat_ep *ep = c->end.ep;
	struct dat_rmr_triplet remote;
	struct dat_lmr_triplet local;

	get_random_bytes(memory->data + BLOCK_OUT, BLOCK);
	local = rig_local(memory, MESSAGE_IN, MESSAGE);
	posted(c, dat_ep_post_recv(ep, 1, &local, COOKIE(0), 0));
	for (u32 at = BLOCK_OUT; at < BLOCK; at += BLOCK / WRITES) {
		local = rig_local(memory, at, BLOCK / WRITES);
		remote = rig_remote(&c->server, at, BLOCK / WRITES);
		posted(c, dat_ep_post_rdma_write(ep, 1, &local, COOKIE(0), &remote, 0));
	}
	for (u32 at = 0, part; at < BLOCK; at += part) {
		part = min_t(u32, race_options.read_size ?: BLOCK, BLOCK - at);
		local = rig_local(memory, BLOCK_IN + at, part);
		remote = rig_remote(&c->server, BLOCK_OUT + at, part);
		posted(c, dat_ep_post_rdma_read(ep, 1, &local, COOKIE(0), &remote, 0));
	}
	local = rig_local(memory, BLOCK_OUT, length);
	posted(c, dat_ep_post_send(ep, 1, &local, COOKIE(0), 0));

	if (!finish_all(c))
		return false;
	return c->lost || (CHECK(!memcmp(memory->data, memory->data + BLOCK_IN, BLOCK)) &&
			   CHECK(!memcmp(memory->data, memory->data + MESSAGE_IN, length)));
}

bool race_traffic(struct rig *rig)
{
	struct client c;

	if (!client_connect(rig, &c, PATIENT_TIMEOUT))
		return false;
	for (unsigned int i = 0; i < race_options.count; i++)
		if (!exchange(&c) || !CHECK(!c.lost))
			return false;
	return true;
}

/* The answers are later than the ACK timeout, so all requests are sent twice. */
bool race_empty_after_read(struct rig *rig)
{
	struct dat_lmr_triplet local = rig_local(&rig->memory, 0, 100);
	struct dat_rmr_triplet remote;
	struct client c;

	if (!client_connect(rig, &c, 0))
		return false;
	remote = rig_remote(&c.server, 0, 100);
	posted(&c, dat_ep_post_rdma_read(c.end.ep, 1, &local, COOKIE(0), &remote, 0));
	posted(&c, dat_ep_post_rdma_write(c.end.ep, 0, NULL, COOKIE(0), &remote, 0));
	if (!finish_all(&c))
		return false;
	posted(&c, dat_ep_post_rdma_write(c.end.ep, 0, NULL, COOKIE(0), &remote, 0));
	posted(&c, dat_ep_post_rdma_read(c.end.ep, 1, &local, COOKIE(0), &remote, 0));
	return finish_all(&c) && CHECK(!c.lost);
}

static bool is_reported_lost(struct client *c)
{
	struct dat_event event;

	return rig_expect(c->end.connection, DAT_CONNECTION_EVENT_BROKEN, &event) &&
	       rig_is_empty(c->end.dto);
}

/* The keepalive is for the time that is spent waiting for an echo. */
bool race_traffic_until_lost(struct rig *rig)
{
	struct client c;

	if (!client_connect(rig, &c, KEEPALIVE_TIMEOUT) || !exchange(&c) || !CHECK(!c.lost))
		return false;
	pr_info("ready\n");
	while (!c.lost)
		if (!exchange(&c))
			return false;
	return is_reported_lost(&c);
}

/* First the connection must outlive a whole probe while the peer is there. */
bool race_idle_until_lost(struct rig *rig)
{
	struct dat_event event;
	struct client c;

	if (!client_connect(rig, &c, KEEPALIVE_TIMEOUT) ||
	    !GIVES(dat_evd_wait(c.end.connection, 2 * KEEPALIVE_INTERVAL + KEEPALIVE_TIMEOUT,
				&event), DAT_TIMEOUT_EXPIRED))
		return false;
	pr_info("ready\n");
	return is_reported_lost(&c);
}

/* Reads cannot complete without the peer, on any transport. */
static bool fill_queue(struct client *c, const struct rig_memory *memory)
{
	struct dat_lmr_triplet local = rig_local(memory, 0, RIG_BYTES);
	struct dat_rmr_triplet remote = rig_remote(&c->server, 0, RIG_BYTES);
	u32 ret;

	for (;; c->outstanding++) {
		if (c->outstanding % 8)
			ret = dat_ep_post_rdma_write(c->end.ep, 1, &local, COOKIE(c->outstanding),
						     &remote, 0);
		else
			ret = dat_ep_post_rdma_read(c->end.ep, 1, &local, COOKIE(c->outstanding),
						    &remote, 0);
		if (ret)
			return GIVES(ret, DAT_INSUFFICIENT_RESOURCES) &&
			       CHECK(c->outstanding == RIG_DEPTH);
	}
}

/* The last connection event has come, so each transfer's event is there too. */
static bool accounted_for(struct client *c)
{
	struct dat_event event;
	struct dat_dto_completion_event_data *dto = &event.event_data.dto_completion_event_data;

	for (unsigned int n = 0; n < c->outstanding; n++)
		if (!WORKS(dat_evd_dequeue(c->end.dto, &event)) ||
		    !CHECK(dto->user_cookie.as_64 == n) || !CHECK(n % 8 || dto->status))
			return false;
	return rig_is_empty(c->end.dto);
}

static u32 free_lmr(struct rig *rig, void *lmr)
{
	return dat_lmr_free(lmr);
}

static u32 free_rmr(struct rig *rig, void *rmr)
{
	return dat_rmr_free(rmr);
}

/* Requests finish in order, so a bind behind an unanswered read stays unfinished. */
static bool free_under_bind(struct client *c)
{
	struct dat_lmr_triplet local = rig_local(&c->rig->memory, 0, 64);
	struct dat_rmr_triplet remote = rig_remote(&c->server, 0, 64);
	struct dat_event event;
	struct dat_rmr *rmr;
	u32 key;

	return WORKS(dat_rmr_create(c->rig->pz, &rmr)) &&
	       WORKS(dat_ep_post_rdma_read(c->end.ep, 1, &local, COOKIE(0), &remote, 0)) &&
	       WORKS(dat_rmr_bind(rmr, &local, DAT_MEM_PRIV_REMOTE_READ_FLAG, c->end.ep, COOKIE(1),
				  0, &key)) &&
	       WORKS(rig_time_call(c->rig, "rmr_free", free_rmr, rmr)) &&
	       rig_expect(c->end.connection, DAT_CONNECTION_EVENT_BROKEN, &event);
}

/* With the link cut and the queues full, end connections in each way. */
bool race_stuck_teardown(struct rig *rig)
{
	enum { GRACEFUL, ABRUPT, FREED, CLOSED, LOSES_LMR, LOSES_RMR, WAYS };
	struct client *c = rig_alloc(rig, WAYS * sizeof(*c));
	struct rig_memory doomed;
	struct dat_event event;
	ktime_t start, since;

	for (int i = 0; i < WAYS; i++)
		if (!c || !client_connect(rig, &c[i], 0) || !exchange(&c[i]))
			return false;
	if (!rig_register(rig, &doomed) || !rig_await_cut() ||
	    !fill_queue(&c[LOSES_LMR], &doomed) ||
	    !WORKS(rig_time_call(rig, "lmr_free", free_lmr, doomed.lmr)) ||
	    !rig_expect(c[LOSES_LMR].end.connection, DAT_CONNECTION_EVENT_BROKEN, &event) ||
	    !accounted_for(&c[LOSES_LMR]) || !free_under_bind(&c[LOSES_RMR]))
		return false;
	for (int i = GRACEFUL; i <= FREED; i++)
		if (!fill_queue(&c[i], &rig->memory))
			return false;

	start = ktime_get();
	since = start;
	WORKS(dat_ep_disconnect(c[GRACEFUL].end.ep, DAT_CLOSE_GRACEFUL_FLAG));
	rig_lap("graceful_call", &since);
	WORKS(dat_ep_disconnect(c[ABRUPT].end.ep, DAT_CLOSE_ABRUPT_FLAG));
	rig_lap("abrupt", &since);
	WORKS(dat_ep_free(c[FREED].end.ep));
	rig_lap("free", &since);
	if (!WORKS(dat_evd_dequeue(c[ABRUPT].end.connection, &event)) ||
	    !accounted_for(&c[ABRUPT]) || !rig_is_empty(c[FREED].end.dto) ||
	    !rig_next(c[GRACEFUL].end.connection, &event) || !accounted_for(&c[GRACEFUL]))
		return false;
	rig_lap("graceful_end", &start);

	if (!fill_queue(&c[CLOSED], &rig->memory))
		return false;
	since = ktime_get();
	rig_close(rig);
	rig_lap("close", &since);
	return true;
}

/* One connection is idle, with a keepalive. The other has none, and requests unfinished. */
bool race_silent_peer(struct rig *rig)
{
	struct client idle, busy;
	struct dat_event event;
	ktime_t start, since;

	if (!client_connect(rig, &idle, KEEPALIVE_TIMEOUT) || !client_connect(rig, &busy, 0) ||
	    !exchange(&busy) || !rig_await_cut() || !fill_queue(&busy, &rig->memory))
		return false;
	start = ktime_get();
	since = start;
	if (!is_reported_lost(&idle))
		return false;
	rig_lap("keepalive", &since);
	/* On iWARP that takes TCP's many minutes. */
	if (rig->iwarp)
		return true;
	if (!rig_expect(busy.end.connection, DAT_CONNECTION_EVENT_BROKEN, &event))
		return false;
	rig_lap("request", &start);
	return accounted_for(&busy);
}
