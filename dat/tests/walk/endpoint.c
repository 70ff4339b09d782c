// SPDX-License-Identifier: GPL-2.0-only
/* Steps that make, connect, disconnect and free EPs. */
#include "walk.h"

#define MOST_EPS	6
#define CLOSED_PORT	19999
#define EVD_FIELDS	(DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_REQUEST_EVD_HANDLE | \
			 DAT_EP_FIELD_CONNECT_EVD_HANDLE)

/* What was due before a call that may discard an EP's events. */
struct mark {
	u32 requests;
	u32 receives;
};

static struct mark mark_ep(struct walk_object *ep)
{
	return (struct mark){ walk_queue_due(&ep->ep.requests),
			      walk_queue_due(&ep->ep.receives) };
}

static void excuse_ep(struct walk_object *ep, struct mark mark)
{
	walk_queue_excuse(&ep->ep.requests, mark.requests);
	walk_queue_excuse(&ep->ep.receives, mark.receives);
	atomic_inc(&ep->ep.resets);
}

static bool is_in_state(struct walk_object *ep, enum dat_ep_state wanted)
{
	enum dat_ep_state state;

	return !dat_ep_get_status(ep->handle, &state, NULL, NULL) && state == wanted;
}

bool walk_is_connected(struct walk_object *ep)
{
	return !ep->ep.datagram && is_in_state(ep, DAT_EP_STATE_CONNECTED);
}

bool walk_is_unconnected(struct walk_object *ep)
{
	return is_in_state(ep, DAT_EP_STATE_UNCONNECTED);
}

static bool is_disconnected(struct walk_object *ep)
{
	return is_in_state(ep, DAT_EP_STATE_DISCONNECTED);
}

struct walk_object *walk_ep_new(struct walk_site *site, int most)
{
	struct walk_object *ep = walk_new(site, DAT_HANDLE_TYPE_EP, most);

	if (ep) {
		walk_queue_init(&ep->ep.requests, ep);
		walk_queue_init(&ep->ep.receives, ep);
	}
	return ep;
}

static void choose_attr(struct walker *w, struct dat_ep_attr *attr)
{
	*attr = (struct dat_ep_attr){
		.max_recv_iov = WALK_SEGMENTS,
		.max_request_iov = WALK_SEGMENTS,
	};
	attr->max_recv_dtos = 4 + walk_below(w, 28);
	attr->max_request_dtos = walk_value(w, 2 + walk_below(w, 30), INT_MAX);
	attr->max_rdma_read_in = walk_slip(w, 20) ? 0 : 1 + walk_below(w, 4);
	attr->max_rdma_read_out = walk_slip(w, 20) ? 0 : 1 + walk_below(w, 4);
	if (walk_one_in(w, 2)) {
		attr->recv_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG;
		attr->request_completion_flags = DAT_COMPLETION_UNSIGNALLED_FLAG;
	}
}

static struct walk_object *create_ep(struct walker *w, int most)
{
	struct walk_object *connect = walk_pick_evd(w, DAT_EVD_CONNECTION_FLAG);
	struct walk_object *request = walk_pick_evd(w, DAT_EVD_DTO_FLAG);
	struct walk_object *recv = walk_pick_evd(w, DAT_EVD_DTO_FLAG);
	struct walk_object *ep = walk_ep_new(w->site, most);
	struct dat_evd *recv_evd, *request_evd, *connect_evd;
	struct dat_ep_attr attr;
	struct dat_ep *handle;
	struct dat_ia *ia;
	u32 ret;

	if (!ep || !connect)
		return NULL;
	ep->ep.requests.lossy = !request;
	ep->ep.receives.lossy = !recv;
	if (walk_one_in(w, 4))
		ep->ep.srq = walk_pick(w, DAT_HANDLE_TYPE_SRQ, NULL);
	ia = walk_subject(w, w->site->ia);
	recv_evd = walk_handle(w, recv);
	request_evd = walk_handle(w, request);
	connect_evd = walk_handle(w, connect);
	choose_attr(w, &attr);

	if (ep->ep.srq)
		ret = CALL(w, dat_ep_create_with_srq, ia, walk_handle(w, w->site->home),
			   recv_evd, request_evd, connect_evd,
			   walk_handle(w, ep->ep.srq), &attr, &handle);
	else
		ret = CALL(w, dat_ep_create, ia, walk_handle(w, walk_pick_pz(w)),
			   recv_evd, request_evd, connect_evd,
			   !w->bad_value && walk_one_in(w, 4) ? NULL : &attr, &handle);
	if (ret)
		return NULL;
	walk_publish(ep, handle);
	return ep;
}

static void add_ep(struct walker *w)
{
	create_ep(w, MOST_EPS);
}

/* Returns an EP that can connect or accept, or NULL. */
struct walk_object *walk_ep_unconnected(struct walker *w)
{
	return walk_pick(w, DAT_HANDLE_TYPE_EP, walk_is_unconnected) ?:
	       create_ep(w, 2 * MOST_EPS);
}

void walk_ep_configure(struct walker *w, struct walk_object *ep, u64 mask)
{
	struct walk_object *connect = walk_pick_evd(w, DAT_EVD_CONNECTION_FLAG);
	struct walk_object *dto = walk_pick_evd(w, DAT_EVD_DTO_FLAG);
	struct mark mark = mark_ep(ep);
	struct dat_ep_param param = {};

	if (!connect || !dto)
		return;
	if (mask & DAT_EP_FIELD_PZ_HANDLE)
		param.pz_handle = walk_handle(w, walk_pick_pz(w));
	if (mask & EVD_FIELDS) {
		mask |= EVD_FIELDS;
		param.recv_evd_handle = walk_handle(w, dto);
		param.request_evd_handle = walk_handle(w, dto);
		param.connect_evd_handle = walk_handle(w, connect);
	}
	if (mask & DAT_EP_FIELD_EP_ATTR_ALL) {
		mask |= DAT_EP_FIELD_EP_ATTR_ALL;
		choose_attr(w, &param.ep_attr);
	}
	/* Events may stay behind on the old EVD, which can then be freed. */
	if (!CALL(w, dat_ep_modify, walk_subject(w, ep),
		  walk_value(w, mask, DAT_EP_FIELD_EP_STATE), &param) &&
	    (mask & EVD_FIELDS))
		excuse_ep(ep, mark);
}

static void modify(struct walker *w)
{
	static const u64 masks[] = {
		DAT_EP_FIELD_PZ_HANDLE, EVD_FIELDS, DAT_EP_FIELD_EP_ATTR_ALL,
	};
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, walk_is_unconnected);

	if (ep)
		walk_ep_configure(w, ep, masks[walk_below(w, ARRAY_SIZE(masks))]);
}

/* The private data is the index of the active EP, for walk_cr_arrived(). */
void walk_ep_connect(struct walker *w)
{
	int kind = walk_one_in(w, 4) ? DAT_HANDLE_TYPE_RSP : DAT_HANDLE_TYPE_PSP;
	struct walk_object *sp = walk_pick_at(w, w->site->other, kind, NULL);
	struct walk_object *model = walk_pick(w, DAT_HANDLE_TYPE_EP, walk_is_connected);
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, walk_is_unconnected);
	struct walk_round *round = w->site->round;
	struct sockaddr *address = (struct sockaddr *)&round->address;
	u32 timeout = walk_slip(w, 10) ? 1 + walk_below(w, 20000) : DAT_TIMEOUT_INFINITE;
	u64 port = sp && !walk_slip(w, 20) ? sp->conn_qual : CLOSED_PORT;
	struct dat_ep *handle;
	u32 index, ret;
	int size;

	if (!ep || (!sp && !walk_slip(w, 10)))
		return;
	walk_post_receive(w, ep);
	index = ep - round->objects[DAT_HANDLE_TYPE_EP];
	size = walk_value(w, sizeof(index), -1);
	handle = walk_subject(w, ep);
	if (model && walk_one_in(w, 5))
		ret = CALL(w, dat_ep_dup_connect, handle, walk_handle(w, model), timeout,
			   size, &index, DAT_QOS_BEST_EFFORT);
	else if (walk_one_in(w, 4))
		ret = CALL(w, dat_ep_connect_from, handle, address, port, timeout, size,
			   &index, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG, address);
	else
		ret = CALL(w, dat_ep_connect, handle, address, port, timeout, size, &index,
			   DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
	if (!ret)
		atomic_inc(&ep->ep.attempts);
}

static void raise_due(struct walk_queue *queue, u32 due)
{
	spin_lock_bh(&queue->lock);
	queue->due = max(queue->due, due);
	spin_unlock_bh(&queue->lock);
}

static bool drain(struct walker *w, struct dat_evd *handle)
{
	struct walk_object *evd = walk_find(w->site->round, DAT_HANDLE_TYPE_EVD, handle);

	return !evd || walk_evd_drain(w, evd);
}

/*
 * After an abrupt disconnect, each earlier post and attempt has its event. Once
 * the EVDs have been empty, one that the audit does not find was lost.
 */
void walk_ep_settle(struct walker *w, struct walk_object *ep)
{
	int attempts = atomic_read(&ep->ep.attempts);
	u32 requests = READ_ONCE(ep->ep.requests.posted);
	u32 receives = READ_ONCE(ep->ep.receives.posted);
	struct dat_ep_param param;

	if (CALL(w, dat_ep_disconnect, walk_subject(w, ep), DAT_CLOSE_ABRUPT_FLAG) ||
	    dat_ep_query(ep->handle, DAT_EP_FIELD_ALL, &param) ||
	    !drain(w, param.request_evd_handle) || !drain(w, param.recv_evd_handle) ||
	    !drain(w, param.connect_evd_handle) || READ_ONCE(w->site->closing))
		return;
	raise_due(&ep->ep.requests, requests);
	raise_due(&ep->ep.receives, receives);
	WRITE_ONCE(ep->ep.settled, attempts);
}

static void disconnect(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, NULL);

	if (!ep)
		return;
	if (walk_one_in(w, 2))
		walk_ep_settle(w, ep);
	else
		CALL(w, dat_ep_disconnect, walk_subject(w, ep),
		     walk_value(w, DAT_CLOSE_GRACEFUL_FLAG, 2));
}

static void freed(void *context)
{
	struct walk_object *ep = context;

	if (atomic_dec_return(&ep->ep.notices) < 0)
		walk_fail("the free of an EP was announced twice");
}

static u32 free_and_notify(struct walker *w, struct walk_object *ep)
{
	u32 ret;

	atomic_inc(&ep->ep.notices);
	ret = CALL(w, dat_ep_free_notify, walk_subject(w, ep), freed, ep);
	if (ret)
		atomic_dec(&ep->ep.notices);
	return ret;
}

void walk_ep_free(struct walker *w, struct walk_object *ep)
{
	struct mark mark = mark_ep(ep);

	walk_free_begin(ep);
	if (walk_free_end(ep, walk_one_in(w, 2) ? free_and_notify(w, ep) :
						  CALL(w, dat_ep_free, walk_subject(w, ep))))
		excuse_ep(ep, mark);
}

static void free_ep(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, NULL);

	if (ep)
		walk_ep_free(w, ep);
}

static void recycle(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, is_disconnected);
	struct mark mark;

	if (!ep)
		return;
	if (!walk_one_in(w, 4) && is_disconnected(ep))
		walk_ep_settle(w, ep);
	if (walk_one_in(w, 3)) {
		walk_ep_free(w, ep);
		return;
	}
	mark = mark_ep(ep);
	if (!CALL(w, dat_ep_reset, walk_subject(w, ep)))
		excuse_ep(ep, mark);
}

static void inspect(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, NULL);
	bool recv_idle, request_idle;
	enum dat_ep_state state;
	struct dat_ep_attr attr;
	struct dat_ep_end end;
	int held, span;

	if (!ep)
		return;
	CALL(w, dat_ep_get_status, walk_subject(w, ep), &state, &recv_idle, &request_idle);
	if (!CALL(w, dat_ep_recv_query, walk_subject(w, ep), &held, &span) &&
	    (held < 0 || held != span))
		walk_fail("an EP holds %d buffers, which span %d", held, span);
	if (!CALL(w, dat_ep_query_end, walk_subject(w, ep), &end) &&
	    (!end.reason != !end.error || !end.text[0]))
		walk_fail("an end has reason %d and errno %d", end.reason, end.error);
	CALL(w, dat_ep_default_attr, walk_subject(w, w->site->ia), &attr);
}

static void set_path(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, NULL);
	struct dat_ep_path path = { .ack_timeout = 18, .retry_count = 3, .rnr_retry_count = 6 };

	if (!ep)
		return;
	path.options = walk_value(w, walk_below(w, 16), 16);
	path.tos = walk_below(w, 256);
	CALL(w, dat_ep_set_path, walk_subject(w, ep), &path);
}

static void tune(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, NULL);

	if (!ep)
		return;
	if (walk_one_in(w, 2))
		CALL(w, dat_ep_set_watermark, walk_subject(w, ep), walk_below(w, 8),
		     walk_slip(w, 6) ? walk_below(w, 8) : DAT_WATERMARK_INFINITE);
	else
		CALL(w, dat_ep_set_keepalive, walk_subject(w, ep),
		     walk_one_in(w, 4) ? 0 : 10000 + walk_below(w, 40000),
		     walk_slip(w, 6) ? 1000 : USEC_PER_SEC);
}

const struct walk_step walk_endpoint_steps[] = {
	{ add_ep,		25,	WALK_IN_UPCALL },
	{ modify,		6,	WALK_IN_UPCALL },
	{ walk_ep_connect,	30,	WALK_IN_UPCALL },
	{ disconnect,		6,	WALK_IN_UPCALL },
	{ free_ep,		3,	WALK_IN_UPCALL },
	{ recycle,		40,	WALK_IN_UPCALL },
	{ inspect,		10,	WALK_IN_SOFTIRQ },
	{ set_path,		3,	WALK_IN_SOFTIRQ },
	{ tune,			8,	WALK_IN_SOFTIRQ },
	{}
};
