/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A UD manager serves all IAs that one namespace has open on one port. So a peer that has
 * found it once can reach any of their service points.
 */
#ifndef IBD_CM_UD_MANAGER_H
#define IBD_CM_UD_MANAGER_H

#include <linux/hashtable.h>

#include "cm/ud/qp.h"

/* Somebody who waits for a lookup. The call comes in process context, under no lock. */
struct ibd_waiter {
	struct list_head link;
	void (*done)(struct ibd_waiter *waiter, int err);
};

/* Entries of a cache, the oldest first. */
struct ibd_age_list {
	struct list_head list;
	u32 count;
};

struct ibd_manager {
	struct ibd_cm_qp qp;
	u32 qpn;
	struct net *net;		/* referenced */
	struct list_head link;		/* in port->managers */
	/* Its IAs, exchanges and lookups each have one. So it outlasts its last disconnect. */
	refcount_t refs;
	struct work_struct destroy;
	atomic_t refused;		/* requests that only wait for their release */
	atomic_t holding;		/* releases that keep a QP for a stock peer */

	/* Held while a request is handed to a service point. */
	struct mutex listen_mutex;
	DECLARE_HASHTABLE(sps, 6);

	spinlock_t lock;		/* protects the rest; never taken in an interrupt */
	int users;			/* IAs */
	bool stopped;			/* the adapter is being removed */
	u16 next_port;
	u32 resolving;			/* peers */
	u32 parked;			/* messages that wait for those */
	struct ibd_age_list lingering;	/* exchanges whose conn has been released */
	struct ibd_age_list old_peers;
	struct ibd_age_list old_hosts;
	struct list_head lookups;
	DECLARE_HASHTABLE(peers, 9);
	DECLARE_HASHTABLE(hosts, 9);
	DECLARE_HASHTABLE(exchanges, 11);
};

struct ibd_manager *ibd_manager_of(struct ibd_ia *ia);

static inline struct ibd_manager *ibd_manager_get(struct ibd_manager *manager)
{
	refcount_inc(&manager->refs);
	return manager;
}

static inline void ibd_manager_put(struct ibd_manager *manager)
{
	if (refcount_dec_and_test(&manager->refs))
		queue_work(manager->qp.port->release_wq, &manager->destroy);
}

static inline void ibd_age_list_add(struct ibd_age_list *ages, struct list_head *link)
{
	list_add_tail(link, &ages->list);
	ages->count++;
}

static inline void ibd_age_list_del(struct ibd_age_list *ages, struct list_head *link)
{
	ages->count -= !list_empty(link);
	list_del_init(link);
}

/* @waiters is no longer shared. */
static inline void ibd_waiters_wake(struct list_head *waiters, int err)
{
	struct ibd_waiter *waiter, *next;

	list_for_each_entry_safe(waiter, next, waiters, link) {
		waiter->done(waiter, err);
		cond_resched();
	}
}

#endif /* IBD_CM_UD_MANAGER_H */
