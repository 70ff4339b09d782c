// SPDX-License-Identifier: GPL-2.0-only
/*
 * Completion queues. They belong to an EVD, and are never resized, since some adapters
 * cannot. Each work queue of a QP reserves room for all that it can complete, so no CQ
 * overflows, and the EVD adds a larger CQ when none of its own has that room.
 *
 * Nothing here polls: that is in queue/, which knows what a completion means.
 */
#include "event/cq.h"

#define IBD_FIRST_CQ	64
#define IBD_CQ_GROWTH	4

/* This runs in a hard interrupt, or inside a post or a poll, so it may take none of our locks. */
static void ibd_cq_interrupt(struct ib_cq *hw, void *context)
{
	struct ibd_cq *cq = context;
	struct ibd_evd *evd = READ_ONCE(cq->evd);

	if (unlikely(!evd))
		return;
	WRITE_ONCE(cq->armed, false);
	if (READ_ONCE(evd->waiters))
		wake_up(&evd->wait);
	else
		ibd_poller_schedule(evd);
}

/*
 * An EVD gets the vector that has the fewest, counting those of all IAs and ports of the adapter.
 * Only an EVD with a CQ counts, since no other takes interrupts.
 */
static void ibd_evd_take_vector(struct ibd_evd *evd, const struct ibd_port *port)
{
	atomic_t *evds = port->vector_evds;
	int best = 0;

	for (int i = 1; i < port->limits.vectors; i++)
		if (atomic_read(&evds[i]) < atomic_read(&evds[best]))
			best = i;
	if (evd->vector == IBD_ANY_VECTOR)
		evd->vector = best;
	atomic_inc(&evds[evd->vector]);
}

/* This drops ia->mutex. */
static struct ibd_cq *ibd_cq_create(struct ibd_evd *evd, int size)
{
	struct ibd_cq *cq = kzalloc(sizeof(*cq), GFP_KERNEL);
	struct ib_cq_init_attr attr = { .cqe = size };
	struct ibd_ia *ia = ibd_ia(&evd->obj);
	bool first = list_empty(&evd->cqs);

	if (!cq)
		return NULL;
	if (first)
		ibd_evd_take_vector(evd, ia->port);
	attr.comp_vector = evd->vector;
	cq->evd = evd;
	cq->size = size;
	kref_init(&cq->kref);
	ibd_claim(&evd->obj);
	ibd_wait_begin(ia);
	cq->hw = ib_create_cq(ia->device, ibd_cq_interrupt, NULL, cq, &attr);
	ibd_wait_end(ia);
	ibd_unclaim(&evd->obj);
	if (IS_ERR(cq->hw)) {
		ibd_dbg("cannot create a CQ of %d entries: %pe", size, cq->hw);
		if (first)
			atomic_dec(&ia->port->vector_evds[evd->vector]);
		kfree(cq);
		return NULL;
	}

	ibd_evd_lock(evd);
	list_add_tail(&cq->link, &evd->cqs);
	if (!ibd_cqs_arm(evd))
		ibd_poller_schedule(evd);
	ibd_evd_unlock(evd);
	return cq;
}

/* Only a holder of ia->mutex reserves, so the room that is found here can only grow. */
static struct ibd_cq *ibd_cq_with_room(struct ibd_evd *evd, int entries)
{
	int size = max(2 * entries, IBD_FIRST_CQ);
	struct ibd_cq *cq;

	list_for_each_entry(cq, &evd->cqs, link) {
		if (cq->size - READ_ONCE(cq->reserved) >= entries)
			return cq;
		size = max(size, cq->size * IBD_CQ_GROWTH);
	}
	return ibd_cq_create(evd, min(size, ibd_ia(&evd->obj)->limits.cq_depth));
}

/* A QP that is going may still have the room of an SRQ that has grown since. */
static struct ibd_cq_reservation *ibd_cq_share_room(struct ibd_evd *evd, int entries,
						    const void *srq)
{
	struct ibd_cq_reservation *reservation, *found = NULL;

	ibd_evd_lock(evd);
	list_for_each_entry(reservation, &evd->shared, link)
		if (reservation->srq == srq && reservation->entries >= entries)
			found = reservation;
	if (found)
		found->users++;
	ibd_evd_unlock(evd);
	return found;
}

static struct ibd_cq_reservation *ibd_cq_reserve(struct ibd_evd *evd, int entries, const void *srq)
{
	struct ibd_cq *cq = ibd_cq_with_room(evd, entries);
	struct ibd_cq_reservation *reservation;

	reservation = cq ? kmalloc(sizeof(*reservation), GFP_KERNEL) : NULL;
	if (!reservation)
		return NULL;
	*reservation = (struct ibd_cq_reservation){
		.cq = cq, .srq = srq, .entries = entries, .users = 1,
	};
	INIT_LIST_HEAD(&reservation->link);

	ibd_evd_lock(evd);
	WRITE_ONCE(cq->reserved, cq->reserved + entries);
	if (srq)
		list_add(&reservation->link, &evd->shared);
	ibd_evd_unlock(evd);
	return reservation;
}

/* Keeps the table at most half full, so that a free index is found at once. */
static bool ibd_cq_users_make_room(struct ibd_evd *evd)
{
	u32 size = max(2 * evd->num_cq_users, 4U);
	struct ibd_cq_user **users;

	if (2 * READ_ONCE(evd->open_cq_users) < evd->num_cq_users)
		return true;
	users = kvcalloc(size, sizeof(*users), GFP_KERNEL);
	if (!users)
		return false;

	ibd_evd_lock(evd);
	if (evd->cq_users)
		memcpy(users, evd->cq_users, evd->num_cq_users * sizeof(*users));
	swap(users, evd->cq_users);
	evd->num_cq_users = size;
	ibd_evd_unlock(evd);
	kvfree(users);
	return true;
}

/*
 * Gives @user room for @entries and an index. It starts out held, and with no queue.
 * This may drop ia->mutex, so the caller has claimed an EP that uses @evd.
 */
u32 ibd_cq_user_open(struct ibd_cq_user *user, struct ibd_evd *evd, int entries, const void *srq)
{
	lockdep_assert_held(&ibd_ia(&evd->obj)->mutex);

	ibd_await_unclaimed(ibd_ia(&evd->obj), &evd->obj, NULL);
	if (!ibd_cq_users_make_room(evd))
		return DAT_OUT_OF(MEMORY);
	user->reservation = ibd_cq_share_room(evd, entries, srq) ?:
			    ibd_cq_reserve(evd, entries, srq);
	if (!user->reservation)
		return DAT_OUT_OF(TEVD);
	user->evd = evd;
	user->held = true;

	ibd_evd_lock(evd);
	while (evd->cq_users[evd->next_cq_user])
		evd->next_cq_user = (evd->next_cq_user + 1) % evd->num_cq_users;
	user->index = evd->next_cq_user;
	evd->cq_users[user->index] = user;
	WRITE_ONCE(evd->open_cq_users, evd->open_cq_users + 1);
	ibd_evd_unlock(evd);
	return DAT_SUCCESS;
}

/* Its last completion must have been polled, since the next user may get its index. */
void ibd_cq_user_close(struct ibd_cq_user *user)
{
	struct ibd_cq_reservation *reservation = user->reservation;
	struct ibd_evd *evd = user->evd;

	if (!reservation)
		return;
	ibd_evd_lock(evd);
	evd->cq_users[user->index] = NULL;
	WRITE_ONCE(evd->open_cq_users, evd->open_cq_users - 1);
	if (!--reservation->users) {
		struct ibd_cq *cq = reservation->cq;

		WRITE_ONCE(cq->reserved, cq->reserved - reservation->entries);
		list_del(&reservation->link);
		kfree(reservation);
	}
	ibd_evd_unlock(evd);
	user->reservation = NULL;
}

static void ibd_cq_free(struct kref *kref)
{
	struct ibd_cq *cq = container_of(kref, struct ibd_cq, kref);

	ib_destroy_cq(cq->hw);
	kfree(cq);
}

void ibd_cq_put(struct ibd_cq *cq)
{
	kref_put(&cq->kref, ibd_cq_free);
}

/* The EVD has no open user and can get none. Afterwards no interrupt of these CQs reaches it. */
void ibd_cqs_destroy(struct ibd_evd *evd)
{
	struct ibd_cq *cq, *next;
	LIST_HEAD(cqs);

	ibd_evd_lock(evd);
	list_splice_init(&evd->cqs, &cqs);
	ibd_evd_unlock(evd);
	if (!list_empty(&cqs))
		atomic_dec(&ibd_ia(&evd->obj)->port->vector_evds[evd->vector]);

	list_for_each_entry_safe(cq, next, &cqs, link) {
		/* A CQ that lives on gets no more entries, but an interrupt may be on its way. */
		if (kref_read(&cq->kref) > 1) {
			WRITE_ONCE(cq->evd, NULL);
			synchronize_rcu();
		}
		ibd_cq_put(cq);
	}
	kvfree(evd->cq_users);
	evd->cq_users = NULL;
}
