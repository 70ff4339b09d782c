// SPDX-License-Identifier: GPL-2.0-only
/*
 * One end of tests of the UD manager, against another guest or a stock program. A test writes
 * a command to the parameter "command", and reads this IA's address and the counts from it.
 *
 *	serve PORT		accept every request
 *	connect PEER PORT N	make N connections at once, and wait until all have ended
 *	echo PORT		give out a datagram EP, which sends each datagram back
 *	greet PEER PORT		ask for the peer's datagram EP
 *	send			send that an empty datagram, which is not sent back
 *
 * A peer is an IP address, or ucm's address in hexadecimal. With "numbered", a request carries
 * its number, by which the ends know who disconnects: the requester, the acceptor or both.
 * Without it we do as dtestcm demands. The private data counts from 1 in a request, and from 2
 * in an accept. The requester disconnects once all are made, and each has carried an empty write.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/inet.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <dat/ext.h>
#include <dat_compat.h>

#define MOST_LINKS	1024
#define PATIENCE_S	120
#define CELLS		8
#define CELL		256
#define COUNTING_BYTES	48
#define SENDING		BIT_ULL(32)

static char *ia_name = "rxe0a";
module_param_named(ia, ia_name, charp, 0444);
static bool numbered;
module_param(numbered, bool, 0444);

struct link {
	struct dat_ep *ep;
	bool passive;
	bool leaves;
	bool established;
	bool ended;
};

enum { REQUESTS, ESTABLISHED, WRITTEN, DISCONNECTED, FAILED, REPEATED, DATAGRAMS, COUNTS };

static const char *const count_names[] = {
	"requests", "established", "written", "disconnected", "failed", "repeated", "datagrams",
};

static struct dat_ia *ia;
static struct dat_pz *pz;
static struct dat_evd *evd;
static struct dat_ep *echo_ep;
static struct dat_ib_ud_reply greeted;
static struct dat_lmr_triplet cells;
static void *memory;
static u8 counting[COUNTING_BYTES + 1];
static struct link links[MOST_LINKS];
static DECLARE_BITMAP(numbers_seen, MOST_LINKS);
static atomic_t num_links, counts[COUNTS];
static u64 echo_port;
static enum dat_end_reason last_failure;
static DECLARE_WAIT_QUEUE_HEAD(counted);

static void count(int which)
{
	atomic_inc(&counts[which]);
	wake_up_all(&counted);
}

static u32 check(u32 ret, const char *what)
{
	if (ret) {
		pr_err("cannot %s: %s\n", what, dat_return_name(ret));
		count(FAILED);
	}
	return ret;
}

static struct link *new_link(bool passive, u32 number)
{
	int index = atomic_fetch_inc(&num_links);
	struct link *link = &links[index % MOST_LINKS];

	*link = (struct link){ .passive = passive };
	link->leaves = numbered ? number % 3 != (passive ? 0 : 1) : !passive;
	if (check(dat_ep_create(ia, pz, evd, evd, evd, NULL, &link->ep), "make an EP"))
		return NULL;
	dat_set_consumer_context(link->ep, (union dat_context){ .as_ptr = link });
	return link;
}

static void take_request(const struct dat_cr_arrival_event_data *arrival)
{
	struct dat_cr *cr = arrival->cr_handle;
	struct dat_cr_param param;
	struct dat_ib_ah *ah;
	struct link *link;
	u32 number = 0;

	count(REQUESTS);
	dat_cr_query(cr, DAT_CR_FIELD_ALL, &param);
	if (arrival->conn_qual == echo_port) {
		check(dat_ib_ud_accept(cr, echo_ep, param.private_data_size, param.private_data,
				       &ah),
		      "give out the datagram EP");
		return;
	}
	if (numbered && param.private_data_size == sizeof(number)) {
		memcpy(&number, param.private_data, sizeof(number));
		if (test_and_set_bit(number % MOST_LINKS, numbers_seen))
			count(REPEATED);
	}
	if (!numbered && (param.private_data_size < COUNTING_BYTES ||
			  memcmp(param.private_data, counting, COUNTING_BYTES)))
		check(DAT_ERROR(DAT_ABORT, 0), "recognise the private data");
	link = new_link(true, number);
	if (link)
		check(dat_cr_accept(cr, link->ep, COUNTING_BYTES, counting + 1), "accept");
}

static struct link *link_of(struct dat_ep *ep)
{
	union dat_context context;

	dat_get_consumer_context(ep, &context);
	return context.as_ptr;
}

static void connection_event(enum dat_event_number number, struct dat_ep *ep)
{
	struct dat_rmr_triplet nowhere = {};
	struct link *link = link_of(ep);
	struct dat_ep_end end;

	if (link->ended || (link->established && number == DAT_CONNECTION_EVENT_ESTABLISHED))
		count(REPEATED);
	if (number == DAT_CONNECTION_EVENT_ESTABLISHED) {
		link->established = true;
		count(ESTABLISHED);
		if (link->leaves && numbered)
			dat_ep_disconnect(ep, DAT_CLOSE_ABRUPT_FLAG);
		else if (link->leaves)
			check(dat_ep_post_rdma_write(ep, 0, NULL, (union dat_context){}, &nowhere,
						     0),
			      "write");
		return;
	}
	link->ended = true;
	if (number == DAT_CONNECTION_EVENT_DISCONNECTED && link->established)
		return count(DISCONNECTED);
	dat_ep_query_end(ep, &end);
	pr_err("%s: %s\n", dat_event_name(number), end.text);
	last_failure = end.reason;
	count(FAILED);
}

static struct dat_lmr_triplet cell(u32 index, u32 length)
{
	return (struct dat_lmr_triplet){
		.lmr_context = cells.lmr_context,
		.virtual_address = cells.virtual_address + index * CELL,
		.segment_length = length,
	};
}

static u32 await_datagram(u32 index)
{
	struct dat_lmr_triplet room = cell(index, CELL);

	return dat_ib_post_recv_ud(echo_ep, 1, &room, (union dat_context){ .as_64 = index }, 0);
}

static void completion_event(const struct dat_event *event)
{
	const struct dat_dto_completion_event_data *dto =
		&event->event_data.dto_completion_event_data;
	u64 cookie = dto->user_cookie.as_64;
	struct dat_lmr_triplet message = cell(cookie, dto->transfered_length);

	if (dto->status) {
		pr_err("a post ended in %s\n", dat_dto_status_name(dto->status));
		count(FAILED);
	} else if (dto->ep_handle != echo_ep) {
		count(WRITTEN);
	} else if (cookie & SENDING) {
		check(await_datagram(cookie), "receive");
	} else if (!message.segment_length) {
		count(DATAGRAMS);
		check(await_datagram(cookie), "receive");
	} else {
		count(DATAGRAMS);
		check(dat_ib_post_send_ud(echo_ep, 1, &message, dat_ib_ud_sender(event),
					  (union dat_context){ .as_64 = cookie | SENDING }, 0), "echo");
	}
}

static void upcall(void *context, const struct dat_event *event, bool more)
{
	if (event->event_number == DAT_CONNECTION_REQUEST_EVENT)
		take_request(&event->event_data.cr_arrival_event_data);
	else if (event->event_number == DAT_DTO_COMPLETION_EVENT)
		completion_event(event);
	else
		connection_event(event->event_number,
				 event->event_data.connect_event_data.ep_handle);
}

static int outcomes(int which)
{
	return atomic_read(&counts[which]) + atomic_read(&counts[FAILED]);
}

static int await_outcomes(int which, int goal)
{
	long left = wait_event_killable_timeout(counted, outcomes(which) >= goal, PATIENCE_S * HZ);

	return left > 0 ? 0 : -ETIMEDOUT;
}

static int connect_many(const struct sockaddr *peer, u32 port, u32 many)
{
	int writes = outcomes(WRITTEN) + many, ends = outcomes(DISCONNECTED) + many;
	u32 number, first = atomic_read(&num_links);

	for (number = first; number < first + many; number++) {
		struct link *link = new_link(false, number);

		if (link)
			check(dat_ep_connect(link->ep, peer, port, PATIENCE_S * USEC_PER_SEC,
					     numbered ? sizeof(number) : COUNTING_BYTES,
					     numbered ? (void *)&number : counting, 0, 0), "connect");
	}
	if (!numbered && !await_outcomes(WRITTEN, writes))
		for (number = first; number < first + many; number++)
			dat_ep_disconnect(links[number % MOST_LINKS].ep, DAT_CLOSE_GRACEFUL_FLAG);
	return await_outcomes(DISCONNECTED, ends);
}

static u32 start_echo(u32 port)
{
	struct dat_psp_attr listen = { port, evd, .cm = DAT_CM_UD,
				       .service_type = DAT_IB_SERVICE_TYPE_UD };
	union dat_region_description where = { .for_va = memory };
	struct dat_ep_attr attr;
	struct dat_lmr *lmr;
	struct dat_psp *psp;
	u32 ret;

	dat_ep_default_attr(ia, &attr);
	attr.service_type = DAT_IB_SERVICE_TYPE_UD;
	echo_port = port;
	ret = dat_lmr_kcreate(ia, DAT_MEM_TYPE_VIRTUAL, where, CELLS * CELL, pz,
			      DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG, 0, &lmr,
			      &cells.lmr_context, NULL, NULL, &cells.virtual_address) ?:
	      dat_ep_create(ia, pz, evd, evd, NULL, &attr, &echo_ep);
	for (int i = 0; i < CELLS && !ret; i++)
		ret = await_datagram(i);
	return ret ?: dat_psp_create_attr(ia, &listen, &psp);
}

static int parse_peer(const char *text, struct sockaddr_storage *peer)
{
	if (strlen(text) == 2 * sizeof(struct dat_ib_address))
		return hex2bin((u8 *)peer, text, sizeof(struct dat_ib_address));
	return inet_pton_with_scope(&init_net, AF_UNSPEC, text, NULL, peer);
}

static int command_set(const char *line, const struct kernel_param *param)
{
	struct sockaddr_storage peer = {};
	u32 port, many, first = 0;
	struct dat_psp *psp;
	char text[64];

	if (sscanf(line, "serve %u", &port) == 1)
		return dat_errno(dat_psp_create(ia, port, evd, DAT_PSP_CONSUMER_FLAG, &psp));
	if (sscanf(line, "echo %u", &port) == 1)
		return dat_errno(start_echo(port));
	if (sysfs_streq(line, "send"))
		return dat_errno(dat_ib_post_send_ud(echo_ep, 0, NULL, greeted.ah,
						     (union dat_context){},
						     DAT_COMPLETION_SUPPRESS_FLAG));
	if (sscanf(line, "connect %63s %u %u", text, &port, &many) == 3)
		return parse_peer(text, &peer) ?:
		       connect_many((struct sockaddr *)&peer, port, many);
	if (sscanf(line, "greet %63s %u", text, &port) != 2 || parse_peer(text, &peer))
		return -EINVAL;
	return dat_errno(dat_ib_ud_connect(echo_ep, (struct sockaddr *)&peer, port,
					   PATIENCE_S * USEC_PER_SEC, sizeof(first), &first,
					   &greeted));
}

static int command_get(char *page, const struct kernel_param *param)
{
	struct dat_ib_address address;
	int length, err = dat_errno(dat_ib_ia_address(ia, &address));

	if (err)
		return err;
	length = sprintf(page, "address=%*phN reason=%s", (int)sizeof(address), &address,
			 dat_end_reason_name(last_failure));
	for (int i = 0; i < COUNTS; i++)
		length += sprintf(page + length, " %s=%d", count_names[i], atomic_read(&counts[i]));
	return length + sprintf(page + length, "\n");
}

static const struct kernel_param_ops command_ops = { .set = command_set, .get = command_get };
module_param_cb(command, &command_ops, NULL, 0600);

static void peer_end(void)
{
	if (ia)
		dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
	kfree(memory);
}
module_exit(peer_end);

static int __init peer_init(void)
{
	struct dat_upcall_object object = { NULL, upcall };
	struct dat_evd *async_evd = NULL;
	u32 ret;

	for (int i = 0; i < sizeof(counting); i++)
		counting[i] = i + 1;
	memory = kzalloc(CELLS * CELL, GFP_KERNEL);
	if (!memory)
		return -ENOMEM;
	ret = dat_ia_open(ia_name, 8, &async_evd, &ia) ?: dat_ia_set_cm(ia, DAT_CM_UD) ?:
	      dat_pz_create(ia, &pz) ?:
	      dat_evd_kcreate(ia, MOST_LINKS, DAT_UPCALL_SINGLE_INSTANCE, &object,
			      DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_DTO_FLAG, &evd);
	if (ret)
		peer_end();
	return dat_errno(ret);
}
module_init(peer_init);

MODULE_DESCRIPTION("One end of tests of the UD connection manager");
MODULE_LICENSE("GPL");
