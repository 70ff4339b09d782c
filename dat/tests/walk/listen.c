// SPDX-License-Identifier: GPL-2.0-only
/* Steps on service points and connection requests. */
#include <linux/rcupdate.h>

#include "walk.h"

#define MOST_PSPS	2
#define MOST_RSPS	1

/* So few that they collide. */
static u64 choose_port(struct walker *w)
{
	return walk_value(w, 20000 + walk_below(w, 16), 0);
}

void walk_psp_create(struct walker *w)
{
	struct walk_object *psp = walk_new(w->site, DAT_HANDLE_TYPE_PSP, MOST_PSPS);
	struct walk_object *queue = walk_pick_evd(w, DAT_EVD_CR_FLAG);
	enum dat_psp_flags flags = walk_one_in(w, 4);
	struct dat_psp *handle;
	struct dat_evd *evd;
	struct dat_ia *ia;
	u32 ret;

	if (!psp || !queue)
		return;
	ia = walk_subject(w, w->site->ia);
	evd = walk_handle(w, queue);
	if (w->calm || walk_one_in(w, 4)) {
		ret = CALL(w, dat_psp_create_any, ia, &psp->conn_qual, evd, flags, &handle);
	} else {
		psp->conn_qual = choose_port(w);
		if (!w->bad_value && walk_one_in(w, 3))
			ret = CALL(w, dat_psp_create_attr, ia,
				   &(struct dat_psp_attr){ psp->conn_qual, evd, flags,
							   .cm = w->site->round->cm }, &handle);
		else if (walk_one_in(w, 2))
			ret = CALL(w, dat_psp_create, ia, psp->conn_qual, evd, flags, &handle);
		else
			ret = CALL(w, dat_psp_create_at, ia, psp->conn_qual, evd, flags,
				   &handle, (struct sockaddr *)&w->site->round->address);
	}
	if (!ret)
		walk_publish(psp, handle);
}

static void create_rsp(struct walker *w)
{
	struct walk_object *rsp = walk_new(w->site, DAT_HANDLE_TYPE_RSP, MOST_RSPS);
	struct walk_object *evd = walk_pick_evd(w, DAT_EVD_CR_FLAG);
	struct walk_object *ep = NULL;
	struct dat_rsp *handle;

	if (!rsp || !evd)
		return;
	if (!walk_one_in(w, 3))
		ep = walk_ep_unconnected(w);
	rsp->conn_qual = choose_port(w);
	if (!CALL(w, dat_rsp_create, walk_subject(w, w->site->ia), rsp->conn_qual,
		  walk_handle(w, ep), walk_handle(w, evd), &handle))
		walk_publish(rsp, handle);
}

void walk_sp_free(struct walker *w, struct walk_object *sp)
{
	walk_free_begin(sp);
	walk_free_end(sp, sp->kind == DAT_HANDLE_TYPE_PSP ?
			  CALL(w, dat_psp_free, walk_subject(w, sp)) :
			  CALL(w, dat_rsp_free, walk_subject(w, sp)));
}

static void free_sp(struct walker *w)
{
	int kind = walk_one_in(w, 3) ? DAT_HANDLE_TYPE_PSP : DAT_HANDLE_TYPE_RSP;
	struct walk_object *sp = walk_pick(w, kind, NULL);

	if (sp)
		walk_sp_free(w, sp);
}

/* Returns the record of the EP that a request names, or NULL for lack of room. */
static struct walk_object *adopt_ep(struct walk_site *site, struct dat_ep *handle)
{
	struct walk_object *ep = walk_find(site->round, DAT_HANDLE_TYPE_EP, handle);

	if (ep)
		return ep;
	ep = walk_ep_new(site, WALK_OBJECTS);
	if (ep) {
		ep->lent = true;
		walk_publish(ep, handle);
	}
	return ep;
}

static void read_request(struct walk_object *cr, struct dat_cr *handle)
{
	struct walk_site *site = cr->site;
	struct dat_cr_param param;
	u32 index = U32_MAX;

	if (dat_cr_query(handle, DAT_CR_FIELD_ALL, &param)) {
		walk_fail("a new request cannot be queried");
		return;
	}
	if (param.private_data_size >= sizeof(index))
		memcpy(&index, param.private_data, sizeof(index));
	if (index >= WALK_OBJECTS) {
		walk_fail("a request has the wrong private data");
		return;
	}
	if (param.local_ep_handle) {
		cr->cr.ep = adopt_ep(site, param.local_ep_handle);
		if (!cr->cr.ep)
			return;
	}
	cr->cr.from = &site->round->objects[DAT_HANDLE_TYPE_EP][index];
}

void walk_cr_arrived(struct walk_site *site, struct dat_cr *handle)
{
	struct walk_object *cr = walk_new(site, DAT_HANDLE_TYPE_CR, WALK_OBJECTS);

	if (!cr) {
		WRITE_ONCE(site->overflowed, true);
		return;
	}
	rcu_read_lock();
	if (!READ_ONCE(site->closing))
		read_request(cr, handle);
	rcu_read_unlock();
	walk_publish(cr, handle);
}

/* A reject or a handoff may take the EP that the provider made with it. */
static void end_request(struct walk_object *cr, u32 ret)
{
	struct walk_object *ep = cr->cr.ep;
	enum dat_handle_type type;

	if (walk_free_end(cr, ret) && ep && ep->lent &&
	    dat_get_handle_type(ep->handle, &type) && !atomic_xchg(&ep->freeing, 1))
		walk_free_end(ep, DAT_SUCCESS);
}

void walk_cr_reject(struct walker *w, struct walk_object *cr)
{
	walk_free_begin(cr);
	if (walk_one_in(w, 2))
		end_request(cr, CALL(w, dat_cr_reject, walk_subject(w, cr)));
	else
		end_request(cr, CALL(w, dat_cr_reject_with_data, walk_subject(w, cr),
				     walk_value(w, walk_below(w, 8), -1), "go away"));
}

static void hand_off(struct walker *w, struct walk_object *cr)
{
	int kind = walk_one_in(w, 4) ? DAT_HANDLE_TYPE_RSP : DAT_HANDLE_TYPE_PSP;
	struct walk_object *sp = walk_pick(w, kind, NULL);

	if (!sp)
		return;
	walk_free_begin(cr);
	end_request(cr, CALL(w, dat_cr_handoff, walk_subject(w, cr), sp->conn_qual));
}

static void accept(struct walker *w, struct walk_object *cr)
{
	struct walk_object *ep = cr->cr.ep ?: walk_ep_unconnected(w);
	u32 ret;

	if (!ep)
		return;
	if (cr->cr.ep && ep->lent)
		walk_ep_configure(w, ep, DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE);
	walk_post_receive(w, ep);
	walk_free_begin(cr);
	ret = CALL(w, dat_cr_accept, walk_subject(w, cr),
		   cr->cr.ep ? NULL : walk_handle(w, ep),
		   walk_value(w, walk_below(w, 8), -1), "welcome");
	if (!walk_free_end(cr, ret))
		return;
	atomic_inc(&ep->ep.attempts);
	WRITE_ONCE(ep->ep.peer, cr->cr.from);
	WRITE_ONCE(cr->cr.from->ep.peer, ep);
}

static void answer(struct walker *w)
{
	struct walk_object *cr = walk_pick(w, DAT_HANDLE_TYPE_CR, NULL);

	if (!cr)
		return;
	if (!cr->cr.from || walk_one_in(w, 8))
		walk_cr_reject(w, cr);
	else if (walk_one_in(w, 8))
		hand_off(w, cr);
	else
		accept(w, cr);
}

const struct walk_step walk_listen_steps[] = {
	{ walk_psp_create,	10,	WALK_IN_UPCALL },
	{ create_rsp,		4,	WALK_IN_UPCALL },
	{ free_sp,		6,	WALK_IN_UPCALL },
	{ answer,		90,	WALK_IN_UPCALL },
	{}
};
