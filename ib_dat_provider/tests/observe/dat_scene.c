// SPDX-License-Identifier: GPL-2.0-only
/*
 * Something to look at. While it is loaded it has, on one IA: a connection that
 * has carried one message, one that a long message broke, a listener whose EVD
 * has overflowed, an RSP, and an SRQ with one buffer. The parameters add more
 * broken connections, and reads or a large write on the sound one.
 */
#include <linux/module.h>
#include <linux/scatterlist.h>
#include <linux/slab.h>
#include <dat/ext.h>

#define PATIENCE	(20 * USEC_PER_SEC)
#define QUALIFIER	7100
#define BUFFER		256
#define MAX_READS	4

static char *ia_name;
module_param_named(ia, ia_name, charp, 0444);

static unsigned int breaks = 1;
module_param(breaks, uint, 0444);

static unsigned int reads;
module_param(reads, uint, 0444);

static unsigned int bulk;
module_param(bulk, uint, 0444);

static struct dat_ia *ia;
static struct dat_pz *pz;
static struct dat_evd *requests, *connections, *completions;
static struct dat_ep *active, *passive;	/* of the latest connection */
static struct dat_lmr_triplet memory;
static u32 rmr_context;
static struct sockaddr_storage address;
static void *buffer, *bulk_buffer;

static u32 await(struct dat_evd *evd, enum dat_event_number number, struct dat_event *event)
{
	u32 ret;

	do {
		ret = dat_evd_wait(evd, PATIENCE, event);
	} while (!ret && event->event_number != number);
	return ret;
}

static u32 new_evd(enum dat_evd_flags flags, struct dat_evd **evd)
{
	return dat_evd_kcreate(ia, 1, DAT_UPCALL_DISABLE, NULL, flags, evd);
}

static u32 new_ep(struct dat_ep **ep)
{
	return dat_ep_create(ia, pz, completions, completions, connections, NULL, ep);
}

static u32 dial(struct dat_ep **ep)
{
	return new_ep(ep) ?:
	       dat_ep_connect(*ep, (struct sockaddr *)&address, QUALIFIER, PATIENCE, 0, NULL, 0, 0);
}

static u32 post(struct dat_ep *ep, bool send, u64 length)
{
	/* An address, which no trace may show. */
	union dat_context cookie = { .as_ptr = buffer };
	struct dat_lmr_triplet iov = memory;

	iov.segment_length = length;
	return (send ? dat_ep_post_send : dat_ep_post_recv)(ep, 1, &iov, cookie, 0);
}

/* A new connection, with two receives of 100 bytes and one message. */
static u32 converse(u64 length)
{
	struct dat_event event;

	return dial(&active) ?: new_ep(&passive) ?:
	       post(passive, false, 100) ?: post(passive, false, 100) ?:
	       await(requests, DAT_CONNECTION_REQUEST_EVENT, &event) ?:
	       dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, passive, 0, NULL) ?:
	       await(connections, DAT_CONNECTION_EVENT_ESTABLISHED, &event) ?:
	       await(connections, DAT_CONNECTION_EVENT_ESTABLISHED, &event) ?:
	       post(active, true, length) ?:
	       await(completions, DAT_DTO_COMPLETION_EVENT, &event) ?:
	       await(completions, DAT_DTO_COMPLETION_EVENT, &event);
}

/* All at once, into memory that is not open to the peer. */
static u32 read_back(void)
{
	struct dat_rmr_triplet remote = {
		.rmr_context = rmr_context,
		.target_address = memory.virtual_address,
		.segment_length = 8,
	};
	static struct scatterlist sinks[MAX_READS];
	u32 i, ret = DAT_SUCCESS;
	struct dat_event event;

	reads = min_t(u32, reads, MAX_READS);
	for (i = 0; i < reads && !ret; i++) {
		sg_init_one(&sinks[i], buffer + (i + 1) * BUFFER, 8);
		ret = dat_ep_post_rdma_read_sg(active, &sinks[i], 1, (union dat_context){}, &remote,
					       i + 1 < reads ? DAT_COMPLETION_MORE_FLAG : 0);
	}
	for (i = 0; i < reads && !ret; i++)
		ret = await(completions, DAT_DTO_COMPLETION_EVENT, &event);
	return ret;
}

/* One suppressed write of that many bytes, with nothing after it. */
static u32 write_bulk(void)
{
	union dat_region_description region;
	struct dat_lmr_triplet local;
	struct dat_rmr_triplet remote;
	struct dat_lmr *lmr;
	u32 ret;

	if (!bulk)
		return DAT_SUCCESS;
	bulk_buffer = kvzalloc(bulk, GFP_KERNEL);
	region.for_va = bulk_buffer;
	ret = dat_lmr_kcreate(ia, DAT_MEM_TYPE_VIRTUAL, region, bulk, pz, DAT_MEM_PRIV_ALL_FLAG, 0,
			      &lmr, &local.lmr_context, &remote.rmr_context, &local.segment_length,
			      &local.virtual_address);
	if (ret)
		return ret;
	remote.target_address = local.virtual_address;
	remote.segment_length = bulk;
	return dat_ep_post_rdma_write(active, 1, &local, (union dat_context){}, &remote,
				      DAT_COMPLETION_SUPPRESS_FLAG);
}

/* Waits for the receiver's end to break, which may be the second to do so. */
static u32 break_connection(void)
{
	struct dat_event event = {};
	u32 ret = converse(200);

	while (!ret && event.event_data.connect_event_data.ep_handle != passive)
		ret = await(connections, DAT_CONNECTION_EVENT_BROKEN, &event);
	return ret;
}

static u32 break_connections(void)
{
	u32 ret = DAT_SUCCESS;

	while (!ret && breaks--)
		ret = break_connection();
	return ret;
}

static u32 set_scene(void)
{
	struct dat_srq_attr srq_attr = { .max_recv_dtos = 5, .max_recv_iov = 1 };
	union dat_region_description region = { .for_va = buffer };
	struct dat_evd *async = NULL;
	struct dat_ia_status status;
	struct dat_event event;
	struct dat_lmr *lmr;
	struct dat_psp *psp;
	struct dat_rsp *rsp;
	struct dat_srq *srq;
	struct dat_ep *ep;

	return dat_registry_query(ia_name, &status, &address, 1) ?:
	       dat_ia_open(ia_name, 4, &async, &ia) ?: dat_pz_create(ia, &pz) ?:
	       new_evd(DAT_EVD_CR_FLAG, &requests) ?:
	       new_evd(DAT_EVD_CONNECTION_FLAG, &connections) ?:
	       new_evd(DAT_EVD_DTO_FLAG, &completions) ?:
	       dat_lmr_kcreate(ia, DAT_MEM_TYPE_VIRTUAL, region, BUFFER, pz, DAT_MEM_PRIV_ALL_FLAG,
			       0, &lmr, &memory.lmr_context, &rmr_context,
			       &memory.segment_length, &memory.virtual_address) ?:
	       dat_psp_create(ia, QUALIFIER, requests, DAT_PSP_CONSUMER_FLAG, &psp) ?:
	       dat_rsp_create(ia, QUALIFIER + 1, NULL, requests, &rsp) ?:
	       dat_srq_create(ia, pz, &srq_attr, &srq) ?:
	       dat_srq_post_recv(srq, 1, &memory, (union dat_context){}) ?:
	       converse(77) ?: read_back() ?: write_bulk() ?: break_connections() ?:
	       dial(&ep) ?: dial(&ep) ?:
	       await(connections, DAT_CONNECTION_EVENT_NON_PEER_REJECTED, &event);
}

static void clear_scene(void)
{
	dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
	kvfree(bulk_buffer);
	kfree(buffer);
}
module_exit(clear_scene);

static int __init scene_init(void)
{
	u32 ret;

	buffer = kcalloc(1 + MAX_READS, BUFFER, GFP_KERNEL);
	if (!buffer)
		return -ENOMEM;
	ret = set_scene();
	if (ret)
		clear_scene();
	return dat_errno(ret);
}
module_init(scene_init);

MODULE_DESCRIPTION("Holds DAT objects in known states, for tests of debugfs and tracing");
MODULE_LICENSE("GPL");
