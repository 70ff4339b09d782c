// SPDX-License-Identifier: GPL-2.0-only
/* The module, its service and its client. */
#include "rig.h"

struct rig rig = {
	.params = {
		.port = RIG_PORT, .service = 7, .version = 3, .credits = RIG_CREDITS,
		.max_bulk = RIG_BULK, .reconnect_ms = 50, .keepalive_ms = 30000,
	},
};

static char *name = "";
module_param_named(run, name, charp, 0444);
module_param_named(address, rig.address, charp, 0444);
module_param_named(second, rig.second, charp, 0444);
module_param_named(seconds, rig.seconds, uint, 0444);
module_param_named(seed, rig.seed, uint, 0444);
module_param_named(atomic, rig.atomic, bool, 0444);
module_param_named(silenced, rig.silenced, bool, 0644);
module_param_named(ud, rig.ud, bool, 0444);
module_param_named(keepalive_ms, rig.params.keepalive_ms, uint, 0444);

static struct dat_rpc_request *held[4 * RIG_CREDITS];

bool rig_check(bool good, const char *file, int line, const char *what, long long got)
{
	if (!good && atomic_inc_return(&rig.failures) <= 10)
		pr_err("failed at %s:%d: %s (got %lld)\n", kbasename(file), line, what, got);
	return good;
}

void rig_fill(u8 *data, u32 length, u32 seed)
{
	for (u32 i = 0; i < length; i++)
		data[i] = seed + i + (i >> 8);
}

bool rig_is_filled(const u8 *data, u32 length, u32 seed)
{
	for (u32 i = 0; i < length; i++)
		if (data[i] != (u8)(seed + i + (i >> 8)))
			return false;
	return true;
}

static void rig_sent(struct dat_rpc_request *request, int error)
{
	CHECK(!rig.atomic || in_softirq());
}

static void rig_pulled(struct dat_rpc_request *request, int error)
{
	const struct rig_message *message = request->message;
	struct dat_rpc_bulk bulk = { .data = request->context, .length = message->bulk };

	if (!error && !rig_is_filled(bulk.data, request->bulk_length, message->seed))
		error = -EILSEQ;
	rig_fill(bulk.data, bulk.length, message->seed);
	dat_rpc_reply_bulk(request, error ?: message->seed, message, message->reply, &bulk,
			   rig_sent);
}

static void rig_serve(struct dat_rpc_request *request)
{
	struct dat_rpc_bulk bulk = { .data = request->context, .length = request->bulk_length };

	dat_rpc_pull(request, &bulk, rig_pulled);
}

static void rig_request(struct dat_rpc_request *request)
{
	const struct rig_message *message = request->message;

	atomic_inc(&rig.runs);
	request->context = request->peer->context + request->tag * RIG_BULK;
	if (request->message_length != sizeof(*message) || message->bulk > RIG_BULK ||
	    message->reply > sizeof(*message)) {
		dat_rpc_reply(request, -EINVAL, NULL, 0);
	} else if (message->hold) {
		for (int i = 0; cmpxchg(&held[i], NULL, request); i++)
			;
		atomic_inc(&rig.held);
	} else {
		rig_serve(request);
	}
}

/* A reply may be made in any context, so this makes them with interrupts off. */
void rig_release(void)
{
	struct dat_rpc_request *request;

	for (int i = 0; i < ARRAY_SIZE(held); i++) {
		request = xchg(&held[i], NULL);
		if (!request)
			continue;
		atomic_dec(&rig.held);
		local_irq_disable();
		rig_serve(request);
		local_irq_enable();
	}
}

static int rig_admit(struct dat_rpc_peer *peer)
{
	if (peer->token[0] == 'X')
		return -EACCES;
	peer->context = vmalloc(peer->credits * RIG_BULK);
	if (!peer->context)
		return -ENOMEM;
	atomic_inc(&rig.admitted);
	return 0;
}

static void rig_gone(struct dat_rpc_peer *peer)
{
	vfree(peer->context);
	atomic_inc(&rig.gone);
}

bool rig_listen(void)
{
	struct dat_rpc_ops ops = { rig_admit, rig_request, rig_gone, rig.atomic };

	rig.service = dat_rpc_listen(RIG_LIST(NULL), &rig.params, &ops, NULL);
	return EQUAL(PTR_ERR_OR_ZERO(rig.service), 0);
}

static void rig_notify(void *context, const struct dat_rpc_event *event)
{
	CHECK(!event->reason == (event->change != DAT_RPC_PATH_DOWN));
	atomic_add(event->forgotten, &rig.forgotten);
	atomic_inc(&rig.events[event->change]);
}

bool rig_connect(const char *servers)
{
	rig.session = dat_rpc_connect(RIG_LIST(servers), &rig.params, rig_notify, NULL);
	return EQUAL(PTR_ERR_OR_ZERO(rig.session), 0);
}

void rig_end(void)
{
	if (!IS_ERR_OR_NULL(rig.session))
		dat_rpc_close(rig.session);
	rig_release();
	if (!IS_ERR_OR_NULL(rig.service))
		dat_rpc_unlisten(rig.service);
	rig.session = NULL;
	rig.service = NULL;
	EQUAL(atomic_read(&rig.gone), atomic_read(&rig.admitted));
}

static void rig_done(struct dat_rpc_call *call)
{
	CHECK(in_softirq());
	EQUAL(atomic_inc_return(&container_of(call, struct rig_call, call)->done), 1);
}

void rig_prepare(struct rig_call *call, struct rig_message message, u32 flags)
{
	*call = (struct rig_call){
		.message = message,
		.call = {
			.message = &call->message, .message_length = sizeof(message),
			.reply = &call->reply, .reply_room = sizeof(message),
			.flags = flags, .done = rig_done,
		},
	};
}

static int __init rig_init(void)
{
	int err = rig_run_case(name);

	return err ?: atomic_read(&rig.failures) ? -EIO : 0;
}
module_init(rig_init);

static void __exit rig_exit(void)
{
	rig_release();
}
module_exit(rig_exit);

MODULE_DESCRIPTION("Tests of the call layer");
MODULE_LICENSE("GPL");
