// SPDX-License-Identifier: GPL-2.0-only
/* Steps that post work: transfers, atomics and binds. */
#include <linux/slab.h>

#include "walk.h"

/* A post that is being prepared. */
struct draft {
	struct walk_post *post;
	struct walk_object *ep;
	struct walk_object *lmr;
	struct dat_lmr_triplet local[WALK_SEGMENTS];
	struct dat_rmr_triplet remote;
	int segments;
	u32 flags;
};

/* As CALL(), for a call that is given the cookie of walk_post_begin(). */
#define POST(w, draft, name, ...) \
	walk_post_end(w, (draft)->post, WALK_##name, name(__VA_ARGS__))

static bool is_at_home(struct walk_object *object)
{
	return object->region.at_home;
}

static bool is_exposed(struct walk_object *object)
{
	return object->region.at_home && READ_ONCE(object->region.rmr_context);
}

static bool draft_on(struct walker *w, struct draft *draft, struct walk_object *ep)
{
	*draft = (struct draft){ .ep = ep };
	if (ep)
		draft->lmr = walk_pick_at(w, ep->site, DAT_HANDLE_TYPE_LMR, is_at_home);
	if (draft->lmr)
		draft->post = walk_post_new(w);
	return draft->post;
}

static bool draft_request_on(struct walker *w, struct draft *draft, walk_filter filter)
{
	if (!draft_on(w, draft, walk_pick(w, DAT_HANDLE_TYPE_EP, filter)))
		return false;
	draft->post->suppressed = walk_one_in(w, 5);
	if (draft->post->suppressed)
		draft->flags |= DAT_COMPLETION_SUPPRESS_FLAG;
	if (walk_one_in(w, 6))
		draft->flags |= DAT_COMPLETION_MORE_FLAG;
	if (walk_one_in(w, 12))
		draft->flags |= DAT_COMPLETION_BARRIER_FENCE_FLAG;
	if (walk_one_in(w, 16))
		draft->flags |= DAT_COMPLETION_UNSIGNALLED_FLAG;
	return true;
}

static bool draft_request(struct walker *w, struct draft *draft)
{
	return draft_request_on(w, draft, walk_is_connected);
}

static union dat_context begin_request(struct walker *w, struct draft *draft)
{
	draft->flags = walk_value(w, draft->flags, DAT_COMPLETION_EVD_THRESHOLD_FLAG);
	return walk_post_begin(draft->post, &draft->ep->ep.requests);
}

/* Describes a range both as triplets and as a scatterlist of the loose buffer. */
static void cut(struct walker *w, struct draft *draft, u32 offset, u32 length)
{
	struct walk_region *region = &draft->lmr->region;
	struct walk_post *post = draft->post;

	post->length = length;
	draft->segments = length < WALK_SEGMENTS ? 1 : 1 + walk_below(w, WALK_SEGMENTS);
	sg_init_table(post->sg, draft->segments);
	for (int i = 0; i < draft->segments; i++) {
		u32 part = i == draft->segments - 1 ? length : 1 + walk_below(w, length - 1);

		draft->local[i].lmr_context = region->lmr_context;
		draft->local[i].virtual_address = region->address + offset;
		draft->local[i].segment_length = part;
		sg_set_buf(&post->sg[i], draft->ep->site->loose.data + offset, part);
		offset += part;
		length -= part;
	}
}

/* The triplets, of which the first is now and then outside its LMR. */
static struct dat_lmr_triplet *triplets(struct walker *w, struct draft *draft)
{
	if (draft->local[0].segment_length)
		draft->local[0].virtual_address += walk_value(w, 0, WALK_BUFFER);
	return draft->local;
}

/* Aims at an LMR or a binding of the peer, in the right PZ if all goes well. */
static bool aim(struct walker *w, struct draft *draft, int kind, u32 offset, u32 length)
{
	struct walk_object *peer = READ_ONCE(draft->ep->ep.peer);
	struct walk_site *site = peer ? peer->site : w->site->other;
	struct walk_object *target = walk_pick_at(w, site, kind, is_exposed);

	if (!target)
		return false;
	/* A key with another binding's address could reach the wrong zone. */
	spin_lock_bh(&site->loose.lock);
	draft->remote.rmr_context = target->region.rmr_context;
	draft->remote.target_address = target->region.address + offset;
	spin_unlock_bh(&site->loose.lock);
	draft->remote.segment_length = length;
	return true;
}

static bool aim_anywhere(struct walker *w, struct draft *draft, u32 offset, u32 length)
{
	return (walk_one_in(w, 6) && aim(w, draft, DAT_HANDLE_TYPE_RMR, offset, length)) ||
	       aim(w, draft, DAT_HANDLE_TYPE_LMR, offset, length);
}

void walk_post_receive(struct walker *w, struct walk_object *ep)
{
	struct walk_object *srq = ep->ep.srq;
	union dat_context cookie;
	struct draft draft;

	if (!draft_on(w, &draft, ep))
		return;
	cut(w, &draft, walk_post_take_cell(draft.post, draft.lmr->region.buffer),
	    walk_slip(w, 100) ? 8 : WALK_CELL);
	if (walk_one_in(w, 16))
		draft.flags = DAT_COMPLETION_UNSIGNALLED_FLAG;

	cookie = walk_post_begin(draft.post, srq ? &srq->srq : &ep->ep.receives);
	if (srq)
		POST(w, &draft, dat_srq_post_recv, walk_subject(w, srq), draft.segments,
		     triplets(w, &draft), cookie);
	else if (ep->ep.datagram)
		POST(w, &draft, dat_ib_post_recv_ud, walk_subject(w, ep), draft.segments,
		     triplets(w, &draft), cookie, draft.flags);
	else
		POST(w, &draft, dat_ep_post_recv, walk_subject(w, ep), draft.segments,
		     triplets(w, &draft), cookie, draft.flags);
}

static void receive(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, NULL);

	if (ep)
		walk_post_receive(w, ep);
}

/* Without a buffer, a message stalls its queue or ends the connection. */
static bool ready_peer(struct walker *w, struct draft *draft)
{
	struct walk_object *peer = READ_ONCE(draft->ep->ep.peer);
	int held = 0;

	if (!peer)
		return false;
	walk_post_receive(w, peer);
	if (!peer->ep.srq && !dat_ep_recv_query(peer->handle, &held, NULL) && held < 2)
		walk_post_receive(w, peer);
	return true;
}

static bool is_aimed(struct walk_object *ep)
{
	return READ_ONCE(ep->ep.ah);
}

static void send_datagram(struct walker *w)
{
	u32 length = 1 + walk_below(w, WALK_CELL);
	union dat_context cookie;
	struct draft draft;

	if (!draft_request_on(w, &draft, is_aimed) || !is_aimed(draft.ep) || !ready_peer(w, &draft))
		return;
	cut(w, &draft, walk_below(w, PAGE_SIZE - length), length);
	cookie = begin_request(w, &draft);
	POST(w, &draft, dat_ib_post_send_ud, walk_subject(w, draft.ep), draft.segments,
	     triplets(w, &draft), walk_handle(w, READ_ONCE(draft.ep->ep.ah)), cookie, draft.flags);
}

static void send(struct walker *w)
{
	u32 length = walk_one_in(w, 20) ? 0 : 1 + walk_below(w, WALK_CELL);
	union dat_context cookie;
	struct draft draft;
	bool invalidate;

	if (!draft_request(w, &draft) || !ready_peer(w, &draft))
		return;
	cut(w, &draft, walk_below(w, PAGE_SIZE - length), length);
	invalidate = walk_one_in(w, 12) && aim(w, &draft, DAT_HANDLE_TYPE_RMR, 0, 0);
	if (walk_one_in(w, 10))
		draft.flags |= DAT_COMPLETION_SOLICITED_WAIT_FLAG;

	cookie = begin_request(w, &draft);
	if (invalidate || walk_one_in(w, 12))
		POST(w, &draft, dat_ep_post_send_with_invalidate, walk_subject(w, draft.ep),
		     draft.segments, triplets(w, &draft), cookie, draft.flags, invalidate,
		     draft.remote.rmr_context);
	else if (length && walk_one_in(w, 5))
		POST(w, &draft, dat_ep_post_send_sg, walk_subject(w, draft.ep),
		     draft.post->sg, draft.segments, cookie, draft.flags);
	else
		POST(w, &draft, dat_ep_post_send, walk_subject(w, draft.ep),
		     length ? draft.segments : 0, triplets(w, &draft), cookie, draft.flags);
}

static void rdma_write(struct walker *w)
{
	u32 length = 1 + walk_below(w, walk_one_in(w, 4) ? PAGE_SIZE : 128);
	u32 offset = walk_below(w, PAGE_SIZE - length);
	union dat_context cookie;
	struct draft draft;
	bool immediate;

	if (!draft_request(w, &draft) ||
	    !aim_anywhere(w, &draft, WALK_LANDING + offset, length))
		return;
	cut(w, &draft, WALK_SOURCE + offset, length);
	immediate = walk_one_in(w, 6) && ready_peer(w, &draft);

	cookie = begin_request(w, &draft);
	if (immediate)
		POST(w, &draft, dat_ib_post_rdma_write_immed, walk_subject(w, draft.ep),
		     draft.segments, triplets(w, &draft), cookie, &draft.remote, length,
		     draft.flags);
	else if (walk_one_in(w, 4))
		POST(w, &draft, dat_ep_post_rdma_write_sg, walk_subject(w, draft.ep),
		     draft.post->sg, draft.segments, cookie, &draft.remote, draft.flags);
	else
		POST(w, &draft, dat_ep_post_rdma_write, walk_subject(w, draft.ep),
		     draft.segments, triplets(w, &draft), cookie, &draft.remote, draft.flags);
}

static void rdma_read(struct walker *w)
{
	u32 length = 1 + walk_below(w, WALK_CELL);
	bool loose = walk_one_in(w, 4);
	union dat_context cookie;
	struct walk_buffer *sink;
	struct draft draft;

	if (!draft_request(w, &draft) ||
	    !aim_anywhere(w, &draft, walk_below(w, PAGE_SIZE - length), length))
		return;
	sink = loose ? &w->site->loose : draft.lmr->region.buffer;
	cut(w, &draft, walk_post_take_cell(draft.post, sink), length);
	/* The scrap cell is shared, so it cannot be mapped for one read. */
	if (loose && !draft.post->sink)
		return;
	/* Two entries would share a cache line. */
	if (loose) {
		sg_init_one(draft.post->sg, sg_virt(draft.post->sg), length);
		draft.segments = 1;
	}

	cookie = begin_request(w, &draft);
	if (loose)
		POST(w, &draft, dat_ep_post_rdma_read_sg, walk_subject(w, draft.ep),
		     draft.post->sg, draft.segments, cookie, &draft.remote, draft.flags);
	else
		POST(w, &draft, dat_ep_post_rdma_read, walk_subject(w, draft.ep),
		     draft.segments, triplets(w, &draft), cookie, &draft.remote, draft.flags);
}

/* Reads that wait for each other's doorbell, which on iWARP share one completion. */
static void read_chain(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, walk_is_connected);
	union dat_context cookie;
	struct draft draft;

	for (int left = 1 + walk_below(w, 4); left >= 0; left--) {
		u32 length = 1 + walk_below(w, WALK_CELL);

		if (!draft_on(w, &draft, ep) ||
		    !aim_anywhere(w, &draft, walk_below(w, PAGE_SIZE - length), length))
			return;
		cut(w, &draft, walk_post_take_cell(draft.post, draft.lmr->region.buffer), length);
		draft.local[0].segment_length = length;
		draft.post->suppressed = left;
		if (left)
			draft.flags = DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_MORE_FLAG;

		cookie = begin_request(w, &draft);
		POST(w, &draft, dat_ep_post_rdma_read, walk_subject(w, ep), 1, triplets(w, &draft),
		     cookie, &draft.remote, draft.flags);
	}
}

static void atomic(struct walker *w)
{
	union dat_context cookie;
	struct draft draft;

	if (!draft_request(w, &draft) ||
	    !aim(w, &draft, DAT_HANDLE_TYPE_LMR, WALK_CELLS + WALK_COUNTER * WALK_CELL, 8))
		return;
	cut(w, &draft, WALK_CELLS + WALK_SCRAP * WALK_CELL, 8);
	draft.local[0].segment_length = 8;

	cookie = begin_request(w, &draft);
	if (walk_one_in(w, 2))
		POST(w, &draft, dat_ib_post_fetch_and_add, walk_subject(w, draft.ep), 1,
		     triplets(w, &draft), cookie, &draft.remote, draft.flags);
	else
		POST(w, &draft, dat_ib_post_cmp_and_swap, walk_subject(w, draft.ep),
		     walk_below(w, 4), 0, triplets(w, &draft), cookie, &draft.remote,
		     draft.flags);
}

/* A binding covers the source and the landing. */
static void bind(struct walker *w)
{
	u32 access = DAT_MEM_PRIV_REMOTE_READ_FLAG | DAT_MEM_PRIV_REMOTE_WRITE_FLAG;
	struct walk_object *rmr = walk_pick(w, DAT_HANDLE_TYPE_RMR, is_at_home);
	struct walk_buffer *loose = &w->site->loose;
	union dat_context cookie;
	struct draft draft;
	u32 ret;

	if (!rmr || !draft_request(w, &draft))
		return;
	cut(w, &draft, WALK_SOURCE, WALK_CELLS);
	draft.local[0].segment_length = walk_one_in(w, 8) ? 0 : WALK_CELLS;
	draft.post->window = kmemdup(loose->data, WALK_CELLS, GFP_ATOMIC | __GFP_NOWARN);
	if (!draft.post->window)
		return;
	sg_init_one(draft.post->sg, draft.post->window, WALK_CELLS);

	cookie = begin_request(w, &draft);
	if (walk_one_in(w, 4)) {
		ret = POST(w, &draft, dat_rmr_invalidate, walk_subject(w, rmr),
			   walk_handle(w, draft.ep), cookie, draft.flags);
	} else if (walk_one_in(w, 2)) {
		ret = POST(w, &draft, dat_rmr_bind_sg, walk_subject(w, rmr), draft.post->sg,
			   1, access, walk_handle(w, draft.ep), cookie, draft.flags,
			   &draft.remote);
	} else {
		ret = POST(w, &draft, dat_rmr_bind, walk_subject(w, rmr), triplets(w, &draft),
			   access, walk_handle(w, draft.ep), cookie, draft.flags,
			   &draft.remote.rmr_context);
		draft.remote.target_address = draft.local[0].virtual_address;
	}
	if (ret)
		return;
	spin_lock_bh(&loose->lock);
	WRITE_ONCE(rmr->region.rmr_context, draft.remote.rmr_context);
	rmr->region.address = draft.remote.target_address;
	spin_unlock_bh(&loose->lock);
}

const struct walk_step walk_post_steps[] = {
	{ receive,	30,	WALK_IN_SOFTIRQ },
	{ send,		170,	WALK_IN_SOFTIRQ },
	{ send_datagram, 40,	WALK_IN_SOFTIRQ },
	{ rdma_write,	70,	WALK_IN_SOFTIRQ },
	{ rdma_read,	70,	WALK_IN_SOFTIRQ },
	{ read_chain,	15,	WALK_IN_SOFTIRQ },
	{ atomic,	20,	WALK_IN_SOFTIRQ },
	{ bind,		50,	WALK_IN_SOFTIRQ },
	{}
};
