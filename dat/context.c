// SPDX-License-Identifier: GPL-2.0-only
/* The calls that take a handle of any type: its type, and the consumer's context. */
#include "core.h"

/* Reads the type or the context of any DAT object, or sets its context. */
static u32 dat_access(void *handle, enum dat_handle_type *type,
		      union dat_context *get, const union dat_context *set)
{
	struct dat_object *obj;
	u32 ret = DAT_SUCCESS;

	rcu_read_lock();
	obj = __dat_table_entry((unsigned long)handle);
	if (!obj || obj->handle != handle || obj->type > DAT_HANDLE_TYPE_AH)
		ret = DAT_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
	else if (type)
		*type = obj->type;
	else if (get)
		get->as_64 = READ_ONCE(obj->context.as_64);
	else if (set)
		WRITE_ONCE(obj->context.as_64, set->as_64);
	else
		ret = DAT_BAD_ARG(2);
	rcu_read_unlock();
	return ret;
}

u32 dat_get_handle_type(void *handle, enum dat_handle_type *type)
{
	return dat_trace0(dat_access(handle, type, NULL, NULL), handle);
}
EXPORT_SYMBOL_GPL(dat_get_handle_type);

u32 dat_set_consumer_context(void *handle, union dat_context context)
{
	return dat_trace0(dat_access(handle, NULL, NULL, &context), handle);
}
EXPORT_SYMBOL_GPL(dat_set_consumer_context);

u32 dat_get_consumer_context(void *handle, union dat_context *context)
{
	return dat_trace0(dat_access(handle, NULL, context, NULL), handle);
}
EXPORT_SYMBOL_GPL(dat_get_consumer_context);
