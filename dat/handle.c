// SPDX-License-Identifier: GPL-2.0-only
/*
 * Handles. A handle is an index into one table and the generation of that slot.
 * The generation is never zero and fills the top half of a 64-bit handle, so a
 * null or truncated handle matches nothing.
 *
 * Free slots are reused oldest first, and at least DAT_FREE_SLOTS wait their
 * turn. So even a 32-bit handle, with 12 bits of generation, comes back only
 * after 16 million others. The table never shrinks, and lookups take no lock.
 */
#include <linux/export.h>
#include <linux/slab.h>

#include "handle.h"

#define DAT_FREE_SLOTS		4096
#define DAT_KEY_GENERATION	GENMASK(31 - __DAT_INDEX_BITS, 0)

struct __dat_slot *__dat_chunks[__DAT_CHUNKS] __read_mostly;
EXPORT_SYMBOL_GPL(__dat_chunks);

const struct dat_ext_ops dat_no_ext_ops;

/* Protects the free list and changes to the table. Nothing nests inside. */
static DEFINE_SPINLOCK(dat_table_lock);
static u32 dat_num_chunks;
static u32 dat_num_free;
static u32 dat_first_free;
static u32 dat_last_free;

static struct __dat_slot *dat_slot(u32 index)
{
	return &__dat_chunks[index >> __DAT_CHUNK_BITS][index % __DAT_CHUNK_SLOTS];
}

static void dat_slot_release(u32 index)
{
	lockdep_assert_held(&dat_table_lock);

	if (dat_num_free++)
		dat_slot(dat_last_free)->next_free = index;
	else
		dat_first_free = index;
	dat_last_free = index;
}

static bool dat_table_is_low(void)
{
	return READ_ONCE(dat_num_free) <= DAT_FREE_SLOTS;
}

static bool dat_table_grow(void)
{
	struct __dat_slot *chunk;
	u32 i, base;

	chunk = kvcalloc(__DAT_CHUNK_SLOTS, sizeof(*chunk), GFP_KERNEL);
	if (!chunk)
		return false;

	spin_lock(&dat_table_lock);
	if (dat_num_chunks == __DAT_CHUNKS) {
		spin_unlock(&dat_table_lock);
		kvfree(chunk);
		return false;
	}
	base = dat_num_chunks * __DAT_CHUNK_SLOTS;
	/* Lookups depend on the pointer, and must find the chunk zeroed. */
	smp_store_release(&__dat_chunks[dat_num_chunks], chunk);
	dat_num_chunks++;
	for (i = 0; i < __DAT_CHUNK_SLOTS; i++)
		dat_slot_release(base + i);
	spin_unlock(&dat_table_lock);
	return true;
}

/* Gives @obj its handle and one reference, and lets lookups find it. */
u32 dat_table_add(struct dat_object *obj)
{
	struct __dat_slot *slot;
	u32 index;

	spin_lock(&dat_table_lock);
	while (dat_table_is_low()) {
		spin_unlock(&dat_table_lock);
		if (!dat_table_grow())
			return DAT_OUT_OF(MEMORY);
		spin_lock(&dat_table_lock);
	}
	index = dat_first_free;
	slot = dat_slot(index);
	dat_first_free = slot->next_free;
	dat_num_free--;

	if (!(++slot->generation & DAT_KEY_GENERATION))
		slot->generation++;
	obj->key = slot->generation << __DAT_INDEX_BITS | index;
	obj->handle = (void *)(unsigned long)(BITS_PER_LONG == 32 ? obj->key :
				(u64)slot->generation << 32 | index);
	refcount_set(&obj->refs, 1);
	rcu_assign_pointer(slot->obj, obj);
	spin_unlock(&dat_table_lock);
	return DAT_SUCCESS;
}

void dat_table_free(void)
{
	while (dat_num_chunks)
		kvfree(__dat_chunks[--dat_num_chunks]);
}

/**
 * dat_object_add() - give an object its handle
 * @obj: the object, zeroed, and otherwise ready for any method
 * @type: its type
 * @ia: the IA, whose memory then outlives the object's
 *
 * The caller gets one reference. On failure it frees the object itself.
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS or DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_object_add(struct dat_object *obj, enum dat_handle_type type,
		   struct dat_object *ia)
{
	u32 ret;

	obj->type = type;
	obj->ops = ia->ops;
	obj->ext = ia->ext;
	obj->parent = ia;
	ret = dat_table_add(obj);
	if (!ret)
		dat_object_get(ia);
	return ret;
}
EXPORT_SYMBOL_GPL(dat_object_add);

/**
 * dat_object_add_ia() - give an IA its handle, from the ia_open method
 * @ia: as for dat_object_add()
 * @open: the method's argument
 *
 * The IA pins the provider's module until it is released. Its &struct
 * dat_provider must live until dat_object_withdraw().
 *
 * Context: Process context. May sleep.
 * Return: DAT_SUCCESS or DAT_INSUFFICIENT_RESOURCES.
 */
u32 dat_object_add_ia(struct dat_object *ia, const struct dat_open *open)
{
	u32 ret;

	ia->type = DAT_HANDLE_TYPE_IA;
	ia->ops = open->provider->ops;
	ia->ext = dat_ext_of(open->provider);
	ia->provider = open->provider;
	ia->owner = open->owner;
	ret = dat_table_add(ia);
	if (ret)
		return ret;
	__module_get(ia->ops->module);
	atomic_inc(&ia->provider->opens);
	return DAT_SUCCESS;
}
EXPORT_SYMBOL_GPL(dat_object_add_ia);

/**
 * dat_object_withdraw() - make an object's handle stale, once
 * @obj: the object
 *
 * Calls that have already found it go on. No reference is dropped.
 *
 * Context: Process context.
 */
void dat_object_withdraw(struct dat_object *obj)
{
	u32 index = obj->key % BIT(__DAT_INDEX_BITS);

	spin_lock(&dat_table_lock);
	RCU_INIT_POINTER(dat_slot(index)->obj, NULL);
	dat_slot_release(index);
	spin_unlock(&dat_table_lock);

	if (obj->provider)
		atomic_dec(&obj->provider->opens);
}
EXPORT_SYMBOL_GPL(dat_object_withdraw);

/**
 * dat_object_put() - drop a reference; the last calls the release method
 * @obj: the object
 *
 * Context: Process or softirq context.
 */
void dat_object_put(struct dat_object *obj)
{
	while (obj && refcount_dec_and_test(&obj->refs)) {
		const struct dat_ops *ops = obj->ops;
		struct dat_object *parent = obj->parent;
		struct module *pinned = parent ? NULL : ops->module;

		ops->release(obj);
		module_put(pinned);
		obj = parent;
	}
}
EXPORT_SYMBOL_GPL(dat_object_put);

/**
 * dat_object_find() - look up a handle that a method was given
 * @handle: any value
 * @type: the type that it must have
 *
 * The object may be of another IA or provider: check its parent.
 *
 * Context: Under rcu_read_lock().
 * Return: the object, or NULL.
 */
struct dat_object *dat_object_find(const void *handle,
				   enum dat_handle_type type)
{
	return dat_lookup(handle, type);
}
EXPORT_SYMBOL_GPL(dat_object_find);

struct dat_object *dat_lookup_get(const void *handle, u32 type)
{
	struct dat_object *obj;

	rcu_read_lock();
	obj = dat_lookup(handle, type);
	if (obj && !dat_object_tryget(obj))
		obj = NULL;
	rcu_read_unlock();
	return obj;
}

/* Returns the next object that @owner made, with a reference. */
struct dat_object *dat_lookup_owned(const struct module *owner, u32 *cursor)
{
	struct dat_object *obj = NULL;

	while (!obj && *cursor < READ_ONCE(dat_num_chunks) * __DAT_CHUNK_SLOTS) {
		rcu_read_lock();
		obj = __dat_table_entry((*cursor)++);
		if (obj && (obj->owner != owner || !dat_object_tryget(obj)))
			obj = NULL;
		rcu_read_unlock();
	}
	return obj;
}

/**
 * dat_bad_handle() - make the error for a handle that is not live
 * @type: the type that was wanted
 *
 * Context: Any context.
 * Return: DAT_INVALID_HANDLE, with the subtype for @type. An EVD has subtypes
 * only for its roles.
 */
u32 dat_bad_handle(enum dat_handle_type type)
{
	static const u8 subtypes[] = {
		[DAT_HANDLE_TYPE_CR]	= DAT_INVALID_HANDLE_CR,
		[DAT_HANDLE_TYPE_EP]	= DAT_INVALID_HANDLE_EP,
		[DAT_HANDLE_TYPE_EVD]	= DAT_NO_SUBTYPE,
		[DAT_HANDLE_TYPE_IA]	= DAT_INVALID_HANDLE_IA,
		[DAT_HANDLE_TYPE_LMR]	= DAT_INVALID_HANDLE_LMR,
		[DAT_HANDLE_TYPE_PSP]	= DAT_INVALID_HANDLE_PSP,
		[DAT_HANDLE_TYPE_PZ]	= DAT_INVALID_HANDLE_PZ,
		[DAT_HANDLE_TYPE_RMR]	= DAT_INVALID_HANDLE_RMR,
		[DAT_HANDLE_TYPE_RSP]	= DAT_INVALID_HANDLE_RSP,
		[DAT_HANDLE_TYPE_SRQ]	= DAT_INVALID_HANDLE_SRQ,
		[DAT_HANDLE_TYPE_AH]	= DAT_INVALID_HANDLE_AH,
	};

	return DAT_ERROR(DAT_INVALID_HANDLE, type < ARRAY_SIZE(subtypes) ?
			 subtypes[type] : DAT_INVALID_HANDLE1);
}
EXPORT_SYMBOL_GPL(dat_bad_handle);
