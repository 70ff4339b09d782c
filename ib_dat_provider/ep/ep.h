/* SPDX-License-Identifier: GPL-2.0-only */
/* An endpoint. */
#ifndef IBD_EP_EP_H
#define IBD_EP_EP_H

#include "queue/srq.h"

/* The room for private data. A manager says how much of it a consumer may send. */
#define IBD_PRIVATE_ROOM	68

struct ibd_ep {
	struct ibd_object obj;
	struct ibd_queues queues;
	const struct ibd_cm_ops *cm;	/* of its connects; under ia->mutex */

	/* queues.lock protects all the rest. What a modify sets needs ia->mutex too. */
	enum dat_ep_state state;
	u32 conns_ended;
	struct ibd_pz *pz;
	struct ibd_srq *srq;
	struct ibd_evd *connect_evd;
	struct dat_ep_attr attr;
	/* From attr, by operation: the most bytes of a post of one segment. */
	u32 single_max[DAT_DTO_RECEIVE + 1];
	/* The LMR of the last such post, or NULL. The free of any LMR of the PZ clears these. */
	struct ibd_lmr *last_lmrs[DAT_DTO_RECEIVE + 1];
	bool gone;		/* the adapter is */
	u32 keepalive_interval;	/* in microseconds */
	u32 keepalive_timeout;
	struct dat_ep_path path;
	enum dat_end_reason end_reason;	/* of the last conn */
	const char *end_text;		/* or NULL for the usual one */
	union ibd_addr local;
	union ibd_addr remote;
	u64 local_qual;
	u64 remote_qual;
	u8 private_data[IBD_PRIVATE_ROOM];

	/* A connection has at most these two events, so they can never overflow an EVD. */
	struct ibd_event_entry established;
	struct ibd_event_entry ended;
};

void ibd_ep_count_uses(struct ibd_ep *ep, int change);
void ibd_ep_hold(struct ibd_ep *ep, enum dat_ep_state state);
void ibd_ep_let_go(struct ibd_ep *ep);
void ibd_ep_shut_down(struct ibd_ep *ep);
void ibd_ep_destroy(struct ibd_ep *ep);
u32 ibd_ep_query(struct dat_object *obj, struct dat_ep_param *param);
u32 ibd_ep_reset(struct dat_object *obj);
u32 ibd_ep_get_status(struct dat_object *obj, enum dat_ep_state *state,
		      bool *recv_idle, bool *request_idle);
u32 ibd_ep_recv_query(struct dat_object *obj, int *count);
u32 ibd_ep_set_watermark(struct dat_object *obj, int soft, int hard);
u32 ibd_ep_set_path(struct dat_object *obj, const struct dat_ep_path *path);
u32 ibd_ep_get_addresses(struct dat_object *obj, struct sockaddr_storage *local,
			 struct sockaddr_storage *remote);
u32 ibd_ep_check_free(struct ibd_ep *ep);
u32 ibd_ep_free(struct dat_object *obj);

static inline void ibd_ep_lock(struct ibd_ep *ep) __acquires(&ep->queues.lock)
{
	spin_lock_bh(&ep->queues.lock);
}

static inline void ibd_ep_unlock(struct ibd_ep *ep) __releases(&ep->queues.lock)
{
	spin_unlock_bh(&ep->queues.lock);
}

#define ibd_ep_assert_locked(ep)	lockdep_assert_held(&(ep)->queues.lock)

/* Does an RSP or a request have the EP? That changes only under ia->mutex. */
static inline bool ibd_ep_is_held(const struct ibd_ep *ep)
{
	enum dat_ep_state state = READ_ONCE(ep->state);

	return state == DAT_EP_STATE_RESERVED ||
	       state == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING ||
	       state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
}

static inline bool ibd_waits_for_solicited(const struct dat_ep_attr *attr)
{
	return attr->recv_completion_flags == DAT_COMPLETION_SOLICITED_WAIT_FLAG;
}

#endif /* IBD_EP_EP_H */
