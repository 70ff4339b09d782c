/* SPDX-License-Identifier: GPL-2.0-only */
/* What datblk's client and server both need. */
#ifndef DATBLK_COMMON_H
#define DATBLK_COMMON_H

#include <linux/inet.h>
#include <net/net_namespace.h>
#include <dat/ext.h>
#include <dat_compat.h>

#include "protocol.h"

#define DATBLK_PROBE_INTERVAL	(5 * USEC_PER_SEC)
#define DATBLK_RDMA_READS	16

/* Parse the module parameter called @name, or log what is wrong with it. */
static inline int datblk_parse_address(const char *name, const char *text,
				       struct sockaddr_storage *address)
{
	if (text &&
	    !inet_pton_with_scope(&init_net, AF_UNSPEC, text, NULL, address) &&
	    !compat_addr_is_any(address))
		return 0;
	pr_err("%s= must be one IPv4 or IPv6 address\n", name);
	return -EINVAL;
}

static inline int datblk_check_range(const char *name, unsigned int value,
				     unsigned int max)
{
	if (value >= 1 && value <= max)
		return 0;
	pr_err("%s= must be from 1 to %u\n", name, max);
	return -EINVAL;
}

/* Register memory for local use until the IA closes. @whole describes it. */
static inline u32 datblk_register(struct dat_ia *ia, struct dat_pz *pz,
				  void *memory, size_t size,
				  struct dat_lmr_triplet *whole)
{
	union dat_region_description region = { .for_va = memory };
	struct dat_lmr *lmr;

	return dat_lmr_kcreate(ia, DAT_MEM_TYPE_VIRTUAL, region, size, pz,
			       DAT_MEM_PRIV_LOCAL_READ_FLAG |
			       DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
			       DAT_MEM_ZERO_BASED_FLAG, &lmr,
			       &whole->lmr_context, NULL,
			       &whole->segment_length, &whole->virtual_address);
}

static inline struct dat_lmr_triplet
datblk_slice(const struct dat_lmr_triplet *whole, size_t offset, size_t length)
{
	return (struct dat_lmr_triplet){
		.lmr_context = whole->lmr_context,
		.virtual_address = whole->virtual_address + offset,
		.segment_length = length,
	};
}

/* Softirq upcalls need no memory and no thread, so writeback can rely on them. */
static inline u32 datblk_create_io_evd(struct dat_ia *ia,
				       struct dat_upcall_object upcall,
				       struct dat_evd **evd)
{
	struct dat_evd_attr attr = {
		.min_qlen = 1,
		.flags = DAT_EVD_DTO_FLAG | DAT_EVD_RMR_BIND_FLAG,
		.policy = DAT_UPCALL_SINGLE_INSTANCE,
		.upcall = upcall,
		.options = DAT_EVD_OPT_SOFTIRQ,
	};

	return dat_evd_kcreate_attr(ia, &attr, evd);
}

#endif /* DATBLK_COMMON_H */
