/* SPDX-License-Identifier: GPL-2.0-only */
/* A peer: the resolved way to another manager. */
#ifndef IBD_CM_UD_PEER_H
#define IBD_CM_UD_PEER_H

#include "cm/ud/manager.h"

struct ibd_peer {
	struct kref kref;		/* the cache's, and one for each exchange and send */
	struct ibd_manager *manager;
	struct ibd_av av;

	/* These are constant once it is ready. */
	struct rdma_ah_attr attr;
	struct ib_ah *ah;
	union ib_gid own_gid;
	u16 own_lid;
	u8 own_mtu;			/* on InfiniBand */

	/* Under the manager's lock. */
	struct hlist_node by_av;
	struct list_head by_age;	/* once it is ready */
	ibd_time_t expires;		/* zero until then */
	struct list_head waiters;
	struct work_struct resolve;
};

struct ibd_peer *ibd_peer_find(struct ibd_manager *manager, const struct ibd_av *av);
int ibd_peer_resolve(struct ibd_manager *manager, const struct ibd_av *av,
		     struct ibd_waiter *waiter);
void ibd_peer_put(void *peer);
void ibd_peer_send(struct ibd_peer *peer, const struct ucm_message *message);
u8 ibd_peer_own_mtu(const struct ibd_peer *peer, int *ifindex);
void ibd_peers_forget(struct ibd_manager *manager);

#endif /* IBD_CM_UD_PEER_H */
