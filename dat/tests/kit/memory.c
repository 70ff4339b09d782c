// SPDX-License-Identifier: GPL-2.0-only
/* Registered buffers, their contents, and simple posts from them. */
#include "kit.h"

struct kit_buf *kit_register(struct kit *kit, void *data, u64 size,
			     enum dat_mem_priv_flags privileges)
{
	union dat_region_description region = { .for_va = data };
	struct kit_buf *buf = kit_alloc(kit, sizeof(*buf));

	buf->kit = kit;
	buf->data = data;
	buf->exposed = privileges & ~KIT_LOCAL;
	KIT_OK(kit->test,
	       dat_lmr_kcreate(kit->ia, DAT_MEM_TYPE_VIRTUAL, region, size,
			       kit->pz, privileges, DAT_MEM_OPTIMIZE_DONT_CARE,
			       &buf->lmr, &buf->lmr_context, &buf->rmr_context,
			       &buf->size, &buf->address));
	return buf;
}
EXPORT_SYMBOL_GPL(kit_register);

struct kit_buf *kit_buf(struct kit *kit, u64 size,
			enum dat_mem_priv_flags privileges)
{
	return kit_register(kit, kit_alloc(kit, size), size, privileges);
}
EXPORT_SYMBOL_GPL(kit_buf);

/* Never zero, and different from one page to the next. */
u8 kit_pattern(u8 seed, u64 index)
{
	return seed ? (u32)(index + seed * 37) % 251 + 1 : 0;
}
EXPORT_SYMBOL_GPL(kit_pattern);

void kit_fill(struct kit_buf *buf, u64 offset, u64 length, u8 seed)
{
	struct dat_lmr_triplet range = kit_local(buf, offset, length);
	u64 i;

	for (i = 0; i < length; i++)
		buf->data[offset + i] = kit_pattern(seed, i);
	if (buf->exposed)
		KIT_OK(buf->kit->test,
		       dat_lmr_sync_rdma_read(buf->kit->ia, &range, 1));
}
EXPORT_SYMBOL_GPL(kit_fill);

bool kit_holds(struct kit_buf *buf, u64 offset, u64 length, u8 seed)
{
	struct dat_lmr_triplet range = kit_local(buf, offset, length);
	u64 i;

	if (buf->exposed)
		KIT_OK(buf->kit->test,
		       dat_lmr_sync_rdma_write(buf->kit->ia, &range, 1));
	for (i = 0; i < length; i++) {
		if (buf->data[offset + i] != kit_pattern(seed, i)) {
			kunit_info(buf->kit->test, "byte %llu is %#x, not %#x",
				   offset + i, buf->data[offset + i],
				   kit_pattern(seed, i));
			return false;
		}
	}
	return true;
}
EXPORT_SYMBOL_GPL(kit_holds);

u32 kit_send(struct kit_end *end, struct kit_buf *buf, u64 length, u64 cookie,
	     enum dat_completion_flags flags)
{
	struct dat_lmr_triplet local = kit_local(buf, 0, length);

	return dat_ep_post_send(end->ep, 1, &local, kit_cookie(cookie), flags);
}
EXPORT_SYMBOL_GPL(kit_send);

u32 kit_recv(struct kit_end *end, struct kit_buf *buf, u64 length, u64 cookie)
{
	struct dat_lmr_triplet local = kit_local(buf, 0, length);

	return dat_ep_post_recv(end->ep, 1, &local, kit_cookie(cookie),
				DAT_COMPLETION_DEFAULT_FLAG);
}
EXPORT_SYMBOL_GPL(kit_recv);

u32 kit_write(struct kit_end *end, struct kit_buf *buf,
	      struct dat_rmr_triplet remote, u64 cookie)
{
	struct dat_lmr_triplet local = kit_local(buf, 0, remote.segment_length);

	return dat_ep_post_rdma_write(end->ep, 1, &local, kit_cookie(cookie),
				      &remote, DAT_COMPLETION_DEFAULT_FLAG);
}
EXPORT_SYMBOL_GPL(kit_write);

u32 kit_read(struct kit_end *end, struct kit_buf *buf,
	     struct dat_rmr_triplet remote, u64 cookie)
{
	struct dat_lmr_triplet local = kit_local(buf, 0, remote.segment_length);

	return dat_ep_post_rdma_read(end->ep, 1, &local, kit_cookie(cookie),
				     &remote, DAT_COMPLETION_DEFAULT_FLAG);
}
EXPORT_SYMBOL_GPL(kit_read);
