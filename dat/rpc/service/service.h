/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The service's state.
 *
 * A service has a listener for each address, and a peer for each client's session. A peer has one
 * request for each tag, and connections. Each of those has its own PZ, EVD and buffers, so a
 * client can neither reach another's memory nor use up its receives.
 *
 * A connection ends in three steps: its EP is freed, its requests end, and it is freed. A fence is
 * answered when no connection of the fenced link is left.
 *
 * The lock order is service->mutex, peer->lock, conn->lock.
 */
#ifndef DAT_RPC_SERVICE_H
#define DAT_RPC_SERVICE_H

#include <linux/completion.h>
#include <linux/kref.h>
#include <linux/workqueue.h>

#include "rpc.h"

struct seq_file;

struct rpc_listener {
	struct dat_rpc_service *service;
	union rpc_address address;	/* AF_UNSPEC for all */
	struct dat_listener *handle;
};

struct dat_rpc_service {
	struct rpc_end end;
	struct dat_rpc_ops ops;
	void *context;
	u64 id;
	struct rpc_listener listeners[DAT_RPC_MAX_PATHS];
	refcount_t users;		/* the consumer, and each peer */
	struct completion unused;

	struct mutex mutex;		/* for the rest, and held for admit and gone */
	struct list_head peers;
	u32 num_peers;
	u64 peers_made;
};

/* An IA that a listener has opened. */
struct rpc_adapter {
	struct kref kref;		/* the listener's, and one for each connection */
	struct dat_rpc_service *service;
	struct dat_ia_attr attr;
	struct dat_evd *connect_evd;	/* which nobody reads */
	struct completion closed;
};

struct rpc_peer {
	struct dat_rpc_peer public;
	struct list_head link;
	struct dat_rpc_service *service;
	__le64 session;
	u64 id;
	struct rpc_request **requests;
	u32 num_conns;			/* under the service's mutex; counts until the free */

	spinlock_t lock;		/* for the list, and each connection's fence_link */
	struct list_head conns;
};

/* What is next for a request that is ready. */
enum rpc_step {
	RPC_STEP_START,
	RPC_STEP_PULL,
	RPC_STEP_PULLED,
	RPC_STEP_REPLY,
	RPC_STEP_PUSHED,
};

struct rpc_request {
	struct dat_rpc_request public;
	struct rpc_conn *conn;		/* NULL while the tag is free */
	struct rpc_buffer *inbox;	/* which holds its call */
	__le32 serial;			/* of the last call that was started */

	struct list_head link;		/* these three under its connection's lock */
	enum rpc_step step;
	int error;

	struct dat_rpc_bulk bulk;
	dat_rpc_bulk_fn done;
	struct rpc_reply reply;
	void *reply_message;
	struct scatterlist sg[];
};

struct rpc_conn {
	/* Fixed. */
	struct list_head link;
	struct rpc_peer *peer;
	struct rpc_adapter *adapter;
	u32 link_number;
	bool atomic;
	struct sockaddr_storage address;
	struct rpc_limits limits;
	struct rpc_endpoint endpoint;
	struct work_struct run_work;
	struct work_struct stop_work;
	struct work_struct free_work;

	u32 fence_link;			/* which it has been asked to fence, or zero */

	spinlock_t lock;		/* for these; taken in hard interrupts too */
	struct list_head ready;
	struct list_head moving;	/* requests whose bulk data the adapter has */
	u32 requests;
	bool running;			/* somebody is taking the ready requests' steps */
	bool fenced;			/* a fence can be answered */
	bool starting;			/* it is being made, and so cannot be stopped yet */
	bool ending;			/* no request starts any more */
	bool stopped;			/* its EP has been freed */
	bool drained;			/* and its last request has ended */
	const char *fault;		/* the client's mistake that has ended it, if any */

	/* These are the runner's. */
	struct rpc_pool outboxes;
	u32 outbox;			/* the one that is being filled */
	u32 filled;
	bool invalidate;
	u32 invalidate_key;
	unsigned long replies;
};

/* request.c */
extern struct workqueue_struct *rpc_request_wq, *rpc_close_wq;

void rpc_conn_end(struct rpc_conn *conn, const char *fault);
void rpc_conn_stopped(struct rpc_conn *conn);
void rpc_answer_fences(struct rpc_peer *peer);
void rpc_conn_run_work(struct work_struct *work);
void rpc_conn_upcall(void *context, const struct dat_event *event, bool more);

/* conn.c */
void rpc_adapter_put(struct rpc_adapter *adapter);
void rpc_adapter_request(void *context, struct dat_ia *ia, struct dat_cr *cr);

/* service.c */
struct dat_rpc_service *rpc_service_of(struct module *owner);
int rpc_services_show(struct seq_file *m, void *unused);

#endif /* DAT_RPC_SERVICE_H */
