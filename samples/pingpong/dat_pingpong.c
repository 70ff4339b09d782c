// SPDX-License-Identifier: GPL-2.0-only
/*
 * A small, complete DAT consumer: the client sends a number and the server
 * sends it back. It all happens while the module loads, so insmod fails if the
 * exchange does.
 *
 *   insmod dat_pingpong.ko ia=rxe0a                      both ends
 *   insmod dat_pingpong.ko ia=rxe0a role=server
 *   insmod dat_pingpong.ko ia=rxe0a role=client peer=192.0.2.1
 *
 * Each end has one EVD for all its events. An EVD makes one upcall at a time,
 * so there is no lock here.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/completion.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <dat/ext.h>

static char *ia_name = "";
module_param_named(ia, ia_name, charp, 0444);
MODULE_PARM_DESC(ia, "The IA to use, such as rxe0a");

static char *role = "both";
module_param(role, charp, 0444);
MODULE_PARM_DESC(role, "client, server or both (default)");

static char *peer;
module_param(peer, charp, 0444);
MODULE_PARM_DESC(peer, "The server's IPv4 or IPv6 address (default: the IA's own)");

static ushort port = 7471;
module_param(port, ushort, 0444);
MODULE_PARM_DESC(port, "The server's port (default 7471)");

static uint rounds = 100;
module_param(rounds, uint, 0444);
MODULE_PARM_DESC(rounds, "Round trips that the client makes (default 100)");

#define PP_TIMEOUT_US	(30 * USEC_PER_SEC)

/* A number in registered memory. */
struct pp_buffer {
	__be64 *number;
	struct dat_lmr_triplet iov;
};

struct pp_end {
	bool is_client;
	struct dat_ia *ia;
	struct dat_pz *pz;
	struct dat_evd *evd;
	struct dat_ep *ep;
	struct pp_buffer in, out;
	u64 sent;		/* sends that have completed */
	u64 received;
	int result;		/* as from pp_handle() */
	struct completion over;
};

static const union dat_context no_cookie;

/* Logs a DAT call that fails, and gives its result as an errno. */
#define pp_call(fn, ...) pp_check(#fn, fn(__VA_ARGS__))

static int pp_check(const char *call, u32 ret)
{
	if (ret)
		pr_err("%s: %s\n", call, dat_return_name(ret));
	return dat_errno(ret);
}

/* The receive goes first: the answer must find its buffer waiting. */
static int pp_send(struct pp_end *end, u64 number)
{
	*end->out.number = cpu_to_be64(number);
	return pp_call(dat_ep_post_recv, end->ep, 1, &end->in.iov, no_cookie, 0) ?:
	       pp_call(dat_ep_post_send, end->ep, 1, &end->out.iov, no_cookie, 0);
}

static int pp_ping(struct pp_end *end)
{
	if (end->received == rounds)
		return pp_call(dat_ep_disconnect, end->ep, DAT_CLOSE_GRACEFUL_FLAG);
	return pp_send(end, end->received + 1);
}

static int pp_completed(struct pp_end *end, const struct dat_dto_completion_event_data *dto)
{
	/* The connection has failed or ended, and its last event tells which. */
	if (dto->status != DAT_DTO_SUCCESS)
		return 0;

	if (dto->operation == DAT_DTO_SEND) {
		end->sent++;
	} else if (dto->transfered_length == sizeof(__be64) &&
		   be64_to_cpup(end->in.number) == end->received + 1) {
		end->received++;
	} else {
		pr_err("message %llu is not the expected one\n", end->received + 1);
		return -EBADMSG;
	}

	/* Sends and receives complete in either order, and a turn needs both. */
	if (end->is_client)
		return end->sent == end->received ? pp_ping(end) : 0;
	return end->sent + 1 == end->received ? pp_send(end, end->received) : 0;
}

/* Returns 0 to go on, 1 at a clean end, or an errno. */
static int pp_handle(struct pp_end *end, const struct dat_event *event)
{
	struct dat_cr *cr;

	switch (event->event_number) {
	case DAT_CONNECTION_REQUEST_EVENT:
		/* The first client gets the EP, and later ones are turned away. */
		cr = event->event_data.cr_arrival_event_data.cr_handle;
		if (dat_cr_accept(cr, end->ep, 0, NULL))
			dat_cr_reject(cr);
		return 0;
	case DAT_CONNECTION_EVENT_ESTABLISHED:
		/* iWARP requires that the client speak first. */
		return end->is_client ? pp_ping(end) : 0;
	case DAT_DTO_COMPLETION_EVENT:
		return pp_completed(end, &event->event_data.dto_completion_event_data);
	case DAT_CONNECTION_EVENT_DISCONNECTED:
		if (!end->is_client || end->received == rounds)
			return 1;
		fallthrough;
	default:
		pr_err("%s after %llu messages\n", dat_event_name(event->event_number),
		       end->received);
		return -ECONNABORTED;
	}
}

/* Process context, so it may accept and disconnect. */
static void pp_upcall(void *context, const struct dat_event *event, bool more)
{
	struct pp_end *end = context;

	if (end->result)
		return;
	end->result = pp_handle(end, event);
	if (end->result)
		complete(&end->over);
}

static int pp_register(struct pp_end *end, struct pp_buffer *buffer,
		       enum dat_mem_priv_flags access)
{
	union dat_region_description region;
	struct dat_lmr *lmr;

	buffer->number = kzalloc(sizeof(*buffer->number), GFP_KERNEL);
	if (!buffer->number)
		return -ENOMEM;
	region.for_va = buffer->number;
	return pp_call(dat_lmr_kcreate, end->ia, DAT_MEM_TYPE_VIRTUAL, region,
		       sizeof(*buffer->number), end->pz, access, DAT_MEM_ZERO_BASED_FLAG,
		       &lmr, &buffer->iov.lmr_context, NULL, &buffer->iov.segment_length,
		       &buffer->iov.virtual_address);
}

/* Nothing is undone on failure: pp_close() frees whatever was made. */
static int pp_open(struct pp_end *end)
{
	struct dat_upcall_object upcall = { .instance_data = end, .upcall_func = pp_upcall };
	struct dat_evd *async_evd = NULL;

	init_completion(&end->over);
	return pp_call(dat_ia_open, ia_name, 4, &async_evd, &end->ia) ?:
	       pp_call(dat_pz_create, end->ia, &end->pz) ?:
	       pp_call(dat_evd_kcreate, end->ia, 4, DAT_UPCALL_SINGLE_INSTANCE, &upcall,
		       DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG | DAT_EVD_DTO_FLAG, &end->evd) ?:
	       pp_call(dat_ep_create, end->ia, end->pz, end->evd, end->evd, end->evd, NULL,
		       &end->ep) ?:
	       pp_call(dat_ep_set_keepalive, end->ep, PP_TIMEOUT_US, PP_TIMEOUT_US) ?:
	       pp_register(end, &end->in, DAT_MEM_PRIV_LOCAL_WRITE_FLAG) ?:
	       pp_register(end, &end->out, DAT_MEM_PRIV_LOCAL_READ_FLAG);
}

/* After an abrupt close no upcall runs, and the adapter has left the buffers. */
static void pp_close(struct pp_end *end)
{
	if (end->ia)
		dat_ia_close(end->ia, DAT_CLOSE_ABRUPT_FLAG);
	kfree(end->in.number);
	kfree(end->out.number);
}

static int pp_listen(struct pp_end *end)
{
	struct dat_psp *psp;
	int err;

	err = pp_call(dat_ep_post_recv, end->ep, 1, &end->in.iov, no_cookie, 0) ?:
	      pp_call(dat_psp_create, end->ia, port, end->evd, DAT_PSP_CONSUMER_FLAG, &psp);
	if (!err)
		pr_info("listening on port %u\n", port);
	return err;
}

static int pp_connect(struct pp_end *end)
{
	struct sockaddr_storage address = {};
	struct dat_ia_status status;
	int err;

	if (peer) {
		err = inet_pton_with_scope(&init_net, AF_UNSPEC, peer, NULL, &address);
		if (err)
			pr_err("peer must be an IPv4 or IPv6 address\n");
	} else {
		err = pp_call(dat_registry_query, ia_name, &status, &address, 1);
	}
	return err ?: pp_call(dat_ep_connect, end->ep, (struct sockaddr *)&address, port,
			      PP_TIMEOUT_US, 0, NULL, DAT_QOS_BEST_EFFORT,
			      DAT_CONNECT_DEFAULT_FLAG);
}

static int pp_wait(struct pp_end *end)
{
	if (wait_for_completion_interruptible(&end->over))
		return -EINTR;
	if (end->result < 0)
		return end->result;
	pr_info("%s on %s: %llu round trips\n", end->is_client ? "client" : "server", ia_name,
		end->received);
	return 0;
}

static int __init pp_init(void)
{
	static struct pp_end server, client = { .is_client = true };
	bool serve = !strcmp(role, "server") || !strcmp(role, "both");
	bool call = !strcmp(role, "client") || !strcmp(role, "both");
	int err = 0;

	if (!*ia_name || !(serve || call)) {
		pr_err("give ia=NAME, and a role of client, server or both\n");
		return -EINVAL;
	}
	if (serve)
		err = pp_open(&server) ?: pp_listen(&server);
	if (call && !err)
		err = pp_open(&client) ?: pp_connect(&client) ?: pp_wait(&client);
	if (serve && !err)
		err = pp_wait(&server);
	pp_close(&client);
	pp_close(&server);
	return err;
}
module_init(pp_init);

static void __exit pp_exit(void)
{
}
module_exit(pp_exit);

MODULE_DESCRIPTION("Ping-pong over DAT: a sample consumer");
MODULE_LICENSE("GPL");
