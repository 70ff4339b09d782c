// SPDX-License-Identifier: GPL-2.0-only
/*
 * The client's connection.
 *
 * Each attempt starts from the server's address and opens an IA of its own, and
 * one abrupt close undoes it from any point. So a lost link, a restarted server
 * and a replaced adapter all take the same path.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include "client.h"

#define DATBLK_CONNECT_TIMEOUT	(5 * USEC_PER_SEC)
/* For each request: a bind, a send and an invalidation. */
#define DATBLK_POSTS		3
/* The request, and the pages of an inline write. */
#define DATBLK_SEND_SG		(2 + (int)DIV_ROUND_UP(DATBLK_MAX_INLINE, PAGE_SIZE))

/* Ask the link thread to end this connection. From any context. */
void datblk_fail(struct datblk_link *link, const char *why)
{
	if (!cmpxchg(&link->failure, NULL, why))
		wake_up(&link->wait);
}

static void datblk_connect_upcall(void *context, const struct dat_event *event,
				  bool more)
{
	datblk_fail(context, dat_event_name(event->event_number));
}

static u32 datblk_open_ia(struct datblk_link *link)
{
	struct dat_evd *async_evd = NULL;
	struct dat_route route;

	return dat_route_find((struct sockaddr *)&link->server,
			      DATBLK_CONNECT_TIMEOUT, &route) ?:
	       dat_ia_open(route.ia_name, 4, &async_evd, &link->ia) ?:
	       dat_ia_query(link->ia, NULL, DAT_IA_FIELD_ALL, &link->limits, 0,
			    NULL);
}

static u32 datblk_create_ep(struct datblk_link *link)
{
	struct dat_upcall_object on_connect = { link, datblk_connect_upcall };
	struct dat_upcall_object on_io = { link, datblk_io_upcall };
	struct dat_ep_attr attr = {
		.max_recv_dtos = DATBLK_INBOXES,
		.max_request_dtos = min(DATBLK_POSTS * DATBLK_MAX_CREDITS,
					link->limits.max_dto_per_ep),
		.max_recv_iov = 1,
		.max_request_iov = min(DATBLK_SEND_SG,
				       link->limits.max_sg_per_send),
		.max_rdma_read_in = min(DATBLK_RDMA_READS,
					link->limits.max_rdma_read_per_ep_in),
		.max_rdma_read_out = 1,	/* the keepalive */
	};
	struct dat_evd *io_evd;

	link->max_send_sg = attr.max_request_iov;
	/* No connection upcalls yet: datblk_handshake() waits for the first event. */
	return dat_pz_create(link->ia, &link->pz) ?:
	       datblk_create_io_evd(link->ia, on_io, &io_evd) ?:
	       dat_evd_kcreate(link->ia, 1, DAT_UPCALL_DISABLE, &on_connect,
			       DAT_EVD_CONNECTION_FLAG, &link->connect_evd) ?:
	       dat_ep_create(link->ia, link->pz, io_evd, io_evd,
			     link->connect_evd, &attr, &link->ep) ?:
	       dat_ep_set_keepalive(link->ep, DATBLK_PROBE_INTERVAL,
				    link->probe_timeout);
}

static int datblk_refused(struct datblk_link *link,
			  const struct dat_connection_event_data *answer)
{
	struct datblk_refusal refusal = {};

	if (answer->private_data_size >= (int)sizeof(refusal))
		memcpy(&refusal, answer->private_data, sizeof(refusal));
	switch (le32_to_cpu(refusal.reason)) {
	case DATBLK_BUSY:
		datblk_fail(link, "the server has another client");
		return -EBUSY;
	case DATBLK_NO_RESOURCES:
		datblk_fail(link, "the server is out of resources");
		return -EAGAIN;
	default:
		datblk_fail(link, "the server speaks another protocol");
		return -EPROTO;
	}
}

static int datblk_welcomed(struct datblk_link *link,
			   const struct dat_connection_event_data *answer)
{
	struct datblk_welcome welcome = {};
	u32 credits, block_size;
	u64 sectors;

	if (answer->private_data_size >= (int)sizeof(welcome))
		memcpy(&welcome, answer->private_data, sizeof(welcome));
	credits = le32_to_cpu(welcome.credits);
	block_size = le32_to_cpu(welcome.block_size);
	sectors = le64_to_cpu(welcome.sectors);
	if (le32_to_cpu(welcome.magic) != DATBLK_MAGIC || !credits ||
	    credits > DATBLK_MAX_CREDITS || blk_validate_block_size(block_size) ||
	    !sectors || sectors > S64_MAX >> SECTOR_SHIFT) {
		datblk_fail(link, "the server's welcome is malformed");
		return -EPROTO;
	}
	/* Waiting requests must not reach what is plainly another disk. */
	if (link->welcome.magic &&
	    (welcome.sectors != link->welcome.sectors ||
	     welcome.block_size != link->welcome.block_size ||
	     welcome.flags != link->welcome.flags)) {
		datblk_fail(link, "the server now exports a different disk");
		return -ESTALE;
	}
	link->welcome = welcome;
	atomic_set(&link->credits,
		   min_t(int, credits, link->limits.max_dto_per_ep / DATBLK_POSTS));
	return 0;
}

/* Turn a DAT result into an errno, and keep its name as the reason. */
static int datblk_check(struct datblk_link *link, u32 ret)
{
	if (ret)
		datblk_fail(link, dat_return_name(ret));
	return dat_errno(ret);
}

static int datblk_handshake(struct datblk_link *link)
{
	struct datblk_hello hello = {
		.magic = cpu_to_le32(DATBLK_MAGIC),
		.client_id = cpu_to_le64(link->client_id),
	};
	struct dat_event event;
	u32 ret;

	ret = dat_ep_connect(link->ep, (struct sockaddr *)&link->server,
			     link->port, DATBLK_CONNECT_TIMEOUT, sizeof(hello),
			     &hello, DAT_QOS_BEST_EFFORT,
			     DAT_CONNECT_DEFAULT_FLAG) ?:
	      dat_evd_wait(link->connect_evd, DAT_TIMEOUT_INFINITE, &event);
	if (ret)
		return datblk_check(link, ret);

	switch (event.event_number) {
	case DAT_CONNECTION_EVENT_ESTABLISHED:
		return datblk_welcomed(link, &event.event_data.connect_event_data);
	case DAT_CONNECTION_EVENT_PEER_REJECTED:
		return datblk_refused(link, &event.event_data.connect_event_data);
	case DAT_CONNECTION_EVENT_NON_PEER_REJECTED:
		datblk_fail(link, "no server listens there");
		return -ECONNREFUSED;
	default:
		datblk_fail(link, dat_event_name(event.event_number));
		return -EHOSTUNREACH;
	}
}

/* The server sends only replies, so all this can wait until it has accepted. */
static u32 datblk_prepare_io(struct datblk_link *link)
{
	unsigned int i;
	u32 ret;

	ret = datblk_register(link->ia, link->pz, link->inboxes,
			      DATBLK_INBOXES * sizeof(*link->inboxes),
			      &link->inbox_memory);
	for (i = 0; !ret && i < DATBLK_INBOXES; i++)
		ret = datblk_post_inbox(link, i);
	for (i = 0; !ret && i < DATBLK_MAX_CREDITS; i++)
		ret = dat_rmr_create_sized(link->pz, DATBLK_MAX_PAGES,
					   &link->slots[i].rmr);
	if (ret)
		return ret;
	/* If the connection has ended already, this delivers that event. */
	return dat_evd_modify_upcall(link->connect_evd,
				     DAT_UPCALL_SINGLE_INSTANCE,
				     DAT_UPCALL_SAME);
}

/* Make one attempt. If it fails, nothing is left and link->failure says why. */
int datblk_connect(struct datblk_link *link)
{
	int err;

	link->failure = NULL;
	err = datblk_check(link, datblk_open_ia(link) ?: datblk_create_ep(link)) ?:
	      datblk_handshake(link) ?:
	      datblk_check(link, datblk_prepare_io(link));
	if (err)
		datblk_disconnect(link);
	return err;
}

/* Afterwards no upcall runs, every key is dead and the adapter holds no page. */
void datblk_disconnect(struct datblk_link *link)
{
	if (link->ia)
		dat_ia_close(link->ia, DAT_CLOSE_ABRUPT_FLAG);
	link->ia = NULL;
}
