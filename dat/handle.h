/* SPDX-License-Identifier: GPL-2.0-only */
/* The handle table, as far as lookups must see it to be inlined. */
#ifndef DAT_HANDLE_H
#define DAT_HANDLE_H

#include <dat/provider.h>

#define DAT_INDEX_BITS	20
#define DAT_CHUNK_BITS	10
#define DAT_CHUNK_SLOTS	BIT(DAT_CHUNK_BITS)
#define DAT_CHUNKS	BIT(DAT_INDEX_BITS - DAT_CHUNK_BITS)

/* Objects of dat.ko's own, which have no methods and no consumer context. */
#define DAT_HANDLE_TYPE_WATCH	0x100
#define DAT_HANDLE_TYPE_ROUTE	0x101

struct dat_slot {
	struct dat_object __rcu *obj;
	u32 generation;
	u32 next_free;
};

extern struct dat_slot *dat_chunks[DAT_CHUNKS];

/* Under RCU. Only the low bits of @index count. */
static inline struct dat_object *dat_table_entry(u32 index)
{
	struct dat_slot *chunk;

	chunk = READ_ONCE(dat_chunks[(index >> DAT_CHUNK_BITS) % DAT_CHUNKS]);
	if (unlikely(!chunk))
		return NULL;
	return rcu_dereference(chunk[index % DAT_CHUNK_SLOTS].obj);
}

/* Under RCU. */
static inline struct dat_object *dat_lookup(const void *handle, u32 type)
{
	struct dat_object *obj = dat_table_entry((unsigned long)handle);

	if (unlikely(!obj || obj->handle != handle || obj->type != type))
		return NULL;
	return obj;
}

u32 dat_table_add(struct dat_object *obj);
struct dat_object *dat_lookup_get(const void *handle, u32 type);
struct dat_object *dat_lookup_owned(const struct module *owner, u32 *cursor);
void dat_table_free(void);

#endif /* DAT_HANDLE_H */
