// SPDX-License-Identifier: GPL-2.0-only
/* datblk's client: /dev/datblk0. Each request is a call, and the call layer does the rest. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/blk-mq.h>
#include <dat_compat.h>

#include "protocol.h"

/* An I/O that starts inside a page ends inside one more. */
#define DATBLK_MAX_PAGES	(DIV_ROUND_UP(DATBLK_MAX_IO, PAGE_SIZE) + 1)
/* With another path to turn to, a silent one is soon given up. */
#define DATBLK_FAILOVER_SECONDS	3U

static char *server;
module_param(server, charp, 0444);
MODULE_PARM_DESC(server, "IPv4 or IPv6 addresses of the server, with commas between (required)");

static unsigned int port = DATBLK_PORT;
module_param(port, uint, 0444);
MODULE_PARM_DESC(port, "Port of the server (default 10810)");

static unsigned int io_timeout = 30;
module_param(io_timeout, uint, 0444);
MODULE_PARM_DESC(io_timeout, "Seconds without an answer before reconnecting (default 30)");

static unsigned int reconnect_timeout = 90;
module_param(reconnect_timeout, uint, 0444);
MODULE_PARM_DESC(reconnect_timeout, "Seconds that I/O waits for a connection before it fails (default 90)");

static unsigned int queues = 4;
module_param(queues, uint, 0444);
MODULE_PARM_DESC(queues, "Connections on each path, at most one for each CPU (default 4)");

/* Kept with each request. */
struct datblk_pdu {
	struct dat_rpc_call call;
	struct datblk_request request;
	struct scatterlist sg[DATBLK_MAX_PAGES];
};

static struct dat_rpc_session *session;
static struct blk_mq_tag_set tags;
static struct gendisk *disk;

static void datblk_done(struct dat_rpc_call *call)
{
	struct request *rq = blk_mq_rq_from_pdu(container_of(call, struct datblk_pdu, call));
	blk_status_t status = BLK_STS_OK;

	if (call->error)
		status = call->error == -ETIMEDOUT ? BLK_STS_TIMEOUT : BLK_STS_IOERR;
	else if (call->status)
		status = call->status == DATBLK_NO_SPACE ? BLK_STS_NOSPC : BLK_STS_IOERR;
	else if (req_op(rq) == REQ_OP_READ && call->bulk_received != blk_rq_bytes(rq))
		status = BLK_STS_IOERR;
	blk_mq_end_request(rq, status);
}

static enum datblk_op datblk_op(struct request *rq)
{
	switch (req_op(rq)) {
	case REQ_OP_READ:
		return DATBLK_READ;
	case REQ_OP_WRITE:
		return rq->cmd_flags & REQ_FUA ? DATBLK_WRITE_FUA : DATBLK_WRITE;
	case REQ_OP_FLUSH:
		return DATBLK_FLUSH;
	case REQ_OP_DISCARD:
		return DATBLK_DISCARD;
	default:
		return 0;
	}
}

static blk_status_t datblk_queue_rq(struct blk_mq_hw_ctx *hctx, const struct blk_mq_queue_data *bd)
{
	struct request *rq = bd->rq;
	struct datblk_pdu *pdu = blk_mq_rq_to_pdu(rq);
	enum datblk_op op = datblk_op(rq);
	int err;

	if (!op)
		return BLK_STS_NOTSUPP;
	pdu->request = (struct datblk_request){
		.op = cpu_to_le32(op),
		.length = cpu_to_le32(blk_rq_bytes(rq)),
		.sector = cpu_to_le64(op == DATBLK_FLUSH ? 0 : blk_rq_pos(rq)),
	};
	/* Block I/O can be repeated, but a write that has failed must not land on a later one. */
	pdu->call = (struct dat_rpc_call){
		.message = &pdu->request,
		.message_length = sizeof(pdu->request),
		.flags = DAT_RPC_IDEMPOTENT |
			 (op == DATBLK_READ ? 0 : DAT_RPC_SEND_BULK | DAT_RPC_ORDERED),
		.done = datblk_done,
	};
	if (op != DATBLK_FLUSH && op != DATBLK_DISCARD) {
		sg_init_table(pdu->sg, blk_rq_nr_phys_segments(rq));
		compat_rq_map_sg(rq, pdu->sg);
		pdu->call.bulk = (struct dat_rpc_bulk){ .sg = pdu->sg, .length = blk_rq_bytes(rq) };
	}
	blk_mq_start_request(rq);
	err = dat_rpc_submit(session, &pdu->call);
	return !err ? BLK_STS_OK : err == -EAGAIN ? BLK_STS_RESOURCE : BLK_STS_IOERR;
}

static const struct blk_mq_ops datblk_mq_ops = { .queue_rq = datblk_queue_rq };
static const struct block_device_operations datblk_fops = { .owner = THIS_MODULE };

static int datblk_add_disk(const struct dat_rpc_params *agreed)
{
	struct datblk_disk remote;
	struct queue_limits limits = {
		.max_hw_sectors = round_down(agreed->max_bulk, PAGE_SIZE) >> SECTOR_SHIFT,
		.max_segments = DATBLK_MAX_PAGES,
		/* Bulk data may break only between pages. */
		.virt_boundary_mask = PAGE_SIZE - 1,
	};
	u64 sectors;
	int err;

	memcpy(&remote, agreed->token, sizeof(remote));
	sectors = le64_to_cpu(remote.sectors);
	limits.logical_block_size = le32_to_cpu(remote.block_size);
	limits.discard_granularity = le32_to_cpu(remote.discard_granularity);
	if (limits.discard_granularity)
		limits.max_hw_discard_sectors = DATBLK_MAX_DISCARD >> SECTOR_SHIFT;
	if (blk_validate_block_size(limits.logical_block_size) || !limits.max_hw_sectors ||
	    limits.discard_granularity > DATBLK_MAX_DISCARD ||
	    !sectors || sectors > S64_MAX >> SECTOR_SHIFT) {
		pr_err("the server's description of its disk is malformed\n");
		return -EPROTO;
	}

	tags = (struct blk_mq_tag_set){
		.ops = &datblk_mq_ops,
		.nr_hw_queues = agreed->queues,
		.queue_depth = DATBLK_MAX_CREDITS,
		.numa_node = NUMA_NO_NODE,
		.cmd_size = sizeof(struct datblk_pdu),
		.flags = COMPAT_BLK_MQ_F_MERGE | BLK_MQ_F_NO_SCHED_BY_DEFAULT |
			 BLK_MQ_F_TAG_HCTX_SHARED,
	};
	err = blk_mq_alloc_tag_set(&tags);
	if (err)
		return err;
	disk = compat_alloc_cached_disk(&tags, &limits, NULL);
	if (IS_ERR(disk)) {
		err = PTR_ERR(disk);
		goto free_tags;
	}
	disk->fops = &datblk_fops;
	strscpy(disk->disk_name, "datblk0", DISK_NAME_LEN);
	set_capacity(disk, sectors);
	set_disk_ro(disk, le32_to_cpu(remote.flags) & DATBLK_READ_ONLY);
	err = add_disk(disk);
	if (!err)
		return 0;
	put_disk(disk);
free_tags:
	blk_mq_free_tag_set(&tags);
	return err;
}

static int __init datblk_init(void)
{
	struct dat_rpc_params params = {
		DATBLK_PARAMS,
		.port = port,
		.credits = DATBLK_MAX_CREDITS,
		.queues = queues,
		.keepalive_ms = io_timeout * MSEC_PER_SEC,
		.attempt_timeout_ms = io_timeout * MSEC_PER_SEC,
		.offline_timeout_ms = reconnect_timeout * MSEC_PER_SEC,
		.call_timeout_ms = (io_timeout + reconnect_timeout) * MSEC_PER_SEC,
	};
	int err;

	if (!datblk_in_range("port", port, U16_MAX) ||
	    !datblk_in_range("io_timeout", io_timeout, 3600) ||
	    !datblk_in_range("reconnect_timeout", reconnect_timeout, 86400) ||
	    !datblk_in_range("queues", queues, DAT_RPC_MAX_QUEUES))
		return -EINVAL;
	if (server && strchr(server, ','))
		params.keepalive_ms = min(io_timeout, DATBLK_FAILOVER_SECONDS) * MSEC_PER_SEC;

	session = dat_rpc_connect(server, &params, NULL, NULL);
	if (IS_ERR(session))
		return PTR_ERR(session);
	dat_rpc_query(session, &params);
	err = datblk_add_disk(&params);
	if (err)
		dat_rpc_close(session);
	return err;
}
module_init(datblk_init);

/* An open disk pins the module, and the last close has written everything. */
static void __exit datblk_exit(void)
{
	del_gendisk(disk);
	dat_rpc_close(session);
	put_disk(disk);
	blk_mq_free_tag_set(&tags);
}
module_exit(datblk_exit);

MODULE_DESCRIPTION("Network block device on the call layer: client");
MODULE_LICENSE("GPL");
