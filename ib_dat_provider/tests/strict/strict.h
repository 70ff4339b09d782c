/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * strict_rdma: an iWARP adapter for tests, which forgives nothing.
 *
 * rxe and siw take CPU pointers for DMA addresses. This device sits on a
 * platform device and reaches memory by DMA address alone, so under
 * swiotlb=force it sees only the bounce buffers. It connects to itself.
 *
 * One spinlock for each device guards all of its queues, keys and connections.
 * Work is carried out, and handlers are called, in hard interrupt context.
 */
#ifndef STRICT_H
#define STRICT_H

#include <linux/hrtimer.h>
#include <linux/irq_work.h>
#include <linux/sizes.h>
#include <linux/xarray.h>
#include <rdma/ib_verbs.h>
#include <rdma/iw_cm.h>
#include <dat_compat.h>

#include "control.h"

#define STRICT_MAX_WR		256
#define STRICT_MAX_SGE		4
#define STRICT_MAX_INLINE	64
#define STRICT_MAX_CQE		1024
#define STRICT_MAX_SRQ_WR	128
#define STRICT_MAX_SRQ_SGE	2
#define STRICT_MAX_READS	4
#define STRICT_MAX_MR_PAGES	64
#define STRICT_MAX_MESSAGE	SZ_2M
#define STRICT_CONNECT_TIMEOUT	(10 * HZ)

enum strict_kind {
	STRICT_PD,
	STRICT_CQ,
	STRICT_QP,
	STRICT_SRQ,
	STRICT_MR,
	STRICT_LISTENER,
	STRICT_KINDS
};

struct strict_dev {
	struct ib_device ib;
	struct platform_device *pdev;
	u8 mac[ETH_ALEN];
	atomic_t count[STRICT_KINDS];
	struct xarray qps;
	struct xarray mrs;
	u32 next_qp;
	u32 next_mr;

	spinlock_t lock;	/* what follows, and the state of every object */
	struct list_head listeners;
	struct list_head busy;	/* QPs with work to carry out or flush */
	struct hrtimer engine;
	bool engine_due;
	bool port_up;
	bool dead;
};

struct strict_pd {
	struct ib_pd ib;
};

struct strict_mr {
	struct ib_mr ib;
	bool dma;		/* the PD's local_dma_lkey: all of DMA space */
	bool valid;
	u32 key;
	int access;
	u64 iova;
	u64 length;
	u32 offset;		/* of the first byte in pages[0] */
	u32 max_pages;
	u32 nr_pages;
	u64 pages[];
};

struct strict_wqe {
	u64 wr_id;
	enum ib_wr_opcode opcode;
	int flags;
	u32 key;		/* remote, to invalidate, or to register */
	int access;
	u64 addr;		/* remote, or the iova to register */
	u32 length;
	int num_sge;
	union {
		struct ib_sge sge[STRICT_MAX_SGE];
		u8 data[STRICT_MAX_INLINE];
	};
};

/* As on hardware, a slot is free again only once a completion has been polled. */
struct strict_queue {
	struct strict_wqe *ring;
	u32 mask;
	u32 posted;
	u32 done;
	u32 room;
	u32 max_sge;
};

struct strict_cqe {
	u64 wr_id;
	struct strict_qp *qp;
	struct strict_queue *queue;
	u32 slots;		/* of @queue, freed by polling this entry */
	u32 length;
	u32 invalidated;
	enum ib_wc_status status;
	enum ib_wc_opcode opcode;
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
	u32 max_wr;
	u32 limit;
	struct irq_work irq;
};

enum strict_qp_state {
	STRICT_IDLE,
	STRICT_CONNECTING,
	STRICT_CONNECTED,
	STRICT_ERROR,
};

struct strict_qp {
	struct ib_qp ib;
	struct ib_qp_cap cap;
	bool signal_all;
	enum strict_qp_state state;
	struct strict_queue sq;
	struct strict_queue rq;
	u32 unsignalled;	/* done since the last send completion */
	struct strict_wqe *delayed;	/* a SEND that has arrived, and is yet to complete */
	unsigned long delay_ends;
	struct list_head busy;
	bool last_wqe_told;

	struct strict_qp *peer;
	struct iw_cm_id *cm_id;
	u32 ord;
	u32 ird;
	struct delayed_work connect_timeout;
	refcount_t refs;	/* ours and iw_cm's */
	struct completion released;

	unsigned long events;	/* a bit for each enum ib_event_type to report */
	struct irq_work irq;
};

/* Memory that has passed its key, rights and bounds checks, or inline data. */
struct strict_buffer {
	u8 *data;
	int nr_segments;
	struct {
		const struct strict_mr *mr;
		u64 addr;
		u32 length;
	} segment[STRICT_MAX_SGE];
};

#define to_strict(kind, ptr) container_of(ptr, struct strict_##kind, ib)

/* control.c */
bool strict_verb_fails(struct strict_dev *dev, const char *verb);
int strict_violation(struct strict_dev *dev, const char *rule);
void strict_debugfs_create(void);
void strict_debugfs_remove(void);

/* device.c */
int strict_get_object(struct strict_dev *dev, enum strict_kind kind, const char *verb);
void strict_put_object(struct strict_dev *dev, enum strict_kind kind);

/* mr.c */
extern const struct ib_device_ops strict_mr_ops;
bool strict_buffer_add(struct strict_buffer *buf, struct strict_qp *qp, u32 key, u64 addr,
		       u32 length, int access);
bool strict_buffer_copy(struct strict_dev *dev, struct strict_buffer *to,
			struct strict_buffer *from, u32 length);
bool strict_mr_register(struct strict_qp *qp, const struct strict_wqe *wqe);
bool strict_mr_invalidate(struct strict_qp *qp, u32 key, bool by_peer);

/* cq.c */
extern const struct ib_device_ops strict_cq_ops;
void strict_cq_add(struct ib_cq *ibcq, const struct strict_cqe *cqe, bool solicited);
void strict_cq_purge(struct ib_cq *ibcq, const struct strict_qp *qp);

/* qp.c */
extern const struct ib_device_ops strict_qp_ops;
void strict_qp_event(struct strict_qp *qp, enum ib_event_type event);

/* engine.c */
void strict_engine_init(struct strict_dev *dev);
void strict_engine_kick(struct strict_qp *qp);
void strict_complete_at_once(struct strict_qp *qp, const struct ib_send_wr *wr);

/* cm.c */
extern const struct ib_device_ops strict_cm_ops;
void strict_cm_init_qp(struct strict_qp *qp);
void strict_cm_close(struct strict_qp *qp, int status);

#endif
