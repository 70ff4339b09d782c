// SPDX-License-Identifier: GPL-2.0-only
/*
 * A scripted stand-in for either end of a session, to give the other bad input.
 * Loading it plays the script, and logs what comes back in hexadecimal.
 *
 * As a client it sends each message and waits for an answer. As a server it
 * waits for a request before each message, and at last for the disconnect.
 * It waits for nothing after a message that starts with "+".
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/inet.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <net/net_namespace.h>
#include <dat/ext.h>
#include <dat_compat.h>

#define TIMEOUT	(120 * USEC_PER_SEC)
#define HALF	SZ_2K	/* of the buffer: one to send, one to receive */

static char *ia_name, *address, *greeting = "", *messages[32];
static int num_messages, port;
static bool serve;

module_param_named(ia, ia_name, charp, 0444);
module_param(address, charp, 0444);
module_param(greeting, charp, 0444);
module_param_array(messages, charp, &num_messages, 0444);
module_param(port, int, 0444);
module_param(serve, bool, 0444);

static struct sockaddr_storage where;
static struct dat_lmr_triplet memory;
static struct dat_evd *evd;
static struct dat_ep *ep;
static u8 *buffer;

static int decode(const char *hex)
{
	size_t length = min_t(size_t, strlen(hex) / 2, HALF);

	return WARN_ON(hex2bin(buffer, hex, length)) ? 0 : length;
}

static struct dat_lmr_triplet slice(size_t offset, size_t length)
{
	return (struct dat_lmr_triplet){
		memory.lmr_context, 0, memory.virtual_address + offset, length
	};
}

static u32 post_receive(void)
{
	struct dat_lmr_triplet iov = slice(HALF, HALF);

	return dat_ep_post_recv(ep, 1, &iov, (union dat_context){},
				DAT_COMPLETION_DEFAULT_FLAG);
}

/* Log the next message or connection event. True if the connection is up. */
static bool hear(void)
{
	struct dat_event event;
	struct dat_dto_completion_event_data *dto =
		&event.event_data.dto_completion_event_data;
	struct dat_connection_event_data *connection =
		&event.event_data.connect_event_data;

	while (!dat_evd_wait(evd, TIMEOUT, &event)) {
		if (event.event_number != DAT_DTO_COMPLETION_EVENT) {
			pr_info("%s %*phN\n", dat_event_name(event.event_number),
				connection->private_data_size,
				connection->private_data);
			return event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED;
		}
		if (!dto->status && dto->operation != DAT_DTO_SEND) {
			pr_info("message %*phN\n", (int)dto->transfered_length,
				buffer + HALF);
			return !post_receive();
		}
	}
	pr_info("silence\n");
	return false;
}

static bool say(const char *hex)
{
	struct dat_lmr_triplet iov = slice(0, decode(hex));

	return !dat_ep_post_send(ep, 1, &iov, (union dat_context){},
				 DAT_COMPLETION_DEFAULT_FLAG);
}

static u32 meet(struct dat_ia *ia)
{
	struct dat_event event;
	struct dat_psp *psp;
	u32 ret;

	if (!serve)
		return dat_ep_connect(ep, (struct sockaddr *)&where, port,
				      TIMEOUT, decode(greeting), buffer,
				      DAT_QOS_BEST_EFFORT,
				      DAT_CONNECT_DEFAULT_FLAG);

	ret = dat_psp_create(ia, port, evd, DAT_PSP_CONSUMER_FLAG, &psp);
	if (ret)
		return ret;
	pr_info("listening\n");
	return dat_evd_wait(evd, TIMEOUT, &event) ?: dat_psp_free(psp) ?:
	       dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle,
			     ep, decode(greeting), buffer);
}

static u32 play(struct dat_ia *ia)
{
	union dat_region_description region = { .for_va = buffer };
	struct dat_lmr *lmr;
	struct dat_pz *pz;
	bool up;
	u32 ret;
	int i;

	ret = dat_pz_create(ia, &pz) ?:
	      dat_evd_kcreate(ia, 4, DAT_UPCALL_DISABLE, NULL,
			      DAT_EVD_CR_FLAG | DAT_EVD_CONNECTION_FLAG |
			      DAT_EVD_DTO_FLAG, &evd) ?:
	      dat_ep_create(ia, pz, evd, evd, evd, NULL, &ep) ?:
	      dat_lmr_kcreate(ia, DAT_MEM_TYPE_VIRTUAL, region, 2 * HALF, pz,
			      DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG, 0, &lmr,
			      &memory.lmr_context, NULL, NULL, &memory.virtual_address) ?:
	      post_receive() ?: meet(ia);
	if (ret)
		return ret;

	up = hear() && (!serve || hear());
	for (i = 0; up && i < num_messages; i++)
		up = *messages[i] == '+' ? say(messages[i] + 1) : say(messages[i]) && hear();
	while (up && serve)
		up = hear();
	return DAT_SUCCESS;
}

static int __init peer_init(void)
{
	struct dat_evd *async_evd = NULL;
	struct dat_ia *ia;
	u32 ret;

	if (!address || inet_pton_with_scope(&init_net, AF_UNSPEC, address, NULL, &where))
		return -EINVAL;
	buffer = kzalloc(2 * HALF, GFP_KERNEL);
	if (!buffer)
		return -ENOMEM;
	ret = dat_ia_open(ia_name, 4, &async_evd, &ia);
	if (!ret) {
		ret = play(ia);
		dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
	}
	kfree(buffer);
	return dat_errno(ret);
}
module_init(peer_init);

static void __exit peer_exit(void)
{
}
module_exit(peer_exit);

MODULE_DESCRIPTION("Scripted peer for the call layer's tests");
MODULE_LICENSE("GPL");
