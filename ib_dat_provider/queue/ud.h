/* SPDX-License-Identifier: GPL-2.0-only */
/* What the queues of a datagram EP have beyond those of any other, and its address handles. */
#ifndef IBD_QUEUE_UD_H
#define IBD_QUEUE_UD_H

#include <linux/hashtable.h>

#include "core/av.h"
#include "mem/buffers.h"
#include "queue/qp.h"

#define IBD_UD_BATCH		16
#define IBD_LARGEST_DATAGRAM	4096
/* Each receive has these two besides the consumer's: for the GRH, and for what does not fit. */
#define IBD_UD_OWN_SEGMENTS	2

struct ibd_ah {
	struct ibd_object obj;
	struct ibd_queues *queues;	/* valid unless it is gone */
	struct ibd_av av;
	int holds;			/* the consumer's; under ia->mutex */

	/* Under the EP's lock, as is setting obj.dead. */
	struct ib_ah *hw;		/* NULL until the first send has had it resolved */
	u32 mtu;
	u32 last_send;
	bool gone;			/* it has lost its verbs state for good */
	struct ibd_pd *pd;		/* referenced while it is being resolved */
	struct ibd_object *ep;		/* the same */
	const struct net *net;		/* only ever compared */
	struct work_struct resolve;

	/* Under the receive EVD's lock. Adding and removing also take ia->mutex. */
	struct hlist_node by_av;
	struct list_head link;		/* in unheld or in retired, or in neither */
	u32 last_receive;
};

struct ibd_ud {
	struct ibd_queues *queues;
	struct ibd_object *ep;
	bool roce;
	struct ibd_buffers headers;	/* one for each slot of the receive ring */
	struct ibd_buffers excess;	/* one for all, which nobody reads */

	/* Under the EP's lock. */
	u32 given;			/* work requests that the QP has had */
	u32 suspect;			/* the oldest send that the last restart found flushed */
	bool has_suspect;
	struct ib_ud_wr wrs[IBD_UD_BATCH];
	struct ib_sge sges[IBD_MAX_IOV];

	/* Their completions, each under the lock of its queue's EVD. */
	u32 sends_back;
	u32 receives_back;

	struct list_head unheld;	/* handles that only receives have made, the oldest first */
	int num_unheld;
	struct list_head retired;	/* freed handles that a send may still use */
	struct ibd_deferred name_senders;
	struct ibd_deferred reap;
	DECLARE_HASHTABLE(ahs, 10);
};

/* ud_issue.c */
void ibd_ud_send_run(struct ibd_queues *queues);
void ibd_ud_recv_run(struct ibd_queues *queues);
void ibd_ud_fail_culprit(struct ibd_queues *queues);
void ibd_ah_resolve_work(struct work_struct *work);
void ibd_ah_resolve(struct ibd_ah *ah);

/* ud_complete.c */
void ibd_ud_complete(struct ibd_cq_user *user, const struct ib_wc *wc);

/* ah.c */
u32 ibd_ud_create(struct ibd_queues *queues, struct ibd_object *ep);
void ibd_ud_shut_down(struct ibd_ud *ud);
void ibd_ud_destroy(struct ibd_ud *ud);
u32 ibd_ah_hold(struct ibd_ud *ud, const struct ibd_av *av, u32 mtu, struct dat_ib_ah **handle);
void ibd_ah_let_go(struct ibd_ah *ah);

/* The caller holds the receive EVD's lock or ia->mutex. */
static inline struct ibd_ah *ibd_ah_find(struct ibd_ud *ud, const struct ibd_av *av)
{
	struct ibd_ah *ah;

	hash_for_each_possible(ud->ahs, ah, by_av, ibd_av_hash(av))
		if (ibd_av_same(&ah->av, av))
			return ah;
	return NULL;
}

/* Receive number @seq has come from @ah, or from somebody for whom there is no room. */
static inline void ibd_ud_received(struct ibd_ud *ud, u32 seq, struct ibd_ah *ah)
{
	struct ibd_slot *slot = ibd_slot(&ud->queues->recv, seq);

	lockdep_assert_held(&ud->queues->recv.evd->lock);

	slot->status = DAT_DTO_SUCCESS;
	slot->word = ah ? ah->obj.dat.key : 0;
	if (!ah)
		return;
	ah->last_receive = seq;
	if (!list_empty(&ah->link))
		list_move_tail(&ah->link, &ud->unheld);
}

#endif /* IBD_QUEUE_UD_H */
