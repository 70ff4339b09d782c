// SPDX-License-Identifier: GPL-2.0-only
/*
 * The datagram EP of a rig that uses the UD manager. It sends to itself. Its events are
 * waited for, so that a post which never completes, or does so twice, is noticed at once.
 */
#include "faults.h"

#define DATAGRAM_SIZE	200
#define DATAGRAM_QUAL	7100

static struct dat_lmr_triplet cell(struct rig *rig, int index)
{
	size_t offset = rig->memory->local.datagrams[index] - (u8 *)&rig->memory->local;

	return (struct dat_lmr_triplet){
		.lmr_context = rig->local.lmr_context,
		.virtual_address = rig->local.address + offset,
		.segment_length = DATAGRAM_SIZE,
	};
}

static u32 keep_receive(struct rig_datagram *ud, struct rig *rig)
{
	struct dat_lmr_triplet room = cell(rig, 1);
	u32 ret = DAT_SUCCESS;

	if (!ud->receiving)
		ret = dat_ib_post_recv_ud(ud->ep, 1, &room, (union dat_context){}, 0);
	ud->receiving = !ret;
	return ret;
}

static u32 aim_at_itself(struct rig_datagram *ud)
{
	struct dat_ib_address address;

	return dat_ib_ud_ep_address(ud->ep, &address) ?:
	       dat_ib_ud_ah_create(ud->ep, &address, &ud->ah);
}

u32 datagram_open(struct rig *rig)
{
	struct dat_ep_attr attr = {
		.service_type = DAT_IB_SERVICE_TYPE_UD,
		.max_request_dtos = 2, .max_request_iov = 1, .max_recv_dtos = 2, .max_recv_iov = 1,
	};
	struct rig_datagram *ud = &rig->datagram;

	return dat_evd_kcreate(rig->ia, 4, DAT_UPCALL_DISABLE, NULL, DAT_EVD_DTO_FLAG, &ud->evd) ?:
	       dat_ep_create(rig->ia, rig->pz, ud->evd, ud->evd, NULL, &attr, &ud->ep) ?:
	       aim_at_itself(ud) ?: keep_receive(ud, rig);
}

void datagram_close(struct rig *rig)
{
	struct rig_datagram *ud = &rig->datagram;

	if (ud->ep)
		rig_must(rig, dat_ep_free(ud->ep));
	if (ud->evd)
		rig_must(rig, dat_evd_free(ud->evd));
	memset(ud, 0, sizeof(*ud));
}

static u32 start_send(struct rig *rig)
{
	struct dat_lmr_triplet message = cell(rig, 0);
	struct rig_datagram *ud = &rig->datagram;
	u32 ret = dat_ib_post_send_ud(ud->ep, 1, &message, ud->ah, (union dat_context){}, 0);

	ud->sending = !ret;
	return ret;
}

/* Takes one completion, and returns whether it was a success. */
static bool completes(struct rig *rig, u32 timeout)
{
	struct dat_dto_completion_event_data *dto;
	struct rig_datagram *ud = &rig->datagram;
	struct dat_event event;
	bool *owed;

	if (dat_evd_wait(ud->evd, timeout, &event))
		return false;
	dto = &event.event_data.dto_completion_event_data;
	owed = dto->operation == DAT_DTO_SEND ? &ud->sending : &ud->receiving;
	rig_check(rig, *owed, "a datagram's post completed twice");
	*owed = false;
	return !dto->status;
}

/* A datagram may be lost to a fault, but its send must complete. */
u32 datagram_round(struct rig *rig)
{
	u8 (*cells)[sizeof(rig->memory->local.datagrams[0])] = rig->memory->local.datagrams;
	u32 ret, patience = jiffies_to_usecs(RIG_PATIENCE);
	struct rig_datagram *ud = &rig->datagram;
	bool good = true;

	memset(cells[0], ++ud->rounds, DATAGRAM_SIZE);
	ret = keep_receive(ud, rig) ?: start_send(rig);
	if (ret)
		return ret;
	for (int i = 0; i < 2 && ud->sending; i++)
		good &= completes(rig, patience);
	rig_check(rig, !ud->sending, "a datagram's send never completed");
	if (good && ud->receiving)
		good = completes(rig, inject_has_fired() ? USEC_PER_SEC / 5 : patience);
	if (good)
		rig_check(rig, !memcmp(cells[0], cells[1], DATAGRAM_SIZE), "a datagram has the wrong data");
	return good ? DAT_SUCCESS : RIG_FAILED_LATER;
}

/* Leaves a send behind, for whatever happens next to meet. */
void datagram_leave_work(struct rig *rig)
{
	if (!rig_must(rig, datagram_round(rig)) ||
	    !rig_must(rig, keep_receive(&rig->datagram, rig)))
		return;
	rig_must(rig, start_send(rig));
}

void datagram_expect_gone(struct rig *rig)
{
	struct rig_datagram *ud = &rig->datagram;
	struct dat_ib_address address;
	struct dat_ib_ah *ah;

	completes(rig, 0);
	completes(rig, 0);
	rig_check(rig, !ud->sending && !ud->receiving, "a datagram's post outlasted its adapter");
	rig_expect(rig, datagram_round(rig), RIG_FAILED_LATER);
	rig_must(rig, dat_ib_ud_ah_query(ud->ah, &address));
	rig_expect(rig, dat_ib_ud_ah_create(ud->ep, &address, &ah), DAT_ERR_ADAPTER_GONE);
	rig_expect(rig, dat_ib_ia_address(rig->ia, &address), DAT_ERR_ADAPTER_GONE);
	rig_expect(rig, dat_ep_reset(ud->ep), DAT_ERR_ADAPTER_GONE);
	rig_must(rig, dat_ib_ud_ah_free(ud->ep, ud->ah));
}

/* Whatever has failed in the first, the EP goes on. */
u32 datagram_rounds(struct rig *rig)
{
	u32 ret = datagram_round(rig);
	bool again = ret;

	/* A datagram that comes while the QP restarts is lost. */
	for (int i = 0; again && i < 5; i++)
		again = datagram_round(rig);
	rig_check(rig, !again, "a datagram EP never recovered");
	return ret;
}

u32 datagram_reset(struct rig *rig)
{
	struct rig_datagram *ud = &rig->datagram;

	rig_must(rig, dat_ep_disconnect(ud->ep, DAT_CLOSE_ABRUPT_FLAG));
	ud->receiving = false;
	return dat_ep_reset(ud->ep) ?: aim_at_itself(ud) ?: datagram_round(rig);
}

static void give_out_ep(void *context, const struct dat_event *event, bool more)
{
	struct dat_cr *cr = event->event_data.cr_arrival_event_data.cr_handle;
	struct rig *rig = context;
	struct dat_ib_ah *ah;

	if (dat_ib_ud_accept(cr, rig->datagram.ep, 0, NULL, &ah))
		rig_must(rig, dat_cr_reject(cr));
}

/* Either end may be the one that fails, so the connect may be refused or time out. */
u32 datagram_connect(struct rig *rig)
{
	struct dat_psp_attr attr = {
		.conn_qual = DATAGRAM_QUAL, .cm = DAT_CM_UD, .service_type = DAT_IB_SERVICE_TYPE_UD,
	};
	struct dat_upcall_object upcall = { rig, give_out_ep };
	struct dat_ib_ud_reply reply = {};
	struct dat_psp *psp;
	u32 ret;

	ret = dat_evd_kcreate(rig->ia, 4, DAT_UPCALL_SINGLE_INSTANCE, &upcall, DAT_EVD_CR_FLAG,
			      &attr.evd);
	if (ret)
		return ret;
	ret = dat_psp_create_attr(rig->ia, &attr, &psp);
	if (!ret) {
		ret = dat_ib_ud_connect(rig->datagram.ep, (struct sockaddr *)&rig->address,
					DATAGRAM_QUAL, jiffies_to_usecs(RIG_PATIENCE), 0, NULL,
					&reply);
		rig_must(rig, dat_psp_free(psp));
	}
	rig_must(rig, dat_evd_free(attr.evd));
	if (!ret)
		rig_check(rig, reply.ah == rig->datagram.ah, "one peer has two handles");
	return reply.reason ? RIG_FAILED_LATER : ret;
}
