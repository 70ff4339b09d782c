/* SPDX-License-Identifier: GPL-2.0-only */
/* Protection zones (PZ), and local and remote memory regions (LMR, RMR). */
#ifndef _DAT_MEMORY_H
#define _DAT_MEMORY_H

#include <dat/types.h>

enum dat_mem_type {
	/* for_va: kmalloc, page or vmalloc memory, not the stack. */
	DAT_MEM_TYPE_VIRTUAL	= 0x00,
	/* for_lmr_handle: all of that LMR. The length is ignored. */
	DAT_MEM_TYPE_LMR	= 0x01,
	/* for_array: u64 physical addresses of pages. The length counts them. */
	DAT_MEM_TYPE_PHYSICAL	= 0x10,
	/* for_pointer: an unmapped scatterlist that breaks only between pages. */
	DAT_MEM_TYPE_PLATFORM	= 0x20,
	/* for_pa: an address within a mapping from dat_ia_dma_map(). */
	DAT_MEM_TYPE_IA		= 0x40,
	/* As DAT_MEM_TYPE_IA, for local access only. */
	DAT_MEM_TYPE_BYPASS	= 0x80,
};

union dat_region_description {
	void *for_va;
	struct dat_lmr *for_lmr_handle;
	u64 for_pa;
	void *for_pointer;
	void *for_array;
};

/* Hints. Exactly the bytes that were asked for are exposed in any case. */
enum dat_mem_optimize_flags {
	DAT_MEM_OPTIMIZE_DONT_CARE	= 0x00,
	DAT_MEM_OPTIMIZE_IA		= 0x01,
	DAT_MEM_OPTIMIZE_MIN_EXPOSURE	= 0x02,
	DAT_MEM_OPTIMIZE_EXACT_EXPOSURE	= 0x04,
};

enum dat_mem_priv_flags {
	DAT_MEM_PRIV_NONE_FLAG		= 0x00,
	DAT_MEM_PRIV_LOCAL_READ_FLAG	= 0x01,
	DAT_MEM_PRIV_REMOTE_READ_FLAG	= 0x02,
	DAT_MEM_PRIV_LOCAL_WRITE_FLAG	= 0x10,
	DAT_MEM_PRIV_REMOTE_WRITE_FLAG	= 0x20,
	DAT_MEM_PRIV_READ_FLAG		= 0x03,
	DAT_MEM_PRIV_WRITE_FLAG		= 0x30,
	DAT_MEM_PRIV_ALL_FLAG		= 0x33,
};

/* Part of an LMR. Addresses count from the LMR's registered_address. */
struct dat_lmr_triplet {
	u32 lmr_context;
	u32 pad;
	u64 virtual_address;
	u64 segment_length;
};

/* Part of the peer's memory. */
struct dat_rmr_triplet {
	u32 rmr_context;
	u32 pad;
	u64 target_address;
	u64 segment_length;
};

struct dat_pz_param {
	struct dat_ia *ia_handle;
};

#define DAT_PZ_FIELD_IA_HANDLE			BIT(0)
#define DAT_PZ_FIELD_ALL			0x01

struct dat_lmr_param {
	struct dat_ia *ia_handle;
	enum dat_mem_type mem_type;
	union dat_region_description region_desc;
	u64 length;
	struct dat_pz *pz_handle;
	enum dat_mem_priv_flags mem_priv;
	u32 lmr_context;
	u32 rmr_context;
	u64 registered_size;
	u64 registered_address;
};

#define DAT_LMR_FIELD_IA_HANDLE			BIT(0)
#define DAT_LMR_FIELD_MEM_TYPE			BIT(1)
#define DAT_LMR_FIELD_REGION_DESC		BIT(2)
#define DAT_LMR_FIELD_LENGTH			BIT(3)
#define DAT_LMR_FIELD_PZ_HANDLE			BIT(4)
#define DAT_LMR_FIELD_MEM_PRIV			BIT(5)
#define DAT_LMR_FIELD_LMR_CONTEXT		BIT(6)
#define DAT_LMR_FIELD_RMR_CONTEXT		BIT(7)
#define DAT_LMR_FIELD_REGISTERED_SIZE		BIT(8)
#define DAT_LMR_FIELD_REGISTERED_ADDRESS	BIT(9)
#define DAT_LMR_FIELD_ALL			0x3ff

struct dat_rmr_param {
	struct dat_ia *ia_handle;
	struct dat_pz *pz_handle;
	struct dat_lmr_triplet lmr_triplet;
	enum dat_mem_priv_flags mem_priv;
	u32 rmr_context;
};

#define DAT_RMR_FIELD_IA_HANDLE			BIT(0)
#define DAT_RMR_FIELD_PZ_HANDLE			BIT(1)
#define DAT_RMR_FIELD_LMR_TRIPLET		BIT(2)
#define DAT_RMR_FIELD_MEM_PRIV			BIT(3)
#define DAT_RMR_FIELD_RMR_CONTEXT		BIT(4)
#define DAT_RMR_FIELD_ALL			0x1f

/**
 * dat_pz_create() - create a protection zone
 * @ia: the IA
 * @pz: returns the PZ
 *
 * An EP and its peer can reach only the memory of the EP's own PZ.
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, DAT_INSUFFICIENT_RESOURCES, or a common error.
 */
u32 dat_pz_create(struct dat_ia *ia, struct dat_pz **pz);

/**
 * dat_pz_query() - report a PZ's parameters
 * @pz: the PZ
 * @mask: DAT_PZ_FIELD_*
 * @param: returns them
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_pz_query(struct dat_pz *pz, u32 mask, struct dat_pz_param *param);

/**
 * dat_pz_free() - free a protection zone
 * @pz: the PZ
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_STATE_PZ_IN_USE while an EP, LMR, RMR or SRQ uses it.
 */
u32 dat_pz_free(struct dat_pz *pz);

/**
 * dat_ia_memtype_hint() - ask how best to lay out memory for registration
 * @ia: the IA
 * @type: the kind of memory
 * @length: the bytes needed
 * @optimize: as for dat_lmr_kcreate()
 * @preferred_length: returns a good length: @length or more, up to the limit
 * @preferred_alignment: returns a good alignment
 *
 * Context: Process or softirq context.
 * Return: DAT_MODEL_NOT_SUPPORTED for an unknown @type.
 */
u32 dat_ia_memtype_hint(struct dat_ia *ia, enum dat_mem_type type, u64 length,
			enum dat_mem_optimize_flags optimize,
			u64 *preferred_length, u64 *preferred_alignment);

/**
 * dat_lmr_kcreate() - register memory
 * @ia: the IA
 * @type: what @region holds
 * @region: the memory, which must stay allocated until dat_lmr_free()
 * @length: its length in bytes, unless @type says otherwise
 * @pz: the PZ that may use it
 * @privileges: the access to allow
 * @optimize: hints, and DAT_MEM_ZERO_BASED_FLAG of <dat/ext.h>
 * @lmr: returns the LMR
 * @lmr_context: returns the key for local triplets; may be NULL
 * @rmr_context: returns the key for the peer, or zero without a remote
 *	privilege; may be NULL
 * @registered_length: returns the length in bytes; may be NULL
 * @registered_address: returns the address of the first byte in triplets; may
 *	be NULL
 *
 * The address is the one in @region for VIRTUAL, IA and BYPASS memory and the
 * parent's for LMR memory, so a peer that uses it learns a kernel address. For
 * PHYSICAL and PLATFORM memory it is the offset within the first page.
 *
 * Context: Process context. May sleep.
 * Return: DAT_LENGTH_ERROR for a length of zero or over max_lmr_block_size;
 * DAT_INVALID_PARAMETER for memory that the adapter cannot reach;
 * DAT_MODEL_NOT_SUPPORTED for an unknown @type, or a privilege that it or the
 * adapter lacks; DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_lmr_kcreate(struct dat_ia *ia, enum dat_mem_type type,
		    union dat_region_description region, u64 length,
		    struct dat_pz *pz, enum dat_mem_priv_flags privileges,
		    enum dat_mem_optimize_flags optimize, struct dat_lmr **lmr,
		    u32 *lmr_context, u32 *rmr_context, u64 *registered_length,
		    u64 *registered_address);

/**
 * dat_lmr_query() - report an LMR's parameters
 * @lmr: the LMR
 * @mask: DAT_LMR_FIELD_*
 * @param: returns them
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_lmr_query(struct dat_lmr *lmr, u32 mask, struct dat_lmr_param *param);

/**
 * dat_lmr_free() - deregister memory
 * @lmr: the LMR
 *
 * Afterwards the adapter no longer touches the memory. Unfinished requests that
 * name the LMR get one second to finish. Then each connection that still has a
 * request or a receive in it is broken. A receive on an EP that has yet to
 * connect fails with DAT_DTO_ERR_LOCAL_PROTECTION instead.
 *
 * Context: Process context. May sleep.
 * Return: DAT_INVALID_STATE_LMR_IN_USE while an RMR is bound to it or an SRQ
 * holds a buffer in it.
 */
u32 dat_lmr_free(struct dat_lmr *lmr);

/**
 * dat_lmr_sync_rdma_read() - make local changes visible to the peer's reads
 * @ia: the IA
 * @segments: the changed ranges, of any LMRs of @ia
 * @num_segments: how many
 *
 * Needed if lmr_sync_req is set, and cheap if not. Call it also after changing
 * a range that the peer will overwrite in part. Posts sync their own buffers.
 *
 * Context: Process or softirq context.
 * Return: DAT_INVALID_PARAMETER for a bad LMR or range.
 */
u32 dat_lmr_sync_rdma_read(struct dat_ia *ia,
			   const struct dat_lmr_triplet *segments,
			   u64 num_segments);

/**
 * dat_lmr_sync_rdma_write() - make the peer's writes visible to the CPU
 * @ia: the IA
 * @segments: the written ranges, of any LMRs of @ia
 * @num_segments: how many
 *
 * Needed if lmr_sync_req is set, and cheap if not. It may undo local changes to
 * those ranges that dat_lmr_sync_rdma_read() has not followed.
 *
 * Context: Process or softirq context.
 * Return: DAT_INVALID_PARAMETER for a bad LMR or range.
 */
u32 dat_lmr_sync_rdma_write(struct dat_ia *ia,
			    const struct dat_lmr_triplet *segments,
			    u64 num_segments);

/**
 * dat_rmr_create() - create a window through which a peer can reach memory
 * @pz: the PZ
 * @rmr: returns the RMR, unbound
 *
 * A binding can span 256 pages, or max_rmr_pages if that is fewer.
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, DAT_INSUFFICIENT_RESOURCES, or a common error.
 * DAT_MODEL_NOT_SUPPORTED on an adapter whose max_rmrs is zero.
 */
u32 dat_rmr_create(struct dat_pz *pz, struct dat_rmr **rmr);

/**
 * dat_rmr_query() - report an RMR's parameters, as of its latest bind
 * @rmr: the RMR
 * @mask: DAT_RMR_FIELD_*
 * @param: returns them; the last three are zero if it is unbound
 *
 * Context: Process or softirq context.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_rmr_query(struct dat_rmr *rmr, u32 mask, struct dat_rmr_param *param);

/**
 * dat_rmr_bind() - open part of an LMR to the peer, and close the previous part
 * @rmr: the RMR
 * @segment: the range, at whose address the peer finds it; length zero unbinds
 * @privileges: the remote access to allow; the LMR needs the like local one
 * @ep: an EP of the same PZ, whose request queue and EVD carry the bind
 * @cookie: comes back in the DAT_RMR_BIND_COMPLETION_EVENT
 * @flags: as for a send, but not DAT_COMPLETION_SOLICITED_WAIT_FLAG
 * @rmr_context: returns the new key, which later sends on @ep may carry at once;
 *	zero if it unbinds, or if the connection has already ended
 *
 * A bind that fails leaves the RMR unbound and breaks the connection. On a
 * disconnected EP it is flushed and the RMR stays as it was.
 *
 * Context: Process or softirq context. Never allocates or makes an upcall.
 * Return: as dat_ep_post_send(). DAT_INSUFFICIENT_RESOURCES also while earlier
 * binds of @rmr are unfinished, or it is being restored after a failed one.
 * DAT_LENGTH_ERROR if the range spans too many pages.
 */
u32 dat_rmr_bind(struct dat_rmr *rmr, const struct dat_lmr_triplet *segment,
		 enum dat_mem_priv_flags privileges, struct dat_ep *ep,
		 union dat_context cookie, enum dat_completion_flags flags,
		 u32 *rmr_context);

/**
 * dat_rmr_free() - revoke an RMR's key and free it
 * @rmr: the RMR
 *
 * An unfinished bind gets one second, and then its connection is broken.
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_rmr_free(struct dat_rmr *rmr);

#endif /* _DAT_MEMORY_H */
