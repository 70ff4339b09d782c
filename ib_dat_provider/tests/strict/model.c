// SPDX-License-Identifier: GPL-2.0-only
/*
 * The personalities. Each is read from its driver in Linux 6.12. Where a driver asks its
 * firmware for a limit, the number here is a guess at a usual one.
 */
#include <linux/sizes.h>
#include <dat_compat.h>

#include "model.h"

#define ON(protocol)	BIT(STRICT_##protocol)
#define HAS(habit)	BIT(STRICT_##habit)
#define OP(opcode)	BIT_ULL(IB_WR_##opcode)

#define ANY_PAGE	GENMASK_ULL(30, 12)
#define MANY		SZ_1M

/* No real driver has this number. */
#define STRICT_DRIVER_ID ((enum rdma_driver_id)0x7f)

#define MLX5 \
	.driver_id = RDMA_DRIVER_MLX5, .unfenced = OP(REG_MR), \
	.page_sizes = ANY_PAGE, .mr_pages = 65536, .message = SZ_1G, .objects = MANY, \
	.cqe = SZ_4M - 1, .qp_wr = 8192, .srq_wr = 32767, .max_inline = 512, \
	.send_sge = 30, .recv_sge = 32, .read_sge = 30, .srq_sge = 31, \
	.reads_in = 16, .reads_out = 16, .atomics = true

#define IRDMA \
	.driver_id = RDMA_DRIVER_IRDMA, .vendor_id = 0x8086, \
	.habits = HAS(FLUSHES_LATE) | HAS(CQES_OUTLIVE_QP) | HAS(ARM_REPORTS_NOTHING) | \
		  HAS(ARM_IGNORES_SOLICITED) | HAS(EMPTY_RDMA_NEEDS_KEY) | \
		  HAS(REQUEST_HAS_OWN_DEPTH), \
	.mr_pages = 262144, .message = SZ_1G, .objects = MANY, .cqe = SZ_1M - 2

static const struct strict_model strict_models[] = {
	{
		/* The limits are small, so that tests reach them. */
		.name = "", .protocols = ON(IWARP), .driver_id = STRICT_DRIVER_ID,
		.page_sizes = PAGE_SIZE, .mr_pages = 64, .message = SZ_2M,
		.cqe = 1024, .qp_wr = 256, .srq_wr = 128, .max_inline = 64,
		.send_sge = 4, .recv_sge = 4, .read_sge = 1, .srq_sge = 2,
		.reads_in = 4, .reads_out = 4,
	}, {
		/* These are rxe's, or more. */
		.name = "", .protocols = ON(ROCE) | ON(IB), .driver_id = STRICT_DRIVER_ID,
		.page_sizes = PAGE_SIZE, .mr_pages = 512, .message = SZ_2G, .objects = MANY,
		.cqe = SZ_1M, .qp_wr = SZ_1M, .srq_wr = SZ_1M, .max_inline = 512,
		.send_sge = 32, .recv_sge = 32, .read_sge = 32, .srq_sge = 32,
		.reads_in = 128, .reads_out = 128, .atomics = true,
	}, {
		.name = "mlx5", .protocols = ON(ROCE) | ON(IB), MLX5,
		.habits = HAS(LIMITS_SQ_BYTES) | HAS(FATAL_REFUSES_POSTS) |
			  HAS(ARM_REPORTS_NOTHING),
	}, {
		/* With RoCE turned off, or as the representor of a virtual function. */
		.name = "mlx5_raw", .protocols = ON(ROCE), MLX5, .habits = HAS(RAW_PORT),
	}, {
		.name = "mlx4", .protocols = ON(ROCE) | ON(IB), .driver_id = RDMA_DRIVER_MLX4,
		.habits = HAS(HIDES_INLINE) | HAS(FATAL_REFUSES_POSTS) | HAS(ARM_REPORTS_NOTHING),
		.page_sizes = ANY_PAGE, .mr_pages = 511, .message = SZ_1G, .objects = MANY,
		.cqe = SZ_4M - 1, .qp_wr = 16351, .srq_wr = 16383, .max_inline = 64,
		.send_sge = 32, .recv_sge = 32, .read_sge = 30, .srq_sge = 31,
		.reads_in = 16, .reads_out = 128, .atomics = true,
	}, {
		.name = "bnxt_re", .protocols = ON(ROCE), .driver_id = RDMA_DRIVER_BNXT_RE,
		.unfenced = OP(REG_MR) | OP(LOCAL_INV),
		.page_sizes = ANY_PAGE, .mr_pages = 512, .message = SZ_1G, .objects = MANY,
		.cqe = SZ_1M - 1, .qp_wr = 4351, .srq_wr = 65534, .max_inline = 96,
		.send_sge = 6, .recv_sge = 6, .read_sge = 6, .srq_sge = 6,
		.reads_in = 126, .reads_out = 126, .atomics = true,
	}, {
		/* The E810. */
		.name = "irdma", .protocols = ON(IWARP) | ON(ROCE), IRDMA,
		.page_sizes = SZ_4K | SZ_2M | SZ_1G, .qp_wr = 4063, .max_inline = 101,
		.send_sge = 13, .recv_sge = 13, .read_sge = 13, .reads_in = 127, .reads_out = 255,
	}, {
		.name = "irdma_x722", .protocols = ON(IWARP), IRDMA,
		.page_sizes = SZ_4K | SZ_2M, .qp_wr = 2015, .max_inline = 48,
		.send_sge = 3, .recv_sge = 3, .read_sge = 1, .reads_in = 63, .reads_out = 127,
	}, {
		.name = "cxgb4", .protocols = ON(IWARP), .driver_id = RDMA_DRIVER_CXGB4,
		.habits = HAS(JOINS_WRITE_AND_SEND) | HAS(FLUSHES_IN_POST) | HAS(NO_PORT_EVENTS),
		.unfenced = OP(RDMA_WRITE) | OP(RDMA_READ) | OP(RDMA_READ_WITH_INV) | OP(REG_MR),
		.page_sizes = GENMASK_ULL(27, 12), .mr_pages = 128, .message = SZ_1G,
		.objects = MANY, .cqe = 65518, .qp_wr = 8182, .srq_wr = 8182, .max_inline = 280,
		.send_sge = 17, .recv_sge = 4, .read_sge = 1, .srq_sge = 4,
		.reads_in = 32, .reads_out = 32,
	}, {
		.name = "qedr", .protocols = ON(IWARP) | ON(ROCE), .driver_id = RDMA_DRIVER_QEDR,
		.habits = HAS(FLUSHES_LATE) | HAS(CQES_OUTLIVE_QP) | HAS(NO_LAST_WQE) |
			  HAS(ARM_REPORTS_NOTHING),
		.page_sizes = ANY_PAGE, .mr_pages = 16384, .sound_mr_pages = 8192,
		.message = SZ_2G, .objects = MANY,
		.cqe = SZ_4M - 1, .qp_wr = 32767, .srq_wr = 32767, .max_inline = 256,
		.send_sge = 4, .recv_sge = 4, .read_sge = 4, .srq_sge = 4,
		.reads_in = 32, .reads_out = 128, .atomics = true,
	}, {
		/* HIP09. Earlier chips have no fast registration. */
		.name = "hns", .protocols = ON(ROCE), .driver_id = RDMA_DRIVER_HNS,
		.habits = HAS(NO_LOCAL_INV) | HAS(MAP_SLEEPS) | HAS(ARM_REPORTS_NOTHING),
		.page_sizes = ANY_PAGE, .mr_pages = 512, .message = SZ_2G, .objects = MANY,
		.cqe = SZ_4M, .qp_wr = 32768, .srq_wr = 32767, .max_inline = 1024,
		.send_sge = 64, .recv_sge = 64, .read_sge = 1, .srq_sge = 63,
		.reads_in = 128, .reads_out = 128, .atomics = true,
	}, {
		/* Omni-Path has its own management packets. Here it gets InfiniBand's. */
		.name = "hfi1", .protocols = ON(IB), .driver_id = RDMA_DRIVER_HFI1,
		.habits = HAS(VIRTUAL_DMA) | HAS(REGISTERS_IN_POST) | HAS(LKEY_KEEPS_IOVA) |
			  HAS(RKEY_0_IS_ALL_MEMORY) | HAS(ATOMIC_NEEDS_ALIGNMENT),
		.unfenced = OP(REG_MR),
		.page_sizes = PAGE_SIZE, .mr_pages = U32_MAX, .message = SZ_2G, .objects = MANY,
		.cqe = 196607, .qp_wr = 16383, .srq_wr = 131071,
		.send_sge = 96, .recv_sge = 96, .read_sge = 96, .srq_sge = 128,
		.reads_in = 16, .reads_out = 255, .atomics = true,
	}, {
		.name = "erdma", .protocols = ON(IWARP) | ON(ROCE),
		.driver_id = COMPAT_RDMA_DRIVER_ERDMA,
		.habits = HAS(READ_NEEDS_SEGMENT) | HAS(NO_EMPTY_QUEUE) | HAS(IWARP_IS_IPV4_ONLY),
		.page_sizes = ANY_PAGE, .mr_pages = 512, .message = SZ_2G, .objects = MANY,
		.cqe = SZ_1M, .qp_wr = 8192, .max_inline = 96,
		.send_sge = 6, .recv_sge = 1, .read_sge = 1,
		.reads_in = 128, .reads_out = 128, .atomics = true,
	},
};

static DECLARE_BITMAP(strict_models_used, ARRAY_SIZE(strict_models));

/* An empty name gives the protocol's plain adapter. */
const struct strict_model *strict_find_model(const char *name, enum strict_protocol protocol)
{
	for (int i = 0; i < ARRAY_SIZE(strict_models); i++) {
		const struct strict_model *model = &strict_models[i];

		if (sysfs_streq(model->name, name) && model->protocols & BIT(protocol)) {
			set_bit(i, strict_models_used);
			return model;
		}
	}
	return NULL;
}

/* The core knows devices by their driver's id. So a personality is for guests, not beside it. */
void strict_unregister_models(void)
{
	int i;

	for_each_set_bit(i, strict_models_used, ARRAY_SIZE(strict_models))
		ib_unregister_driver(strict_models[i].driver_id);
}
