// SPDX-License-Identifier: GPL-2.0-only
/*
 * Opening an IA, and its two ends: the consumer's close and the adapter's removal.
 *
 * Both ends take the same first three steps, and either may run while the other does:
 *
 *  1. Mark the IA as gone, so that calls which need the adapter fail, even from an upcall.
 *  2. End the conns, the listeners and the requests, and wait for the conns' teardown.
 *  3. Take the verbs state from every object.
 *
 * A removal stops there, and so never waits for the consumer, whose handles stay valid.
 * The deletion of an IA's network namespace is a removal of that IA alone.
 *
 * A close also silences the EVDs in step 1, and goes on:
 *
 *  4. Wait for the upcalls that are running. They may hold pointers into EPs and requests.
 *  5. Free the objects.
 */
#include <linux/sched/mm.h>

#include "async_evd.h"
#include "cm/rdma/ops.h"
#include "cm/rdma/registrar.h"
#include "cm/ud/ops.h"
#include "core/attr.h"
#include "core/netns.h"
#include "core/ports.h"
#include "ep/cr.h"
#include "evd.h"
#include "ia.h"
#include "queue/upcall.h"

#define IBD_NETNS_CHECK	(HZ / 2)

/* Calls @action on each object of a type, which it may free. */
#define ibd_for_all(ia, type, kind, action) do {			\
	struct ibd_##kind *__pos, *__next;				\
									\
	ibd_for_each_safe(__pos, __next, ia, type) {			\
		action(__pos);						\
		cond_resched();						\
	}								\
} while (0)

static void ibd_sp_unlisten(struct ibd_sp *sp)
{
	sp->cm->unlisten(sp);
}

/* Step 1, and the start of step 2. */
static void ibd_ia_begin_leaving(struct ibd_ia *ia)
{
	bool closing = ia->obj.dead;
	struct ibd_ep *ep;

	lockdep_assert_held(&ia->mutex);

	WRITE_ONCE(ia->gone, true);
	/* This ends the wait of a registration. */
	wake_up_all(&ia->port->wait);

	/* All get the reason first, since one of them may be another's peer. */
	ibd_for_each(ep, ia, EP)
		if (!closing && READ_ONCE(ep->queues.qp))
			ibd_queues_note_error(&ep->queues, DAT_END_ADAPTER_GONE,
					      "the adapter or its namespace has gone");
	ibd_for_each(ep, ia, EP)
		ibd_ep_begin_abort(ep, closing ? IBD_END_LOCAL : IBD_END_FAULT);
	ibd_for_all(ia, PSP, sp, ibd_sp_unlisten);
	ibd_for_all(ia, RSP, sp, ibd_sp_unlisten);
	/* This refuses the requests that were waiting for the mutex. */
	ibd_deferred_finish(ia);
	ibd_for_all(ia, CR, cr, ibd_cr_shut_down);
}

static bool ibd_ia_is_idle(struct ibd_ia *ia)
{
	return !atomic_read_acquire(&ia->conns) && !READ_ONCE(ia->waiting_calls);
}

/* The rest of step 2, for which the mutex is dropped, and step 3. */
static void ibd_ia_finish_leaving(struct ibd_ia *ia)
{
	lockdep_assert_held(&ia->mutex);

	while (!ibd_ia_is_idle(ia)) {
		mutex_unlock(&ia->mutex);
		wait_event(ia->wait, ibd_ia_is_idle(ia));
		mutex_lock(&ia->mutex);
	}

	ibd_manager_leave(ia);
	/* Each goes before what it was made from. */
	ibd_for_all(ia, EP, ep, ibd_ep_shut_down);
	ibd_for_all(ia, SRQ, srq, ibd_srq_shut_down);
	ibd_for_all(ia, RMR, rmr, ibd_rmr_shut_down);
	ibd_for_all(ia, LMR, lmr, ibd_lmr_shut_down);
	ibd_dma_maps_release(ia, false);
	ibd_for_all(ia, PZ, pz, ibd_pz_shut_down);
	ibd_for_all(ia, EVD, evd, ibd_cqs_destroy);
	/* Events that were raised meanwhile come before the last. */
	ibd_deferred_finish(ia);
	if (ia->net)
		put_net(ia->net);
	WRITE_ONCE(ia->net, NULL);
}

/* Takes the IAs marked as lost through steps 1 to 3. All begin before any is waited for. */
static void ibd_ias_end_lost(struct ibd_port *port)
{
	struct ibd_ia *ia;

	lockdep_assert_held(&port->mutex);

	list_for_each_entry(ia, &port->ias, obj.link) {
		guard(mutex)(&ia->mutex);
		if (ia->lost && ia->net)
			ibd_ia_begin_leaving(ia);
	}
	list_for_each_entry(ia, &port->ias, obj.link) {
		guard(mutex)(&ia->mutex);
		if (!ia->lost || !ia->net)
			continue;
		ibd_ia_finish_leaving(ia);
		if (!ia->obj.dead)
			ibd_async_post_fatal(ia);
	}
}

/* The port's name has been withdrawn. */
void ibd_ias_lose_adapter(struct ibd_port *port)
{
	struct ibd_ia *ia;

	guard(mutex)(&port->mutex);
	list_for_each_entry(ia, &port->ias, obj.link)
		ia->lost = true;
	ibd_ias_end_lost(port);
}

/* Returns a reference on the IA's namespace if that can be deleted, or NULL. */
static struct net *ibd_ia_get_other_net(struct ibd_ia *ia)
{
	guard(mutex)(&ia->mutex);
	return ia->net && !net_eq(ia->net, &init_net) ? get_net(ia->net) : NULL;
}

/* This work of a port repeats for as long as one of its IAs is outside init_net. */
void ibd_ias_check_netns(struct work_struct *work)
{
	struct ibd_port *port = container_of(work, struct ibd_port, netns_check.work);
	unsigned int noio = memalloc_noio_save();
	struct ibd_ia *ia, *other;
	bool lost = false;

	mutex_lock(&port->mutex);
	list_for_each_entry(ia, &port->ias, obj.link) {
		struct net *net = ia->lost ? NULL : ibd_ia_get_other_net(ia);

		if (!net)
			continue;
		if (ibd_netns_is_deleted(net, &ia->netns_witness)) {
			/* Finding that out takes milliseconds, so once serves all its IAs. */
			list_for_each_entry(other, &port->ias, obj.link)
				other->lost |= READ_ONCE(other->net) == net;
			lost = true;
		}
		put_net(net);
		queue_delayed_work(ibd_wq, &port->netns_check, IBD_NETNS_CHECK);
	}
	if (lost)
		ibd_ias_end_lost(port);
	mutex_unlock(&port->mutex);
	memalloc_noio_restore(noio);
}

/* Steps 1 to 3 of a close. */
static void ibd_ia_begin_close(struct ibd_ia *ia)
{
	WRITE_ONCE(ia->obj.dead, true);
	dat_object_withdraw(&ia->obj.dat);
	ibd_for_all(ia, EVD, evd, ibd_evd_silence);
	ibd_ia_begin_leaving(ia);
	ibd_ia_finish_leaving(ia);
}

static void ibd_lmr_destroy(struct ibd_lmr *lmr)
{
	ibd_lmr_release(lmr);
	ibd_object_remove(&lmr->obj);
}

/* Steps 4 and 5. No lock is held, and the IA is off the port's list. */
static void ibd_ia_finish_close(struct ibd_ia *ia)
{
	/* All EVDs are dead and no new one can be made, so their list stands still. */
	ibd_for_all(ia, EVD, evd, ibd_evd_finish);
	/* Another thread may have been in the middle of freeing one. */
	wait_event(ia->wait, !atomic_read(&ia->evds));

	mutex_lock(&ia->mutex);
	ibd_for_all(ia, CR, cr, ibd_cr_destroy);
	ibd_for_all(ia, RSP, sp, ibd_sp_destroy);
	ibd_for_all(ia, PSP, sp, ibd_sp_destroy);
	ibd_for_all(ia, EP, ep, ibd_ep_destroy);
	ibd_for_all(ia, SRQ, srq, ibd_srq_destroy);
	ibd_for_all(ia, RMR, rmr, ibd_rmr_destroy);
	ibd_for_all(ia, LMR, lmr, ibd_lmr_destroy);
	ibd_for_all(ia, PZ, pz, ibd_pz_destroy);
	ibd_dma_maps_release(ia, true);
	xa_destroy(&ia->rmr_mrs);
	ibd_for_all(ia, EVD, evd, ibd_evd_destroy);
	/* Work that is still queued must find nothing to post to the async EVD. */
	ibd_deferred_finish(ia);
	mutex_unlock(&ia->mutex);

	ibd_async_detach(ia);
	put_pid(ia->netns_witness);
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
	u32 ret;

	if (ibd_in_upcall())
		return dat_wrong_context("dat_ia_close", "from an upcall");

	mutex_lock(&ia->mutex);
	ret = ibd_check_alive(&ia->obj);
	if (!ret && flags == DAT_CLOSE_GRACEFUL_FLAG && ibd_ia_is_in_use(ia))
		ret = DAT_BAD_STATE(IA_IN_USE);
	if (!ret)
		ibd_ia_begin_close(ia);
	mutex_unlock(&ia->mutex);
	if (ret)
		return ret;

	/* Until here it stayed on the list, so that a removal would wait for its verbs state. */
	mutex_lock(&ia->port->mutex);
	list_del(&ia->obj.link);
	mutex_unlock(&ia->port->mutex);
	ibd_ia_finish_close(ia);
	return DAT_SUCCESS;
}

static void ibd_ia_init(struct ibd_ia *ia, struct ibd_port *port, const struct module *owner)
{
	int type;

	ia->port = port;
	ia->device = port->device;
	ia->limits = port->limits;
	ia->quirks = ibd_quirks_of(port);
	ia->iwarp = port->limits.transport == DAT_TRANSPORT_IWARP;
	ia->read_mrs = ia->iwarp ||
		       (READ_ONCE(ibd_force_iwarp) && !(ia->quirks & IBD_QUIRKS_NO_READ_MRS));
	ia->cms[DAT_CM_RDMA] = &ibd_rdma_cm_ops;
	ia->cms[DAT_CM_UD] = port->limits.extensions & DAT_EXT_UD_CM ? &ibd_ud_cm_ops : NULL;
	ia->cm = &ibd_rdma_cm_ops;
	ia->registrar = &ibd_rdma_registrar_ops;
	ia->max_private_data = ia->cm->max_private_data;
	ia->max_objects = clamp_t(unsigned int, READ_ONCE(ibd_max_objects), 1, INT_MAX / 256);
	strscpy(ia->owner, owner ? owner->name : "kernel", sizeof(ia->owner));
	ratelimit_default_init(&ia->log_limit);
	ibd_attr_init(ia);
	ibd_event_entry_init(&ia->fatal_event, IBD_NODE_RESERVED);

	mutex_init(&ia->mutex);
	for (type = 0; type < IBD_NUM_TYPES; type++)
		INIT_LIST_HEAD(&ia->objects[type]);
	INIT_LIST_HEAD(&ia->dma_maps);
	xa_init(&ia->rmr_mrs);
	init_waitqueue_head(&ia->wait);
	ibd_ia_work_init(ia);
	ibd_deferred_init(&ia->refresh_listeners, ibd_sps_refresh);
}

/* If this fails after the IA has got its handle, it has begun the close. */
static u32 ibd_ia_publish(struct ibd_ia *ia, const struct dat_open *open, struct net *net)
{
	const struct dat_evd_attr hidden = { .min_qlen = 1, .flags = DAT_EVD_DTO_FLAG };
	u32 ret;

	guard(mutex)(&ia->port->mutex);
	guard(mutex)(&ia->mutex);
	ret = dat_object_add_ia(&ia->obj.dat, open);
	if (ret)
		return ret;
	kref_get(&ia->port->kref);
	ia->net = get_net(net);

	ret = ibd_evd_make(ia, &hidden, false, &ia->hidden) ?: ibd_async_attach(ia, open);
	if (ret) {
		ibd_ia_begin_close(ia);
		return ret;
	}
	list_add_tail(&ia->obj.link, &ia->port->ias);
	if (!net_eq(net, &init_net))
		queue_delayed_work(ibd_wq, &ia->port->netns_check, IBD_NETNS_CHECK);
	*open->ia = ibd_handle(&ia->obj);
	return DAT_SUCCESS;
}

/* An open must not revive a namespace whose IAs have been ended for its deletion. */
static u32 ibd_ia_check_netns(struct ibd_port *port, struct net *net)
{
	struct pid *witness = NULL;
	bool deleted;

	if (!net_eq(net, &init_net) && ibd_quirks_of(port) & IBD_QUIRK_INIT_NET_ONLY) {
		pr_info_ratelimited("on this kernel, %s works only in the initial network namespace\n",
				    dev_name(&port->device->dev));
		return DAT_FAILURE(MODEL_NOT_SUPPORTED);
	}
	deleted = ibd_netns_is_deleted(net, &witness);
	put_pid(witness);
	return deleted ? DAT_ERR_ADAPTER_GONE : DAT_SUCCESS;
}

static u32 ibd_ia_create(struct ibd_port *port, const struct dat_open *open, struct net *net)
{
	union ibd_addr address;
	struct ibd_ia *ia;
	u32 ret;

	ret = ibd_port_first_address(port, net, &address) ?: ibd_ia_check_netns(port, net);
	if (ret)
		return ret;
	ia = kzalloc(sizeof(*ia), GFP_KERNEL);
	if (!ia)
		return DAT_OUT_OF(MEMORY);
	ia->address = address;
	ibd_ia_init(ia, port, open->owner);

	ret = ibd_ia_publish(ia, open, net);
	if (ret && ibd_handle(&ia->obj))
		ibd_ia_finish_close(ia);
	else if (ret)
		kfree(ia);
	return ret;
}

/* This holds locks that another consumer needs to reconnect, so reclaim must not do I/O in it. */
u32 ibd_ia_open(const struct dat_open *open, struct net *net)
{
	struct ibd_port *port = container_of(open->provider, struct ibd_port, provider);
	unsigned int noio = memalloc_noio_save();
	u32 ret = ibd_ia_create(port, open, net);

	memalloc_noio_restore(noio);
	return ret;
}
