/* SPDX-License-Identifier: GPL-2.0-only */
/* Connections, and the service points and requests that they come from. */
#ifndef IBD_CONN_H
#define IBD_CONN_H

#include "ep.h"

#define IBD_MAX_SINKS		16
#define IBD_SINK_PAGES		64

/* uDAPL starts a consumer's reject with this, and no other reject has it. */
#define IBD_REJECT_MARKER	"\x02\x00\x02\x00"
#define IBD_REJECT_MARKER_SIZE	4

/*
 * A wr_id is a ticket, so that a stale one points at nothing. From the top: the
 * count of work requests so far (16 bits), the slot's sequence number (16), the
 * lane (27), and these. An SRQ's buffers use their address, which is even.
 */
#define IBD_WR_TICKET		BIT(0)
#define IBD_WR_SINK		BIT(1)	/* gives a read sink back */
#define IBD_WR_KIND		GENMASK(4, 2)
#define IBD_WR_SEND		(0 << 2)	/* the last of a request */
#define IBD_WR_RECV		(1 << 2)
#define IBD_WR_PART		(2 << 2)	/* any other of a request */
#define IBD_WR_MARK		(3 << 2)
#define IBD_WR_PING		(4 << 2)
#define IBD_WR_LANE_SHIFT	5
#define IBD_WR_SEQ_SHIFT	32
#define IBD_WR_COUNT_SHIFT	48

static inline u64 ibd_ticket(const struct ibd_lane *lane, u32 kind, u16 seq)
{
	return (u64)seq << IBD_WR_SEQ_SHIFT | lane->ticket | kind;
}

/* Empty transfers of our own, which the consumer never hears of. */
#define IBD_PROBE_MARK		BIT(0)	/* completes after all that is queued */
#define IBD_PROBE_PING		BIT(1)	/* and only once the peer has answered */

/* How far the oldest unsent slot has been turned into work requests. */
struct ibd_cursor {
	struct scatterlist *sg;
	u32 index;
	u32 offset;	/* in that segment */
	u32 total;
};

/* The adapter's send queue. */
struct ibd_sender {
	u16 depth;
	u16 max_inline;

	/* Under ep->lock. */
	u16 num_sinks;
	bool may_add_sinks;
	struct ib_mr **sinks;	/* for iWARP reads, used in turn */
	u32 posted;
	u32 sinks_taken;
	u32 next_sink;
	u16 unsignalled;
	u8 probes;		/* that are wanted */
	struct ibd_cursor cursor;
	u32 ping_seq;
	u32 ping_count;

	/* Under the EVD's lock. The poster reads them, and sets pinging. */
	u32 completed;
	u32 sinks_back;
	bool pinging;
};

/* For a post that goes to the adapter by itself. Their next pointers stay NULL. */
struct ibd_lone_wrs {
	struct ib_rdma_wr rdma;
	struct ib_recv_wr recv;
	const struct ib_send_wr *bad_send;
	const struct ib_recv_wr *bad_recv;
};

enum ibd_phase {
	IBD_RESOLVING,
	IBD_DIALING,	/* iWARP's TCP connect */
	IBD_HANDSHAKE,
	IBD_ESTABLISHED,
};

/* Why a connection ends. With its phase, this gives the event. */
enum ibd_reason {
	IBD_ALIVE,
	IBD_END_LOCAL,
	IBD_END_PEER,
	IBD_END_FAULT,
	IBD_END_TIMEOUT,
	IBD_END_UNREACHABLE,
	IBD_END_REJECTED,	/* by the peer's consumer */
};

/* What a request carries, in either direction. */
struct ibd_hello {
	union ibd_addr local;
	union ibd_addr remote;
	u16 remote_port;
	u8 reads_in;	/* as seen from here */
	u8 reads_out;
	u8 size;
	u8 data[IBD_MAX_PRIVATE];
};

/* A time in jiffies, or zero for never. */
typedef unsigned long ibd_time_t;

/* One attempt to connect, and the connection if it succeeds. */
struct ibd_conn {
	struct ibd_ia *ia;
	struct ibd_ep *ep;		/* NULL in a request; both referenced */
	struct ibd_sender sender;
	struct ibd_lane send_lane;
	struct ibd_lane recv_lane;
	struct ib_qp *qp;
	struct ibd_pz *pz;
	struct ibd_srq *srq;
	struct hlist_node by_qp;
	bool passive;
	bool last_wqe;
	bool overtaken;			/* a message came before ESTABLISHED */
	bool torn_down;			/* by the work, which then does no more */
	atomic_t fault;			/* a reason, from any context */
	const char *qp_error;		/* likewise */

	/* Held for each step of the set-up. None is taken once there is a reason. */
	struct mutex mutex;
	struct rdma_cm_id *id;
	struct ibd_hello hello;
	u8 tos;
	u8 redials;
	bool answer_due;		/* iw_cm keeps the QP until it comes */
	bool abandoned;			/* a request whose sender gave up */

	/* Under ep->lock. */
	u8 phase;
	u8 reason;
	u8 nudges;
	u8 private_size;
	bool may_read;
	bool ping_reads;
	bool doorbell_due;
	struct task_struct *dialer;
	ibd_time_t dial_grace_ends;
	ibd_time_t deadline;		/* to connect, or to close gracefully */
	ibd_time_t notify_at;		/* to stop waiting for the handshake, once overtaken */
	ibd_time_t speak_at;		/* iWARP: the next nudge, or the first send */
	ibd_time_t ping_at;
	ibd_time_t silence_ends;
	u32 progress;
	struct sock *stream;		/* referenced; only on siw */
	u32 stream_start;
	struct ibd_lone_wrs lone;

	struct ibd_sp *sp;		/* referenced, until it is delivered */
	struct list_head arrival;
	struct completion peer_left;	/* rdma_cm has said so */
	struct timer_list timer;
	struct work_struct work;
	struct work_struct dial;
	struct work_struct reap;
};

struct ibd_sp {
	struct ibd_object obj;
	struct ibd_ia *ia;
	struct ibd_evd *evd;
	struct dat_evd *evd_handle;
	struct dat_ep *ep_handle;	/* of an RSP */
	u64 conn_qual;
	enum dat_psp_flags flags;
	bool one_address;
	union ibd_addr address;

	/* Under ia->mutex. */
	struct list_head listeners;
	struct ibd_ep *ep;		/* until an RSP's request takes it */
	bool spent;
};

struct ibd_cr {
	struct ibd_object obj;
	struct ibd_evd *evd;		/* referenced */
	struct ibd_conn *conn;		/* NULL once the adapter has gone */
	struct ibd_ep *ep;
	struct dat_ep *ep_handle;
	struct ibd_hello hello;
	struct ibd_notice notice;
};

static inline ibd_time_t ibd_in(unsigned long delay)
{
	return (jiffies + delay) ?: 1;
}

/* Never early, although the current jiffy is partly over. */
static inline ibd_time_t ibd_in_usecs(u32 usecs)
{
	return ibd_in(usecs_to_jiffies(usecs) + 1);
}

static inline bool ibd_is_due(ibd_time_t time)
{
	return time && time_after_eq(jiffies, time);
}

/* Never zero if the adapter has any, since our pings are reads. */
static inline u8 ibd_read_depth(int wanted, int limit)
{
	return min(max(wanted, 1), limit);
}

/* If not, a request is only going to be flushed, and the adapter may be gone. */
static inline bool ibd_ep_is_live(const struct ibd_ep *ep)
{
	return ep->conn && !ep->conn->reason;
}

/* connect.c */
u32 ibd_ep_check_ready(struct ibd_ep *ep);
u32 ibd_ep_connect(struct dat_object *obj, const struct dat_connect *connect);
u32 ibd_ep_dup_connect(struct dat_object *obj, struct dat_ep *dup_ep,
		       const struct dat_connect *connect);
u32 ibd_ep_disconnect(struct dat_object *obj, enum dat_close_flags flags);

/* cm.c */
int ibd_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);
struct rdma_cm_id *ibd_cm_create_id(struct ibd_conn *conn);
void ibd_cm_resolve(struct ibd_conn *conn);
void ibd_cm_accept(struct ibd_conn *conn, const void *data, u8 size);
void ibd_cm_stop_dial(struct ibd_conn *conn);
void ibd_cm_dial_work(struct work_struct *work);

/* conn.c */
extern struct kmem_cache *ibd_conn_cache;
int ibd_conns_init(void);
void ibd_conns_exit(void);
struct ibd_conn *ibd_conn_alloc(struct ibd_ia *ia);
void ibd_conn_attach(struct ibd_conn *conn, struct ibd_ep *ep,
		     enum dat_ep_state state, u64 local_qual, u64 remote_qual);
void ibd_conn_establish(struct ibd_conn *conn, const void *data, u8 size);
void ibd_conn_close(struct ibd_conn *conn);
void ibd_conn_end(struct ibd_conn *conn, enum ibd_reason reason);
void ibd_conn_fault(struct ibd_conn *conn, enum ibd_reason reason);
void ibd_conn_overtaken(struct ibd_conn *conn);
void ibd_conn_wake_at(struct ibd_conn *conn, ibd_time_t time);
void __ibd_conn_ring_later(struct ibd_conn *conn);
void ibd_conn_restart_keepalive(struct ibd_conn *conn);
void ibd_conn_keep_private(struct ibd_conn *conn, const void *data, u8 size);
void ibd_conn_announce(struct ibd_conn *conn, struct ibd_notice *notice,
		       enum dat_event_number number);

/* The consumer has promised another post, but must not be able to stall this one. */
static inline void ibd_conn_ring_later(struct ibd_conn *conn)
{
	if (unlikely(!conn->doorbell_due))
		__ibd_conn_ring_later(conn);
}

static inline void ibd_conn_kick(struct ibd_conn *conn)
{
	queue_work(ibd_conn_wq, &conn->work);
}

/* qp.c */
u32 ibd_qp_create(struct ibd_conn *conn, struct ibd_ep *ep);
int ibd_qp_init(struct ib_qp *qp, struct rdma_cm_id *id);
int ibd_qp_ready(struct ib_qp *qp, struct rdma_cm_id *id, u8 reads_in, u8 reads_out);
void ibd_qp_destroy(struct ibd_conn *conn);

/* sink.c */
int ibd_sinks_wanted(const struct ibd_ep *ep);
u32 ibd_sinks_create(struct ibd_conn *conn, int count);
void ibd_sinks_destroy(struct ibd_sender *sender);
void ibd_sinks_ask_for_more(struct ibd_conn *conn);
void ibd_sinks_grow(struct ibd_ia *ia);

static inline u32 ibd_sink_pages(const struct ibd_ia *ia)
{
	return min(IBD_SINK_PAGES, ia->limits.pages);
}

/* stream.c */
void ibd_stream_open(struct ibd_conn *conn);
void ibd_stream_close(struct ibd_conn *conn);
void ibd_stream_wake(struct ibd_conn *conn);
bool ibd_stream_peer_has_closed(const struct ibd_conn *conn);
bool ibd_stream_awaits_ack(const struct ibd_conn *conn);
u32 ibd_stream_progress(const struct ibd_conn *conn);
bool ibd_stream_may_be_unread(const struct ibd_conn *conn);

/* issue.c; issue.h has the posts' part */
int ibd_batches_init(void);
void ibd_batches_exit(void);
void ibd_recv_run(struct ibd_ep *ep);
void ibd_send_run(struct ibd_ep *ep);
void ibd_send_probe(struct ibd_ep *ep, u8 probe);
void ibd_send_mark(struct ibd_ep *ep);
bool ibd_send_last_mark(struct ibd_conn *conn, bool always);
void ibd_recv_last_mark(struct ibd_conn *conn);

/* teardown.c */
void ibd_conn_tear_down(struct ibd_conn *conn);
void ibd_conn_reap(struct ibd_conn *conn);
void ibd_conn_reap_work(struct work_struct *work);
void ibd_ep_begin_abort(struct ibd_ep *ep, enum ibd_reason reason);
void ibd_ep_abort(struct ibd_ep *ep, enum ibd_reason reason);

/* sp.c */
struct ibd_sp *ibd_sp_find(struct ibd_ia *ia, u64 conn_qual);
void ibd_sp_shut_down(struct ibd_sp *sp);
void ibd_sp_destroy(struct ibd_sp *sp);
void ibd_sps_refresh(struct ibd_ia *ia);
u32 ibd_psp_create(struct dat_object *obj, struct dat_listen *listen,
		   struct dat_psp **handle);
u32 ibd_psp_query(struct dat_object *obj, struct dat_psp_param *param);
u32 ibd_rsp_create(struct dat_object *obj, struct dat_listen *listen,
		   struct dat_ep *ep, struct dat_rsp **handle);
u32 ibd_rsp_query(struct dat_object *obj, struct dat_rsp_param *param);
u32 ibd_sp_free(struct dat_object *obj);

/* cr.c */
int ibd_cr_arrive(struct ibd_sp *sp, struct rdma_cm_id *id,
		  const struct rdma_conn_param *param);
void ibd_crs_deliver(struct ibd_ia *ia);
void ibd_crs_refuse_queued(struct ibd_evd *evd);
void ibd_cr_shut_down(struct ibd_cr *cr);
void ibd_cr_destroy(struct ibd_cr *cr);
u32 ibd_cr_query(struct dat_object *obj, struct dat_cr_param *param);
u32 ibd_cr_accept(struct dat_object *obj, struct dat_ep *handle,
		  int private_size, const void *private_data);
u32 ibd_cr_reject(struct dat_object *obj, int private_size,
		  const void *private_data);
u32 ibd_cr_handoff(struct dat_object *obj, u64 conn_qual);

#endif /* IBD_CONN_H */
