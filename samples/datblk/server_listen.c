// SPDX-License-Identifier: GPL-2.0-only
/*
 * datblk's server: exports one block device on one address, to one client at a
 * time. It authenticates nobody: whoever can reach the address has the disk.
 *
 * It follows the registry, so it can load before its adapter and outlive it.
 * The watch opens and closes the IA. In between, one EVD's upcalls admit and
 * dismiss clients. Closing waits for them, so neither needs a lock.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/file.h>
#include <linux/fs.h>
#include <linux/module.h>

#include "server.h"

#define DATBLK_BACKLOG		8
/* For each credit: data and a reply, twice over as acknowledgements can lag. */
#define DATBLK_POSTS		4
#define DATBLK_PROBE_TIMEOUT	(30 * USEC_PER_SEC)

static char *device;
module_param(device, charp, 0444);
MODULE_PARM_DESC(device, "Path of the block device to export (required)");

static char *address;
module_param(address, charp, 0444);
MODULE_PARM_DESC(address, "The one IPv4 or IPv6 address to listen on (required)");

static unsigned int port = DATBLK_PORT;
module_param(port, uint, 0444);
MODULE_PARM_DESC(port, "Port to listen on (default 10810)");

static unsigned int credits = DATBLK_MAX_CREDITS;
module_param(credits, uint, 0444);
MODULE_PARM_DESC(credits, "Requests that the client may have under way (default 64)");

static bool read_only;
module_param(read_only, bool, 0444);
MODULE_PARM_DESC(read_only, "Refuse writes (default no)");

struct datblk_listener {
	struct datblk_server srv;
	struct sockaddr_storage address;
	struct file *file;
	struct dat_watch *watch;

	char ia_name[DAT_NAME_MAX_LENGTH];
	struct dat_ia *ia;		/* NULL while no IA has the address */
	struct dat_ia_attr limits;
	struct dat_pz *pz;
	struct dat_evd *io_evd;
	struct dat_evd *connect_evd;
	__le64 client_id;		/* valid while srv.ep is set */
};

static struct datblk_listener datblk_listener;

static u32 datblk_accept(struct datblk_listener *l, struct dat_cr *cr)
{
	int posts = min(DATBLK_POSTS * DATBLK_MAX_CREDITS, l->limits.max_dto_per_ep);
	struct datblk_server *srv = &l->srv;
	struct datblk_welcome welcome = {
		.magic = cpu_to_le32(DATBLK_MAGIC),
		.credits = cpu_to_le32(min_t(int, srv->credits, posts / DATBLK_POSTS)),
		.sectors = cpu_to_le64(srv->sectors),
		.block_size = cpu_to_le32(bdev_logical_block_size(srv->bdev)),
		.flags = cpu_to_le32(srv->read_only ? DATBLK_READ_ONLY : 0),
	};
	struct dat_ep_attr attr = {
		.max_recv_dtos = srv->credits,
		.max_request_dtos = posts,
		.max_recv_iov = 2,
		.max_request_iov = 1,
		.max_rdma_read_in = 1,	/* the client's keepalive */
		.max_rdma_read_out = min(DATBLK_RDMA_READS,
					 l->limits.max_rdma_read_per_ep_out),
	};
	struct dat_ep *ep;
	u32 ret;

	ret = dat_ep_create(l->ia, l->pz, l->io_evd, l->io_evd, l->connect_evd,
			    &attr, &ep);
	if (ret)
		return ret;
	ret = datblk_start_io(srv, ep) ?:
	      dat_ep_set_keepalive(ep, DATBLK_PROBE_INTERVAL, DATBLK_PROBE_TIMEOUT) ?:
	      dat_cr_accept(cr, ep, sizeof(welcome), &welcome);
	if (ret)
		datblk_stop_io(srv);
	return ret;
}

static void datblk_refuse(struct dat_cr *cr, enum datblk_reason reason)
{
	struct datblk_refusal refusal = { cpu_to_le32(reason) };

	dat_cr_reject_with_data(cr, sizeof(refusal), &refusal);
}

static void datblk_admit(struct datblk_listener *l, struct dat_cr *cr)
{
	struct datblk_hello hello = {};
	struct dat_cr_param param;
	u32 ret;

	if (!dat_cr_query(cr, DAT_CR_FIELD_ALL, &param) &&
	    param.private_data_size >= (int)sizeof(hello))
		memcpy(&hello, param.private_data, sizeof(hello));
	if (le32_to_cpu(hello.magic) != DATBLK_MAGIC || hello.reserved) {
		datblk_refuse(cr, DATBLK_BAD_HELLO);
		return;
	}
	if (l->srv.ep && hello.client_id != l->client_id) {
		datblk_refuse(cr, DATBLK_BUSY);
		return;
	}

	/* A client that comes back may have noticed the loss before we have. */
	datblk_stop_io(&l->srv);
	l->client_id = hello.client_id;
	ret = datblk_accept(l, cr);
	if (ret) {
		pr_warn_ratelimited("cannot accept a client: %s\n",
				    dat_return_name(ret));
		datblk_refuse(cr, DATBLK_NO_RESOURCES);
	}
}

/* In process context, and may sleep. */
static void datblk_connect_upcall(void *context, const struct dat_event *event,
				  bool more)
{
	const union dat_event_data *data = &event->event_data;
	struct datblk_listener *l = context;

	if (event->event_number == DAT_CONNECTION_REQUEST_EVENT) {
		datblk_admit(l, data->cr_arrival_event_data.cr_handle);
	} else if (event->event_number != DAT_CONNECTION_EVENT_ESTABLISHED) {
		pr_info_ratelimited("the client has gone: %s\n",
				    dat_event_name(event->event_number));
		datblk_stop_io(&l->srv);
	}
}

static void datblk_close(struct datblk_listener *l)
{
	if (!l->ia)
		return;
	dat_ia_close(l->ia, DAT_CLOSE_ABRUPT_FLAG);
	l->ia = NULL;
	datblk_stop_io(&l->srv);
}

/* Call datblk_close() if this fails. */
static u32 datblk_listen(struct datblk_listener *l, const char *name)
{
	struct dat_upcall_object on_connect = { l, datblk_connect_upcall };
	struct dat_upcall_object on_io = { &l->srv, datblk_server_upcall };
	struct dat_evd *async_evd = NULL;
	struct dat_psp *psp;

	strscpy(l->ia_name, name, sizeof(l->ia_name));
	/* Requests wait in the EVD until the buffers are registered. */
	return dat_ia_open(name, 4, &async_evd, &l->ia) ?:
	       dat_evd_kcreate(l->ia, DATBLK_BACKLOG, DAT_UPCALL_DISABLE, &on_connect,
			       DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG,
			       &l->connect_evd) ?:
	       dat_psp_create_at(l->ia, port, l->connect_evd, DAT_PSP_CONSUMER_FLAG,
				 &psp, (struct sockaddr *)&l->address) ?:
	       dat_ia_query(l->ia, NULL, DAT_IA_FIELD_ALL, &l->limits, 0, NULL) ?:
	       dat_pz_create(l->ia, &l->pz) ?:
	       datblk_register_jobs(&l->srv, l->ia, l->pz) ?:
	       datblk_create_io_evd(l->ia, on_io, &l->io_evd) ?:
	       dat_evd_modify_upcall(l->connect_evd, DAT_UPCALL_SINGLE_INSTANCE,
				     DAT_UPCALL_SAME);
}

static void datblk_ia_changed(void *context, const char *name,
			      enum dat_ia_change change)
{
	struct datblk_listener *l = context;
	u32 ret;

	if (change == DAT_IA_REMOVED) {
		if (l->ia && !strcmp(name, l->ia_name)) {
			pr_info("%s has gone\n", name);
			datblk_close(l);
		}
		return;
	}
	if (l->ia)
		return;

	ret = datblk_listen(l, name);
	if (!ret) {
		pr_info("listening on %pISc port %u of %s\n", &l->address, port,
			name);
		return;
	}
	datblk_close(l);
	/* These two mean that it is not our adapter, or not yet. */
	if (ret != DAT_ERR_NO_ADDRESS && ret != DAT_ERR_LINK_DOWN)
		pr_err("cannot listen on %s: %s\n", name, dat_return_name(ret));
}

/* O_EXCL keeps the device from being mounted here while a client has it. */
static int datblk_open_device(struct datblk_listener *l)
{
	int flags = O_EXCL | O_LARGEFILE | O_NONBLOCK | O_NOCTTY;
	struct datblk_server *srv = &l->srv;
	int err;

	l->file = filp_open(device, flags | (read_only ? O_RDONLY : O_RDWR), 0);
	if (IS_ERR(l->file))
		return PTR_ERR(l->file);
	err = -ENOTBLK;
	if (!S_ISBLK(file_inode(l->file)->i_mode))
		goto close;

	srv->bdev = I_BDEV(l->file->f_mapping->host);
	srv->sectors = bdev_nr_sectors(srv->bdev);
	srv->read_only = read_only || bdev_read_only(srv->bdev);
	/* Our bios pass the page cache by, so write out what it holds. */
	err = srv->sectors ? sync_blockdev(srv->bdev) : -ENOMEDIUM;
	if (!err)
		return 0;
close:
	fput(l->file);
	return err;
}

static int __init datblk_server_init(void)
{
	struct datblk_listener *l = &datblk_listener;
	int err;

	if (datblk_parse_address("address", address, &l->address) ||
	    datblk_check_range("port", port, U16_MAX) ||
	    datblk_check_range("credits", credits, DATBLK_MAX_CREDITS))
		return -EINVAL;
	if (!device) {
		pr_err("device= must name a block device\n");
		return -EINVAL;
	}
	err = datblk_open_device(l);
	if (err) {
		pr_err("cannot export %*pE: %pe\n", (int)strlen(device), device,
		       ERR_PTR(err));
		return err;
	}

	l->srv.credits = credits;
	err = datblk_alloc_jobs(&l->srv);
	if (err)
		goto free;
	pr_info("waiting for an adapter with the address %pISc\n", &l->address);
	err = dat_errno(dat_registry_watch(datblk_ia_changed, l, &l->watch));
	if (!err)
		return 0;
free:
	datblk_free_jobs(&l->srv);
	fput(l->file);
	return err;
}
module_init(datblk_server_init);

static void __exit datblk_server_exit(void)
{
	struct datblk_listener *l = &datblk_listener;

	dat_registry_unwatch(l->watch);
	datblk_close(l);
	datblk_free_jobs(&l->srv);
	invalidate_bdev(l->srv.bdev);
	fput(l->file);
}
module_exit(datblk_server_exit);

MODULE_DESCRIPTION("Network block device on the DAT API: unauthenticated server");
MODULE_LICENSE("GPL");
