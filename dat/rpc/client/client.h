/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The client's state.
 *
 * A session has paths. A path that is connected is a link, which has a number, an IA of its own
 * and one queue for each connection. So one abrupt close ends a link from any point, kills all its
 * keys, and waits for nobody else. A fault of any queue ends the whole link.
 *
 * A call is in the session's waiting list, or has a slot. A slot's index is the tag that the
 * service knows the call by. When a link is lost, its slots stay taken until a fence over another
 * has confirmed that nothing from it still runs.
 *
 * The lock order is session->mutex, session->lock, queue->lock. No spinlock is held across a
 * consumer's callback, and a post holds only its queue's.
 */
#ifndef DAT_RPC_CLIENT_H
#define DAT_RPC_CLIENT_H

#include <linux/sched.h>
#include <linux/timer.h>
#include <linux/wait.h>

#include "rpc.h"
#include "trace.h"

struct seq_file;

/* Without RMRs, bulk data is copied through regions that stay open. The first tags have one. */
#define RPC_BOUNCE_TAGS		8

/* A slot is finished when it waits for none of these. */
#define RPC_WAIT_REPLY		BIT(0)
#define RPC_WAIT_SEND		BIT(1)	/* which shows that the bind before it has completed */
#define RPC_WAIT_UNBIND		BIT(2)

struct rpc_slot {
	/*
	 * While the slot has a queue, that one's lock protects all of it. It gets one, and loses
	 * its call, under the session's lock too. Otherwise that alone protects it.
	 */
	struct rpc_queue *queue;
	struct dat_rpc_call *call;	/* NULL once that has been given up */
	struct rpc_call header;		/* as it was sent */
	unsigned int waits;
	bool holds_session;		/* its call was ordered, and has been given up */
	bool timed;			/* its link is lost if it is not finished by the deadline */
	unsigned long deadline;
	u32 lost_link;			/* which awaits a fence, or zero */
	__le64 lost_peer_id;		/* what the service then called the session */
	u32 serial;
	struct scatterlist *sg;
} ____cacheline_aligned_in_smp;

struct rpc_queue {
	spinlock_t lock;		/* for its slots */
	struct rpc_path *path;
	struct rpc_endpoint endpoint;
} ____cacheline_aligned_in_smp;

struct rpc_bounce {
	void *data;
	struct dat_lmr_triplet local;
	u32 key;
};

struct rpc_path {
	/* Fixed. */
	struct list_head link;		/* changed under both the session's mutex and its lock */
	struct dat_rpc_session *session;
	union rpc_address server;
	union rpc_address source;	/* AF_UNSPEC to choose by route */
	u32 flags;
	struct task_struct *thread;	/* connects it, and recovers from its losses */
	wait_queue_head_t wait;
	struct rpc_pool outboxes;	/* one for each tag, and one for a fence */
	struct rpc_queue *queues;

	/* The thread sets these for each link, before that is up. */
	u32 number;
	struct dat_ia *ia;
	struct dat_ia_attr attr;
	struct rpc_limits limits;
	struct rpc_welcome welcome;
	struct dat_rmr **rmrs;		/* one for each tag */
	u32 rmr_pages;			/* zero if the adapter has no RMRs */
	struct rpc_bounce bounces[RPC_BOUNCE_TAGS];

	/* The thread's, about a service that it has found beside the session's. */
	__le64 stranger;
	unsigned long stranger_since;
	bool stranger_is_certain;

	bool forgotten;			/* the link has met a service that does not know us */
	const char *failure;		/* the first reason to give the link up */
	char reason[DAT_END_TEXT_LENGTH];	/* the thread's words for that */

	/* Under the session's lock. */
	bool up;
	bool refused;			/* dat_rpc_connect() need not wait for it */
	u32 calls;			/* slots that it has */
	u32 losses;
	u64 answered;
};

struct dat_rpc_session {
	/* Fixed. */
	struct rpc_end end;
	u64 id;
	dat_rpc_event_fn notify;
	void *context;
	struct rpc_slot *slots;
	struct timer_list timer;	/* looks for overdue calls, while there are any calls */
	wait_queue_head_t wait;		/* for room, the first path, and the last sleeper */
	struct mutex mutex;		/* for adding and removing paths */

	spinlock_t lock;		/* for the rest */
	struct list_head paths;
	struct list_head waiting;
	DECLARE_BITMAP(tags, DAT_RPC_MAX_CREDITS);
	u32 calls;			/* submitted, and not yet done */
	u32 sleepers;			/* threads in dat_rpc_call() */
	u32 holds;			/* slots that hold the session */
	u32 lost;			/* slots that await a fence */
	u32 fence_link;			/* the link that is being fenced */
	struct rpc_path *fence_path;	/* and over which path; NULL if none is */
	u32 links;			/* made so far */
	u32 paths_up;
	unsigned long offline_since;
	struct rpc_limits limits;	/* of the latest link */
	struct rpc_welcome welcome;	/* likewise; its magic is zero before the first */
	int error;			/* of the latest attempt that failed */
	bool timer_armed;
	bool room_wanted;
	bool closing;
};

static inline u32 rpc_tag(const struct dat_rpc_session *session, const struct rpc_slot *slot)
{
	return slot - session->slots;
}

/* Asks the path's thread to end its link. In any context, and under any lock. */
static inline void rpc_path_fail(struct rpc_path *path, const char *why)
{
	if (cmpxchg(&path->failure, NULL, why))
		return;
	trace_dat_rpc_link(path->number, RPC_LINK_LOST);
	wake_up(&path->wait);
}

/* send.c */
bool rpc_call_fits(const struct dat_rpc_call *call, const struct rpc_path *path);
bool rpc_send_call(struct rpc_slot *slot);
void rpc_send_fence(struct rpc_path *path, u32 link);

/* call.c */
void rpc_session_tick(struct timer_list *timer);
void rpc_session_run(struct dat_rpc_session *session, struct list_head *ended)
	__releases(&session->lock);
void rpc_slot_finish(struct rpc_path *path, struct rpc_slot *slot);
bool rpc_fence_answered(struct rpc_path *path, const __le32 *serials);
void rpc_link_closed(struct rpc_path *path);
void rpc_session_abort(struct dat_rpc_session *session);

/* receive.c */
void rpc_queue_upcall(void *context, const struct dat_event *event, bool more);

/* path.c */
struct rpc_path *rpc_path_create(struct dat_rpc_session *session, const union rpc_address *server,
				 const union rpc_address *source, u32 flags);
void rpc_path_destroy(struct rpc_path *path);

/* session.c */
struct dat_rpc_session *rpc_session_of(struct module *owner);
int rpc_sessions_show(struct seq_file *m, void *unused);

#endif /* DAT_RPC_CLIENT_H */
