// SPDX-License-Identifier: GPL-2.0-only
/*
 * Steps on datagram EPs and on the choice of a manager. Such an EP is one of the round's like
 * any other, so the steps that receive, disconnect, reset and free come to it too.
 */
#include "walk.h"

#define MOST_EPS	8

bool walk_is_datagram(struct walk_object *ep)
{
	return ep->ep.datagram;
}

/* An adapter that lacks a feature need not succeed at its calls. */
void walk_waive_datagrams(const struct dat_ia_attr *limits)
{
	static const enum walk_call calls[] = {
		WALK_dat_ib_post_recv_ud, WALK_dat_ib_post_send_ud, WALK_dat_ib_ud_accept,
		WALK_dat_ib_ud_ah_create, WALK_dat_ib_ud_ah_free, WALK_dat_ib_ud_ah_query,
		WALK_dat_ib_ud_connect, WALK_dat_ib_ud_ep_address, WALK_dat_ib_ud_sender,
	};

	for (int i = 0; i < ARRAY_SIZE(calls); i++)
		walk_count_call(calls[i], !(limits->extensions & DAT_EXT_UD));
	walk_count_call(WALK_dat_ib_ia_address, !(limits->extensions & DAT_EXT_UD_CM));
}

static void create(struct walker *w)
{
	struct walk_object *dto = walk_pick_evd(w, DAT_EVD_DTO_FLAG), *ep;
	struct dat_ep_attr attr = {
		.service_type = DAT_IB_SERVICE_TYPE_UD,
		.max_recv_iov = WALK_SEGMENTS,
		.max_request_iov = WALK_SEGMENTS,
		.max_recv_dtos = 16,
		.max_request_dtos = 8,
	};
	struct dat_ep *handle;

	if (!dto || walk_pick(w, DAT_HANDLE_TYPE_EP, walk_is_datagram))
		return;
	ep = walk_ep_new(w->site, 2 * MOST_EPS);
	if (!ep)
		return;
	ep->ep.datagram = true;
	if (!CALL(w, dat_ep_create, walk_subject(w, w->site->ia), walk_handle(w, w->site->home),
		  walk_handle(w, dto), walk_handle(w, dto), NULL, &attr, &handle))
		walk_publish(ep, handle);
}

/* Handles are shared and counted, so the walk cannot know when one goes. */
static void adopt(struct walk_object *ep, struct dat_ib_ah *handle)
{
	struct walk_object *ah = walk_find(ep->site->round, DAT_HANDLE_TYPE_AH, handle);

	if (!ah) {
		ah = walk_new(ep->site, DAT_HANDLE_TYPE_AH, WALK_OBJECTS);
		if (!ah)
			return;
		ah->lent = true;
		walk_publish(ah, handle);
	}
	WRITE_ONCE(ep->ep.ah, ah);
}

static void aim(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, walk_is_datagram);
	struct walk_object *peer = walk_pick_at(w, w->site->other, DAT_HANDLE_TYPE_EP,
						walk_is_datagram);
	struct dat_ib_address address;
	struct dat_ib_ah *handle;

	if (!ep || !peer || CALL(w, dat_ib_ud_ep_address, walk_subject(w, peer), &address))
		return;
	address.sl = walk_value(w, 0, 16);
	if (CALL(w, dat_ib_ud_ah_create, walk_subject(w, ep), &address, &handle))
		return;
	adopt(ep, handle);
	WRITE_ONCE(ep->ep.peer, peer);
}

static void use_handle(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, walk_is_datagram);
	struct walk_object *ah = ep ? READ_ONCE(ep->ep.ah) : NULL;
	struct dat_ib_address address;

	if (!ah)
		return;
	CALL(w, dat_ib_ud_ah_query, walk_subject(w, ah), &address);
	if (walk_one_in(w, 2))
		CALL(w, dat_ib_ud_ah_free, walk_subject(w, ep), walk_handle(w, ah));
}

/* The request is accepted from its upcall, and the PSP goes before the answer has to. */
static void give_out(void *context, const struct dat_event *event, bool more)
{
	struct dat_cr *cr = event->event_data.cr_arrival_event_data.cr_handle;
	struct walk_object *ep = context;
	struct dat_ib_ah *ah;
	u32 ret = dat_ib_ud_accept(cr, ep->handle, 0, NULL, &ah);

	walk_count_call(WALK_dat_ib_ud_accept, !ret);
	if (ret)
		dat_cr_reject(cr);
}

static void introduce(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, walk_is_datagram);
	struct walk_object *peer = walk_pick_at(w, w->site->other, DAT_HANDLE_TYPE_EP,
						walk_is_datagram);
	struct dat_psp_attr attr = { .cm = DAT_CM_UD, .service_type = DAT_IB_SERVICE_TYPE_UD };
	struct dat_upcall_object upcall = { peer, give_out };
	struct sockaddr_storage to = w->site->round->address;
	struct walk_object *ia = w->site->other->ia;
	struct dat_ib_ud_reply reply;
	struct dat_psp_param param;
	struct dat_psp *psp;

	if (!ep || !peer || dat_evd_kcreate(ia->handle, 4, DAT_UPCALL_SINGLE_INSTANCE, &upcall,
					    DAT_EVD_CR_FLAG, &attr.evd))
		return;
	if (walk_one_in(w, 2))
		CALL(w, dat_ib_ia_address, walk_subject(w, ia), (struct dat_ib_address *)&to);
	if (!dat_psp_create_attr(ia->handle, &attr, &psp)) {
		if (!dat_psp_query(psp, DAT_PSP_FIELD_ALL, &param) &&
		    !CALL(w, dat_ib_ud_connect, walk_subject(w, ep), (struct sockaddr *)&to,
			  param.conn_qual, walk_slip(w, 4) ? 1000 : USEC_PER_SEC, 0, NULL,
			  &reply)) {
			adopt(ep, reply.ah);
			WRITE_ONCE(ep->ep.peer, peer);
		}
		dat_psp_free(psp);
	}
	dat_evd_free(attr.evd);
}

/* Mostly the round's manager, since only ends with the same one can connect. */
static void choose_manager(struct walker *w)
{
	struct walk_object *ep = walk_pick(w, DAT_HANDLE_TYPE_EP, NULL);

	if (ep)
		CALL(w, dat_ep_set_cm, walk_subject(w, ep),
		     walk_value(w, w->site->round->cm ^ walk_slip(w, 8), 2));
}

const struct walk_step walk_datagram_steps[] = {
	{ create,		5,	WALK_IN_UPCALL },
	{ aim,			10,	WALK_IN_UPCALL },
	{ use_handle,		4,	WALK_IN_UPCALL },
	{ introduce,		2,	WALK_IN_THREAD },
	{ choose_manager,	2,	WALK_IN_UPCALL },
	{}
};
