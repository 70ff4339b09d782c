// SPDX-License-Identifier: GPL-2.0-only
/*
 * What an adapter can do, and how dat_ia_query() reports it. Each limit that is reported
 * must work at its value, so it is the least of all that the adapter and we allow.
 */
#include <linux/sizes.h>
#include <kdapl_version.h>

#include "core/attr.h"

/* rdma_cm has a byte for a read depth, and gives 255 a meaning of its own. */
#define IBD_MAX_READS		254
#define IBD_SAFE_MR_ENTRIES	8192

#define IBD_EXTENSIONS	(DAT_EXT_BIND_SG | DAT_EXT_POST_SG | DAT_EXT_INVALIDATE | \
			 DAT_EXT_REJECT_DATA | DAT_EXT_WATCH)

void ibd_limits_init(struct ibd_port *port, const struct ib_port_attr *attr)
{
	const struct ib_device_attr *hw = &port->device->attrs;
	struct ibd_limits *limits = &port->limits;
	bool srqs = hw->max_srq > 0 && port->device->ops.create_srq;
	u32 quirks, entries;

	if (rdma_protocol_iwarp(port->device, port->num))
		limits->transport = DAT_TRANSPORT_IWARP;
	else if (rdma_protocol_roce(port->device, port->num))
		limits->transport = DAT_TRANSPORT_ROCE;
	else
		limits->transport = DAT_TRANSPORT_INFINIBAND;

	/* A queue must fit into one CQ, with room for our own work requests. */
	limits->cq_depth = hw->max_cqe;
	limits->qp_depth = min_t(int, min(hw->max_qp_wr, hw->max_cqe / 2), 2 * IBD_MAX_DTOS);
	limits->dtos = min(limits->qp_depth, IBD_MAX_DTOS);

	limits->iov = min_t(int, min(hw->max_send_sge, hw->max_recv_sge), IBD_MAX_IOV);
	if (srqs) {
		limits->srq_depth = min_t(int, min(hw->max_srq_wr, hw->max_cqe), 2 * IBD_MAX_DTOS);
		limits->iov = min_t(int, limits->iov, hw->max_srq_sge);
	}
	limits->read_sge = clamp_t(int, hw->max_sge_rd, 1, limits->iov);
	limits->reads_in = min_t(int, hw->max_qp_rd_atom, IBD_MAX_READS);
	limits->reads_out = min_t(int, hw->max_qp_init_rd_atom, IBD_MAX_READS);

	limits->virt_dma = ib_uses_virt_dma(port->device);
	quirks = ibd_quirks_of(port);
	entries = min_t(u32, hw->max_fast_reg_page_list_len,
			quirks & IBD_QUIRK_LARGE_MR_UNSAFE ? IBD_SAFE_MR_ENTRIES : IBD_MAX_PAGES);
	/* The largest size that the adapter has, up to our page. */
	limits->mr_page_size = rounddown_pow_of_two(hw->page_size_cap & (2 * PAGE_SIZE - 1) ?:
						    PAGE_SIZE);
	limits->pages = min_t(u64, (u64)entries * limits->mr_page_size, SZ_1G) / PAGE_SIZE;
	limits->message = min_t(u64, (u64)limits->iov * limits->pages * PAGE_SIZE,
				min_t(u32, attr->max_msg_sz, SZ_1G));
	limits->vectors = max(port->device->num_comp_vectors, 1);
	limits->node = port->device->dev.parent ? dev_to_node(port->device->dev.parent) :
						  NUMA_NO_NODE;

	limits->extensions = IBD_EXTENSIONS;
	if (quirks & IBD_QUIRK_NO_LOCAL_INV)
		limits->extensions &= ~DAT_EXT_BIND_SG;
	if (limits->transport != DAT_TRANSPORT_IWARP) {
		limits->extensions |= DAT_EXT_IMMEDIATE | DAT_EXT_UD_CM;
		/* A datagram's receive has two segments of ours. */
		if (limits->iov > 2)
			limits->extensions |= DAT_EXT_UD;
		if (hw->atomic_cap != IB_ATOMIC_NONE)
			limits->extensions |= DAT_EXT_ATOMIC;
	}
}

/* The attributes are copied at the open, since a query may come after the device has gone. */
void ibd_attr_init(struct ibd_ia *ia)
{
	const struct ib_device_attr *hw = &ia->device->attrs;
	const struct ibd_limits *limits = &ia->limits;
	struct dat_ia_attr *attr = &ia->attr;
	int most = ia->max_objects;

	strscpy(attr->adapter_name, ia->port->provider.info.ia_name,
		sizeof(attr->adapter_name));
	snprintf(attr->vendor_name, sizeof(attr->vendor_name), "%06x", hw->vendor_id);
	attr->hardware_version_major = hw->vendor_part_id;
	attr->hardware_version_minor = hw->hw_ver;
	attr->firmware_version_major = upper_32_bits(hw->fw_ver);
	attr->firmware_version_minor = lower_32_bits(hw->fw_ver);
	attr->ia_address_ptr = &ia->address.sa;

	attr->max_eps = min_t(u32, most, hw->max_qp);
	attr->max_dto_per_ep = limits->dtos;
	attr->max_rdma_read_per_ep_in = limits->reads_in;
	attr->max_rdma_read_per_ep_out = limits->reads_out;
	attr->max_rdma_read_in = attr->max_eps * limits->reads_in;
	attr->max_rdma_read_out = attr->max_eps * limits->reads_out;
	attr->max_evds = min_t(u32, most, hw->max_cq);
	attr->max_evd_qlen = IBD_MAX_QLEN;
	attr->max_iov_segments_per_dto = limits->iov;
	attr->max_iov_segments_per_rdma_read = limits->iov;
	attr->max_iov_segments_per_rdma_write = limits->iov;
	attr->max_message_size = limits->message;
	attr->max_rdma_size = limits->message;

	attr->max_pzs = min_t(u32, most, hw->max_pd);
	attr->max_lmrs = min_t(u32, most, hw->max_mr);
	attr->max_lmr_block_size = (u64)limits->pages * PAGE_SIZE;
	attr->max_lmr_virtual_address = U64_MAX;
	attr->max_rmr_target_address = U64_MAX;

	if (!ibd_has_quirk(ia, NO_LOCAL_INV)) {
		attr->max_rmrs = min_t(u32, most, hw->max_mr / 2);
		attr->max_rmr_pages = limits->pages;
	}

	if (limits->srq_depth) {
		attr->max_srqs = min_t(u32, most, hw->max_srq);
		attr->max_ep_per_srq = attr->max_eps;
		attr->max_recv_per_srq = limits->srq_depth;
	}

	attr->extensions = limits->extensions;
	attr->max_sg_per_send = limits->iov;
	attr->max_sg_per_rdma = IBD_MAX_SG;
	attr->num_comp_vectors = limits->vectors;
}

bool ibd_value_within(const char *name, s64 value, s64 least, s64 most)
{
	if (value >= least && value <= most)
		return true;
	ibd_dbg("refusing %s = %lld, which must be from %lld to %lld", name, value, least, most);
	return false;
}

int ibd_object_limit(const struct ibd_ia *ia, enum dat_handle_type type)
{
	switch (type) {
	case DAT_HANDLE_TYPE_EP:
		return ia->attr.max_eps;
	case DAT_HANDLE_TYPE_EVD:
		return ia->attr.max_evds;
	case DAT_HANDLE_TYPE_LMR:
		return ia->attr.max_lmrs;
	case DAT_HANDLE_TYPE_PZ:
		return ia->attr.max_pzs;
	case DAT_HANDLE_TYPE_RMR:
		return ia->attr.max_rmrs;
	case DAT_HANDLE_TYPE_SRQ:
		return ia->attr.max_srqs;
	default:
		return ia->max_objects;
	}
}

static void ibd_describe_provider(const struct ibd_ia *ia,
				  struct dat_provider_attr *attr)
{
	static const struct dat_provider_attr common = {
		.provider_name = KBUILD_MODNAME,
		.provider_version_major = KDAPL_MAJOR,
		.provider_version_minor = KDAPL_MINOR,
		.dapl_version_major = DAT_VERSION_MAJOR,
		.dapl_version_minor = DAT_VERSION_MINOR,
		.lmr_mem_types_supported = DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_PHYSICAL |
					   DAT_MEM_TYPE_PLATFORM | DAT_MEM_TYPE_IA |
					   DAT_MEM_TYPE_BYPASS,
		.iov_ownership_on_return = DAT_IOV_CONSUMER,
		.dat_qos_supported = IBD_QOS_ALL,
		.completion_flags_supported = DAT_COMPLETION_SUPPRESS_FLAG |
					      DAT_COMPLETION_SOLICITED_WAIT_FLAG |
					      DAT_COMPLETION_UNSIGNALLED_FLAG |
					      DAT_COMPLETION_BARRIER_FENCE_FLAG |
					      DAT_COMPLETION_MORE_FLAG,
		.is_thread_safe = true,
		.ep_creator = DAT_PSP_CREATES_EP_IFASKED,
		.upcall_policy = DAT_UPCALL_MANY,
		.optimal_buffer_alignment = L1_CACHE_BYTES,
		.srq_watermarks_supported = true,
		.srq_info_supported = true,
		.ep_recv_info_supported = true,
	};

	*attr = common;
	memset(attr->evd_stream_merging_supported, true,
	       sizeof(attr->evd_stream_merging_supported));
	attr->max_private_data_size = ia->max_private_data;
	attr->srq_supported = ia->limits.srq_depth;
	attr->lmr_sync_req = !ia->limits.virt_dma;
}

u32 ibd_ia_query(struct dat_object *obj, struct dat_evd **async_evd,
		 struct dat_ia_attr *attr, struct dat_provider_attr *provider)
{
	struct ibd_ia *ia = ibd_of(ia, obj);
	u32 ret;

	guard(mutex)(&ia->mutex);
	ret = ibd_check_alive(&ia->obj);
	if (ret)
		return ret;
	if (async_evd)
		*async_evd = ia->async_handle;
	if (attr)
		*attr = ia->attr;
	if (provider)
		ibd_describe_provider(ia, provider);
	return DAT_SUCCESS;
}
