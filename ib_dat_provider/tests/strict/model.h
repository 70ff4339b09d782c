/* SPDX-License-Identifier: GPL-2.0-only */
/* Personalities: the limits and habits of a real driver, as data. */
#ifndef STRICT_MODEL_H
#define STRICT_MODEL_H

#include <rdma/ib_verbs.h>

enum strict_protocol {
	STRICT_IWARP,
	STRICT_ROCE,
	STRICT_IB,
};

enum strict_habit {
	/* Queues */
	STRICT_LIMITS_SQ_BYTES,		/* depth times entry size is limited; -ENOMEM */
	STRICT_HIDES_INLINE,		/* takes an inline size, and reports none */
	STRICT_NO_EMPTY_QUEUE,
	STRICT_FATAL_REFUSES_POSTS,	/* with -EIO, and nothing is flushed for them */
	STRICT_NO_LAST_WQE,
	STRICT_FLUSHES_LATE,
	STRICT_FLUSHES_IN_POST,
	STRICT_CQES_OUTLIVE_QP,		/* and point to it, so they must not be polled */
	STRICT_ARM_REPORTS_NOTHING,	/* it interrupts for waiting entries instead */
	STRICT_ARM_IGNORES_SOLICITED,	/* when that comes with another flag */
	/* Work requests */
	STRICT_JOINS_WRITE_AND_SEND,
	STRICT_EMPTY_RDMA_NEEDS_KEY,
	STRICT_READ_NEEDS_SEGMENT,
	STRICT_ATOMIC_NEEDS_ALIGNMENT,	/* of its local address */
	STRICT_NO_LOCAL_INV,
	/* Memory */
	STRICT_VIRTUAL_DMA,
	STRICT_MAP_SLEEPS,		/* and returns 0 when it fails */
	STRICT_REGISTERS_IN_POST,
	STRICT_LKEY_KEEPS_IOVA,		/* that of the mapping, whatever REG_MR says */
	STRICT_RKEY_0_IS_ALL_MEMORY,
	/* Ports and connections */
	STRICT_NO_PORT_EVENTS,
	STRICT_RAW_PORT,		/* raw Ethernet only, with no connection manager */
	STRICT_IWARP_IS_IPV4_ONLY,
	STRICT_REQUEST_HAS_OWN_DEPTH,	/* its inbound READ limit, and 0 for the other */
};

struct strict_model {
	const char *name;
	enum rdma_driver_id driver_id;
	u32 vendor_id;		/* only where a test asks for it */
	u32 protocols;		/* a bit for each enum strict_protocol */
	u32 habits;		/* a bit for each enum strict_habit */
	u64 unfenced;		/* a bit for each opcode whose fence the driver drops */
	u64 page_sizes;
	u32 mr_pages;
	u32 sound_mr_pages;	/* if not 0, an MR with more is filled wrongly */
	u32 message;
	u32 objects;		/* of each kind; 0 leaves that to the module's parameter */
	u32 cqe;
	u32 qp_wr;
	u32 srq_wr;		/* 0 without SRQs */
	u16 max_inline;
	u8 send_sge;
	u8 recv_sge;
	u8 read_sge;
	u8 srq_sge;
	u8 reads_in;
	u8 reads_out;
	bool atomics;		/* never on iWARP */
};

#define strict_has(dev, habit) ((dev)->model->habits & BIT(STRICT_##habit))

const struct strict_model *strict_find_model(const char *name, enum strict_protocol protocol);
void strict_unregister_models(void);

#endif
