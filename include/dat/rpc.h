/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The call layer, dat_rpc.ko: calls with replies, over connections that it keeps up.
 *
 * A client opens a session and submits calls. A service listens, and gets each call as a
 * request. A call has a small message, a small reply, and perhaps bulk data in one direction.
 *
 * Unlike DAT's handles, sessions, services and requests are pointers, and must not be used
 * after their end. A later release may add members to a structure and values to an enum, so zero
 * what you do not set, and ignore events that you do not know.
 *
 * Nothing is encrypted, and only the service's admit callback authenticates.
 */
#ifndef _DAT_RPC_H
#define _DAT_RPC_H

#include <linux/err.h>
#include <linux/list.h>
#include <linux/module.h>
#include <linux/scatterlist.h>
#include <linux/socket.h>

#define DAT_RPC_MAX_PATHS	8	/* of a session; also addresses of a service */
#define DAT_RPC_MAX_QUEUES	64
#define DAT_RPC_MAX_CREDITS	256
#define DAT_RPC_MAX_MESSAGE	4096
#define DAT_RPC_MAX_INLINE	32768
#define DAT_RPC_MAX_BULK	2097152
#define DAT_RPC_TOKEN_SIZE	24

struct dat_rpc_service;
struct dat_rpc_session;
struct net;

/* Only the port is required. For the rest, zero means the default in brackets. */
struct dat_rpc_params {
	u32 port;
	u32 service;		/* any number; the ends must have the same */
	u32 version;		/* likewise */

	/* On each path the ends agree on the smaller of these, within their adapters' limits. */
	u32 credits;		/* calls under way in a session [64] */
	u32 queues;		/* connections on each path [one for each CPU, up to 16] */
	u32 max_message;	/* bytes of a message, and of a reply [256] */
	u32 max_inline;		/* bulk data up to this size is copied, not opened [4096] */
	u32 max_bulk;		/* a multiple of 1,024 [1 MiB] */

	u32 keepalive_ms;	/* a path that is silent for so long is lost [10,000] */

	/* For a client. */
	u32 call_timeout_ms;	/* from the submit until a call is given up [60,000] */
	u32 attempt_timeout_ms;	/* a path that leaves a call unanswered so long is lost [never] */
	u32 offline_timeout_ms;	/* after so long with no path, calls fail at once [never] */
	u32 reconnect_ms;	/* the pause between attempts to connect a path [500] */

	/* For a service. */
	u32 max_clients;	/* sessions at one time [256] */

	/*
	 * Shown to the other end. A service's admit callback sees the client's. A client refuses
	 * a service whose token is no longer what it was at the first connect.
	 */
	u8 token[DAT_RPC_TOKEN_SIZE];

	struct net *net;	/* NULL for init_net; the layer holds a reference */
};

/*
 * Memory for bulk data: either kmalloc or vmalloc memory, or an unmapped scatterlist that
 * breaks only between pages. The list itself is only read, so several calls may share it.
 * Data that is within a page of the agreed max_bulk may have to start at a page boundary.
 */
struct dat_rpc_bulk {
	void *data;
	struct scatterlist *sg;	/* used if data is NULL; it may be longer than length */
	u32 length;
};

enum dat_rpc_outcome {
	DAT_RPC_ANSWERED	= 0,
	DAT_RPC_NEVER_RAN	= 1,	/* and never will */
	DAT_RPC_MAY_HAVE_RUN	= 2,	/* and may still be running */
};

/* Flags of a call. */
#define DAT_RPC_SEND_BULK	BIT(0)	/* the bulk data goes to the service, not from it */
#define DAT_RPC_IDEMPOTENT	BIT(1)	/* after a loss, send it again even if it may have run */
#define DAT_RPC_ORDERED		BIT(2)	/* if it is given up, send no other while it may run */

/* The call and all that it points to are the layer's from the submit until done is called. */
struct dat_rpc_call {
	const void *message;
	u32 message_length;
	u32 reply_room;
	void *reply;
	struct dat_rpc_bulk bulk;
	u32 flags;
	u32 timeout_ms;		/* zero for the session's */
	/* In softirq context, or with softirqs off. It may submit, and free the call. */
	void (*done)(struct dat_rpc_call *call);

	/* Set for done. */
	enum dat_rpc_outcome outcome;
	int error;		/* zero, or an errno of dat_rpc_call() */
	u32 status;		/* the service's, if it has answered */
	u32 reply_length;
	u32 bulk_received;	/* bytes from the service */

	/* private: */
	struct list_head link;
	unsigned long deadline;
	void *waiter;
	bool cancelled;
};

enum dat_rpc_change {
	DAT_RPC_PATH_UP		= 0,
	DAT_RPC_PATH_DOWN	= 1,	/* it was lost, or an attempt to connect has failed */
	DAT_RPC_ROOM		= 2,	/* a call has ended since a submit gave -EAGAIN */
};

struct dat_rpc_event {
	enum dat_rpc_change change;
	const struct sockaddr *server;	/* of the path; NULL with DAT_RPC_ROOM */
	const struct sockaddr *source;	/* likewise, and NULL if the route chooses it */
	bool forgotten;			/* with DAT_RPC_PATH_UP: the service has admitted us anew */
	int error;			/* these two with DAT_RPC_PATH_DOWN */
	const char *reason;		/* for a person */
};

/* It must not sleep. It may submit, but only once dat_rpc_connect() has returned. */
typedef void (*dat_rpc_event_fn)(void *context, const struct dat_rpc_event *event);

struct dat_rpc_session *__dat_rpc_connect(const char *servers, const struct dat_rpc_params *params,
					  dat_rpc_event_fn notify, void *context,
					  struct module *owner, const char *name);

/**
 * dat_rpc_connect() - open a session, and wait until one of its paths is up
 * @servers: IPv4 or IPv6 addresses of one service, with commas between; each is a path. With
 *	"ud:" before the first, all paths connect through the UD connection manager.
 * @params: copied
 * @notify: hears of paths and of room; may be NULL. The layer logs the paths' changes itself.
 * @context: passed to @notify
 *
 * The layer connects each path again whenever it is lost, until the close.
 *
 * Context: Process context. May sleep, killably.
 * Return: the session, or an ERR_PTR() with its cause in the log: -EINVAL; -ENOMEM; -EINTR; or,
 * once every path has failed, the last one's error. That is -ECONNREFUSED if nobody has listened
 * at four attempts, -EPROTONOSUPPORT for another service or version, -EACCES if admit has
 * refused, -EUSERS if the service is full, -ENOBUFS if it is out of memory, -EHOSTUNREACH, or
 * another errno.
 */
static inline struct dat_rpc_session *
dat_rpc_connect(const char *servers, const struct dat_rpc_params *params,
		dat_rpc_event_fn notify, void *context)
{
	return __dat_rpc_connect(servers, params, notify, context, THIS_MODULE, KBUILD_MODNAME);
}

/**
 * dat_rpc_query() - report what the ends have agreed on
 * @session: the session
 * @params: returns the limits of the path that came up last, and the service's token
 *
 * Context: Process or softirq context.
 */
void dat_rpc_query(struct dat_rpc_session *session, struct dat_rpc_params *params);

/**
 * dat_rpc_submit() - start a call
 * @session: the session
 * @call: the call, with its done callback
 *
 * If this succeeds, done is called exactly once, perhaps before this returns but never from it.
 * That is within its timeout, a tenth of a second and the bound of dat_ia_close(). By then no
 * adapter can touch the call's memory, unless a service on siw has replied in the middle of its
 * own read. A call waits for a path if there is none.
 *
 * Context: Process or softirq context. Never sleeps or allocates.
 * Return: zero; -EAGAIN if all credits are in use; -EMSGSIZE if no path that is up can carry it;
 * -EINVAL; -ENOTCONN after the offline timeout; -ESHUTDOWN during the close.
 */
int dat_rpc_submit(struct dat_rpc_session *session, struct dat_rpc_call *call);

/**
 * dat_rpc_call() - wait for a credit, make a call, and wait for its end
 * @session: the session
 * @call: the call, whose done callback is not used. Its outcome is set in every case.
 *
 * The message and the reply are copied, so they may be on the stack.
 *
 * Context: Process context. Sleeps; a fatal signal cancels the call.
 * Return: zero if it was answered; an error of dat_rpc_submit() other than -EAGAIN; -ETIMEDOUT;
 * -ECANCELED; -ECONNRESET if it is not idempotent and its path was lost; -EOVERFLOW if it was
 * answered, but only the status fitted.
 */
int dat_rpc_call(struct dat_rpc_session *session, struct dat_rpc_call *call);

/**
 * dat_rpc_cancel() - make a call end soon
 * @session: the session
 * @call: a call that has been submitted; harmless if it has ended, unless it has been freed
 *
 * It ends with -ECANCELED as if its timeout had passed, unless its answer comes first. Either
 * closes its path if its bulk data is open to the service, or if the service has still not
 * answered after another call_timeout_ms.
 *
 * Context: Process or softirq context.
 */
void dat_rpc_cancel(struct dat_rpc_session *session, struct dat_rpc_call *call);

/* A flag of a path: use it only while no other kind is up. */
#define DAT_RPC_STANDBY		BIT(0)

/**
 * dat_rpc_add_path() - add a path, which connects in the background
 * @session: the session
 * @server: an address of the same service
 * @source: the address to connect from, or NULL to choose by route
 * @flags: zero or DAT_RPC_STANDBY
 *
 * Context: Process context. May sleep.
 * Return: zero; -EINVAL; -EEXIST; -ENOSPC over DAT_RPC_MAX_PATHS; -ENOMEM.
 */
int dat_rpc_add_path(struct dat_rpc_session *session, const char *server, const char *source,
		     u32 flags);

/**
 * dat_rpc_remove_path() - remove a path, after a second's wait for its calls
 * @session: the session
 * @server: as the path was added
 * @source: likewise
 *
 * Context: Process context. May sleep.
 * Return: zero; -EINVAL; -ENOENT.
 */
int dat_rpc_remove_path(struct dat_rpc_session *session, const char *server, const char *source);

/**
 * dat_rpc_close() - end a session, and its calls with -ESHUTDOWN
 * @session: the session
 *
 * Afterwards no callback runs. Other threads may be waiting in dat_rpc_call(), but only a
 * callback may begin to use the session now. A module's sessions are closed when it unloads.
 *
 * Context: Process context. May sleep.
 */
void dat_rpc_close(struct dat_rpc_session *session);

/* A client's session as its service sees it. It lasts while it has a connection or a request. */
struct dat_rpc_peer {
	struct sockaddr_storage address;	/* of its first connection */
	u8 token[DAT_RPC_TOKEN_SIZE];
	u32 credits;
	void *context;		/* the consumer's; at first the service's context */
};

/* It is the consumer's from the request callback until dat_rpc_reply(), which it must call. */
struct dat_rpc_request {
	struct dat_rpc_peer *peer;
	u32 tag;		/* less than peer->credits, and unique among its requests */
	u32 message_length;
	const void *message;	/* aligned to 8 bytes, and not yet checked by anybody */
	u32 reply_room;
	u32 bulk_length;	/* bytes that can be pulled */
	u32 bulk_room;		/* bytes that can go with the reply */
	void *context;		/* the consumer's; at first NULL */
};

/* The adapter no longer touches the bulk memory. error is zero, or a negative errno. */
typedef void (*dat_rpc_bulk_fn)(struct dat_rpc_request *request, int error);

/*
 * The callbacks run in process context, and may sleep. Only request is required. Those of
 * requests and of their bulk data run one at a time for each connection, whose replies wait
 * meanwhile. So leave a long wait to a work item, and reply from there.
 */
struct dat_rpc_ops {
	/* Zero admits a new client, and an errno refuses it. It never overlaps gone. */
	int (*admit)(struct dat_rpc_peer *peer);
	void (*request)(struct dat_rpc_request *request);
	/* The last request of a client that was admitted has ended. */
	void (*gone)(struct dat_rpc_peer *peer);
	/* The request and bulk callbacks never sleep. They then run in softirq context, sooner. */
	bool atomic;
};

struct dat_rpc_service *__dat_rpc_listen(const char *addresses, const struct dat_rpc_params *params,
					 const struct dat_rpc_ops *ops, void *context,
					 struct module *owner, const char *name);

/**
 * dat_rpc_listen() - start a service
 * @addresses: IPv4 or IPv6 addresses, with commas between; NULL, 0.0.0.0 or :: for all. With
 *	"ud:" before the first, it listens through the UD connection manager instead of rdma_cm.
 * @params: copied
 * @ops: copied; callbacks may come before this returns
 * @context: the first value of each peer's context
 *
 * It listens on each address whenever an adapter has that and the port is free, and logs when.
 *
 * Context: Process context. May sleep.
 * Return: the service, or an ERR_PTR() of -EINVAL, with its cause in the log, or of -ENOMEM.
 */
static inline struct dat_rpc_service *
dat_rpc_listen(const char *addresses, const struct dat_rpc_params *params,
	       const struct dat_rpc_ops *ops, void *context)
{
	return __dat_rpc_listen(addresses, params, ops, context, THIS_MODULE, KBUILD_MODNAME);
}

/**
 * dat_rpc_pull() - fetch a request's bulk data
 * @request: the request, which may be replied to only in @done or after it
 * @to: where to put it; copied. If it is shorter than the data, it gets the start.
 * @done: called once, never from this call; with -ECONNRESET if the connection is lost, and
 *	with -EINVAL if @to is longer than the data or has a gap
 *
 * Context: Any context.
 */
void dat_rpc_pull(struct dat_rpc_request *request, const struct dat_rpc_bulk *to,
		  dat_rpc_bulk_fn done);

/**
 * dat_rpc_reply() - answer a request, and give it back
 * @request: the request
 * @status: for the client; any number
 * @message: copied; may be NULL
 * @length: its length
 *
 * If the answer exceeds the client's room, that gets the status alone, and -EOVERFLOW.
 *
 * Context: Any context.
 */
void dat_rpc_reply(struct dat_rpc_request *request, u32 status, const void *message, u32 length);

/**
 * dat_rpc_reply_bulk() - the same, with bulk data
 * @request: as for dat_rpc_reply()
 * @status: as for dat_rpc_reply()
 * @message: as for dat_rpc_reply()
 * @length: as for dat_rpc_reply()
 * @from: the data, which must stay as it is until @done; the structure is copied
 * @done: called once, never from this call, and is the last to see @request. It may be NULL if
 *	the data outlasts the request's tag, which is not used again before.
 *
 * Context: Any context.
 */
void dat_rpc_reply_bulk(struct dat_rpc_request *request, u32 status, const void *message,
			u32 length, const struct dat_rpc_bulk *from, dat_rpc_bulk_fn done);

/**
 * dat_rpc_unlisten() - end a service and its connections
 * @service: the service
 *
 * It waits until every request that the consumer has is replied to. Afterwards no callback runs.
 * A module's services are ended when it unloads.
 *
 * Context: Process context, but none of its callbacks. May sleep.
 */
void dat_rpc_unlisten(struct dat_rpc_service *service);

#endif /* _DAT_RPC_H */
