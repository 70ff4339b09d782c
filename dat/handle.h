/* SPDX-License-Identifier: GPL-2.0-only */
/* The handle table, as far as lookups must see it to be inlined. */
#ifndef DAT_HANDLE_H
#define DAT_HANDLE_H

#include <dat/provider.h>

/* Objects of dat.ko's own, which have no methods and no consumer context. */
#define DAT_HANDLE_TYPE_WATCH	0x100
#define DAT_HANDLE_TYPE_ROUTE	0x101
#define DAT_HANDLE_TYPE_LISTENER 0x102

/* Under RCU. */
static inline struct dat_object *dat_lookup(const void *handle, u32 type)
{
	struct dat_object *obj = __dat_table_entry((unsigned long)handle);

	if (unlikely(!obj || obj->handle != handle || obj->type != type))
		return NULL;
	return obj;
}

extern const struct dat_ext_ops dat_no_ext_ops;

static inline const struct dat_ext_ops *dat_ext_of(const struct dat_provider *provider)
{
	return provider->ext ?: &dat_no_ext_ops;
}

u32 dat_table_add(struct dat_object *obj);
struct dat_object *dat_lookup_get(const void *handle, u32 type);
struct dat_object *dat_lookup_owned(const struct module *owner, u32 *cursor);
void dat_table_free(void);

#endif /* DAT_HANDLE_H */
