// SPDX-License-Identifier: GPL-2.0-only
/* /dev/kdapltest: one session for each open file. See <uapi/kdapltest.h>. */
#include <linux/compat.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <net/net_namespace.h>
#include <kdapl_version.h>

#include "kdapltest.h"

static const struct {
	void (*run)(struct kdt_job *job);
	int (*prepare)(struct kdt_session *session);
} tests[] = {
	[KDAPLTEST_SERVER]	= { kdt_run_server, kdt_adapter_open },
	[KDAPLTEST_TRANSACTION]	= { kdt_run_client, kdt_adapter_open },
	[KDAPLTEST_PERFORMANCE]	= { kdt_run_client, kdt_adapter_open },
	[KDAPLTEST_LIMIT]	= { kdt_run_limit, kdt_adapter_open },
	[KDAPLTEST_QUIT]	= { kdt_run_client, kdt_adapter_open },
	[KDAPLTEST_FUNCTION]	= { kdt_run_function, kdt_adapter_open },
	[KDAPLTEST_INFO]	= { kdt_run_info },
	[KDAPLTEST_ROUTE]	= { kdt_run_route, kdt_adapter_choose_named },
	[KDAPLTEST_PERFTEST]	= { kdt_run_client, kdt_adapter_open },
};

static void session_main(struct kdt_thread *thread)
{
	struct kdt_session *session = container_of(thread, struct kdt_session, thread);
	u32 test = session->config.plan.test;
	struct kdt_job *job = &session->job;
	struct kdapltest_end end;
	bool gone;

	kdt_address_import(&session->server, &session->config.server);
	kdt_address_import(&session->source, &session->config.path.source);
	if (!tests[test].prepare || !tests[test].prepare(session))
		tests[test].run(job);
	gone = kdt_adapter_close(session);
	kdt_refund_all(job);

	/* The test saw only an effect of the removal, such as a broken connection. */
	end.status = gone ? KDAPLTEST_FAILED : atomic_read(&job->status);
	if (gone)
		kdt_emit_text(job, KDAPLTEST_RECORD_END, &end, sizeof(end),
			      "the adapter of %s was removed or has failed", session->adapter.name);
	else
		kdt_emit_text(job, KDAPLTEST_RECORD_END, &end, sizeof(end), "%s", job->error);

	/* Pairs with session_ended(). */
	smp_store_release(&session->ended, true);
	wake_up_all(&session->wait);
}

static int session_start(struct kdt_session *session, const void __user *config)
{
	if (session->thread.task)
		return -EBUSY;
	if (copy_from_user(&session->config, config, sizeof(session->config)))
		return -EFAULT;
	if (session->config.version != KDAPLTEST_ABI_VERSION)
		return -EPROTO;
	if (kdt_check_config(&session->config))
		return -EINVAL;
	if (session->net)
		put_net(session->net);
	session->net = get_net(current->nsproxy->net_ns);
	return kdt_thread_start(&session->thread, session_main, "main");
}

static int session_progress(struct kdt_session *session, void __user *to)
{
	struct kdapltest_progress progress = {
		.done = atomic64_read(&session->progress),
		.total = atomic64_read(&session->progress_total),
	};

	return copy_to_user(to, &progress, sizeof(progress)) ? -EFAULT : 0;
}

static long kdt_ioctl(struct file *file, unsigned int command, unsigned long arg)
{
	struct kdt_session *session = file->private_data;
	int err;

	switch (command) {
	case KDAPLTEST_IOC_START:
		if (mutex_lock_killable(&session->start_lock))
			return -EINTR;
		err = session_start(session, (void __user *)arg);
		mutex_unlock(&session->start_lock);
		return err;
	case KDAPLTEST_IOC_PROGRESS:
		return session_progress(session, (void __user *)arg);
	default:
		return -ENOTTY;
	}
}

static bool session_ended(struct kdt_session *session)
{
	/* Whoever sees the flag sees the last record too. */
	return smp_load_acquire(&session->ended);
}

static bool session_readable(struct kdt_session *session)
{
	return session_ended(session) || !kfifo_is_empty(&session->records);
}

static ssize_t kdt_read(struct file *file, char __user *to, size_t size, loff_t *offset)
{
	struct kdt_session *session = file->private_data;
	unsigned int copied = 0;
	int err;

	if (size < sizeof(struct kdapltest_record) || !READ_ONCE(session->thread.task))
		return -EINVAL;
	if (mutex_lock_interruptible(&session->read_lock))
		return -ERESTARTSYS;

	if (file->f_flags & O_NONBLOCK)
		err = session_readable(session) ? 0 : -EAGAIN;
	else
		err = wait_event_interruptible(session->wait, session_readable(session));
	if (!err)
		err = kfifo_to_user(&session->records, to, size, &copied);
	mutex_unlock(&session->read_lock);

	wake_up_all(&session->wait);
	return copied ? (ssize_t)copied : err;
}

static __poll_t kdt_poll(struct file *file, poll_table *table)
{
	struct kdt_session *session = file->private_data;

	poll_wait(file, &session->wait, table);
	return session_readable(session) ? EPOLLIN | EPOLLRDNORM : 0;
}

static int kdt_open(struct inode *inode, struct file *file)
{
	struct kdt_session *session = kvzalloc(sizeof(*session), GFP_KERNEL);

	if (!session)
		return -ENOMEM;
	if (kfifo_alloc(&session->records, KDT_QUEUED_RECORDS, GFP_KERNEL)) {
		kvfree(session);
		return -ENOMEM;
	}

	kdt_job_init(&session->job, session, NULL);
	mutex_init(&session->start_lock);
	mutex_init(&session->read_lock);
	mutex_init(&session->write_lock);
	init_waitqueue_head(&session->wait);
	file->private_data = session;
	return stream_open(inode, file);
}

/* Takes a slice of time, and then as long as DAT's frees, which are bounded. */
static int kdt_release(struct inode *inode, struct file *file)
{
	struct kdt_session *session = file->private_data;

	/* Without a text, which the session's thread might be reading. */
	atomic_cmpxchg(&session->job.status, KDAPLTEST_PASSED, KDAPLTEST_FAILED);
	WRITE_ONCE(session->closed, true);
	wake_up_all(&session->wait);
	kdt_thread_join(&session->thread);

	if (session->net)
		put_net(session->net);
	kfifo_free(&session->records);
	kvfree(session);
	return 0;
}

static const struct file_operations kdt_fops = {
	.owner = THIS_MODULE,
	.open = kdt_open,
	.release = kdt_release,
	.read = kdt_read,
	.poll = kdt_poll,
	.unlocked_ioctl = kdt_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

static struct miscdevice kdt_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "kdapltest",
	.fops = &kdt_fops,
	.mode = 0600,
};

static int __init kdt_init(void)
{
	kdt_budget_init();
	return misc_register(&kdt_device);
}

static void __exit kdt_exit(void)
{
	misc_deregister(&kdt_device);
}

module_init(kdt_init);
module_exit(kdt_exit);

MODULE_DESCRIPTION("Tests of a kDAPL provider, compatible with dapltest");
MODULE_LICENSE("GPL");
MODULE_VERSION(KDAPL_VERSION);
