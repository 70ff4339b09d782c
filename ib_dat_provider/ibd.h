/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Ports, IAs, and what all objects have in common.
 *
 * Locks nest in this order:
 *
 *	ibd_ports_mutex		RTNL nests inside it
 *	port->mutex
 *	ia->mutex		every call that sleeps
 *	rdma_cm's handler lock
 *	conn->mutex		one step of setting a connection up
 *	srq->mutex
 *	ep->lock		posting, and the EP's state
 *	evd->lock		polling and events; never two at once
 *	srq->lock, rmr->lock, lmr->lock
 *	ia->lock
 *
 * Nobody waits for an upcall with a lock held, and neither a teardown nor an
 * rdma_cm handler waits for ia->mutex. So a call may wait for those under it.
 */
#ifndef IBD_H
#define IBD_H

#undef pr_fmt
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/in.h>
#include <linux/in6.h>
#include <linux/mutex.h>
#include <linux/ratelimit.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>
#include <dat/provider.h>
#include <dat_compat.h>

/* What an rdma_cm request holds on InfiniBand. */
#define IBD_MAX_PRIVATE		56
#define IBD_MAX_IOV		32
#define IBD_MAX_SG		1024
#define IBD_MAX_DTOS		8192
#define IBD_MAX_QLEN		65536
#define IBD_MAX_PAGES		65536
#define IBD_QOS_ALL	(DAT_QOS_HIGH_THROUGHPUT | DAT_QOS_LOW_LATENCY | \
			 DAT_QOS_ECONOMY | DAT_QOS_PREMIUM)

#define IBD_NUM_TYPES		(DAT_HANDLE_TYPE_SRQ + 1)

struct ibd_evd;

union ibd_addr {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
};

/* The first member of whatever has a handle. Freed after a grace period. */
struct ibd_object {
	struct dat_object dat;
	/* Set under ia->mutex, and under the object's spinlock if it has one. */
	bool dead;
	struct list_head link;	/* in ia->objects[] */
	struct rcu_head rcu;
};

#define ibd_of(kind, dat_object) \
	container_of(dat_object, struct ibd_##kind, obj.dat)

#define ibd_for_each(pos, ia, type) \
	list_for_each_entry(pos, &(ia)->objects[DAT_HANDLE_TYPE_##type], obj.link)

#define ibd_for_each_safe(pos, next, ia, type)				\
	list_for_each_entry_safe(pos, next,				\
				 &(ia)->objects[DAT_HANDLE_TYPE_##type], obj.link)

/* Fixed when the port is added. */
struct ibd_limits {
	u64 message;
	int dtos;
	int iov;
	int read_sge;
	int reads_in;
	int reads_out;
	int pages;	/* of one MR */
	int srq_depth;	/* zero without SRQs */
	int qp_depth;
	int cq_depth;
	int vectors;
	u32 extensions;
	enum dat_transport transport;
	bool virt_dma;
	bool rxe;	/* these two have faults that we work around */
	bool siw;
};

/* One IA name. Its open IAs keep it allocated after the device has gone. */
struct ibd_port {
	struct dat_provider provider;
	struct kref kref;
	struct ib_device *device;
	u32 num;
	struct ibd_limits limits;
	struct ib_event_handler events;
	bool fatal;	/* written by the event handler */
	atomic_t listeners_lag;

	/* Under ibd_ports_mutex. */
	struct list_head link;
	struct dentry *debugfs;
	u32 told_addresses;
	bool link_up;	/* also read without it */
	bool gone;

	struct mutex mutex;	/* protects ias */
	struct list_head ias;
};

enum ibd_node_kind {
	IBD_NODE_SLOT,		/* a completion, in its queue's ring */
	IBD_NODE_BUFFER,	/* a completion, in an SRQ's buffer */
	IBD_NODE_RESERVED,	/* a notice that is part of its object */
	IBD_NODE_REQUEST,	/* the same, but it counts against the qlen */
	IBD_NODE_POOLED,	/* a notice from the EVD's pool; counts too */
};

/* A place in an EVD's queue. */
struct ibd_node {
	struct list_head link;
	u8 kind;
	bool quiet;	/* makes no upcall by itself */
};

/* Any event but a completion. Its link is empty while it is not queued. */
struct ibd_notice {
	struct ibd_node node;
	struct dat_event event;
};

/* An async event that can be raised under any lock. The IA's work posts it. */
struct ibd_alarm {
	struct list_head link;
	struct ibd_object *obj;
	enum dat_event_number number;
	int reason;
	unsigned int count;
};

/* Elements that start with a struct ibd_node, and never move. */
struct ibd_pool {
	struct list_head chunks;
	int size;
};

enum ibd_chore {
	IBD_CHORE_RMRS,
	IBD_CHORE_LISTENERS,
	IBD_CHORE_SINKS,
};

struct ibd_ia {
	struct ibd_object obj;		/* its link is in port->ias */
	struct ibd_port *port;
	struct ib_device *device;	/* dangles once the IA is shut down */
	struct ibd_limits limits;
	bool iwarp;			/* the real transport */
	bool sinks;			/* iWARP's rule for reads, real or forced */
	bool gone;			/* set just before the shutdown */
	int max_objects;
	union ibd_addr address;
	struct dat_ia_attr attr;
	char owner[MODULE_NAME_LEN];
	/* Its own, so that one consumer's troubles do not hide another's. */
	struct ratelimit_state log_limit;

	struct ibd_evd *async;		/* may be another IA's */
	struct dat_evd *async_handle;	/* as the consumer knows it */
	struct ibd_evd *hidden;		/* stands in for a null DTO EVD */
	struct ibd_notice last_words;

	/* Every call that sleeps. Protects the lists and every count of users. */
	struct mutex mutex;
	struct list_head objects[IBD_NUM_TYPES];
	int counts[IBD_NUM_TYPES];
	struct list_head dma_maps;
	unsigned int next_vector;

	struct xarray windows;		/* of RMRs, by the index in their key */
	atomic_t conns;			/* that still have an rdma_cm id */
	atomic_t evds;			/* that may still make an upcall */
	wait_queue_head_t wait;		/* for those two, and for teardowns */

	/* Takes ia->mutex for those who cannot. Holds a reference if queued. */
	struct work_struct work;
	unsigned long chores;
	spinlock_t lock;		/* protects the rest; any context */
	struct list_head alarms;
	struct list_head arrivals;
	int num_arrivals;
};

static inline struct ibd_ia *ibd_ia(const struct ibd_object *obj)
{
	return ibd_of(ia, obj->dat.parent);
}

static inline void *ibd_handle(const struct ibd_object *obj)
{
	return obj ? obj->dat.handle : NULL;
}

/* A handle as a number, for logs and traces. */
static inline unsigned long ibd_id(const struct ibd_object *obj)
{
	return (unsigned long)obj->dat.handle;
}

static inline void ibd_get(struct ibd_object *obj)
{
	dat_object_get(&obj->dat);
}

static inline void ibd_put(struct ibd_object *obj)
{
	dat_object_put(&obj->dat);
}

/* Has another thread freed the object? Under the lock that guards it. */
static inline u32 ibd_check_alive(const struct ibd_object *obj)
{
	return obj->dead ? dat_bad_handle(obj->dat.type) : DAT_SUCCESS;
}

/* The same for a call that needs the adapter. Under ia->mutex. */
static inline u32 ibd_check_usable(struct ibd_ia *ia, const struct ibd_object *obj)
{
	return ibd_check_alive(obj) ?:
	       READ_ONCE(ia->gone) ? DAT_ERR_ADAPTER_GONE : DAT_SUCCESS;
}

/* main.c */
extern bool ibd_debug;
extern bool ibd_force_iwarp;
extern unsigned int ibd_max_objects;
extern const struct dat_ops ibd_ops;
extern struct workqueue_struct *ibd_wq;
extern struct workqueue_struct *ibd_upcall_wq;
extern struct workqueue_struct *ibd_conn_wq;
extern struct workqueue_struct *ibd_dial_wq;
extern struct workqueue_struct *ibd_reap_wq;

#define ibd_dbg(fmt, ...) do {						\
	if (unlikely(ibd_debug))					\
		pr_info(fmt "\n", ##__VA_ARGS__);			\
} while (0)

u32 ibd_call_in_worker(u32 (*fn)(void *arg), void *arg);

/* port.c */
int ibd_ports_init(void);
void ibd_ports_exit(void);
void ibd_ports_recheck(unsigned long delay);
void ibd_port_retry_listeners(struct ibd_port *port);
void ibd_port_put(struct ibd_port *port);
bool ibd_port_name(struct ib_device *device, u32 num, char *name,
		   enum dat_transport *transport);
u32 ibd_ia_status(struct dat_provider *provider, struct dat_ia_status *status,
		  struct sockaddr_storage *addresses, int max);

/* address.c */
int ibd_addresses_init(void);
void ibd_addresses_exit(void);
void ibd_addresses_changed(void);
int ibd_port_addresses(struct ibd_port *port, union ibd_addr **list);
u32 ibd_port_first_address(struct ibd_port *port, union ibd_addr *first);
u32 ibd_pick_source(struct ibd_port *port, const struct sockaddr *wanted,
		    union ibd_addr *remote, union ibd_addr *source);
void ibd_addr_copy(union ibd_addr *to, const void *from);
const union ibd_addr *ibd_addr_find(const union ibd_addr *list, int count,
				    const union ibd_addr *addr);
bool ibd_addr_same(const union ibd_addr *a, const union ibd_addr *b);

/* The port is at the same place in both families. */
static inline u16 ibd_addr_port(const union ibd_addr *addr)
{
	return ntohs(addr->in.sin_port);
}

static inline void ibd_addr_set_port(union ibd_addr *addr, u16 port)
{
	addr->in.sin_port = htons(port);
}

/* Large qualifiers fold as they do in uDAPL, so that the two can connect. */
static inline u16 ibd_qual_to_port(u64 qual)
{
	return qual > U16_MAX ? do_div(qual, 32001) + 33534 : qual;
}

static inline bool ibd_id_is_on(const struct rdma_cm_id *id,
				const struct ibd_port *port)
{
	return id->device == port->device && id->port_num == port->num;
}

/* route.c */
u32 ibd_route_resolve(struct dat_route_query *query);

/* ia.c */
u32 ibd_ia_open(const struct dat_open *open);
u32 ibd_ia_close(struct dat_object *obj, enum dat_close_flags flags);
void ibd_ia_begin_shutdown(struct ibd_ia *ia);
void ibd_ia_finish_shutdown(struct ibd_ia *ia);
void ibd_ia_kick(struct ibd_ia *ia);
void ibd_ia_add_chore(struct ibd_ia *ia, enum ibd_chore chore);

/* object.c */
u32 ibd_object_add(struct ibd_ia *ia, struct ibd_object *obj,
		   enum dat_handle_type type);
void ibd_object_remove(struct ibd_object *obj);
void *ibd_object_find(struct ibd_ia *ia, const void *handle,
		      enum dat_handle_type type);
u32 ibd_object_check_unused(struct ibd_object *obj, const int *users, atomic_t *qps, u32 in_use);

/* attr.c */
void ibd_limits_init(struct ibd_port *port, const struct ib_port_attr *attr);
void ibd_attr_init(struct ibd_ia *ia);
int ibd_object_limit(const struct ibd_ia *ia, enum dat_handle_type type);
u32 ibd_ia_query(struct dat_object *obj, struct dat_evd **async_evd,
		 struct dat_ia_attr *attr, struct dat_provider_attr *provider);

/* async.c */
u32 ibd_async_attach(struct ibd_ia *ia, const struct dat_open *open);
void ibd_async_detach(struct ibd_ia *ia);
void ibd_async_post(struct ibd_ia *ia, enum dat_event_number number,
		    void *handle, int reason);
void ibd_async_post_last(struct ibd_ia *ia);
void ibd_alarm_init(struct ibd_alarm *alarm, struct ibd_object *obj,
		    enum dat_event_number number, int reason);
void ibd_alarm_raise(struct ibd_alarm *alarm);
void ibd_alarm_cancel(struct ibd_alarm *alarm);
void ibd_alarms_post(struct ibd_ia *ia);

/* pool.c */
void ibd_pool_init(struct ibd_pool *pool);
bool ibd_pool_grow(struct ibd_pool *pool, int size, size_t element,
		   enum ibd_node_kind kind, struct list_head *fresh);
void ibd_pool_destroy(struct ibd_pool *pool);

/* debugfs.c */
void ibd_debugfs_init(void);
void ibd_debugfs_exit(void);
void ibd_debugfs_add(struct ibd_port *port);
void ibd_debugfs_remove(struct ibd_port *port);

#endif /* IBD_H */
