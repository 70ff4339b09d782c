/* SPDX-License-Identifier: GPL-2.0-only */
/* EPs and SRQs, and the slots that hold their posts. */
#ifndef IBD_EP_H
#define IBD_EP_H

#include <linux/hashtable.h>

#include "evd.h"
#include "memory.h"

#define IBD_DEFAULT_DTOS	16
#define IBD_DEFAULT_IOV		4
#define IBD_DEFAULT_READS	4

/* Beside enum dat_dto_operation and enum dat_dto_completion_status. */
#define IBD_BIND		8
#define IBD_PENDING		0xff

#define IBD_SLOT_SILENT		BIT(0)	/* no event if it succeeds */
#define IBD_SLOT_QUIET		BIT(1)	/* no upcall if it succeeds */
#define IBD_SLOT_SYNC		BIT(2)	/* an LMR needs DMA syncs */
#define IBD_SLOT_SG		BIT(3)	/* sgl is mapped for DMA */
#define IBD_SLOT_BIND		BIT(4)	/* bind.rmr waits for it */
#define IBD_SLOT_SPLIT		BIT(5)	/* may take several work requests */
#define IBD_SLOT_ATOMIC		BIT(6)
#define IBD_SLOT_VOID		BIT(7)	/* a receive that failed in software */

/*
 * One post, from the call until its event is handed out. The segments are
 * followed by as many pointers to their LMRs.
 */
struct ibd_slot {
	struct ibd_node node;
	struct ibd_queue *queue;
	union dat_context cookie;
	u32 length;
	u32 word;	/* immediate data, or a key to invalidate */
	u16 count;	/* of segments, or of sgl's entries before mapping */
	u8 flags;
	u8 operation;
	/* Work that asks for no completion starts out as a success. */
	u8 status;
	u8 opcode;
	u8 send_flags;
	u8 max_sge;
	union {
		struct {
			u64 remote_addr;
			u32 rkey;
			union {
				struct scatterlist *sgl;
				u64 operands[2];
			};
		};
		struct {
			struct dat_rmr *handle;
			struct ibd_rmr *rmr;
			struct ibd_window *opening;
		} bind;
		struct ibd_srq *srq;
	};
	struct ib_sge sge[];
};

#define IBD_SLOT_SIZE(max_sge) ALIGN(sizeof(struct ibd_slot) +		\
	(max_sge) * (sizeof(struct ib_sge) + sizeof(struct ibd_lmr *)), 8)

static inline struct ibd_lmr **ibd_slot_lmrs(struct ibd_slot *slot)
{
	return (void *)&slot->sge[slot->max_sge];
}

struct ibd_ring {
	void *slots;
	u32 mask;
	u16 stride;
	u16 max_sge;
};

/*
 * One direction of an EP. Sequence numbers run freely:
 *
 *	head	the oldest post whose event has not been handed out
 *	done	the oldest that is unfinished
 *	seen	the adapter has got at least this far
 *	sent	the oldest that the adapter has not been given
 *	tail	the next post
 */
struct ibd_queue {
	/* Changed under both locks. */
	struct ibd_ep *ep;
	struct ibd_evd *evd;
	struct ibd_ring ring;
	u32 depth;
	bool mute;		/* no events: it has no EVD, or is being freed */
	u32 post_flags;		/* that are allowed */

	/* Under ep->lock. NULL while the adapter may not be given work. */
	struct ib_qp *qp;

	struct_group(progress,
		/* Under ep->lock. */
		u32 tail;
		u32 sent;
		u32 unsignalled;	/* posts in a row */

		/* Under evd->lock. The poster also reads head and done. */
		u32 seen;
		u32 done;
		u32 head;
		u32 voids;
		unsigned long completions;
		u64 bytes;
	);
};

static inline struct ibd_slot *ibd_ring_slot(const struct ibd_ring *ring, u32 seq)
{
	return ring->slots + (seq & ring->mask) * ring->stride;
}

static inline struct ibd_slot *ibd_slot(const struct ibd_queue *queue, u32 seq)
{
	return ibd_ring_slot(&queue->ring, seq);
}

static inline bool ibd_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

struct ibd_srq {
	struct ibd_object obj;
	struct ibd_pz *pz;
	int max_iov;
	bool failed;
	atomic_t qps;
	struct ibd_alarm low_alarm;
	struct ibd_alarm failure_alarm;

	/* Under ia->mutex. */
	int users;
	int hw_depth;
	struct ibd_pool pool;

	/* Keeps a new QP out of conns while a dead one may have its address. */
	struct mutex mutex;

	spinlock_t lock;	/* protects the rest */
	struct ib_srq *srq;
	struct list_head spare;
	struct list_head posted;
	int depth;
	int available;
	int outstanding;
	int low_watermark;
	bool low_armed;
	DECLARE_HASHTABLE(conns, 8);
};

struct ibd_ep {
	struct ibd_object obj;

	/* Protects all down to the gap. What modify sets needs ia->mutex too. */
	spinlock_t lock;
	enum dat_ep_state state;
	struct ibd_conn *conn;
	struct ibd_pz *pz;
	struct ibd_queue send;
	struct ibd_queue recv;
	struct ibd_srq *srq;
	struct ibd_evd *connect_evd;
	struct dat_ep_attr attr;
	/* From attr, by operation: the most bytes of a post of one segment. */
	u32 single_max[DAT_DTO_RECEIVE + 1];
	bool gone;		/* the adapter is */
	bool short_of_sinks;	/* its conn has asked for more */
	u32 keepalive_interval;	/* in microseconds */
	u32 keepalive_timeout;
	union ibd_addr local;
	union ibd_addr remote;
	u64 local_qual;
	u64 remote_qual;
	u8 private_data[IBD_MAX_PRIVATE];

	/* Under the receive EVD's lock; set under ep->lock too. -1 is off. */
	u32 soft_mark;
	u32 hard_mark;

	/* Under the receive EVD's lock. */
	u32 buffers;			/* of the SRQ, not yet handed out */
	struct list_head parked;	/* those that may not be queued yet */

	/* The first failure that was not a flush. For debugfs. */
	const char *first_error;

	struct ibd_notice established;
	struct ibd_notice ended;
	struct ibd_alarm soft_alarm;
};

/* By an RSP or a request. That changes only under ia->mutex. */
static inline bool ibd_ep_is_held(const struct ibd_ep *ep)
{
	enum dat_ep_state state = READ_ONCE(ep->state);

	return state == DAT_EP_STATE_RESERVED ||
	       state == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING ||
	       state == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
}

/* Any context. @what is a constant. */
static inline void ibd_ep_note_error(struct ibd_ep *ep, const char *what)
{
	cmpxchg(&ep->first_error, NULL, what);
}

/* ep.c */
void ibd_ep_set_state(struct ibd_ep *ep, enum dat_ep_state state);
u32 ibd_ep_state_error(const struct ibd_ep *ep);
void ibd_ep_hold(struct ibd_ep *ep, enum dat_ep_state state);
void ibd_ep_release(struct ibd_ep *ep);
void ibd_ep_check_marks(struct ibd_ep *ep, u32 held, struct ibd_conn *conn);
void ibd_ep_shut_down(struct ibd_ep *ep);
void ibd_ep_destroy(struct ibd_ep *ep);
u32 ibd_ep_query(struct dat_object *obj, struct dat_ep_param *param);
u32 ibd_ep_reset(struct dat_object *obj);
u32 ibd_ep_get_status(struct dat_object *obj, enum dat_ep_state *state,
		      bool *recv_idle, bool *request_idle);
u32 ibd_ep_recv_query(struct dat_object *obj, int *count);
u32 ibd_ep_set_watermark(struct dat_object *obj, int soft, int hard);
u32 ibd_ep_set_keepalive(struct dat_object *obj, u32 interval, u32 timeout);
u32 ibd_ep_free(struct dat_object *obj);

/* ep_setup.c */
void ibd_ep_default_attr(const struct ibd_ia *ia, struct dat_ep_attr *attr);
u32 ibd_ep_make(struct ibd_ia *ia, const struct dat_ep_links *links,
		const struct dat_ep_attr *attr, struct ibd_ep **made);
void ibd_ep_count_uses(struct ibd_ep *ep, int change);
u32 ibd_ep_create(struct dat_object *obj, const struct dat_ep_links *links,
		  const struct dat_ep_attr *attr, struct dat_ep **handle);
u32 ibd_ep_modify(struct dat_object *obj, u64 mask,
		  const struct dat_ep_param *param);

/* queue.c */
int ibd_rings_init(void);
void ibd_rings_exit(void);
bool ibd_ring_alloc(struct ibd_ring *ring, struct ibd_queue *queue, int depth,
		    int max_sge);
void ibd_ring_free(struct ibd_ring *ring);
u32 ibd_queue_catch_up(struct ibd_queue *queue);
bool ibd_queue_fits(struct ibd_queue *queue, int depth, int max_sge);
void ibd_queue_move(struct ibd_queue *queue, struct ibd_ring *ring, int depth,
		    struct ibd_evd *evd, bool void_all);
void ibd_queue_discard(struct ibd_queue *queue);
void ibd_queue_void(struct ibd_queue *queue, struct ibd_slot *slot);

/* settle.c */
void ibd_settle_lmr(struct ibd_lmr *lmr);
void ibd_settle_rmr(struct ibd_rmr *rmr, struct ibd_ep *ep);

/* recv.c */
u32 ibd_slot_gather(struct ibd_slot *slot, const struct ibd_pz *pz, int count,
		    const struct dat_lmr_triplet *iov);
u32 ibd_post_recv(struct dat_object *obj, int count,
		  const struct dat_lmr_triplet *iov, union dat_context cookie,
		  u32 flags);

/* request.c */
u32 ibd_post_request(struct dat_object *obj, const struct dat_request *request);
u32 ibd_post_single(struct dat_object *obj, enum dat_dto_operation operation,
		    const struct dat_lmr_triplet *iov, union dat_context cookie,
		    const struct dat_rmr_triplet *remote, u32 flags);
u32 ibd_rmr_bind(struct dat_object *obj, struct dat_bind *bind);

/* complete.c */
void ibd_slot_sync(struct ibd_slot *slot, bool for_cpu);
void ibd_queue_advance(struct ibd_queue *queue);
void ibd_queue_flush(struct ibd_queue *queue);
void ibd_lane_release(struct ibd_lane *lane);

static inline enum dma_data_direction ibd_slot_direction(const struct ibd_slot *slot)
{
	return slot->operation == DAT_DTO_RDMA_READ ? DMA_FROM_DEVICE :
						      DMA_TO_DEVICE;
}

/* srq.c */
void ibd_srq_attach(struct ibd_srq *srq, struct ibd_conn *conn);
void ibd_srq_detach(struct ibd_srq *srq, struct ibd_conn *conn);
struct ibd_conn *ibd_srq_consume(struct ibd_slot *buffer, const struct ib_wc *wc);
void ibd_buffer_unpin(struct ibd_slot *buffer);
void ibd_srq_recycle(struct ibd_slot *buffer);
void ibd_srq_shut_down(struct ibd_srq *srq);
void ibd_srq_destroy(struct ibd_srq *srq);
u32 ibd_srq_create(struct dat_object *obj, struct dat_pz *pz,
		   const struct dat_srq_attr *attr, struct dat_srq **handle);
u32 ibd_srq_post_recv(struct dat_object *obj, int count,
		      const struct dat_lmr_triplet *iov, union dat_context cookie);
u32 ibd_srq_query(struct dat_object *obj, struct dat_srq_param *param);
u32 ibd_srq_resize(struct dat_object *obj, int max_recv_dtos);
u32 ibd_srq_set_lw(struct dat_object *obj, int low_watermark);
u32 ibd_srq_free(struct dat_object *obj);

#endif /* IBD_EP_H */
