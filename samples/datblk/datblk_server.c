// SPDX-License-Identifier: GPL-2.0-only
/*
 * datblk's server: exports one block device. It authenticates nobody, and does not keep its
 * clients out of each other's way. A client's buffers and bios are made when it is admitted, so
 * its I/O needs no memory.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/blkdev.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "protocol.h"

static char *device;
module_param(device, charp, 0444);
MODULE_PARM_DESC(device, "Path of the block device to export (required)");

static char *address;
module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "IPv4 or IPv6 addresses to listen on, or 0.0.0.0 for all (required)");

static unsigned int port = DATBLK_PORT;
module_param(port, uint, 0444);
MODULE_PARM_DESC(port, "Port to listen on (default 10810)");

static unsigned int credits = DATBLK_MAX_CREDITS;
module_param(credits, uint, 0444);
MODULE_PARM_DESC(credits, "Requests that each client may have under way (default 64)");

static unsigned int clients = 16;
module_param(clients, uint, 0444);
MODULE_PARM_DESC(clients, "Clients at one time (default 16)");

static bool read_only;
module_param(read_only, bool, 0444);
MODULE_PARM_DESC(read_only, "Refuse writes (default no)");

/* One for each of a client's tags. */
struct datblk_job {
	struct dat_rpc_request *request;
	void *data;			/* DATBLK_MAX_IO bytes */
	struct bio bio;
	struct bio_vec vecs[DIV_ROUND_UP(DATBLK_MAX_IO, PAGE_SIZE)];
};

static struct dat_rpc_service *service;
static struct file *file;
static struct block_device *bdev;
static sector_t sectors;

static void datblk_gone(struct dat_rpc_peer *peer)
{
	struct datblk_job *jobs = peer->context;

	for (u32 tag = 0; tag < peer->credits; tag++)
		kvfree(jobs[tag].data);
	kvfree(jobs);
}

static int datblk_admit(struct dat_rpc_peer *peer)
{
	struct datblk_job *jobs = kvcalloc(peer->credits, sizeof(*jobs), GFP_KERNEL);

	if (!jobs)
		return -ENOMEM;
	peer->context = jobs;
	for (u32 tag = 0; tag < peer->credits; tag++) {
		jobs[tag].data = kvzalloc(DATBLK_MAX_IO, GFP_KERNEL);
		if (!jobs[tag].data) {
			datblk_gone(peer);
			return -ENOMEM;
		}
	}
	return 0;
}

/* Perhaps in a hard interrupt. */
static void datblk_end_bio(struct bio *bio)
{
	struct datblk_job *job = container_of(bio, struct datblk_job, bio);
	struct dat_rpc_bulk data = { .data = job->data, .length = job->request->bulk_room };
	blk_status_t status = bio->bi_status;

	bio_uninit(bio);
	if (status)
		dat_rpc_reply(job->request,
			      status == BLK_STS_NOSPC ? DATBLK_NO_SPACE : DATBLK_IO_ERROR, NULL, 0);
	else
		dat_rpc_reply_bulk(job->request, DATBLK_OK, NULL, 0, &data, NULL);
}

static void datblk_submit_bio(struct dat_rpc_request *request, int error)
{
	static const blk_opf_t operations[] = {
		[DATBLK_READ] = REQ_OP_READ,
		[DATBLK_WRITE] = REQ_OP_WRITE | REQ_SYNC | REQ_IDLE,
		[DATBLK_WRITE_FUA] = REQ_OP_WRITE | REQ_SYNC | REQ_IDLE | REQ_FUA,
		[DATBLK_FLUSH] = REQ_OP_WRITE | REQ_SYNC | REQ_PREFLUSH,
		[DATBLK_DISCARD] = REQ_OP_DISCARD,
	};
	const struct datblk_request *io = request->message;
	struct datblk_job *job = request->context;
	u32 op = le32_to_cpu(io->op), length = le32_to_cpu(io->length);
	struct bio *bio = &job->bio;

	if (error) {
		dat_rpc_reply(request, DATBLK_IO_ERROR, NULL, 0);
		return;
	}
	bio_init(bio, bdev, job->vecs, ARRAY_SIZE(job->vecs), operations[op]);
	bio->bi_iter.bi_sector = le64_to_cpu(io->sector);
	bio->bi_end_io = datblk_end_bio;
	if (op == DATBLK_DISCARD)
		bio->bi_iter.bi_size = length;
	else if (is_vmalloc_addr(job->data))
		for (u32 offset = 0; offset < length; offset += PAGE_SIZE)
			__bio_add_page(bio, vmalloc_to_page(job->data + offset),
				       min_t(u32, length - offset, PAGE_SIZE), 0);
	else if (length)
		__bio_add_page(bio, virt_to_page(job->data), length, offset_in_page(job->data));
	submit_bio(bio);
}

static bool datblk_is_valid(const struct dat_rpc_request *request)
{
	const struct datblk_request *io = request->message;
	u32 op, length, block = bdev_logical_block_size(bdev);
	u64 sector;

	if (request->message_length != sizeof(*io))
		return false;
	op = le32_to_cpu(io->op);
	length = le32_to_cpu(io->length);
	sector = le64_to_cpu(io->sector);
	if (op < DATBLK_READ || op > DATBLK_DISCARD ||
	    request->bulk_room != (op == DATBLK_READ ? length : 0) ||
	    request->bulk_length != (op == DATBLK_WRITE || op == DATBLK_WRITE_FUA ? length : 0))
		return false;
	if (op == DATBLK_FLUSH)
		return !length && !sector;
	return (op == DATBLK_READ || !read_only) && length && length <= DATBLK_MAX_DISCARD &&
	       IS_ALIGNED(length, block) && IS_ALIGNED(sector, block >> SECTOR_SHIFT) &&
	       sector < sectors && length >> SECTOR_SHIFT <= sectors - sector;
}

/* The layer has seen to it that bulk data is at most DATBLK_MAX_IO. */
static void datblk_request(struct dat_rpc_request *request)
{
	struct datblk_job *job = (struct datblk_job *)request->peer->context + request->tag;
	struct dat_rpc_bulk data = { .data = job->data, .length = request->bulk_length };

	job->request = request;
	request->context = job;
	if (!datblk_is_valid(request))
		dat_rpc_reply(request, DATBLK_INVALID, NULL, 0);
	else if (data.length)
		dat_rpc_pull(request, &data, datblk_submit_bio);
	else
		datblk_submit_bio(request, 0);
}

static const struct dat_rpc_ops datblk_ops = {
	.admit = datblk_admit,
	.request = datblk_request,
	.gone = datblk_gone,
};

/* O_EXCL keeps the device from being mounted here while a client has it. */
static int datblk_open_device(void)
{
	int flags = O_EXCL | O_LARGEFILE | O_NONBLOCK | O_NOCTTY;
	int err = -ENOTBLK;

	file = filp_open(device, flags | (read_only ? O_RDONLY : O_RDWR), 0);
	if (IS_ERR(file))
		return PTR_ERR(file);
	if (S_ISBLK(file_inode(file)->i_mode)) {
		bdev = I_BDEV(file->f_mapping->host);
		sectors = bdev_nr_sectors(bdev);
		read_only |= bdev_read_only(bdev);
		/* Our bios pass the page cache by, so write out what it holds. */
		err = sectors ? sync_blockdev(bdev) : -ENOMEDIUM;
	}
	if (err)
		fput(file);
	return err;
}

static int __init datblk_server_init(void)
{
	struct dat_rpc_params params = {
		DATBLK_PARAMS,
		.port = port,
		.credits = credits,
		.max_clients = clients,
		.keepalive_ms = 30 * MSEC_PER_SEC,
	};
	struct datblk_disk disk = {};
	int err;

	if (!datblk_in_range("port", port, U16_MAX) ||
	    !datblk_in_range("credits", credits, DATBLK_MAX_CREDITS) ||
	    !datblk_in_range("clients", clients, 4096))
		return -EINVAL;
	if (!device) {
		pr_err("device= must name a block device\n");
		return -EINVAL;
	}
	err = datblk_open_device();
	if (err) {
		pr_err("cannot export %*pE: %pe\n", (int)strlen(device), device, ERR_PTR(err));
		return err;
	}
	disk.sectors = cpu_to_le64(sectors);
	disk.block_size = cpu_to_le32(bdev_logical_block_size(bdev));
	disk.flags = cpu_to_le32(read_only ? DATBLK_READ_ONLY : 0);
	if (bdev_max_discard_sectors(bdev))
		disk.discard_granularity = cpu_to_le32(bdev_discard_granularity(bdev));
	memcpy(params.token, &disk, sizeof(disk));

	/* A disk is exported on every address only if that is asked for. */
	service = dat_rpc_listen(address ?: "", &params, &datblk_ops, NULL);
	if (IS_ERR(service))
		fput(file);
	return PTR_ERR_OR_ZERO(service);
}
module_init(datblk_server_init);

static void __exit datblk_server_exit(void)
{
	dat_rpc_unlisten(service);
	invalidate_bdev(bdev);
	fput(file);
}
module_exit(datblk_server_exit);

MODULE_DESCRIPTION("Network block device on the call layer: unauthenticated server");
MODULE_LICENSE("GPL");
