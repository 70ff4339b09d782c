// SPDX-License-Identifier: GPL-2.0-only
/* The posts. Every instruction here is paid for each transfer. */
#include "core.h"

/* Where the calls have dat_ep_post_rdma_write()'s arguments. */
#define DAT_AS_RDMA	"123456"
#define DAT_AS_SEND	"1234-5"
#define DAT_AS_SEND_SG	"1324-5"
#define DAT_AS_RDMA_SG	"132456"

static __always_inline u32 dat_post(const char *call, struct dat_ep *ep,
				    const struct dat_request *request,
				    const char *positions)
{
	u32 ret = dat_call_bh(EP, ep, 0, post_request, request);

	ret = dat_renumber(ret, positions);
	if (unlikely(dat_debug))
		dat_log(call, ret, ep, ", segments %d, flags %#x",
			request->count, request->flags);
	return ret;
}

static __always_inline struct dat_request
dat_rdma(u16 operation, int count, const struct dat_lmr_triplet *iov,
	 union dat_context cookie, const struct dat_rmr_triplet *remote,
	 u32 flags)
{
	return (struct dat_request){
		.operation = operation,
		.flags = flags,
		.count = count,
		.iov = iov,
		.cookie = cookie,
		.remote = remote,
	};
}

static noinline u32 dat_post_iov(struct dat_ep *ep, int count,
				 const struct dat_lmr_triplet *iov,
				 union dat_context cookie,
				 const struct dat_rmr_triplet *remote, u32 flags,
				 u16 operation, const char *call)
{
	struct dat_request request = dat_rdma(operation, count, iov, cookie,
					      remote, flags);

	return dat_post(call, ep, &request, operation == DAT_DTO_SEND ?
			DAT_AS_SEND : DAT_AS_RDMA);
}

/* The usual post has one segment, and its arguments stay in registers. */
static __always_inline u32 dat_post_plain(const char *call, struct dat_ep *ep,
					  u16 operation, int count,
					  const struct dat_lmr_triplet *iov,
					  union dat_context cookie,
					  const struct dat_rmr_triplet *remote,
					  u32 flags)
{
	u32 ret;

	if (unlikely(count != 1 || dat_debug))
		return dat_post_iov(ep, count, iov, cookie, remote, flags,
				    operation, call);
	ret = dat_call_bh(EP, ep, 0, post_single, operation, iov, cookie, remote,
			  flags);
	return operation == DAT_DTO_SEND ? dat_renumber(ret, DAT_AS_SEND) : ret;
}

u32 dat_ep_post_recv(struct dat_ep *ep, int num_segments,
		     const struct dat_lmr_triplet *local_iov,
		     union dat_context cookie, enum dat_completion_flags flags)
{
	u32 ret = dat_call_bh(EP, ep, 0, post_recv, num_segments, local_iov,
			      cookie, flags);

	return dat_trace(ret, ep, ", segments %d, flags %#x", num_segments,
			 flags);
}
EXPORT_SYMBOL_GPL(dat_ep_post_recv);

u32 dat_ep_post_send(struct dat_ep *ep, int num_segments,
		     const struct dat_lmr_triplet *local_iov,
		     union dat_context cookie, enum dat_completion_flags flags)
{
	return dat_post_plain(__func__, ep, DAT_DTO_SEND, num_segments,
			      local_iov, cookie, NULL, flags);
}
EXPORT_SYMBOL_GPL(dat_ep_post_send);

u32 dat_ep_post_send_with_invalidate(struct dat_ep *ep, int num_segments,
				     const struct dat_lmr_triplet *local_iov,
				     union dat_context cookie,
				     enum dat_completion_flags flags,
				     bool invalidate, u32 rmr_context)
{
	struct dat_request request = {
		.operation = DAT_DTO_SEND,
		.modifiers = invalidate ? DAT_REQUEST_INVALIDATE : 0,
		.word = rmr_context,
		.flags = flags,
		.count = num_segments,
		.iov = local_iov,
		.cookie = cookie,
	};

	return dat_post(__func__, ep, &request, DAT_AS_SEND);
}
EXPORT_SYMBOL_GPL(dat_ep_post_send_with_invalidate);

u32 dat_ep_post_rdma_read(struct dat_ep *ep, int num_segments,
			  const struct dat_lmr_triplet *local_iov,
			  union dat_context cookie,
			  const struct dat_rmr_triplet *remote,
			  enum dat_completion_flags flags)
{
	return dat_post_plain(__func__, ep, DAT_DTO_RDMA_READ, num_segments,
			      local_iov, cookie, remote, flags);
}
EXPORT_SYMBOL_GPL(dat_ep_post_rdma_read);

u32 dat_ep_post_rdma_write(struct dat_ep *ep, int num_segments,
			   const struct dat_lmr_triplet *local_iov,
			   union dat_context cookie,
			   const struct dat_rmr_triplet *remote,
			   enum dat_completion_flags flags)
{
	return dat_post_plain(__func__, ep, DAT_DTO_RDMA_WRITE, num_segments,
			      local_iov, cookie, remote, flags);
}
EXPORT_SYMBOL_GPL(dat_ep_post_rdma_write);

u32 dat_ib_post_rdma_write_immed(struct dat_ep *ep, int num_segments,
				 const struct dat_lmr_triplet *local_iov,
				 union dat_context cookie,
				 const struct dat_rmr_triplet *remote,
				 u32 immediate_data,
				 enum dat_completion_flags flags)
{
	struct dat_request request = dat_rdma(DAT_DTO_RDMA_WRITE, num_segments,
					      local_iov, cookie, remote, flags);

	request.modifiers = DAT_REQUEST_IMMEDIATE;
	request.word = immediate_data;
	return dat_post(__func__, ep, &request, "123457");
}
EXPORT_SYMBOL_GPL(dat_ib_post_rdma_write_immed);

u32 dat_ib_post_fetch_and_add(struct dat_ep *ep, u64 add,
			      const struct dat_lmr_triplet *local,
			      union dat_context cookie,
			      const struct dat_rmr_triplet *remote,
			      enum dat_completion_flags flags)
{
	struct dat_request request = dat_rdma(DAT_DTO_FETCH_AND_ADD, 1, local,
					      cookie, remote, flags);
	const u64 operands[] = { add, 0 };

	request.operands = operands;
	return dat_post(__func__, ep, &request, "133456");
}
EXPORT_SYMBOL_GPL(dat_ib_post_fetch_and_add);

u32 dat_ib_post_cmp_and_swap(struct dat_ep *ep, u64 compare, u64 swap,
			     const struct dat_lmr_triplet *local,
			     union dat_context cookie,
			     const struct dat_rmr_triplet *remote,
			     enum dat_completion_flags flags)
{
	struct dat_request request = dat_rdma(DAT_DTO_CMP_AND_SWAP, 1, local,
					      cookie, remote, flags);
	const u64 operands[] = { compare, swap };

	request.operands = operands;
	return dat_post(__func__, ep, &request, "144567");
}
EXPORT_SYMBOL_GPL(dat_ib_post_cmp_and_swap);

static u32 dat_post_sg(const char *call, struct dat_ep *ep, u16 operation,
		       struct scatterlist *sgl, int nents,
		       union dat_context cookie,
		       const struct dat_rmr_triplet *remote, u32 flags)
{
	struct dat_request request = dat_rdma(operation, nents, NULL, cookie,
					      remote, flags);

	request.modifiers = DAT_REQUEST_SG;
	request.sgl = sgl;
	return dat_post(call, ep, &request, operation == DAT_DTO_SEND ?
			DAT_AS_SEND_SG : DAT_AS_RDMA_SG);
}

u32 dat_ep_post_send_sg(struct dat_ep *ep, struct scatterlist *sgl, int nents,
			union dat_context cookie,
			enum dat_completion_flags flags)
{
	return dat_post_sg(__func__, ep, DAT_DTO_SEND, sgl, nents, cookie, NULL,
			   flags);
}
EXPORT_SYMBOL_GPL(dat_ep_post_send_sg);

u32 dat_ep_post_rdma_read_sg(struct dat_ep *ep, struct scatterlist *sgl,
			     int nents, union dat_context cookie,
			     const struct dat_rmr_triplet *remote,
			     enum dat_completion_flags flags)
{
	return dat_post_sg(__func__, ep, DAT_DTO_RDMA_READ, sgl, nents, cookie,
			   remote, flags);
}
EXPORT_SYMBOL_GPL(dat_ep_post_rdma_read_sg);

u32 dat_ep_post_rdma_write_sg(struct dat_ep *ep, struct scatterlist *sgl,
			      int nents, union dat_context cookie,
			      const struct dat_rmr_triplet *remote,
			      enum dat_completion_flags flags)
{
	return dat_post_sg(__func__, ep, DAT_DTO_RDMA_WRITE, sgl, nents, cookie,
			   remote, flags);
}
EXPORT_SYMBOL_GPL(dat_ep_post_rdma_write_sg);
