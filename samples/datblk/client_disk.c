// SPDX-License-Identifier: GPL-2.0-only
/*
 * datblk's client: /dev/datblk0, and the thread that keeps it connected.
 *
 * When the connection fails, the thread stops dispatch, closes the IA, and puts
 * every unfinished request back on the queue. They wait there for the next
 * connection, or fail once reconnect_timeout has passed without one.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/blk-mq.h>
#include <linux/delay.h>
#include <linux/kthread.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include "client.h"

#define DATBLK_RETRY_MS		500
#define DATBLK_FIRST_ATTEMPTS	4	/* a server may be just starting */

static char *server;
module_param(server, charp, 0444);
MODULE_PARM_DESC(server, "IPv4 or IPv6 address of the server (required)");

static unsigned int port = DATBLK_PORT;
module_param(port, uint, 0444);
MODULE_PARM_DESC(port, "Port of the server (default 10810)");

static unsigned int io_timeout = 30;
module_param(io_timeout, uint, 0444);
MODULE_PARM_DESC(io_timeout, "Seconds without an answer before reconnecting (default 30)");

static unsigned int reconnect_timeout = 90;
module_param(reconnect_timeout, uint, 0444);
MODULE_PARM_DESC(reconnect_timeout, "Seconds that I/O waits for a connection before it fails (default 90)");

enum datblk_state {
	DATBLK_ONLINE,
	DATBLK_WAITING,		/* the queue is quiesced */
	DATBLK_OFFLINE,		/* requests fail */
};

struct datblk {
	struct datblk_link link;
	struct blk_mq_tag_set tags;
	struct gendisk *disk;
	struct task_struct *thread;
	enum datblk_state state;	/* changes only while nothing is dispatched */
};

/* Kept with a request while it is sent again and again. */
struct datblk_pdu {
	unsigned long first_lost;	/* in jiffies; valid with RQF_DONTPREP */
};

static struct datblk datblk;

static blk_status_t datblk_queue_rq(struct blk_mq_hw_ctx *hctx,
				    const struct blk_mq_queue_data *bd)
{
	struct datblk *dev = hctx->queue->queuedata;

	if (dev->state != DATBLK_ONLINE)
		return BLK_STS_IOERR;
	switch (req_op(bd->rq)) {
	case REQ_OP_READ:
	case REQ_OP_WRITE:
	case REQ_OP_FLUSH:
		return datblk_submit(&dev->link, bd->rq);
	default:
		return BLK_STS_NOTSUPP;
	}
}

/* The server may still reach the request's pages, so it cannot end here. */
static enum blk_eh_timer_return datblk_timeout(struct request *rq)
{
	struct datblk *dev = rq->q->queuedata;

	datblk_fail(&dev->link, "a request timed out");
	return BLK_EH_RESET_TIMER;
}

static const struct blk_mq_ops datblk_mq_ops = {
	.queue_rq = datblk_queue_rq,
	.timeout = datblk_timeout,
};

static const struct block_device_operations datblk_fops = {
	.owner = THIS_MODULE,
};

static void datblk_set_state(struct datblk *dev, enum datblk_state state)
{
	if (dev->state != DATBLK_WAITING)
		blk_mq_quiesce_queue(dev->disk->queue);
	dev->state = state;
	if (state != DATBLK_WAITING)
		blk_mq_unquiesce_queue(dev->disk->queue);
}

static bool datblk_overdue(unsigned long since)
{
	return time_after(jiffies, since + reconnect_timeout * HZ);
}

/* A request that breaks every connection must not go round for ever. */
static void datblk_resend(struct request *rq)
{
	struct datblk_pdu *pdu = blk_mq_rq_to_pdu(rq);

	if (!(rq->rq_flags & RQF_DONTPREP)) {
		rq->rq_flags |= RQF_DONTPREP;
		pdu->first_lost = jiffies;
	}
	if (datblk_overdue(pdu->first_lost))
		blk_mq_end_request(rq, BLK_STS_TIMEOUT);
	else
		blk_mq_requeue_request(rq, true);
}

/* Take every request back: first from dispatch, then from the adapter. */
static void datblk_recall(struct datblk *dev)
{
	struct datblk_slot *slot = dev->link.slots;

	datblk_set_state(dev, DATBLK_WAITING);
	datblk_disconnect(&dev->link);
	for (; slot < dev->link.slots + DATBLK_MAX_CREDITS; slot++) {
		if (!slot->waits)
			continue;
		slot->waits = 0;
		datblk_resend(slot->rq);
	}
}

static void datblk_reconnect(struct datblk *dev)
{
	unsigned long since = jiffies;
	const char *logged = NULL;

	while (!kthread_should_stop()) {
		if (!datblk_connect(&dev->link)) {
			pr_info_ratelimited("reconnected\n");
			datblk_set_state(dev, DATBLK_ONLINE);
			return;
		}
		if (logged != dev->link.failure) {
			logged = dev->link.failure;
			pr_info("cannot reconnect yet: %s\n", logged);
		}
		if (dev->state == DATBLK_WAITING && datblk_overdue(since)) {
			pr_err("no connection for %u s, so I/O fails until there is one\n",
			       reconnect_timeout);
			datblk_set_state(dev, DATBLK_OFFLINE);
		}
		schedule_timeout_idle(msecs_to_jiffies(DATBLK_RETRY_MS));
	}
}

static int datblk_link_thread(void *context)
{
	/* Reclaim must not wait for the disk that this thread is to bring back. */
	unsigned int noio = memalloc_noio_save();
	struct datblk *dev = context;

	for (;;) {
		wait_event_idle(dev->link.wait, READ_ONCE(dev->link.failure) ||
				kthread_should_stop());
		if (kthread_should_stop())
			break;
		pr_warn_ratelimited("connection lost: %s\n", dev->link.failure);
		datblk_recall(dev);
		/* Do not spin on a server that accepts and then fails. */
		schedule_timeout_idle(msecs_to_jiffies(DATBLK_RETRY_MS / 5));
		datblk_reconnect(dev);
	}
	memalloc_noio_restore(noio);
	return 0;
}

static int datblk_alloc_disk(struct datblk *dev)
{
	const struct datblk_welcome *welcome = &dev->link.welcome;
	struct queue_limits limits = {
		.logical_block_size = le32_to_cpu(welcome->block_size),
		.max_hw_sectors = DATBLK_MAX_IO >> SECTOR_SHIFT,
		.max_segments = DATBLK_MAX_PAGES,
		/* dat_rmr_bind_sg() takes a list that breaks only between pages. */
		.virt_boundary_mask = PAGE_SIZE - 1,
	};
	int err;

	dev->tags = (struct blk_mq_tag_set){
		.ops = &datblk_mq_ops,
		.nr_hw_queues = 1,
		.queue_depth = DATBLK_MAX_CREDITS,
		.numa_node = NUMA_NO_NODE,
		.cmd_size = sizeof(struct datblk_pdu),
		.timeout = io_timeout * HZ,
		.flags = COMPAT_BLK_MQ_F_MERGE | BLK_MQ_F_NO_SCHED_BY_DEFAULT,
	};
	err = blk_mq_alloc_tag_set(&dev->tags);
	if (err)
		return err;
	dev->disk = compat_alloc_cached_disk(&dev->tags, &limits, dev);
	if (IS_ERR(dev->disk)) {
		blk_mq_free_tag_set(&dev->tags);
		return PTR_ERR(dev->disk);
	}
	dev->disk->fops = &datblk_fops;
	strscpy(dev->disk->disk_name, "datblk0", DISK_NAME_LEN);
	set_capacity(dev->disk, le64_to_cpu(welcome->sectors));
	set_disk_ro(dev->disk, le32_to_cpu(welcome->flags) & DATBLK_READ_ONLY);
	return 0;
}

static void datblk_free_disk(struct datblk *dev)
{
	put_disk(dev->disk);
	blk_mq_free_tag_set(&dev->tags);
}

/* Afterwards every request has failed or will, so nothing waits for the server. */
static void datblk_stop(struct datblk *dev)
{
	kthread_stop(dev->thread);
	datblk_recall(dev);
	datblk_set_state(dev, DATBLK_OFFLINE);
}

static void datblk_free_link(struct datblk_link *link)
{
	datblk_disconnect(link);
	kfree(link->inboxes);
	kfree(link->slots);
}

static int datblk_start_link(struct datblk_link *link)
{
	int attempts = DATBLK_FIRST_ATTEMPTS;
	int err;

	link->port = port;
	link->probe_timeout = io_timeout * USEC_PER_SEC;
	link->client_id = get_random_u64();
	init_waitqueue_head(&link->wait);
	link->slots = kcalloc(DATBLK_MAX_CREDITS, sizeof(*link->slots),
			      GFP_KERNEL);
	link->inboxes = kcalloc(DATBLK_INBOXES, sizeof(*link->inboxes),
				GFP_KERNEL);
	if (!link->slots || !link->inboxes)
		return -ENOMEM;

	for (;;) {
		err = datblk_connect(link);
		if ((err != -ECONNREFUSED && err != -EBUSY) || !--attempts)
			break;
		msleep(DATBLK_RETRY_MS);
	}
	if (err)
		pr_err("cannot connect to %pISc port %u: %s\n", &link->server,
		       port, link->failure);
	return err;
}

static int __init datblk_init(void)
{
	struct datblk *dev = &datblk;
	int err;

	if (datblk_parse_address("server", server, &dev->link.server) ||
	    datblk_check_range("port", port, U16_MAX) ||
	    datblk_check_range("io_timeout", io_timeout, 3600) ||
	    datblk_check_range("reconnect_timeout", reconnect_timeout, 86400))
		return -EINVAL;

	err = datblk_start_link(&dev->link);
	if (err)
		goto free_link;
	err = datblk_alloc_disk(dev);
	if (err)
		goto free_link;
	/* Adding the disk reads its partition table, which may need a reconnect. */
	dev->thread = kthread_run(datblk_link_thread, dev, "datblk0");
	if (IS_ERR(dev->thread)) {
		err = PTR_ERR(dev->thread);
		goto free_disk;
	}
	err = add_disk(dev->disk);
	if (err)
		goto stop;
	pr_info("datblk0 is the disk of %pISc port %u\n", &dev->link.server, port);
	return 0;

stop:
	datblk_stop(dev);
free_disk:
	datblk_free_disk(dev);
free_link:
	datblk_free_link(&dev->link);
	return err;
}
module_init(datblk_init);

/* An open disk pins the module, and the last close has written everything. */
static void __exit datblk_exit(void)
{
	datblk_stop(&datblk);
	del_gendisk(datblk.disk);
	datblk_free_disk(&datblk);
	datblk_free_link(&datblk.link);
}
module_exit(datblk_exit);

MODULE_DESCRIPTION("Network block device on the DAT API: client");
MODULE_LICENSE("GPL");
