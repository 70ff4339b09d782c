// SPDX-License-Identifier: GPL-2.0-only
/*
 * A manager's cache of the ways to its peers. Resolving one can take a second, so each has
 * a worker, and one silent host delays no other.
 *
 * Nothing says when a peer gets another link address. So an entry serves new connections
 * only for a while. Those that have it keep it, since their QPs hold the same address.
 */
#include <linux/sched/mm.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "cm/ud/peer.h"

#define IBD_MAX_PEERS		4096
#define IBD_PEER_LIFETIME	(30 * HZ)

static void ibd_peer_free(struct kref *kref)
{
	struct ibd_peer *peer = container_of(kref, struct ibd_peer, kref);

	if (peer->ah) {
		rdma_destroy_ah(peer->ah, RDMA_DESTROY_AH_SLEEPABLE);
		rdma_destroy_ah_attr(&peer->attr);
	}
	kfree(peer);
}

/* This may sleep. */
void ibd_peer_put(void *peer)
{
	if (peer)
		kref_put(&((struct ibd_peer *)peer)->kref, ibd_peer_free);
}

static struct ibd_peer *ibd_peer_lookup(struct ibd_manager *manager, const struct ibd_av *av)
{
	struct ibd_peer *peer;

	lockdep_assert_held(&manager->lock);

	/* A connection's packets must come from the address that they were asked at. */
	hash_for_each_possible(manager->peers, peer, by_av, ibd_av_hash(av))
		if (ibd_av_same(&peer->av, av) && !ibd_is_due(peer->expires) &&
		    (av->lid || ibd_gid_same(&peer->av.local_gid, &av->local_gid)))
			return peer;
	return NULL;
}

/* Returns a peer that is ready, with a reference, or NULL. */
struct ibd_peer *ibd_peer_find(struct ibd_manager *manager, const struct ibd_av *av)
{
	struct ibd_peer *peer;

	spin_lock(&manager->lock);
	peer = ibd_peer_lookup(manager, av);
	if (peer && peer->expires)
		kref_get(&peer->kref);
	else
		peer = NULL;
	spin_unlock(&manager->lock);
	return peer;
}

/* Drops the oldest entries that have expired or are too many, or @all that are ready. */
static void ibd_peers_trim(struct ibd_manager *manager, bool all)
{
	struct ibd_age_list *ages = &manager->old_peers;
	struct ibd_peer *peer;

	do {
		spin_lock(&manager->lock);
		peer = list_first_entry_or_null(&ages->list, struct ibd_peer, by_age);
		if (peer && (all || ibd_is_due(peer->expires) || ages->count > IBD_MAX_PEERS)) {
			hash_del(&peer->by_av);
			ibd_age_list_del(ages, &peer->by_age);
		} else {
			peer = NULL;
		}
		spin_unlock(&manager->lock);
		ibd_peer_put(peer);
	} while (peer);
}

void ibd_peers_forget(struct ibd_manager *manager)
{
	ibd_peers_trim(manager, true);
}

/* Our own address goes into each message, and a stock peer answers to that. */
static int ibd_peer_note_own_port(struct ibd_peer *peer, struct ibd_port *port)
{
	struct ib_port_attr attr;
	int err;

	peer->own_gid = peer->av.local_gid;
	if (ibd_is_roce(port))
		return 0;
	err = ib_query_port(port->device, port->num, &attr);
	if (err)
		return err;
	peer->own_lid = attr.lid | peer->av.path_bits;
	peer->own_mtu = attr.active_mtu;
	return rdma_query_gid(port->device, port->num, 0, &peer->own_gid);
}

static int ibd_peer_make_ready(struct ibd_peer *peer)
{
	struct ibd_manager *manager = peer->manager;
	struct ib_ah *ah;
	int err;

	err = ibd_peer_note_own_port(peer, manager->qp.port) ?:
	      ibd_av_resolve(&peer->av, manager->qp.port, manager->net, &peer->attr);
	if (err)
		return err;
	ah = rdma_create_ah(manager->qp.pd, &peer->attr, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(ah))
		rdma_destroy_ah_attr(&peer->attr);
	else
		peer->ah = ah;
	return PTR_ERR_OR_ZERO(ah);
}

static void ibd_peer_resolve_work(struct work_struct *work)
{
	struct ibd_peer *peer = container_of(work, struct ibd_peer, resolve);
	struct ibd_manager *manager = peer->manager;
	unsigned int noio = memalloc_noio_save();
	int err = ibd_peer_make_ready(peer);
	LIST_HEAD(waiters);

	spin_lock(&manager->lock);
	manager->resolving--;
	list_splice_init(&peer->waiters, &waiters);
	if (err) {
		hash_del(&peer->by_av);
	} else {
		peer->expires = ibd_in(IBD_PEER_LIFETIME);
		ibd_age_list_add(&manager->old_peers, &peer->by_age);
	}
	spin_unlock(&manager->lock);

	if (err)
		ibd_peer_put(peer);
	ibd_waiters_wake(&waiters, err);
	ibd_peers_trim(manager, false);
	ibd_manager_put(manager);
	memalloc_noio_restore(noio);
}

/*
 * Returns -EINPROGRESS if @waiter will be told when to look for the peer again, zero if it is
 * ready now, or an error.
 */
int ibd_peer_resolve(struct ibd_manager *manager, const struct ibd_av *av,
		     struct ibd_waiter *waiter)
{
	struct ibd_peer *peer, *fresh = kzalloc(sizeof(*fresh), GFP_KERNEL);
	int err = -EINPROGRESS;

	if (!fresh)
		return -ENOMEM;
	kref_init(&fresh->kref);
	fresh->manager = manager;
	fresh->av = *av;
	INIT_LIST_HEAD(&fresh->waiters);
	INIT_WORK(&fresh->resolve, ibd_peer_resolve_work);

	spin_lock(&manager->lock);
	peer = ibd_peer_lookup(manager, av);
	/* Strangers must not be able to keep a manager alive that no IA uses. */
	if (!peer && manager->users) {
		swap(peer, fresh);
		hash_add(manager->peers, &peer->by_av, ibd_av_hash(av));
		manager->resolving++;
		ibd_manager_get(manager);
		queue_work(manager->qp.port->connect_wq, &peer->resolve);
	}
	if (!peer)
		err = -ESHUTDOWN;
	else if (peer->expires)
		err = 0;
	else
		list_add_tail(&waiter->link, &peer->waiters);
	spin_unlock(&manager->lock);
	kfree(fresh);
	return err;
}

void ibd_peer_send(struct ibd_peer *peer, const struct ucm_message *message)
{
	kref_get(&peer->kref);
	ibd_cm_qp_send(&peer->manager->qp, peer->ah, peer->av.qpn, message, peer);
}

/* Returns our link's present MTU as an enum ib_mtu. On RoCE it also gives that link's index. */
u8 ibd_peer_own_mtu(const struct ibd_peer *peer, int *ifindex)
{
	struct net_device *link;
	u8 mtu = 0;

	*ifindex = 0;
	if (peer->own_mtu)
		return peer->own_mtu;
	rcu_read_lock();
	link = rdma_read_gid_attr_ndev_rcu(peer->attr.grh.sgid_attr);
	if (!IS_ERR(link)) {
		mtu = iboe_get_mtu(READ_ONCE(link->mtu));
		*ifindex = link->ifindex;
	}
	rcu_read_unlock();
	return mtu ?: IB_MTU_256;
}
