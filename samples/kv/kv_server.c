// SPDX-License-Identifier: GPL-2.0-only
/* The key/value service. It authenticates nobody, and keeps up to 256 MiB in memory. */
#include <linux/hashtable.h>
#include <linux/jhash.h>
#include <linux/kref.h>

#include "kv.h"

#define KV_MAX_BYTES	SZ_256M

static char *address;
module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "The addresses to listen on, with commas between (default all)");

struct kv_entry {
	struct hlist_node node;
	struct kref kref;		/* the table's, and one for each get under way */
	struct dat_rpc_bulk value;
	u32 key_length;
	u8 key[KV_MAX_KEY];
	u8 data[] ____cacheline_aligned;
};

static struct dat_rpc_service *service;
static DEFINE_MUTEX(kv_mutex);		/* for the table */
static DEFINE_HASHTABLE(kv_table, 12);
static atomic_long_t kv_bytes;

static void kv_free(struct kref *kref)
{
	struct kv_entry *entry = container_of(kref, struct kv_entry, kref);

	atomic_long_sub(sizeof(*entry) + entry->value.length, &kv_bytes);
	kvfree(entry);
}

static struct kv_entry *kv_find(const void *key, u32 length)
{
	struct kv_entry *entry;

	hash_for_each_possible(kv_table, entry, node, jhash(key, length, 0))
		if (entry->key_length == length && !memcmp(entry->key, key, length))
			break;
	return entry;
}

static void kv_sent(struct dat_rpc_request *request, int error)
{
	kref_put(&((struct kv_entry *)request->context)->kref, kv_free);
}

static void kv_get(struct dat_rpc_request *request)
{
	struct kv_entry *entry;

	mutex_lock(&kv_mutex);
	entry = kv_find(request->message, request->message_length);
	if (entry)
		kref_get(&entry->kref);
	mutex_unlock(&kv_mutex);
	request->context = entry;
	if (entry)
		dat_rpc_reply_bulk(request, KV_OK, NULL, 0, &entry->value, kv_sent);
	else
		dat_rpc_reply(request, KV_NO_KEY, NULL, 0);
}

static void kv_pulled(struct dat_rpc_request *request, int error)
{
	struct kv_entry *entry = request->context, *unwanted = entry;

	if (!error) {
		mutex_lock(&kv_mutex);
		unwanted = kv_find(entry->key, entry->key_length);
		if (unwanted)
			hash_del(&unwanted->node);
		hash_add(kv_table, &entry->node, jhash(entry->key, entry->key_length, 0));
		mutex_unlock(&kv_mutex);
	}
	if (unwanted)
		kref_put(&unwanted->kref, kv_free);
	dat_rpc_reply(request, error ? KV_NO_SPACE : KV_OK, NULL, 0);
}

static void kv_put(struct dat_rpc_request *request)
{
	size_t size = sizeof(struct kv_entry) + request->bulk_length;
	struct kv_entry *entry = NULL;

	if (atomic_long_add_return(size, &kv_bytes) <= KV_MAX_BYTES)
		entry = kvzalloc(size, GFP_KERNEL);
	if (!entry) {
		atomic_long_sub(size, &kv_bytes);
		dat_rpc_reply(request, KV_NO_SPACE, NULL, 0);
		return;
	}
	kref_init(&entry->kref);
	entry->value = (struct dat_rpc_bulk){ .data = entry->data, .length = request->bulk_length };
	entry->key_length = request->message_length;
	memcpy(entry->key, request->message, entry->key_length);
	request->context = entry;
	dat_rpc_pull(request, &entry->value, kv_pulled);
}

static void kv_request(struct dat_rpc_request *request)
{
	(request->bulk_length ? kv_put : kv_get)(request);
}

static int __init kv_server_init(void)
{
	struct dat_rpc_ops ops = { .request = kv_request };

	service = dat_rpc_listen(address, &kv_params, &ops, NULL);
	return PTR_ERR_OR_ZERO(service);
}
module_init(kv_server_init);

static void __exit kv_server_exit(void)
{
	struct hlist_node *next;
	struct kv_entry *entry;
	int bucket;

	dat_rpc_unlisten(service);
	hash_for_each_safe(kv_table, bucket, next, entry, node)
		kvfree(entry);
}
module_exit(kv_server_exit);

MODULE_DESCRIPTION("Key/value store on the call layer: unauthenticated server");
MODULE_LICENSE("GPL");
