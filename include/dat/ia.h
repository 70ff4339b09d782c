/* SPDX-License-Identifier: GPL-2.0-only */
/* The registry and the interface adapter (IA): one port of an adapter. */
#ifndef _DAT_IA_H
#define _DAT_IA_H

#include <linux/module.h>
#include <dat/evd.h>
#include <dat/memory.h>
#include <dat/types.h>

#define DAT_EVD_ASYNC_EXISTS	((struct dat_evd *)0x1)
#define DAT_EVD_OUT_OF_SCOPE	((struct dat_evd *)0x2)

struct dat_provider_info {
	char ia_name[DAT_NAME_MAX_LENGTH];
	u32 dapl_version_major;
	u32 dapl_version_minor;
	bool is_thread_safe;
};

/* The counts of objects are per open. All opens share the adapter itself. */
struct dat_ia_attr {
	char adapter_name[DAT_NAME_MAX_LENGTH];
	char vendor_name[DAT_NAME_MAX_LENGTH];
	u32 hardware_version_major;
	u32 hardware_version_minor;
	u32 firmware_version_major;
	u32 firmware_version_minor;
	/* The port's first address at the open. Valid until the close. */
	struct sockaddr *ia_address_ptr;
	int max_eps;
	int max_dto_per_ep;
	union {
		int max_rdma_read_per_ep_in;
		int max_rdma_read_per_ep;
	};
	int max_rdma_read_per_ep_out;
	int max_evds;
	int max_evd_qlen;
	int max_iov_segments_per_dto;
	int max_lmrs;
	/* Counted from the start of the region's first page. */
	u64 max_lmr_block_size;
	u64 max_lmr_virtual_address;
	int max_pzs;
	union {
		u64 max_message_size;
		u64 max_mtu_size;
	};
	u64 max_rdma_size;
	int max_rmrs;
	u64 max_rmr_target_address;
	int max_srqs;
	int max_ep_per_srq;
	int max_recv_per_srq;
	int max_iov_segments_per_rdma_read;
	int max_iov_segments_per_rdma_write;
	int max_rdma_read_in;
	int max_rdma_read_out;
	bool max_rdma_read_per_ep_in_guaranteed;
	bool max_rdma_read_per_ep_out_guaranteed;
	int num_transport_attr;
	struct dat_named_attr *transport_attr;
	int num_vendor_attr;
	struct dat_named_attr *vendor_attr;

	/* Beyond DAT 1.2, and filled whatever the mask: see <dat/ext.h>. */
	u32 extensions;		/* DAT_EXT_* */
	int max_rmr_pages;	/* dat_rmr_create_sized() */
	int max_sg_per_send;	/* dat_ep_post_send_sg() */
	int max_sg_per_rdma;	/* dat_ep_post_rdma_{read,write}_sg() */
	int num_comp_vectors;	/* struct dat_evd_attr */
};

#define DAT_IA_FIELD_IA_ADAPTER_NAME				BIT_ULL(0)
#define DAT_IA_FIELD_IA_VENDOR_NAME				BIT_ULL(1)
#define DAT_IA_FIELD_IA_HARDWARE_MAJOR_VERSION			BIT_ULL(2)
#define DAT_IA_FIELD_IA_HARDWARE_MINOR_VERSION			BIT_ULL(3)
#define DAT_IA_FIELD_IA_FIRMWARE_MAJOR_VERSION			BIT_ULL(4)
#define DAT_IA_FIELD_IA_FIRMWARE_MINOR_VERSION			BIT_ULL(5)
#define DAT_IA_FIELD_IA_ADDRESS_PTR				BIT_ULL(6)
#define DAT_IA_FIELD_IA_MAX_EPS					BIT_ULL(7)
#define DAT_IA_FIELD_IA_MAX_DTO_PER_EP				BIT_ULL(8)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_IN			BIT_ULL(9)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_OUT		BIT_ULL(10)
#define DAT_IA_FIELD_IA_MAX_EVDS				BIT_ULL(11)
#define DAT_IA_FIELD_IA_MAX_EVD_QLEN				BIT_ULL(12)
#define DAT_IA_FIELD_IA_MAX_IOV_SEGMENTS_PER_DTO		BIT_ULL(13)
#define DAT_IA_FIELD_IA_MAX_LMRS				BIT_ULL(14)
#define DAT_IA_FIELD_IA_MAX_LMR_BLOCK_SIZE			BIT_ULL(15)
#define DAT_IA_FIELD_IA_MAX_LMR_VIRTUAL_ADDRESS			BIT_ULL(16)
#define DAT_IA_FIELD_IA_MAX_PZS					BIT_ULL(17)
#define DAT_IA_FIELD_IA_MAX_MESSAGE_SIZE			BIT_ULL(18)
#define DAT_IA_FIELD_IA_MAX_RDMA_SIZE				BIT_ULL(19)
#define DAT_IA_FIELD_IA_MAX_RMRS				BIT_ULL(20)
#define DAT_IA_FIELD_IA_MAX_RMR_TARGET_ADDRESS			BIT_ULL(21)
#define DAT_IA_FIELD_IA_MAX_SRQS				BIT_ULL(22)
#define DAT_IA_FIELD_IA_MAX_EP_PER_SRQ				BIT_ULL(23)
#define DAT_IA_FIELD_IA_MAX_RECV_PER_SRQ			BIT_ULL(24)
#define DAT_IA_FIELD_IA_MAX_IOV_SEGMENTS_PER_RDMA_READ		BIT_ULL(25)
#define DAT_IA_FIELD_IA_MAX_IOV_SEGMENTS_PER_RDMA_WRITE		BIT_ULL(26)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_IN			BIT_ULL(27)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_OUT			BIT_ULL(28)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_IN_GUARANTEED	BIT_ULL(29)
#define DAT_IA_FIELD_IA_MAX_RDMA_READ_PER_EP_OUT_GUARANTEED	BIT_ULL(30)
#define DAT_IA_FIELD_IA_NUM_TRANSPORT_ATTR			BIT_ULL(31)
#define DAT_IA_FIELD_IA_TRANSPORT_ATTR				BIT_ULL(32)
#define DAT_IA_FIELD_IA_NUM_VENDOR_ATTR				BIT_ULL(33)
#define DAT_IA_FIELD_IA_VENDOR_ATTR				BIT_ULL(34)
#define DAT_IA_FIELD_NONE					0ULL
#define DAT_IA_FIELD_ALL					0x7ffffffffULL
#define DAT_IA_ALL			DAT_IA_FIELD_ALL
#define DAT_IA_FIELD_IA_MAX_MTU_SIZE	DAT_IA_FIELD_IA_MAX_MESSAGE_SIZE

enum dat_iov_ownership {
	DAT_IOV_CONSUMER	= 0,
	DAT_IOV_PROVIDER_NOMOD	= 1,
	DAT_IOV_PROVIDER_MOD	= 2,
};

enum dat_ep_creator_for_psp {
	DAT_PSP_CREATES_EP_NEVER	= 0,
	DAT_PSP_CREATES_EP_IFASKED	= 1,
	DAT_PSP_CREATES_EP_ALWAYS	= 2,
};

struct dat_provider_attr {
	char provider_name[DAT_NAME_MAX_LENGTH];
	u32 provider_version_major;
	u32 provider_version_minor;
	u32 dapl_version_major;
	u32 dapl_version_minor;
	enum dat_mem_type lmr_mem_types_supported;
	enum dat_iov_ownership iov_ownership_on_return;
	enum dat_qos dat_qos_supported;
	enum dat_completion_flags completion_flags_supported;
	bool is_thread_safe;
	int max_private_data_size;
	bool supports_multipath;
	enum dat_ep_creator_for_psp ep_creator;
	enum dat_upcall_policy upcall_policy;
	u32 optimal_buffer_alignment;
	/* Software, CR, DTO, connection, RMR bind, async. */
	bool evd_stream_merging_supported[6][6];
	bool srq_supported;
	int srq_watermarks_supported;
	bool srq_ep_pz_difference_supported;
	int srq_info_supported;
	int ep_recv_info_supported;
	bool lmr_sync_req;
	bool dto_async_return_guaranteed;
	bool rdma_write_for_rdma_read_req;
	int num_provider_specific_attr;
	struct dat_named_attr *provider_specific_attr;
};

#define DAT_PROVIDER_FIELD_PROVIDER_NAME			BIT_ULL(0)
#define DAT_PROVIDER_FIELD_PROVIDER_VERSION_MAJOR		BIT_ULL(1)
#define DAT_PROVIDER_FIELD_PROVIDER_VERSION_MINOR		BIT_ULL(2)
#define DAT_PROVIDER_FIELD_DAPL_VERSION_MAJOR			BIT_ULL(3)
#define DAT_PROVIDER_FIELD_DAPL_VERSION_MINOR			BIT_ULL(4)
#define DAT_PROVIDER_FIELD_LMR_MEM_TYPE_SUPPORTED		BIT_ULL(5)
#define DAT_PROVIDER_FIELD_IOV_OWNERSHIP			BIT_ULL(6)
#define DAT_PROVIDER_FIELD_DAT_QOS_SUPPORTED			BIT_ULL(7)
#define DAT_PROVIDER_FIELD_COMPLETION_FLAGS_SUPPORTED		BIT_ULL(8)
#define DAT_PROVIDER_FIELD_IS_THREAD_SAFE			BIT_ULL(9)
#define DAT_PROVIDER_FIELD_MAX_PRIVATE_DATA_SIZE		BIT_ULL(10)
#define DAT_PROVIDER_FIELD_SUPPORTS_MULTIPATH			BIT_ULL(11)
#define DAT_PROVIDER_FIELD_EP_CREATOR				BIT_ULL(12)
#define DAT_PROVIDER_FIELD_UPCALL_POLICY			BIT_ULL(13)
#define DAT_PROVIDER_FIELD_OPTIMAL_BUFFER_ALIGNMENT		BIT_ULL(14)
#define DAT_PROVIDER_FIELD_EVD_STREAM_MERGING_SUPPORTED		BIT_ULL(15)
#define DAT_PROVIDER_FIELD_SRQ_SUPPORTED			BIT_ULL(16)
#define DAT_PROVIDER_FIELD_SRQ_WATERMARKS_SUPPORTED		BIT_ULL(17)
#define DAT_PROVIDER_FIELD_SRQ_EP_PZ_DIFFERENCE_SUPPORTED	BIT_ULL(18)
#define DAT_PROVIDER_FIELD_SRQ_INFO_SUPPORTED			BIT_ULL(19)
#define DAT_PROVIDER_FIELD_EP_RECV_INFO_SUPPORTED		BIT_ULL(20)
#define DAT_PROVIDER_FIELD_LMR_SYNC_REQ				BIT_ULL(21)
#define DAT_PROVIDER_FIELD_DTO_ASYNC_RETURN_GUARANTEED		BIT_ULL(22)
#define DAT_PROVIDER_FIELD_RDMA_WRITE_FOR_RDMA_READ_REQ		BIT_ULL(23)
#define DAT_PROVIDER_FIELD_NUM_PROVIDER_SPECIFIC_ATTR		BIT_ULL(24)
#define DAT_PROVIDER_FIELD_PROVIDER_SPECIFIC_ATTR		BIT_ULL(25)
#define DAT_PROVIDER_FIELD_NONE					0ULL
#define DAT_PROVIDER_FIELD_ALL					0x3ffffffULL

/**
 * dat_registry_list_providers() - list the IAs that can be opened
 * @max_to_return: length of @list
 * @entries: returns the number of IAs, also when @list is too short
 * @list: pointers to the caller's structures, one for each IA
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_PARAMETER if @list is NULL or too short.
 */
u32 dat_registry_list_providers(int max_to_return, int *entries,
				struct dat_provider_info *list[]);

u32 __dat_ia_openv(const char *name, int async_min_qlen,
		   struct dat_evd **async_evd, struct dat_ia **ia, u32 major,
		   u32 minor, bool thread_safe, struct module *owner);

/**
 * dat_ia_openv() - open an IA, asking for a version of the API
 * @name: as for dat_ia_open()
 * @async_min_qlen: as for dat_ia_open()
 * @async_evd: as for dat_ia_open()
 * @ia: returns the IA
 * @major: the provider's major version must equal this
 * @minor: its minor version must be at least this
 * @thread_safe: the provider must be thread safe; one that is serves all
 *
 * Context: Process context. May sleep.
 * Return: as dat_ia_open(). With DAT_PROVIDER_NOT_FOUND, the subtype tells what
 * did not match.
 */
static inline u32 dat_ia_openv(const char *name, int async_min_qlen,
			       struct dat_evd **async_evd, struct dat_ia **ia,
			       u32 major, u32 minor, bool thread_safe)
{
	return __dat_ia_openv(name, async_min_qlen, async_evd, ia, major, minor,
			      thread_safe, THIS_MODULE);
}

/**
 * dat_ia_open() - open an IA
 * @name: the device's name and a letter for the port, such as "rxe0a"
 * @async_min_qlen: queue length of a new async EVD
 * @async_evd: on entry, NULL to have an async EVD made and returned here; or an
 *	async EVD of another open of the same port, to share it; or
 *	DAT_EVD_ASYNC_EXISTS, to leave async events to such an open, which
 *	returns DAT_EVD_OUT_OF_SCOPE here
 * @ia: returns the IA
 *
 * The IA pins its provider's module, and not the caller's. If the caller's
 * module unloads first, the IA is closed abruptly.
 *
 * When the adapter is removed or fails, every connection is broken, all work is
 * flushed, and then DAT_ASYNC_ERROR_IA_CATASTROPHIC reaches the async EVD.
 *
 * Context: Process context. May sleep.
 * Return: DAT_PROVIDER_NOT_FOUND for an unknown name; DAT_ERR_LINK_DOWN or
 * DAT_ERR_NO_ADDRESS of <dat/ext.h> for a port that cannot be used.
 */
static inline u32 dat_ia_open(const char *name, int async_min_qlen,
			      struct dat_evd **async_evd, struct dat_ia **ia)
{
	return dat_ia_openv(name, async_min_qlen, async_evd, ia,
			    DAT_VERSION_MAJOR, DAT_VERSION_MINOR,
			    DAT_THREADSAFE);
}

/**
 * dat_ia_query() - report an IA's limits and its provider's properties
 * @ia: the IA
 * @async_evd: returns its async EVD; may be NULL
 * @ia_mask: DAT_IA_FIELD_*
 * @ia_attr: returns the limits; may be NULL if @ia_mask is zero
 * @provider_mask: DAT_PROVIDER_FIELD_*
 * @provider_attr: returns the properties; may be NULL if @provider_mask is zero
 *
 * Like every query, it fills in all fields, whatever the mask.
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_ia_query(struct dat_ia *ia, struct dat_evd **async_evd, u64 ia_mask,
		 struct dat_ia_attr *ia_attr, u64 provider_mask,
		 struct dat_provider_attr *provider_attr);

/**
 * dat_ia_close() - close an IA
 * @ia: the IA
 * @flags: DAT_CLOSE_ABRUPT_FLAG frees every object of the IA first
 *
 * Waits for running upcalls. Afterwards none runs, and the adapter touches none
 * of the consumer's memory.
 *
 * Context: Process context, outside any upcall. May sleep.
 * Return: DAT_INVALID_STATE from an upcall, or with DAT_INVALID_STATE_IA_IN_USE
 * if the close is graceful and an object that the consumer made remains.
 */
u32 dat_ia_close(struct dat_ia *ia, enum dat_close_flags flags);

#endif /* _DAT_IA_H */
