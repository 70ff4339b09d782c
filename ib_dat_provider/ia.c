// SPDX-License-Identifier: GPL-2.0-only
/* Open IAs: the open, the close, the adapter's removal, and the work for chores. */
#include "conn.h"

static void ibd_ia_work(struct work_struct *work)
{
	struct ibd_ia *ia = container_of(work, struct ibd_ia, work);

	mutex_lock(&ia->mutex);
	if (!ibd_check_usable(ia, &ia->obj)) {
		ibd_crs_deliver(ia);
		if (test_and_clear_bit(IBD_CHORE_RMRS, &ia->chores))
			ibd_rmrs_repair(ia);
		if (test_and_clear_bit(IBD_CHORE_LISTENERS, &ia->chores))
			ibd_sps_refresh(ia);
		if (test_and_clear_bit(IBD_CHORE_SINKS, &ia->chores))
			ibd_sinks_grow(ia);
	}
	ibd_alarms_post(ia);
	mutex_unlock(&ia->mutex);
	ibd_put(&ia->obj);
}

/* Any context. */
void ibd_ia_kick(struct ibd_ia *ia)
{
	ibd_get(&ia->obj);
	if (!queue_work(ibd_wq, &ia->work))
		ibd_put(&ia->obj);
}

void ibd_ia_add_chore(struct ibd_ia *ia, enum ibd_chore chore)
{
	set_bit(chore, &ia->chores);
	ibd_ia_kick(ia);
}

/* Starts to end all that has an rdma_cm id. */
static void ibd_ia_hang_up(struct ibd_ia *ia, enum ibd_reason reason)
{
	struct ibd_ep *ep;
	struct ibd_sp *sp;
	struct ibd_cr *cr;

	ibd_for_each(ep, ia, EP)
		ibd_ep_begin_abort(ep, reason);
	ibd_for_each(sp, ia, PSP)
		ibd_sp_shut_down(sp);
	ibd_for_each(sp, ia, RSP)
		ibd_sp_shut_down(sp);
	ibd_crs_deliver(ia);
	ibd_for_each(cr, ia, CR)
		ibd_cr_shut_down(cr);
}

/* After ibd_ia_hang_up(). Leaves nothing of the IA in the adapter. */
static void ibd_ia_leave_adapter(struct ibd_ia *ia)
{
	struct ibd_evd *evd;
	struct ibd_lmr *lmr;
	struct ibd_rmr *rmr;
	struct ibd_srq *srq;
	struct ibd_ep *ep;
	struct ibd_pz *pz;

	wait_event(ia->wait, !atomic_read(&ia->conns));
	ibd_for_each(ep, ia, EP)
		ibd_ep_shut_down(ep);
	ibd_for_each(srq, ia, SRQ)
		ibd_srq_shut_down(srq);
	ibd_for_each(rmr, ia, RMR)
		ibd_rmr_shut_down(rmr);
	ibd_for_each(lmr, ia, LMR) {
		ibd_lmr_shut_down(lmr);
		cond_resched();
	}
	ibd_dma_maps_release(ia, false);
	ibd_for_each(pz, ia, PZ)
		ibd_pz_shut_down(pz);
	ibd_for_each(evd, ia, EVD)
		ibd_cqs_destroy(evd);
}

/* The adapter is going. Under port->mutex. */
void ibd_ia_begin_shutdown(struct ibd_ia *ia)
{
	/* Cuts short any call that is waiting under the mutex. */
	WRITE_ONCE(ia->gone, true);
	wake_up_all(&ia->wait);

	guard(mutex)(&ia->mutex);
	ibd_ia_hang_up(ia, IBD_END_FAULT);
}

void ibd_ia_finish_shutdown(struct ibd_ia *ia)
{
	guard(mutex)(&ia->mutex);
	ibd_ia_leave_adapter(ia);
	if (!ia->obj.dead)
		ibd_async_post_last(ia);
}

#define ibd_destroy_all(ia, type, kind, destroy) do {			\
	struct ibd_##kind *__pos, *__next;				\
									\
	ibd_for_each_safe(__pos, __next, ia, type) {			\
		destroy(__pos);						\
		cond_resched();						\
	}								\
} while (0)

/* Moves the EVDs to @evds, each with a reference, for ibd_ia_finish_close(). */
static void ibd_ia_begin_close(struct ibd_ia *ia, struct list_head *evds)
{
	struct ibd_evd *evd, *next;

	WRITE_ONCE(ia->obj.dead, true);
	dat_object_withdraw(&ia->obj.dat);
	ibd_for_each(evd, ia, EVD)
		ibd_evd_silence(evd);
	ibd_ia_hang_up(ia, IBD_END_LOCAL);
	ibd_ia_leave_adapter(ia);

	ibd_destroy_all(ia, CR, cr, ibd_cr_destroy);
	ibd_destroy_all(ia, RSP, sp, ibd_sp_destroy);
	ibd_destroy_all(ia, PSP, sp, ibd_sp_destroy);
	ibd_destroy_all(ia, EP, ep, ibd_ep_destroy);
	ibd_destroy_all(ia, SRQ, srq, ibd_srq_destroy);
	ibd_destroy_all(ia, RMR, rmr, ibd_rmr_destroy);
	ibd_destroy_all(ia, LMR, lmr, ibd_lmr_destroy);
	ibd_destroy_all(ia, PZ, pz, ibd_pz_destroy);
	ibd_dma_maps_release(ia, true);
	xa_destroy(&ia->windows);
	ibd_for_each_safe(evd, next, ia, EVD) {
		ibd_get(&evd->obj);
		ibd_evd_destroy(evd);
		list_add_tail(&evd->obj.link, evds);
	}
}

/* With no lock held, and off the port's list. */
static void ibd_ia_finish_close(struct ibd_ia *ia, struct list_head *evds)
{
	struct ibd_evd *evd, *next;

	ibd_async_detach(ia);
	list_for_each_entry_safe(evd, next, evds, obj.link) {
		ibd_evd_finish(evd);
		ibd_put(&evd->obj);
	}
	/* Another thread may be in the middle of freeing one. */
	wait_event(ia->wait, !atomic_read(&ia->evds));
	ibd_port_put(ia->port);
	ibd_put(&ia->obj);
}

/* Requests, and the EPs that we made for them, are not the consumer's. */
static bool ibd_ia_is_in_use(struct ibd_ia *ia)
{
	int type, count = -ia->counts[DAT_HANDLE_TYPE_CR];
	struct ibd_cr *cr;

	for (type = 0; type < IBD_NUM_TYPES; type++)
		count += ia->counts[type];
	ibd_for_each(cr, ia, CR)
		count -= cr->ep && READ_ONCE(cr->ep->state) ==
				   DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
	return count;
}

u32 ibd_ia_close(struct dat_object *obj, enum dat_close_flags flags)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	LIST_HEAD(evds);
	u32 ret;

	if (ibd_in_upcall())
		return DAT_FAILURE(INVALID_STATE);

	mutex_lock(&ia->mutex);
	ret = ibd_check_alive(&ia->obj);
	if (!ret && flags == DAT_CLOSE_GRACEFUL_FLAG && ibd_ia_is_in_use(ia))
		ret = DAT_BAD_STATE(IA_IN_USE);
	if (!ret)
		ibd_ia_begin_close(ia, &evds);
	mutex_unlock(&ia->mutex);
	if (ret)
		return ret;

	mutex_lock(&ia->port->mutex);
	list_del(&ia->obj.link);
	mutex_unlock(&ia->port->mutex);
	ibd_ia_finish_close(ia, &evds);
	return DAT_SUCCESS;
}

static void ibd_ia_init(struct ibd_ia *ia, struct ibd_port *port,
			const struct module *owner)
{
	int type;

	ia->port = port;
	ia->device = port->device;
	ia->limits = port->limits;
	ia->iwarp = port->limits.transport == DAT_TRANSPORT_IWARP;
	ia->sinks = ia->iwarp || READ_ONCE(ibd_force_iwarp);
	ia->max_objects = clamp_t(unsigned int, READ_ONCE(ibd_max_objects), 1, INT_MAX / 256);
	strscpy(ia->owner, owner ? owner->name : "kernel", sizeof(ia->owner));
	ratelimit_default_init(&ia->log_limit);
	ibd_attr_init(ia);
	ibd_notice_init(&ia->last_words, IBD_NODE_RESERVED);

	mutex_init(&ia->mutex);
	for (type = 0; type < IBD_NUM_TYPES; type++)
		INIT_LIST_HEAD(&ia->objects[type]);
	INIT_LIST_HEAD(&ia->dma_maps);
	xa_init(&ia->windows);
	init_waitqueue_head(&ia->wait);
	INIT_WORK(&ia->work, ibd_ia_work);
	spin_lock_init(&ia->lock);
	INIT_LIST_HEAD(&ia->alarms);
	INIT_LIST_HEAD(&ia->arrivals);
}

/* On failure, starts the close. */
static u32 ibd_ia_publish(struct ibd_ia *ia, const struct dat_open *open,
			  struct list_head *evds)
{
	const struct dat_evd_attr hidden = { .min_qlen = 1, .flags = DAT_EVD_DTO_FLAG };
	u32 ret;

	guard(mutex)(&ia->port->mutex);
	guard(mutex)(&ia->mutex);
	ret = dat_object_add_ia(&ia->obj.dat, open);
	if (ret)
		return ret;
	kref_get(&ia->port->kref);

	ret = ibd_evd_make(ia, &hidden, false, &ia->hidden) ?:
	      ibd_async_attach(ia, open);
	if (ret) {
		ibd_ia_begin_close(ia, evds);
		return ret;
	}
	list_add_tail(&ia->obj.link, &ia->port->ias);
	*open->ia = ibd_handle(&ia->obj);
	return DAT_SUCCESS;
}

u32 ibd_ia_open(const struct dat_open *open)
{
	struct ibd_port *port = container_of(open->provider, struct ibd_port, provider);
	union ibd_addr address;
	struct ibd_ia *ia;
	LIST_HEAD(evds);
	u32 ret;

	ret = ibd_port_first_address(port, &address);
	if (ret)
		return ret;
	ia = kzalloc(sizeof(*ia), GFP_KERNEL);
	if (!ia)
		return DAT_OUT_OF(MEMORY);
	ia->address = address;
	ibd_ia_init(ia, port, open->owner);

	ret = ibd_ia_publish(ia, open, &evds);
	if (ret && ibd_handle(&ia->obj))
		ibd_ia_finish_close(ia, &evds);
	else if (ret)
		kfree(ia);
	return ret;
}
