// SPDX-License-Identifier: GPL-2.0-only
/*
 * The life of a conn, from the attach to the reason for its end.
 *
 * Whatever takes time or comes from the wrong context is left to one work item,
 * which looks at all that is due whenever its timer or anybody else kicks it.
 */
#include <linux/sched/mm.h>

#include "conn.h"
#include "queue/trace.h"

#define IBD_GRACEFUL_LIMIT	(10 * HZ)
#define IBD_HANDSHAKE_GRACE	msecs_to_jiffies(200)
#define IBD_DOORBELL_DELAY	msecs_to_jiffies(4)
/* Twice the longest that TCP delays an acknowledgement. */
#define IBD_SLOWEST_ACK_US	400000

/* iWARP's active side must speak first, or at least have read the reply. */
#define IBD_PASSIVE_SILENCE	msecs_to_jiffies(100)

/*
 * siw sends its reply before it listens to the socket, so a prompt first message
 * may lie unread until more data follows. These are the pauses before that, in ms.
 */
static const u16 ibd_nudges[] = { 5, 40, 320, 2500 };

/* kmalloc would waste over a quarter. */
struct kmem_cache *ibd_conn_cache;

int ibd_conns_init(void)
{
	ibd_conn_cache = KMEM_CACHE(ibd_conn, SLAB_HWCACHE_ALIGN);
	return ibd_conn_cache ? 0 : -ENOMEM;
}

void ibd_conns_exit(void)
{
	kmem_cache_destroy(ibd_conn_cache);
}

/* Under ep->lock. */
void ibd_conn_wake_at(struct ibd_conn *conn, ibd_time_t time)
{
	if (time)
		timer_reduce(&conn->timer, time);
}

void __ibd_conn_ring_later(struct ibd_conn *conn)
{
	conn->doorbell_due = true;
	ibd_conn_wake_at(conn, ibd_in(IBD_DOORBELL_DELAY));
}

/* The first reason counts. From here on, posts wait for the flush. */
void ibd_conn_end(struct ibd_conn *conn, enum ibd_reason reason)
{
	struct ibd_ep *ep = conn->ep;

	lockdep_assert_held(&ep->lock);

	if (conn->reason)
		return;
	WRITE_ONCE(conn->reason, reason);
	ep->send.qp = NULL;
	ep->recv.qp = NULL;
	ibd_conn_kick(conn);
}

/*
 * The same from any context. It waits for ESTABLISHED: a flush can come before
 * the event that says whether the peer rejected, or accepted and then closed.
 */
void ibd_conn_fault(struct ibd_conn *conn, enum ibd_reason reason)
{
	if (!atomic_cmpxchg(&conn->fault, IBD_ALIVE, reason))
		ibd_conn_kick(conn);
}

/*
 * Any context. A message has overtaken the last step of the handshake, which may
 * be lost. The work tells rdma_cm, since ib_cm's locks are not safe in a softirq.
 */
void ibd_conn_overtaken(struct ibd_conn *conn)
{
	if (!conn->passive || conn->ia->iwarp)
		return;
	WRITE_ONCE(conn->overtaken, true);
	ibd_conn_kick(conn);
}

void ibd_conn_restart_keepalive(struct ibd_conn *conn)
{
	u32 interval = conn->ep->keepalive_interval;

	conn->ping_at = interval ? ibd_in_usecs(interval) : 0;
	conn->silence_ends = 0;
	ibd_conn_wake_at(conn, conn->ping_at);
}

static bool ibd_conn_awaits_ping(struct ibd_conn *conn)
{
	/* Pairs with ibd_ping_done(): TCP has the ping before it completes. */
	return conn->sender.probes & IBD_PROBE_PING || smp_load_acquire(&conn->sender.pinging) ||
	       ibd_stream_awaits_ack(conn);
}

static ibd_time_t ibd_conn_patience(struct ibd_conn *conn)
{
	u32 timeout = conn->ep->keepalive_timeout;

	return ibd_in_usecs(conn->stream ? max_t(u32, timeout, IBD_SLOWEST_ACK_US) : timeout);
}

/* A send behind the ping proves nothing: on iWARP, only that TCP took it. */
static u32 ibd_conn_progress(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;
	u32 done = READ_ONCE(ep->send.done);

	if (conn->stream)
		return ibd_stream_progress(conn);
	if (READ_ONCE(conn->sender.pinging) && ibd_before(conn->sender.ping_seq, done))
		done = conn->sender.ping_seq;
	return done + READ_ONCE(ep->recv.completions);
}

static void ibd_conn_check_silence(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;
	bool due = ibd_is_due(conn->silence_ends);

	/* A slow upcall may be keeping the poller from the answer. */
	if (due) {
		ibd_lane_drain(&conn->send_lane);
		ibd_lane_drain(&conn->recv_lane);
	}
	if (!ibd_conn_awaits_ping(conn)) {
		conn->silence_ends = 0;
	} else if (conn->progress != ibd_conn_progress(conn)) {
		conn->progress = ibd_conn_progress(conn);
		conn->silence_ends = ibd_conn_patience(conn);
	} else if (due) {
		ibd_ep_note_error(ep, "no answer to the keepalive");
		ibd_conn_end(conn, IBD_END_FAULT);
	}
}

static void ibd_conn_keep_alive(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;

	if (conn->silence_ends)
		ibd_conn_check_silence(conn);
	if (!ibd_is_due(conn->ping_at))
		return;
	conn->ping_at = ibd_in_usecs(ep->keepalive_interval);
	if (conn->silence_ends)
		return;
	conn->silence_ends = ibd_conn_patience(conn);
	conn->progress = ibd_conn_progress(conn);
	conn->sender.probes |= IBD_PROBE_PING;
}

/* The first words on iWARP. Any message from the peer settles both matters. */
static void ibd_conn_speak(struct ibd_conn *conn)
{
	bool heard = READ_ONCE(conn->ep->recv.completions);

	if (!heard && !ibd_is_due(conn->speak_at))
		return;
	conn->speak_at = 0;
	if (conn->passive) {
		conn->ep->send.qp = conn->qp;
	} else if (!heard) {
		if (conn->sender.posted)
			conn->sender.probes |= IBD_PROBE_MARK;
		if (++conn->nudges < ARRAY_SIZE(ibd_nudges))
			conn->speak_at = ibd_in(msecs_to_jiffies(ibd_nudges[conn->nudges]));
	}
}

/* Returns false, and asks for a kick, unless all requests are done. */
static bool ibd_conn_is_drained(struct ibd_conn *conn)
{
	struct ibd_queue *queue = &conn->ep->send;
	bool drained;

	ibd_evd_lock(queue->evd);
	drained = queue->done == queue->tail && !ibd_conn_awaits_ping(conn);
	if (!drained) {
		conn->send_lane.watched = true;
		ibd_poller_take_over(queue->evd);
	}
	ibd_evd_unlock(queue->evd);
	return drained;
}

/* The last read waits for two nudges, so that it does not meet a prompt reply. */
static bool ibd_conn_may_hang_up(struct ibd_conn *conn)
{
	bool drained = ibd_conn_is_drained(conn);

	if (!conn->stream)
		return drained;
	if (drained && (conn->ping_reads || !conn->may_read || !conn->ep->send.tail ||
			!ibd_stream_may_be_unread(conn)))
		return true;
	if (drained && (conn->nudges >= 2 || !conn->speak_at)) {
		conn->ping_reads = true;
		ibd_send_probe(conn->ep, IBD_PROBE_PING);
	}
	/* Nothing announces an acknowledgement. */
	ibd_conn_wake_at(conn, ibd_in(1));
	return false;
}

/* Starts a graceful disconnect. Under ep->lock. */
void ibd_conn_close(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;

	ibd_ep_set_state(ep, DAT_EP_STATE_DISCONNECT_PENDING);
	conn->deadline = ibd_in(IBD_GRACEFUL_LIMIT);
	/* On iWARP only an answer proves that the peer has it all. */
	if (conn->ia->iwarp && ep->send.tail)
		ibd_send_probe(ep, IBD_PROBE_PING);
	else
		ibd_send_mark(ep);
	ibd_conn_kick(conn);
}

static void ibd_conn_tend(struct ibd_conn *conn)
{
	enum ibd_reason fault = atomic_read(&conn->fault);
	struct ibd_ep *ep = conn->ep;

	if (fault) {
		ibd_conn_end(conn, fault);
		return;
	}
	if (conn->speak_at)
		ibd_conn_speak(conn);
	ibd_conn_keep_alive(conn);
	ibd_send_run(ep);
	if (ep->state == DAT_EP_STATE_DISCONNECT_PENDING &&
	    (ibd_is_due(conn->deadline) || ibd_conn_may_hang_up(conn)))
		ibd_conn_end(conn, IBD_END_LOCAL);
}

static void ibd_conn_tick(struct ibd_conn *conn)
{
	conn->doorbell_due = false;
	ibd_recv_run(conn->ep);

	if (conn->phase == IBD_ESTABLISHED)
		ibd_conn_tend(conn);
	else if (ibd_is_due(conn->deadline))
		ibd_conn_end(conn, conn->phase == IBD_HANDSHAKE ? IBD_END_TIMEOUT :
								  IBD_END_UNREACHABLE);
	ibd_conn_wake_at(conn, conn->deadline);
	ibd_conn_wake_at(conn, conn->speak_at);
	ibd_conn_wake_at(conn, conn->ping_at);
	ibd_conn_wake_at(conn, conn->silence_ends);
}

/*
 * The last step is nearly always just behind the message. If a disconnect meets
 * rdma_notify(), ib_cm goes on repeating its reply, and the id's end waits for that.
 */
static bool ibd_conn_handshake_is_lost(struct ibd_conn *conn)
{
	if (conn->reason || conn->phase != IBD_HANDSHAKE || !READ_ONCE(conn->overtaken))
		return false;
	conn->notify_at = conn->notify_at ?: ibd_in(IBD_HANDSHAKE_GRACE);
	if (ibd_is_due(conn->notify_at))
		return true;
	ibd_conn_wake_at(conn, conn->notify_at);
	return false;
}

static void ibd_conn_work(struct work_struct *work)
{
	struct ibd_conn *conn = container_of(work, struct ibd_conn, work);
	struct ibd_ep *ep = READ_ONCE(conn->ep);
	unsigned int noio;
	bool ending, lost;

	if (!ep || conn->torn_down)
		return;
	if (conn->passive && READ_ONCE(conn->speak_at))
		ibd_stream_wake(conn);
	spin_lock_bh(&ep->lock);
	if (!conn->reason)
		ibd_conn_tick(conn);
	lost = ibd_conn_handshake_is_lost(conn);
	ending = conn->reason;
	spin_unlock_bh(&ep->lock);
	if (lost)
		rdma_notify(conn->id, IB_EVENT_COMM_EST);
	if (!ending)
		return;

	conn->torn_down = true;
	noio = memalloc_noio_save();
	ibd_conn_tear_down(conn);
	memalloc_noio_restore(noio);
}

static void ibd_conn_timer(struct timer_list *timer)
{
	ibd_conn_kick(container_of(timer, struct ibd_conn, timer));
}

/* Under ep->lock. It stays in the EP until that is reset or freed. */
void ibd_conn_keep_private(struct ibd_conn *conn, const void *data, u8 size)
{
	conn->private_size = data ? min_t(u8, size, IBD_MAX_PRIVATE) : 0;
	if (conn->private_size)
		memcpy(conn->ep->private_data, data, conn->private_size);
}

/* Under ep->lock. */
void ibd_conn_announce(struct ibd_conn *conn, struct ibd_notice *notice,
		       enum dat_event_number number)
{
	struct ibd_ep *ep = conn->ep;

	trace_dat_connection_event(ep, number);
	ibd_dbg("EP %#lx: %s", ibd_id(&ep->obj), dat_event_name(number));
	notice->event = (struct dat_event){
		.event_number = number,
		.event_data.connect_event_data = {
			.ep_handle = ibd_handle(&ep->obj),
			.private_data_size = conn->private_size,
			.private_data = conn->private_size ? ep->private_data : NULL,
		},
	};
	conn->private_size = 0;
	if (!ep->obj.dead)
		ibd_notice_post(ep->connect_evd, notice);
}

static void ibd_conn_release_lanes(struct ibd_conn *conn)
{
	struct ibd_ep *ep = conn->ep;

	ibd_evd_lock(ep->send.evd);
	ibd_lane_release(&conn->send_lane);
	ibd_evd_unlock(ep->send.evd);

	ibd_evd_lock(ep->recv.evd);
	ibd_lane_release(&conn->recv_lane);
	if (!ep->srq)
		ibd_ep_check_marks(ep, ep->recv.tail - ep->recv.done, conn);
	if (!ep->send.qp && ep->recv.completions)
		ibd_conn_speak(conn);
	conn->recv_lane.watched = !ep->send.qp;
	ibd_evd_unlock(ep->recv.evd);
}

/* Under ep->lock, so that no post and no completion precedes the event. */
void ibd_conn_establish(struct ibd_conn *conn, const void *data, u8 size)
{
	struct ibd_ep *ep = conn->ep;

	if (conn->reason || conn->phase == IBD_ESTABLISHED)
		return;
	conn->phase = IBD_ESTABLISHED;
	conn->deadline = 0;
	ibd_stream_open(conn);
	/* Elsewhere a write is acknowledged, and rxe cannot repeat an empty read. */
	conn->ping_reads = conn->ia->iwarp && conn->may_read && !conn->stream;
	if (conn->ia->iwarp && conn->passive)
		conn->speak_at = ibd_in(IBD_PASSIVE_SILENCE);
	else
		ep->send.qp = conn->qp;
	if (conn->ia->limits.siw && !conn->passive)
		conn->speak_at = ibd_in(msecs_to_jiffies(ibd_nudges[0]));
	ibd_recv_run(ep);

	ibd_ep_set_state(ep, DAT_EP_STATE_CONNECTED);
	ibd_conn_keep_private(conn, data, size);
	ibd_conn_announce(conn, &ep->established, DAT_CONNECTION_EVENT_ESTABLISHED);
	ibd_conn_release_lanes(conn);

	ibd_conn_wake_at(conn, conn->speak_at);
	ibd_conn_restart_keepalive(conn);
	if (atomic_read(&conn->fault))
		ibd_conn_kick(conn);
}

/* Under ep->lock, once the conn has its QP. No message has left yet. */
void ibd_conn_attach(struct ibd_conn *conn, struct ibd_ep *ep,
		     enum dat_ep_state state, u64 local_qual, u64 remote_qual)
{
	lockdep_assert_held(&ep->lock);

	ibd_get(&ep->obj);
	conn->send_lane.queue = &ep->send;
	conn->recv_lane.queue = &ep->recv;
	WRITE_ONCE(conn->ep, ep);
	ep->conn = conn;
	ep->local = conn->hello.local;
	ep->remote = conn->hello.remote;
	ep->local_qual = local_qual;
	ep->remote_qual = remote_qual;
	WRITE_ONCE(ep->first_error, NULL);
	ibd_ep_set_state(ep, state);
	ibd_conn_wake_at(conn, conn->deadline);
}

/* It ends with ibd_conn_reap(), and the IA's close waits for that. */
struct ibd_conn *ibd_conn_alloc(struct ibd_ia *ia)
{
	struct ibd_conn *conn = kmem_cache_zalloc(ibd_conn_cache, GFP_KERNEL);

	if (!conn)
		return NULL;
	conn->ia = ia;
	conn->send_lane.conn = conn;
	conn->recv_lane.conn = conn;
	mutex_init(&conn->mutex);
	init_completion(&conn->peer_left);
	timer_setup(&conn->timer, ibd_conn_timer, 0);
	INIT_WORK(&conn->work, ibd_conn_work);
	INIT_WORK(&conn->dial, ibd_cm_dial_work);
	INIT_WORK(&conn->reap, ibd_conn_reap_work);
	ibd_get(&ia->obj);
	atomic_inc(&ia->conns);
	return conn;
}
