// SPDX-License-Identifier: GPL-2.0-only
/*
 * The address handles of a datagram EP, one for each peer. All of this runs under ia->mutex.
 *
 * The consumer holds some. The others were made for the senders of datagrams, and the least
 * recently heard of them makes room for a new one, so that no flood can fill the memory.
 *
 * A post takes no reference. Each handle only remembers the last send and the last receive
 * that named it, and it stays until the queues are past those.
 */
#include "core/attr.h"
#include "queue/complete.h"
#include "queue/poll.h"
#include "queue/ud.h"

/* Beyond one for each receive that may be waiting to be handed out. */
#define IBD_SPARE_SENDERS	1024
#define IBD_REAP_PAUSE		(HZ / 10)

/* A number from before a reset can at worst keep a handle for a little longer. */
static bool ibd_seq_within(u32 seq, u32 first, u32 end)
{
	return seq - first < end - first;
}

static void ibd_ah_shut_down(struct ibd_ah *ah)
{
	struct ib_ah *hw;

	spin_lock_bh(&ah->queues->lock);
	WRITE_ONCE(ah->gone, true);
	hw = ah->hw;
	ah->hw = NULL;
	spin_unlock_bh(&ah->queues->lock);
	if (hw)
		rdma_destroy_ah(hw, RDMA_DESTROY_AH_SLEEPABLE);
}

static bool ibd_ah_is_sending(struct ibd_ah *ah)
{
	struct ibd_queue *queue = &ah->queues->send;
	bool sending;

	spin_lock_bh(&ah->queues->lock);
	sending = ibd_seq_within(ah->last_send, READ_ONCE(queue->done), queue->tail) &&
		  ibd_seq_within(ah->last_send, queue->tail - ibd_queue_catch_up(queue),
				 queue->tail);
	spin_unlock_bh(&ah->queues->lock);
	return sending;
}

/* Frees the retired handles whose sends have finished. */
static void ibd_ahs_reap(struct ibd_deferred *deferred)
{
	struct ibd_ud *ud = container_of(deferred, struct ibd_ud, reap);
	struct ibd_ah *ah, *next;

	list_for_each_entry_safe(ah, next, &ud->retired, link) {
		if (ibd_ah_is_sending(ah))
			continue;
		list_del(&ah->link);
		ibd_ah_shut_down(ah);
		ibd_put(&ah->obj);
	}
	if (!list_empty(&ud->retired))
		ibd_defer(ud->queues->ia, &ud->reap, IBD_REAP_PAUSE);
}

/* Ends the handle. Unless @always, it returns false instead if an event is yet to name it. */
static bool ibd_ah_retire(struct ibd_ud *ud, struct ibd_ah *ah, bool always)
{
	struct ibd_queue *recv = &ud->queues->recv;
	bool named;

	spin_lock_bh(&ud->queues->lock);
	ibd_evd_lock(recv->evd);
	named = !always && ibd_seq_within(ah->last_receive, recv->head, recv->seen);
	if (!named) {
		WRITE_ONCE(ah->obj.dead, true);
		hash_del(&ah->by_av);
		ud->num_unheld -= !list_empty(&ah->link);
		list_move_tail(&ah->link, &ud->retired);
	}
	ibd_evd_unlock(recv->evd);
	spin_unlock_bh(&ud->queues->lock);
	if (named)
		return false;

	ibd_get(&ah->obj);
	ibd_object_remove(&ah->obj);
	ibd_ahs_reap(&ud->reap);
	return true;
}

static void ibd_ahs_make_room(struct ibd_ud *ud)
{
	struct ibd_queue *recv = &ud->queues->recv;
	struct ibd_ia *ia = ud->queues->ia;
	struct ibd_ah *oldest;

	if (ud->num_unheld <= recv->depth + IBD_SPARE_SENDERS &&
	    ia->counts[DAT_HANDLE_TYPE_AH] < ibd_object_limit(ia, DAT_HANDLE_TYPE_AH))
		return;
	ibd_evd_lock(recv->evd);
	oldest = list_first_entry_or_null(&ud->unheld, struct ibd_ah, link);
	ibd_evd_unlock(recv->evd);
	if (oldest)
		ibd_ah_retire(ud, oldest, false);
}

/* Finds the peer's handle, or makes one that nobody holds. */
static u32 ibd_ah_get(struct ibd_ud *ud, const struct ibd_av *av, struct ibd_ah **found)
{
	struct ibd_queues *queues = ud->queues;
	struct ibd_ah *ah;
	u32 ret;

	lockdep_assert_held(&queues->ia->mutex);

	*found = ibd_ah_find(ud, av);
	if (*found)
		return DAT_SUCCESS;
	ibd_ahs_make_room(ud);
	ah = kzalloc(sizeof(*ah), GFP_KERNEL);
	if (!ah)
		return DAT_OUT_OF(MEMORY);
	ah->queues = queues;
	ah->ep = ud->ep;
	ah->net = queues->ia->net;
	ah->av = *av;
	ah->mtu = IBD_LARGEST_DATAGRAM;
	ah->last_send = READ_ONCE(queues->send.head) - 1;
	ah->last_receive = READ_ONCE(queues->recv.head) - 1;
	INIT_WORK(&ah->resolve, ibd_ah_resolve_work);
	ret = ibd_object_add(queues->ia, &ah->obj, DAT_HANDLE_TYPE_AH);
	if (ret) {
		kfree(ah);
		return ret;
	}

	ibd_evd_lock(queues->recv.evd);
	hash_add(ud->ahs, &ah->by_av, ibd_av_hash(av));
	list_add_tail(&ah->link, &ud->unheld);
	ud->num_unheld++;
	ibd_evd_unlock(queues->recv.evd);
	*found = ah;
	return DAT_SUCCESS;
}

/* Gives the consumer the peer's handle. @mtu is the path's, or zero if that is not known. */
u32 ibd_ah_hold(struct ibd_ud *ud, const struct ibd_av *av, u32 mtu, struct dat_ib_ah **handle)
{
	struct ibd_queues *queues = ud->queues;
	struct ibd_ah *ah;
	u32 ret = ibd_ah_get(ud, av, &ah);

	if (ret)
		return ret;
	if (ah->holds == INT_MAX)
		return DAT_OUT_OF(DEVICE);
	spin_lock_bh(&queues->lock);
	ah->mtu = mtu ?: ah->mtu;
	ibd_evd_lock(queues->recv.evd);
	ud->num_unheld -= !ah->holds++;
	list_del_init(&ah->link);
	ibd_evd_unlock(queues->recv.evd);
	spin_unlock_bh(&queues->lock);
	*handle = ibd_handle(&ah->obj);
	return DAT_SUCCESS;
}

void ibd_ah_let_go(struct ibd_ah *ah)
{
	struct ibd_queues *queues = ah->queues;

	lockdep_assert_held(&queues->ia->mutex);

	if (ah->holds && --ah->holds)
		return;
	if (ibd_ah_retire(queues->ud, ah, false))
		return;
	ibd_evd_lock(queues->recv.evd);
	queues->ud->num_unheld += list_empty(&ah->link);
	list_move_tail(&ah->link, &queues->ud->unheld);
	ibd_evd_unlock(queues->recv.evd);
}

/* Has the oldest unfinished receive come from somebody without a handle? */
static bool ibd_ud_awaits_sender(struct ibd_queue *queue)
{
	lockdep_assert_held(&queue->evd->lock);

	return queue->done != queue->seen && ibd_slot(queue, queue->done)->status == IBD_PENDING;
}

/* Each new sender asks for this again, so one round through the ring is enough. */
static void ibd_ud_name_senders(struct ibd_deferred *deferred)
{
	struct ibd_ud *ud = container_of(deferred, struct ibd_ud, name_senders);
	struct ibd_queue *queue = &ud->queues->recv;

	ibd_evd_lock(queue->evd);
	for (u32 left = queue->depth; left && ibd_ud_awaits_sender(queue); left--) {
		u32 seq = queue->done;
		struct ibd_av av;
		struct ibd_ah *ah;

		memcpy(&av, ibd_buffer(&ud->headers, seq & queue->ring.mask).cpu, sizeof(av));
		ibd_evd_unlock(queue->evd);
		ibd_ah_get(ud, &av, &ah);
		ibd_evd_lock(queue->evd);
		/* A teardown may have flushed it meanwhile. */
		if (queue->done == seq)
			ibd_ud_received(ud, seq, ah);
		ibd_queue_advance(queue);
	}
	ibd_evd_unlock(queue->evd);
}

/* The queues have their rings. Even if this fails, they need ibd_ud_destroy() if they got one. */
u32 ibd_ud_create(struct ibd_queues *queues, struct ibd_object *ep)
{
	struct ibd_ud *ud = kvzalloc(sizeof(*ud), GFP_KERNEL);
	struct ib_device *device = queues->ia->device;

	if (!ud)
		return DAT_OUT_OF(MEMORY);
	ud->queues = queues;
	ud->ep = ep;
	ud->roce = ibd_is_roce(queues->ia->port);
	INIT_LIST_HEAD(&ud->unheld);
	INIT_LIST_HEAD(&ud->retired);
	ibd_deferred_init(&ud->name_senders, ibd_ud_name_senders);
	ibd_deferred_init(&ud->reap, ibd_ahs_reap);
	queues->ud = ud;
	return ibd_buffers_alloc(&ud->headers, device, queues->recv.ring.mask + 1, IBD_GRH_SIZE) &&
	       ibd_buffers_alloc(&ud->excess, device, 1, IBD_LARGEST_DATAGRAM) ?
	       DAT_SUCCESS : DAT_OUT_OF(MEMORY);
}

/* The IA is leaving the adapter, and the queues have no QP. The handles stay valid. */
void ibd_ud_shut_down(struct ibd_ud *ud)
{
	struct ibd_ah *ah;
	int bucket;

	hash_for_each(ud->ahs, bucket, ah, by_av)
		ibd_ah_shut_down(ah);
	ibd_ahs_reap(&ud->reap);
	ibd_buffers_free(&ud->headers);
	ibd_buffers_free(&ud->excess);
}

/* The queues have no QP, so all their sends have finished. */
void ibd_ud_destroy(struct ibd_ud *ud)
{
	struct hlist_node *next;
	struct ibd_ah *ah;
	int bucket;

	hash_for_each_safe(ud->ahs, bucket, next, ah, by_av)
		ibd_ah_retire(ud, ah, true);
	ibd_ud_shut_down(ud);
	ibd_deferred_cancel(ud->queues->ia, &ud->name_senders);
	ibd_deferred_cancel(ud->queues->ia, &ud->reap);
	kvfree(ud);
}
