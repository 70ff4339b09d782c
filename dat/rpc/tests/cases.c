// SPDX-License-Identifier: GPL-2.0-only
/* Each case starts with a service and a session. test_rpc_calls.py runs them. */
#include "rig.h"

#include <linux/kthread.h>

#define MESSAGE(...)	((struct rig_message){ __VA_ARGS__ })

static struct rig_call calls[RIG_CREDITS + 1];
static u8 *buffer;	/* of vmalloc, 2 * RIG_BULK */

static void start(struct rig_call *call, struct rig_message message, u32 flags, u32 length)
{
	rig_prepare(call, message, flags);
	call->call.bulk = (struct dat_rpc_bulk){ .data = buffer, .length = length };
	EQUAL(dat_rpc_submit(rig.session, &call->call), 0);
}

static void ends(struct rig_call *call, enum dat_rpc_outcome outcome, int error)
{
	UNTIL(atomic_read(&call->done));
	EQUAL(call->call.error, error);
	EQUAL(call->call.outcome, outcome);
}

static void still_works(void)
{
	struct rig_call call;

	rig_prepare(&call, MESSAGE(.seed = 42, .reply = sizeof(call.reply)), 0);
	EQUAL(dat_rpc_call(rig.session, &call.call), 0);
	EQUAL(call.call.status, 42);
	CHECK(!memcmp(&call.reply, &call.message, sizeof(call.reply)));
}

static void move(u8 *data, u32 length, struct scatterlist *sg)
{
	struct dat_rpc_bulk bulk = { sg ? NULL : data, sg, length };
	struct rig_call call;

	rig_fill(data, length, length);
	rig_prepare(&call, MESSAGE(.seed = length), DAT_RPC_SEND_BULK);
	call.call.bulk = bulk;
	EQUAL(dat_rpc_call(rig.session, &call.call), 0);
	EQUAL(call.call.status, length);

	memset(data, 0xee, length + 1);
	rig_prepare(&call, MESSAGE(.seed = 9, .bulk = length - 1, .reply = 3), 0);
	call.call.bulk = bulk;
	EQUAL(dat_rpc_call(rig.session, &call.call), 0);
	EQUAL(call.call.reply_length, 3);
	EQUAL(call.call.bulk_received, length - 1);
	CHECK(rig_is_filled(data, length - 1, 9) && data[length] == 0xee);
}

static void bulk_data_moves_in_every_form(void)
{
	static const u32 lengths[] = { 1, 2, 4096, 4097, 20001, RIG_BULK };
	u8 *block = kmalloc(2 * RIG_BULK, GFP_KERNEL);
	struct scatterlist sg[3];

	if (!CHECK(block))
		return;
	sg_init_table(sg, 3);
	sg_set_buf(&sg[0], block + PAGE_SIZE - 100, 100);
	sg_set_buf(&sg[1], block + PAGE_SIZE, PAGE_SIZE);
	sg_set_buf(&sg[2], block + 2 * PAGE_SIZE, RIG_BULK - PAGE_SIZE);
	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		move(buffer + 13, lengths[i], NULL);
		move(block + 512, lengths[i], NULL);
		move(block + PAGE_SIZE - 100, lengths[i], sg);
	}
	kfree(block);
	EQUAL(atomic_read(&rig.events[DAT_RPC_PATH_DOWN]), 0);
}

static void many_calls_move_data_at_once(void)
{
	for (int round = 0; round < 8; round++) {
		for (int i = 0; i < RIG_CREDITS; i++) {
			u32 length = i % 3 ? 5000 : 100;

			rig_prepare(&calls[i], MESSAGE(.seed = round + i, .bulk = length), 0);
			calls[i].call.bulk.data = buffer + i * SZ_8K;
			calls[i].call.bulk.length = length;
			EQUAL(dat_rpc_submit(rig.session, &calls[i].call), 0);
		}
		for (int i = 0; i < RIG_CREDITS; i++) {
			ends(&calls[i], DAT_RPC_ANSWERED, 0);
			CHECK(rig_is_filled(buffer + i * SZ_8K, calls[i].message.bulk, round + i));
		}
	}
	EQUAL(atomic_read(&rig.events[DAT_RPC_PATH_DOWN]), 0);
}

static void bad_calls_are_refused_and_never_run(void)
{
	struct dat_rpc_call *call = &calls->call;
	struct scatterlist gap[2];

	rig_prepare(calls, MESSAGE(), BIT(9));
	EQUAL(dat_rpc_submit(rig.session, call), -EINVAL);
	rig_prepare(calls, MESSAGE(), 0);
	call->message_length = 257;
	EQUAL(dat_rpc_call(rig.session, call), -EMSGSIZE);
	EQUAL(call->outcome, DAT_RPC_NEVER_RAN);
	rig_prepare(calls, MESSAGE(), 0);
	call->bulk = (struct dat_rpc_bulk){ .data = buffer, .length = RIG_BULK + 1 };
	EQUAL(dat_rpc_submit(rig.session, call), -EMSGSIZE);

	sg_init_table(gap, 2);
	sg_set_page(&gap[0], vmalloc_to_page(buffer), 10, 0);
	sg_set_page(&gap[1], vmalloc_to_page(buffer), 10, 20);
	call->bulk = (struct dat_rpc_bulk){ .sg = gap, .length = 20 };
	EQUAL(dat_rpc_submit(rig.session, call), -EINVAL);
	call->bulk = (struct dat_rpc_bulk){ .sg = gap + 1, .length = 11 };
	EQUAL(dat_rpc_submit(rig.session, call), -EINVAL);
	EQUAL(atomic_read(&rig.runs), 0);

	start(calls, MESSAGE(.seed = 5, .bulk = 11), 0, 10);
	ends(calls, DAT_RPC_ANSWERED, -EOVERFLOW);
	EQUAL(call->status, 5);
	still_works();
}

static void fill_session(void)
{
	for (int i = 0; i < RIG_CREDITS; i++)
		start(&calls[i], MESSAGE(.hold = 1), 0, 0);
	UNTIL(atomic_read(&rig.held) == RIG_CREDITS);
}

static void a_full_session_says_when_there_is_room(void)
{
	struct rig_call *last = &calls[RIG_CREDITS];

	fill_session();
	rig_prepare(last, MESSAGE(), 0);
	EQUAL(dat_rpc_submit(rig.session, &last->call), -EAGAIN);
	last->call.timeout_ms = 50;
	EQUAL(dat_rpc_call(rig.session, &last->call), -ETIMEDOUT);
	EQUAL(last->call.outcome, DAT_RPC_NEVER_RAN);
	EQUAL(atomic_read(&rig.events[DAT_RPC_ROOM]), 0);
	rig_release();
	still_works();
	UNTIL(atomic_read(&rig.events[DAT_RPC_ROOM]));
}

static int sleeper(void *call)
{
	dat_rpc_call(rig.session, call);
	atomic_inc(&container_of(call, struct rig_call, call)->done);
	while (!kthread_should_stop())
		msleep(20);
	return 0;
}

static void a_close_ends_the_calls_and_the_wait_for_room(void)
{
	struct rig_call *last = &calls[RIG_CREDITS];
	struct task_struct *thread;

	fill_session();
	rig_prepare(last, MESSAGE(), 0);
	thread = kthread_run(sleeper, &last->call, "sleeper");
	if (!CHECK(!IS_ERR(thread)))
		return;
	/* The layer has this once the thread is inside its call. */
	UNTIL(READ_ONCE(last->call.waiter));
	dat_rpc_close(rig.session);
	rig.session = NULL;
	for (int i = 0; i < RIG_CREDITS; i++) {
		EQUAL(atomic_read(&calls[i].done), 1);
		ends(&calls[i], DAT_RPC_MAY_HAVE_RUN, -ESHUTDOWN);
	}
	ends(last, DAT_RPC_NEVER_RAN, -ESHUTDOWN);
	kthread_stop(thread);
	EQUAL(atomic_read(&rig.gone), 0);
}

static void only_open_memory_makes_a_cancel_cost_the_connection(void)
{
	start(calls, MESSAGE(.hold = 1, .bulk = 100), 0, 100);
	UNTIL(atomic_read(&rig.held));
	dat_rpc_cancel(rig.session, &calls->call);
	ends(calls, DAT_RPC_MAY_HAVE_RUN, -ECANCELED);
	rig_release();
	still_works();
	EQUAL(atomic_read(&rig.events[DAT_RPC_PATH_DOWN]), 0);

	start(calls, MESSAGE(.hold = 1, .bulk = SZ_8K), 0, SZ_8K);
	UNTIL(atomic_read(&rig.held));
	dat_rpc_cancel(rig.session, &calls->call);
	ends(calls, DAT_RPC_MAY_HAVE_RUN, -ECANCELED);
	rig_release();
	still_works();
	CHECK(!memchr_inv(buffer, 0, SZ_8K));
}

static void an_ordered_call_that_is_given_up_holds_back_the_next(void)
{
	start(&calls[0], MESSAGE(.hold = 1), DAT_RPC_ORDERED, 0);
	UNTIL(atomic_read(&rig.held));
	dat_rpc_cancel(rig.session, &calls->call);
	ends(&calls[0], DAT_RPC_MAY_HAVE_RUN, -ECANCELED);
	rig_prepare(&calls[1], MESSAGE(), 0);
	calls[1].call.timeout_ms = 300;
	EQUAL(dat_rpc_call(rig.session, &calls[1].call), -ETIMEDOUT);
	EQUAL(calls[1].call.outcome, DAT_RPC_NEVER_RAN);
	EQUAL(atomic_read(&rig.runs), 1);
	rig_release();
	still_works();
}

static void a_lost_call_is_sent_again_only_if_idempotent_and_after_the_old_one(void)
{
	start(&calls[0], MESSAGE(.hold = 1), DAT_RPC_IDEMPOTENT, 0);
	start(&calls[1], MESSAGE(.hold = 1), 0, 0);
	UNTIL(atomic_read(&rig.held) == 2);
	EQUAL(dat_rpc_remove_path(rig.session, rig.address, NULL), 0);
	EQUAL(dat_rpc_add_path(rig.session, rig.address, NULL, 0), 0);
	still_works();
	msleep(200);
	EQUAL(atomic_read(&rig.runs), 3);
	CHECK(!atomic_read(&calls[0].done) && !atomic_read(&calls[1].done));

	calls[0].message.hold = 0;
	rig_release();
	ends(&calls[0], DAT_RPC_ANSWERED, 0);
	ends(&calls[1], DAT_RPC_MAY_HAVE_RUN, -ECONNRESET);
	EQUAL(atomic_read(&rig.runs), 4);
}

static void paths_are_checked_added_and_removed(void)
{
	char name[20];

	EQUAL(dat_rpc_add_path(rig.session, rig.address, NULL, 0), -EEXIST);
	EQUAL(dat_rpc_add_path(rig.session, "nowhere", NULL, 0), -EINVAL);
	EQUAL(dat_rpc_add_path(rig.session, "0.0.0.0", NULL, 0), -EINVAL);
	EQUAL(dat_rpc_add_path(rig.session, rig.address, NULL, 2), -EINVAL);
	EQUAL(dat_rpc_remove_path(rig.session, rig.address, rig.address), -ENOENT);
	EQUAL(dat_rpc_add_path(rig.session, rig.address, rig.address, DAT_RPC_STANDBY), 0);
	UNTIL(atomic_read(&rig.events[DAT_RPC_PATH_UP]) == 2);

	/* All of these take the first path, so the standby one can go without ending any. */
	fill_session();
	EQUAL(dat_rpc_remove_path(rig.session, rig.address, rig.address), 0);
	rig_release();
	for (int i = 0; i < RIG_CREDITS; i++)
		ends(&calls[i], DAT_RPC_ANSWERED, 0);
	for (int i = 1; i <= DAT_RPC_MAX_PATHS; i++) {
		snprintf(name, sizeof(name), "2001:db8:ffff::%d", i);
		EQUAL(dat_rpc_add_path(rig.session, name, NULL, 0),
		      i < DAT_RPC_MAX_PATHS ? 0 : -ENOSPC);
	}
	still_works();
}

static int refusal(const struct dat_rpc_params *params)
{
	struct dat_rpc_session *session =
		dat_rpc_connect(RIG_LIST(rig.address), params, NULL, NULL);

	if (!IS_ERR(session))
		dat_rpc_close(session);
	return PTR_ERR_OR_ZERO(session);
}

#define REFUSAL(member, value) ({			\
	struct dat_rpc_params __params = rig.params;	\
							\
	__params.member = value;			\
	refusal(&__params);				\
})

static void each_refusal_has_its_errno(void)
{
	EQUAL(REFUSAL(service, 8), -EPROTONOSUPPORT);
	EQUAL(REFUSAL(version, 4), -EPROTONOSUPPORT);
	EQUAL(REFUSAL(token[0], 'X'), -EACCES);
	EQUAL(REFUSAL(port, RIG_PORT + 1), -ECONNREFUSED);
	EQUAL(REFUSAL(max_bulk, 5000), -EINVAL);
	EQUAL(REFUSAL(port, 0), -EINVAL);
	EQUAL(REFUSAL(credits, DAT_RPC_MAX_CREDITS + 1), -EINVAL);
	rig_end();
	rig.params.max_clients = 1;
	if (rig_listen() && rig_connect(rig.address))
		EQUAL(refusal(&rig.params), -EUSERS);
}

static void the_ends_agree_on_the_smaller_limits(void)
{
	struct dat_rpc_params agreed;

	dat_rpc_close(rig.session);
	rig.params.credits = 200;
	rig.params.max_inline = 100;
	rig.params.max_bulk = SZ_1M;
	rig.params.token[1] = 1;
	if (!rig_connect(rig.address))
		return;
	dat_rpc_query(rig.session, &agreed);
	EQUAL(agreed.credits, RIG_CREDITS);
	EQUAL(agreed.max_inline, 100);
	EQUAL(agreed.max_bulk, RIG_BULK);
	EQUAL(agreed.queues, num_online_cpus());
	EQUAL(agreed.token[1], 0);
	move(buffer, 101, NULL);
}

static void calls_wait_for_a_service_until_the_offline_timeout(void)
{
	dat_rpc_close(rig.session);
	rig.params.offline_timeout_ms = 1000;
	if (!rig_connect(rig.address))
		return;
	dat_rpc_unlisten(rig.service);
	UNTIL(atomic_read(&rig.events[DAT_RPC_PATH_DOWN]));
	rig_prepare(calls, MESSAGE(), 0);
	EQUAL(dat_rpc_call(rig.session, &calls->call), -ENOTCONN);
	EQUAL(calls->call.outcome, DAT_RPC_NEVER_RAN);
	EQUAL(dat_rpc_submit(rig.session, &calls->call), -ENOTCONN);
	rig_listen();
	UNTIL(atomic_read(&rig.events[DAT_RPC_PATH_UP]) == 3);
	EQUAL(atomic_read(&rig.forgotten), 1);
	still_works();
}

static void never_called(struct dat_rpc_request *request)
{
	CHECK(!request);
	dat_rpc_reply(request, 0, NULL, 0);
}

static void a_path_to_another_service_never_takes_over(void)
{
	struct dat_rpc_ops ops = { .request = never_called };
	struct dat_rpc_service *other;

	rig_end();
	rig.params.keepalive_ms = 500;
	other = dat_rpc_listen(RIG_LIST(rig.second), &rig.params, &ops, NULL);
	if (!CHECK(!IS_ERR(other)))
		return;
	rig.service = dat_rpc_listen(RIG_LIST(rig.address), &rig.params, &ops, NULL);
	if (rig_connect(rig.address)) {
		EQUAL(dat_rpc_add_path(rig.session, rig.second, NULL, 0), 0);
		UNTIL(atomic_read(&rig.events[DAT_RPC_PATH_DOWN]) > 1);
		msleep(2 * rig.params.keepalive_ms);
		atomic_set(&rig.events[DAT_RPC_PATH_DOWN], 0);
		UNTIL(atomic_read(&rig.events[DAT_RPC_PATH_DOWN]) > 1);
		EQUAL(dat_rpc_remove_path(rig.session, rig.address, NULL), 0);
		atomic_set(&rig.events[DAT_RPC_PATH_DOWN], 0);
		UNTIL(atomic_read(&rig.events[DAT_RPC_PATH_DOWN]) > 1);
	}
	dat_rpc_unlisten(other);
}

#define CASE(name)	{ #name, name }

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	CASE(bulk_data_moves_in_every_form),
	CASE(many_calls_move_data_at_once),
	CASE(bad_calls_are_refused_and_never_run),
	CASE(a_full_session_says_when_there_is_room),
	CASE(a_close_ends_the_calls_and_the_wait_for_room),
	CASE(only_open_memory_makes_a_cancel_cost_the_connection),
	CASE(an_ordered_call_that_is_given_up_holds_back_the_next),
	CASE(a_lost_call_is_sent_again_only_if_idempotent_and_after_the_old_one),
	CASE(paths_are_checked_added_and_removed),
	CASE(each_refusal_has_its_errno),
	CASE(the_ends_agree_on_the_smaller_limits),
	CASE(a_path_to_another_service_never_takes_over),
	CASE(calls_wait_for_a_service_until_the_offline_timeout),
};

/* For a scripted server: one call, which must not be answered. */
static void call_in_vain(void)
{
	rig.params.queues = 1;
	rig.params.offline_timeout_ms = 1;
	rig.params.attempt_timeout_ms = 2000;
	rig.session = dat_rpc_connect(RIG_LIST(rig.address), &rig.params, NULL, NULL);
	rig_prepare(calls, MESSAGE(), 0);
	if (!IS_ERR(rig.session))
		EQUAL(dat_rpc_call(rig.session, &calls->call), -ENOTCONN);
}

/* The test silences the second address's adapter, and then sets rig.silenced. */
static void stall_one_client(void)
{
	struct dat_rpc_params patient = rig.params;
	unsigned long end = jiffies + RIG_PATIENCE;
	struct dat_rpc_session *stalled;
	int moves = 0;

	patient.keepalive_ms = jiffies_to_msecs(2 * RIG_PATIENCE);
	stalled = dat_rpc_connect(RIG_LIST(rig.second), &patient, NULL, NULL);
	if (!CHECK(!IS_ERR(stalled)))
		return;
	rig_prepare(calls, MESSAGE(.hold = 1), DAT_RPC_SEND_BULK);
	calls->call.bulk = (struct dat_rpc_bulk){ .data = buffer + RIG_BULK, .length = RIG_BULK };
	EQUAL(dat_rpc_submit(stalled, &calls->call), 0);
	UNTIL(atomic_read(&rig.held));
	pr_info("the call has arrived\n");
	UNTIL(READ_ONCE(rig.silenced));

	rig_release();
	for (; !atomic_read(&rig.gone) && CHECK(time_before(jiffies, end)); moves++)
		move(buffer, 5000, NULL);
	CHECK(moves > 1);
	EQUAL(atomic_read(&rig.events[DAT_RPC_PATH_DOWN]), 0);
	dat_rpc_close(stalled);
	EQUAL(calls->call.outcome, DAT_RPC_MAY_HAVE_RUN);
}

int rig_run_case(const char *name)
{
	int i;

	/* These two leave their objects for the layer to end at the unload. */
	if (!strcmp(name, "stay"))
		return rig_listen() && rig_connect(rig.address) ? 0 : -EIO;
	if (!strcmp(name, "serve"))
		return rig_listen() ? 0 : -EIO;

	for (i = 0; i < ARRAY_SIZE(cases) && strcmp(name, cases[i].name); i++)
		;
	buffer = vzalloc(2 * RIG_BULK);
	if (!buffer)
		return -ENOMEM;
	if (!strcmp(name, "model_check"))
		rig_model_check();
	else if (!strcmp(name, "call_in_vain"))
		call_in_vain();
	else if (!strcmp(name, "stall") && rig_listen() && rig_connect(rig.address))
		stall_one_client();
	else if (CHECK(i < ARRAY_SIZE(cases)) && rig_listen() && rig_connect(rig.address))
		cases[i].run();
	rig_end();
	vfree(buffer);
	return 0;
}
