/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Private to dat.ko: any release may change or remove all of this. The handle
 * table is installed and exported only so that a provider's post can inline
 * dat_object_find_lmr().
 */
#ifndef _DAT_PRIVATE_H
#define _DAT_PRIVATE_H

#include <linux/bits.h>
#include <linux/rcupdate.h>

#define __DAT_INDEX_BITS	20
#define __DAT_CHUNK_BITS	10
#define __DAT_CHUNK_SLOTS	BIT(__DAT_CHUNK_BITS)
#define __DAT_CHUNKS		BIT(__DAT_INDEX_BITS - __DAT_CHUNK_BITS)

struct dat_object;

struct __dat_slot {
	struct dat_object __rcu *obj;
	u32 generation;
	u32 next_free;
};

extern struct __dat_slot *__dat_chunks[__DAT_CHUNKS];

/* Under RCU. Only the low bits of @index count. */
static inline struct dat_object *__dat_table_entry(u32 index)
{
	struct __dat_slot *chunk;

	chunk = READ_ONCE(__dat_chunks[(index >> __DAT_CHUNK_BITS) % __DAT_CHUNKS]);
	if (unlikely(!chunk))
		return NULL;
	return rcu_dereference_check(chunk[index % __DAT_CHUNK_SLOTS].obj,
				     rcu_read_lock_bh_held());
}

#endif /* _DAT_PRIVATE_H */
