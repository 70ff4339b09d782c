/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * strict_rdma: an adapter for tests, which forgives nothing. It speaks iWARP, RoCE or
 * InfiniBand, with its own limits or with those of a real driver.
 *
 * rxe and siw take CPU pointers for DMA addresses. This device reaches memory by DMA
 * address alone, so under swiotlb=force it sees only the bounce buffers. It makes no
 * packets: it copies from one QP's buffers to another's.
 *
 * strict_lock guards the queues, keys, ports and connections of all devices.
 * Work is carried out, and handlers are called, in hard interrupt context.
 */
#ifndef STRICT_H
#define STRICT_H

#include <linux/irq_work.h>
#include <linux/sizes.h>
#include <linux/xarray.h>
#include <rdma/ib_smi.h>
#include <rdma/ib_verbs.h>
#include <rdma/iw_cm.h>
#include <dat_compat.h>

#include "control.h"
#include "model.h"

#define STRICT_PKEYS		32	/* one block of a P_KeyTable */
#define STRICT_GUIDS		8	/* one block of a GUIDInfo */
#define STRICT_ROCE_GIDS	256
#define STRICT_MTU		IB_MTU_4096

enum strict_kind {
	STRICT_PD,
	STRICT_CQ,
	STRICT_QP,
	STRICT_SRQ,
	STRICT_MR,
	STRICT_LISTENER,
	STRICT_KINDS
};

/* Where a datagram or a connection goes, on InfiniBand or RoCE. */
struct strict_address {
	union ib_gid sgid;
	union ib_gid dgid;
	u8 dmac[ETH_ALEN];
	u16 dlid;
	u16 vlan;
	u8 sl;
	bool has_grh;
};

struct strict_dev;

/* What differs between the protocols. Those that ask for no context run under strict_lock. */
struct strict_transport {
	enum strict_protocol protocol;
	/* Fills in the device before it is registered. May sleep. */
	int (*init)(struct strict_dev *dev);
	/* The link's carrier has changed, or a device has joined or left it. */
	void (*link_changed)(struct strict_dev *dev);
	/* The device that a packet reaches, or NULL. Not for iWARP. */
	struct strict_dev *(*route)(struct strict_dev *from, const struct strict_address *to);
};

struct strict_dev {
	struct ib_device ib;
	const struct strict_transport *transport;
	const struct strict_model *model;
	struct device *bus_device;
	u8 mac[ETH_ALEN];
	u32 max_objects;
	atomic_t count[STRICT_KINDS];
	struct xarray qps;
	struct xarray mrs;
	u32 next_qp;
	u32 next_mr;

	/* The rest is under strict_lock. */
	struct list_head node;		/* in strict_devices */
	struct net_device *link;	/* NULL once it has gone */
	bool carrier;
	bool dead;
	enum ib_port_state port_state;
	u32 port_caps;

	struct list_head listeners;		/* iWARP */
	union ib_gid gids[STRICT_ROCE_GIDS];	/* RoCE */

	/* InfiniBand. RoCE has the first P_Key. */
	u16 pkeys[STRICT_PKEYS];
	__be64 guids[STRICT_GUIDS];
	struct ib_port_info port_info;	/* as the subnet manager has set it */
	struct list_head groups;	/* the multicast attachments of its QPs */
};

struct strict_pd {
	struct ib_pd ib;
};

struct strict_ah {
	struct ib_ah ib;
	struct strict_address address;
};

struct strict_mr {
	struct ib_mr ib;
	bool dma;		/* the PD's local_dma_lkey: all of DMA space */
	bool valid;
	u32 key;
	int access;
	u64 iova;
	u64 mapped_iova;	/* as the mapping left it: the first byte's DMA address */
	u64 length;
	u32 page_size;
	u32 max_pages;
	u32 nr_pages;
	u64 pages[];
};

struct strict_wqe {
	u64 wr_id;
	enum ib_wr_opcode opcode;
	int flags;
	u32 key;		/* remote, to invalidate, or to register; or a Q_Key */
	u32 length;
	u64 addr;		/* remote, or the iova to register */
	__be32 immediate;
	int num_sge;
	union {
		u64 operands[2];
		struct {
			int access;
			int status;	/* -1 until it has been carried out */
		} reg;
		struct {
			const struct strict_ah *ah;
			u32 qpn;
			u16 pkey_index;
		} ud;
	};
	struct ib_sge sge[];	/* or inline data */
};

/* As on hardware, a slot is free again only once a completion has been polled. */
struct strict_queue {
	void *ring;
	u32 stride;
	u32 mask;
	u32 depth;
	u32 posted;
	u32 done;
	u32 room;
	u32 max_sge;
};

struct strict_cqe {
	u64 wr_id;
	struct strict_qp *qp;	/* NULL once that has been destroyed */
	struct strict_queue *queue;
	u32 slots;		/* of @queue, freed by polling this entry */
	u32 length;
	u32 word;		/* immediate data, or the key that was invalidated */
	u32 src_qp;
	u16 slid;
	u16 vlan;
	u8 status;
	u8 opcode;
	u8 flags;
	u8 sl;
	u8 pkey_index;
	u8 network;
	bool solicited;
};

struct strict_cq {
	struct ib_cq ib;
	struct strict_cqe *ring;
	u32 mask;
	u32 head;
	u32 tail;
	enum ib_cq_notify_flags armed;
	struct irq_work irq;
};

struct strict_srq {
	struct ib_srq ib;
	struct strict_queue rq;
	u32 limit;
	struct irq_work irq;
};

struct strict_qp {
	struct ib_qp ib;
	struct ib_qp_cap cap;
	bool signal_all;
	/* On iWARP it is INIT while idle, RTR while it connects, and then RTS. */
	enum ib_qp_state state;
	struct strict_queue sq;
	struct strict_queue rq;
	u32 unsignalled;	/* done since the last send completion */
	struct strict_wqe *delayed;	/* a SEND that has arrived, and is yet to complete */
	ktime_t due;		/* of that completion, or of a late flush */
	struct list_head busy;
	bool last_wqe_told;
	u32 ord;
	u32 ird;

	/* iWARP */
	struct strict_qp *peer;
	struct iw_cm_id *cm_id;
	struct delayed_work connect_timeout;
	refcount_t refs;	/* ours and iw_cm's */
	struct completion released;

	/* InfiniBand and RoCE */
	struct strict_address address;
	u32 dest_qpn;
	u32 qkey;
	int access;
	u16 pkey_index;
	u8 timeout;
	u8 retry_count;
	u8 rnr_retry;
	u8 min_rnr_timer;
	bool heard;		/* a message has come while it was in RTR */
	enum ib_wc_status retrying;	/* how the oldest request fails if its time runs out */
	ktime_t retries_end;

	unsigned long events;	/* a bit for each enum ib_event_type to report */
	struct irq_work irq;
};

/* Memory that has passed its key, rights and bounds checks, or plain data. */
struct strict_buffer {
	u8 *data;
	struct strict_qp *qp;
	const struct ib_sge *sge;
	bool remote;		/* the keys are used as rkeys */
};

/* What became of one work request, as InfiniBand tells it. */
struct strict_outcome {
	enum ib_wc_status status;
	bool refused;			/* by the peer, whose QP fails too */
	enum ib_event_type peer_event;	/* 0 if a receive's completion tells the peer */
};

#define to_strict(kind, ptr) container_of(ptr, struct strict_##kind, ib)
#define strict_dev_of(object) to_strict(dev, (object)->ib.device)

static inline bool strict_is(const struct strict_dev *dev, enum strict_protocol protocol)
{
	return dev->transport->protocol == protocol;
}

static inline bool strict_is_read(enum ib_wr_opcode opcode)
{
	return opcode == IB_WR_RDMA_READ || opcode == IB_WR_RDMA_READ_WITH_INV;
}

static inline bool strict_is_atomic(enum ib_wr_opcode opcode)
{
	return opcode == IB_WR_ATOMIC_CMP_AND_SWP || opcode == IB_WR_ATOMIC_FETCH_AND_ADD;
}

static inline bool strict_is_local(enum ib_wr_opcode opcode)
{
	return opcode == IB_WR_REG_MR || opcode == IB_WR_LOCAL_INV;
}

static inline struct strict_wqe *strict_wqe_at(const struct strict_queue *queue, u32 number)
{
	return queue->ring + (size_t)(number & queue->mask) * queue->stride;
}

/* control.c */
void strict_verb_sleeps(void);
bool strict_verb_fails(struct strict_dev *dev, const char *verb);
int strict_violation(struct strict_dev *dev, const char *rule);
void strict_debugfs_create(void);
void strict_debugfs_remove(void);

/* device.c */
extern spinlock_t strict_lock;
extern struct list_head strict_devices;
int strict_get_object(struct strict_dev *dev, enum strict_kind kind, const char *verb);
void strict_put_object(struct strict_dev *dev, enum strict_kind kind);
void strict_report(struct strict_dev *dev, enum ib_event_type type);
void strict_set_port_state(struct strict_dev *dev, enum ib_port_state state);
void strict_describe_port(struct strict_dev *dev, struct ib_port_attr *attr);

/* bus.c */
int strict_bus_attach(struct strict_dev *dev);
void strict_bus_detach(struct strict_dev *dev);
u8 *strict_bus_map(struct strict_dev *dev, u64 addr);

/* mr.c */
extern const struct ib_device_ops strict_mr_ops;
bool strict_buffer_check(const struct strict_buffer *buf, int num_sge, int access);
bool strict_buffer_of(struct strict_buffer *buf, struct strict_qp *qp, struct strict_wqe *wqe,
		      int access);
bool strict_buffer_copy(const struct strict_buffer *to, u32 skip, const struct strict_buffer *from,
			u32 length);
bool strict_mr_register(struct strict_qp *qp, const struct strict_wqe *wqe);
bool strict_mr_invalidate(struct strict_qp *qp, u32 key, bool by_peer);

/* cq.c */
extern const struct ib_device_ops strict_cq_ops;
void strict_cq_add(struct ib_cq *ibcq, const struct strict_cqe *cqe, bool solicited);
void strict_cq_forget(struct ib_cq *ibcq, const struct strict_qp *qp, bool keep);

/* qp.c */
extern const struct ib_device_ops strict_qp_ops;
extern const struct ib_device_ops strict_srq_ops;
void strict_qp_event(struct strict_qp *qp, enum ib_event_type event);
void strict_qp_fail(struct strict_qp *qp);
void strict_qp_reset(struct strict_qp *qp);

/* post.c */
extern const struct ib_device_ops strict_post_ops;

/* engine.c */
void strict_engine_init(void);
void strict_engine_exit(void);
void strict_engine_kick(struct strict_qp *qp);
void strict_engine_retry(void);
void strict_flush(struct strict_qp *qp);
void strict_complete_at_once(struct strict_qp *qp, const struct ib_send_wr *wr);

/* transfer.c */
struct strict_wqe *strict_take_receive(struct strict_qp *qp, struct strict_cqe *cqe);
struct strict_outcome strict_transfer(struct strict_qp *qp, struct strict_qp *peer,
				      struct strict_wqe *wqe);

/* iwarp.c */
extern const struct strict_transport strict_iwarp;
void strict_iwarp_init_qp(struct strict_qp *qp);
void strict_iwarp_exit_qp(struct strict_qp *qp);
void strict_iwarp_close(struct strict_qp *qp, int status);
int strict_iwarp_execute(struct strict_qp *qp, struct strict_wqe *wqe);

/* roce.c and ib.c */
extern const struct strict_transport strict_roce;
extern const struct strict_transport strict_ib;
struct strict_dev *strict_ib_neighbour(struct strict_dev *dev);

/* sma.c */
extern const struct ib_device_ops strict_sma_ops;

/* rc.c */
extern const struct ib_device_ops strict_rc_ops;
bool strict_pkeys_match(u16 ours, u16 theirs);
int strict_rc_execute(struct strict_qp *qp, struct strict_wqe *wqe);

/* ud.c */
extern const struct ib_device_ops strict_ud_ops;
int strict_address_init(struct strict_dev *dev, struct strict_address *address,
			const struct rdma_ah_attr *attr);
int strict_ud_execute(struct strict_qp *qp, struct strict_wqe *wqe);

/* The kernel's own users of datagrams are not under test. */
static inline bool strict_is_providers(const struct ib_pd *pd)
{
	return pd->res.kern_name && !strcmp(pd->res.kern_name, "ib_dat_provider");
}

#endif
