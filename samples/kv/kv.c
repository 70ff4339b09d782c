// SPDX-License-Identifier: GPL-2.0-only
/*
 * The client of the key/value service. /dev/kv is the value of the key that is in the module's
 * parameter at the open: it is fetched for reading, and what is written is stored at the close.
 */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/vmalloc.h>

#include "kv.h"

static char *server, key[KV_MAX_KEY + 2];
module_param(server, charp, 0444);
MODULE_PARM_DESC(server, "The server's addresses, with commas between (required)");
module_param_string(key, key, sizeof(key), 0644);
MODULE_PARM_DESC(key, "The key whose value /dev/kv is");

static struct dat_rpc_session *session;

struct kv_file {
	char name[sizeof(key)];
	void *value;
	size_t length;
	bool dirty;
};

/* Either can be repeated, so it is simply sent again if a connection or an adapter is lost. */
static int kv_call(struct kv_file *kv, bool put)
{
	struct dat_rpc_call call = {
		.message = kv->name,
		.message_length = strcspn(kv->name, "\r\n"),
		.bulk = { .data = kv->value, .length = put ? kv->length : KV_MAX_VALUE },
		.flags = DAT_RPC_IDEMPOTENT | (put ? DAT_RPC_SEND_BULK | DAT_RPC_ORDERED : 0),
	};
	int err = dat_rpc_call(session, &call);

	if (err || call.status)
		return err ?: call.status == KV_NO_KEY ? -ENOKEY : -ENOSPC;
	if (!put)
		kv->length = call.bulk_received;
	return 0;
}

static int kv_release(struct inode *inode, struct file *file)
{
	struct kv_file *kv = file->private_data;

	vfree(kv->value);
	kfree(kv);
	return 0;
}

static int kv_open(struct inode *inode, struct file *file)
{
	struct kv_file *kv = kzalloc(sizeof(*kv), GFP_KERNEL);
	int err = 0;

	if (!kv)
		return -ENOMEM;
	file->private_data = kv;
	strscpy(kv->name, key, sizeof(kv->name));
	kv->value = vzalloc(KV_MAX_VALUE);
	if (!kv->value)
		err = -ENOMEM;
	else if (file->f_mode & FMODE_READ)
		err = kv_call(kv, false);
	if (err)
		kv_release(inode, file);
	return err;
}

static ssize_t kv_read(struct file *file, char __user *to, size_t count, loff_t *at)
{
	struct kv_file *kv = file->private_data;

	return simple_read_from_buffer(to, count, at, kv->value, kv->length);
}

static ssize_t kv_write(struct file *file, const char __user *from, size_t count, loff_t *at)
{
	ssize_t done = -EFBIG;
	struct kv_file *kv = file->private_data;

	if (*at + count <= KV_MAX_VALUE)
		done = simple_write_to_buffer(kv->value, KV_MAX_VALUE, at, from, count);
	/* A value that is too long is not stored in part. */
	kv->dirty = done > 0;
	if (kv->dirty)
		kv->length = max_t(size_t, kv->length, *at);
	return done;
}

static int kv_flush(struct file *file, fl_owner_t owner)
{
	struct kv_file *kv = file->private_data;
	bool dirty = kv->dirty;

	kv->dirty = false;
	return dirty ? kv_call(kv, true) : 0;
}

static const struct file_operations kv_fops = {
	.owner = THIS_MODULE,
	.open = kv_open,
	.read = kv_read,
	.write = kv_write,
	.flush = kv_flush,
	.release = kv_release,
};

static struct miscdevice kv_device = {
	.minor = MISC_DYNAMIC_MINOR, .name = "kv", .fops = &kv_fops,
};

static int __init kv_init(void)
{
	int err;

	session = dat_rpc_connect(server, &kv_params, NULL, NULL);
	if (IS_ERR(session))
		return PTR_ERR(session);
	err = misc_register(&kv_device);
	if (err)
		dat_rpc_close(session);
	return err;
}
module_init(kv_init);

static void __exit kv_exit(void)
{
	misc_deregister(&kv_device);
	dat_rpc_close(session);
}
module_exit(kv_exit);

MODULE_DESCRIPTION("Key/value store on the call layer: client");
MODULE_LICENSE("GPL");
