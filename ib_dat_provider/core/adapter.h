/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * An adapter's port, and one open of it: the two structures that every layer sees.
 * Documentation/safety.md has the order in which all locks nest.
 */
#ifndef IBD_CORE_ADAPTER_H
#define IBD_CORE_ADAPTER_H

#include <linux/ratelimit.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>

#include "core/address.h"
#include "core/object.h"
#include "core/pool.h"
#include "core/quirks.h"
#include "core/work.h"

#define IBD_MAX_IOV		32
#define IBD_MAX_SG		1024
#define IBD_MAX_DTOS		8192
#define IBD_MAX_QLEN		65536
#define IBD_MAX_PAGES		65536
#define IBD_QOS_ALL	(DAT_QOS_HIGH_THROUGHPUT | DAT_QOS_LOW_LATENCY | \
			 DAT_QOS_ECONOMY | DAT_QOS_PREMIUM)

struct ibd_cm_ops;
struct ibd_evd;
struct ibd_manager;
struct ibd_registrar_ops;

/* What the adapter can do. These are fixed when the port is added. */
struct ibd_limits {
	u64 message;
	int dtos;
	int iov;
	int read_sge;
	int reads_in;
	int reads_out;
	int pages;	/* of one MR, each of PAGE_SIZE */
	u32 mr_page_size;	/* what one entry of an MR covers */
	int srq_depth;	/* zero without SRQs */
	int qp_depth;
	int cq_depth;
	int vectors;
	int node;	/* the NUMA node, or NUMA_NO_NODE */
	u32 extensions;
	enum dat_transport transport;
	bool virt_dma;	/* a DMA address is a kernel pointer, as on rxe and siw */
};

/* One IA name. Its open IAs keep it allocated after the device has gone. */
struct ibd_port {
	struct dat_provider provider;
	struct kref kref;
	struct ib_device *device;
	u32 num;
	struct ibd_limits limits;
	atomic_t *vector_evds;		/* the adapter's count of EVDs on each completion vector */
	struct ib_event_handler events;
	bool fatal;			/* set by the event handler */
	atomic_t gids_changed;		/* the same */

	/* Under ibd_ports_lock. */
	struct list_head link;
	char name[DAT_NAME_MAX_LENGTH];	/* empty while it is not offered */

	/* Only the recheck, which never runs twice at once, writes these. */
	struct delayed_work recheck;
	u32 addresses_hash;
	const void *lowest_link;	/* of its network devices; only ever compared */
	bool link_up;

	/* Orders offering and withdrawing the name, and protects these two. */
	struct mutex name_mutex;
	struct dentry *debugfs;
	bool gone;

	struct mutex mutex;		/* protects ias */
	struct list_head ias;
	struct delayed_work netns_check;	/* while an IA is outside init_net */

	struct mutex managers_mutex;	/* protects managers */
	struct list_head managers;	/* of cm/ud/, one for each namespace that uses it */

	/*
	 * Work that can wait. Each port and each kind has its own queue, so that a dead
	 * network behind one adapter cannot use up the workers that anything else needs.
	 */
	struct workqueue_struct *conn_wq;	/* the timers and the teardown of conns */
	struct workqueue_struct *connect_wq;
	struct workqueue_struct *registrar_wq;
	struct workqueue_struct *release_wq;
	struct workqueue_struct *ah_wq;
	struct workqueue_struct *lookup_wq;	/* finding other hosts' UD managers */
	wait_queue_head_t wait;		/* for a step of a registrar or a manager */
};

struct ibd_ia {
	struct ibd_object obj;		/* its link is in port->ias */
	struct ibd_port *port;
	struct ib_device *device;	/* dangles once the IA has left the adapter */
	struct net *net;		/* referenced until then, and NULL afterwards */
	struct ibd_limits limits;
	u32 quirks;			/* IBD_QUIRK_* */
	bool iwarp;			/* the real transport */
	bool read_mrs;			/* iWARP's rule for reads, real or forced */
	bool gone;			/* it is being closed, or the adapter removed */
	bool lost;			/* under port->mutex: its adapter or namespace went */
	struct pid *netns_witness;	/* the same: see ibd_netns_is_deleted() */
	int max_objects;
	int max_private_data;
	union ibd_addr address;
	struct dat_ia_attr attr;
	char owner[MODULE_NAME_LEN];
	/* Each IA has its own, so that one consumer's troubles do not hide another's. */
	struct ratelimit_state log_limit;

	/* The open sets these, so that lower layers can use cm/ without naming it. */
	const struct ibd_cm_ops *cms[DAT_CM_UD + 1];	/* NULL for one that the port lacks */
	const struct ibd_registrar_ops *registrar;

	struct ibd_evd *async;		/* may be another IA's */
	struct dat_evd *async_handle;	/* as the consumer knows it */
	struct ibd_evd *hidden;		/* stands in for a null DTO EVD */
	struct ibd_event_entry fatal_event;

	/* Every call that sleeps takes this. It protects the lists and every count of users. */
	struct mutex mutex;
	struct list_head objects[IBD_NUM_TYPES];
	int counts[IBD_NUM_TYPES];
	struct list_head dma_maps;
	const struct ibd_cm_ops *cm;	/* of new EPs and service points */
	struct ibd_manager *manager;	/* from the first use of DAT_CM_UD */
	int waiting_calls;		/* see ibd_wait_begin() */
	unsigned int claims_ended;	/* see ibd_claim() */

	struct xarray rmr_mrs;		/* by the index in their key */
	atomic_t conns;			/* that have an EP, and are yet to be torn down */
	atomic_t evds;			/* and frees of EPs, that may still make an upcall */
	atomic_t arrivals;		/* connection requests that wait for the mutex */
	wait_queue_head_t wait;		/* for waiting_calls, claims, conns, evds and teardowns */

	struct ibd_deferred refresh_listeners;
	struct work_struct work;	/* runs what is deferred; holds a reference if queued */
	struct timer_list timer;	/* makes what is delayed due */
	spinlock_t lock;		/* protects these two lists; any context */
	struct list_head deferred;
	struct list_head delayed;
};

static inline struct ibd_ia *ibd_ia(const struct ibd_object *obj)
{
	return ibd_of(ia, obj->dat.parent);
}

/* The first check of a call that needs the adapter. To a close, all handles are stale. */
static inline u32 ibd_check_usable(struct ibd_ia *ia, const struct ibd_object *obj)
{
	lockdep_assert_held(&ia->mutex);

	if (obj->dead || ia->obj.dead)
		return dat_bad_handle(obj->dat.type);
	return READ_ONCE(ia->gone) ? DAT_ERR_ADAPTER_GONE : DAT_SUCCESS;
}

static inline u32 ibd_check_cm(const struct ibd_ia *ia, enum dat_cm cm)
{
	if (!ia->cms[cm])
		ibd_dbg("refusing the UD connection manager, which iWARP does not have");
	return ia->cms[cm] ? DAT_SUCCESS : DAT_FAILURE(MODEL_NOT_SUPPORTED);
}

#endif /* IBD_CORE_ADAPTER_H */
