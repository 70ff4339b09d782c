// SPDX-License-Identifier: GPL-2.0-only
/*
 * A seeded model check. Each cell of a store is written by one call at a time, with rising
 * numbers. Calls are cancelled and time out, the service delays them, paths come and go, and the
 * service is reloaded. The test deletes adapters and silences them meanwhile.
 *
 * A call's memory is freed as soon as it has ended, so KASAN sees any later touch.
 */
#include "rig.h"

#include <linux/prandom.h>

#define CELLS	12
#define WRITES	SZ_64K

struct write {
	u32 number, cell, delay_ms;
};

struct cell {
	struct dat_rpc_call *call;	/* NULL when it is idle */
	struct write write;
	atomic_t ended;
	u32 landed;
};

struct record {
	atomic_t runs;
	bool idempotent, never_ran;
};

struct landing {
	struct delayed_work work;
	struct dat_rpc_request *request;
	struct dat_rpc_bulk bulk;
};

static struct cell cells[CELLS];
static struct record *records;
static DEFINE_SPINLOCK(store_lock);
static struct workqueue_struct *landings;
static struct rnd_state random;
static u32 outcomes[3], repeats, writes;

static u32 below(u32 limit)
{
	return prandom_u32_state(&random) % limit;
}

static void model_sent(struct dat_rpc_request *request, int error)
{
	struct landing *landing = request->context;

	kfree(landing->bulk.data);
	kfree(landing);
}

static void model_land(struct work_struct *work)
{
	struct landing *landing = container_of(work, struct landing, work.work);
	const struct write *write = landing->request->message;

	spin_lock(&store_lock);
	CHECK(write->number >= cells[write->cell].landed);
	cells[write->cell].landed = write->number;
	spin_unlock(&store_lock);
	landing->bulk.length = landing->request->bulk_room;
	rig_fill(landing->bulk.data, landing->bulk.length, write->number);
	dat_rpc_reply_bulk(landing->request, write->number, NULL, 0, &landing->bulk, model_sent);
}

static void model_pulled(struct dat_rpc_request *request, int error)
{
	const struct write *write = request->message;
	struct landing *landing = request->context;

	CHECK(error || rig_is_filled(landing->bulk.data, landing->bulk.length, write->number));
	queue_delayed_work(landings, &landing->work, msecs_to_jiffies(write->delay_ms));
}

static void model_request(struct dat_rpc_request *request)
{
	struct landing *landing = kzalloc(sizeof(*landing), GFP_KERNEL | __GFP_NOFAIL);
	const struct write *write = request->message;
	struct record *record = &records[write->number];

	CHECK(atomic_inc_return(&record->runs) == 1 || record->idempotent);
	CHECK(!READ_ONCE(record->never_ran));
	INIT_DELAYED_WORK(&landing->work, model_land);
	landing->request = request;
	landing->bulk.data = kmalloc(SZ_8K, GFP_KERNEL | __GFP_NOFAIL);
	landing->bulk.length = request->bulk_length;
	request->context = landing;
	dat_rpc_pull(request, &landing->bulk, model_pulled);
}

static void model_done(struct dat_rpc_call *call)
{
	struct cell *cell = container_of(call->message, struct cell, write);
	struct record *record = &records[cell->write.number];

	WRITE_ONCE(record->never_ran, call->outcome == DAT_RPC_NEVER_RAN);
	CHECK(!record->never_ran || !atomic_read(&record->runs));
	CHECK(!call->error == (call->outcome == DAT_RPC_ANSWERED));
	CHECK(call->error != -ECONNRESET || !record->idempotent);
	if (!call->error) {
		EQUAL(call->status, cell->write.number);
		CHECK(rig_is_filled(call->bulk.data, call->bulk.length, cell->write.number));
	}
	kfree(call->bulk.data);
	EQUAL(atomic_inc_return(&cell->ended), 1);
}

static void model_start(struct cell *cell)
{
	struct dat_rpc_call *call = kzalloc(sizeof(*call), GFP_KERNEL | __GFP_NOFAIL);
	static const u32 lengths[] = { 0, 50, 600, 6000 };

	cell->write = (struct write){ ++writes, cell - cells };
	cell->write.delay_ms = below(20) ? below(3) * 10 : below(1500);
	records[writes].idempotent = below(2);
	call->message = &cell->write;
	call->message_length = sizeof(cell->write);
	call->flags = DAT_RPC_ORDERED | (records[writes].idempotent ? DAT_RPC_IDEMPOTENT : 0);
	call->timeout_ms = below(40) ? 0 : 1 + below(300);
	call->done = model_done;
	call->bulk.length = lengths[below(ARRAY_SIZE(lengths))];
	call->bulk.data = kzalloc(call->bulk.length, GFP_KERNEL | __GFP_NOFAIL);
	if (below(2)) {
		call->flags |= DAT_RPC_SEND_BULK;
		rig_fill(call->bulk.data, call->bulk.length, writes);
	}
	atomic_set(&cell->ended, 0);
	if (EQUAL(dat_rpc_submit(rig.session, call), 0))
		cell->call = call;
}

static void model_collect(struct cell *cell)
{
	if (!cell->call || !atomic_read_acquire(&cell->ended))
		return;
	outcomes[cell->call->outcome]++;
	repeats += atomic_read(&records[cell->write.number].runs) > 1;
	kfree(cell->call);
	cell->call = NULL;
}

static bool model_listen(void)
{
	struct dat_rpc_ops ops = { .request = model_request };

	rig.service = dat_rpc_listen(RIG_LIST(NULL), &rig.params, &ops, NULL);
	return EQUAL(PTR_ERR_OR_ZERO(rig.service), 0);
}

static void model_disturb(void)
{
	const char *server = below(2) ? rig.address : rig.second;
	struct cell *cell = &cells[below(CELLS)];
	u32 choice = below(200);

	if (choice < 6 && cell->call) {
		dat_rpc_cancel(rig.session, cell->call);
	} else if (choice < 9) {
		EQUAL(dat_rpc_remove_path(rig.session, server, NULL), 0);
		EQUAL(dat_rpc_add_path(rig.session, server, NULL,
				       below(4) ? 0 : DAT_RPC_STANDBY), 0);
	} else if (choice == 9) {
		dat_rpc_unlisten(rig.service);
		model_listen();
	}
}

static void model_run(void)
{
	unsigned long end = jiffies + rig.seconds * HZ;
	struct cell *cell;

	pr_info("the model check has begun\n");
	while (time_before(jiffies, end) && writes < WRITES - CELLS &&
	       !atomic_read(&rig.failures)) {
		for (cell = cells; cell < cells + CELLS; cell++) {
			model_collect(cell);
			if (!cell->call)
				model_start(cell);
		}
		model_disturb();
		msleep(20);
	}
	/* With no more trouble, the session must get through all that it has. */
	for (cell = cells; cell < cells + CELLS; cell++) {
		UNTIL(!cell->call || atomic_read(&cell->ended));
		model_collect(cell);
	}
}

void rig_model_check(void)
{
	prandom_seed_state(&random, rig.seed);
	rig.params.max_inline = 512;
	rig.params.max_bulk = SZ_8K;
	rig.params.call_timeout_ms = 10 * 60 * MSEC_PER_SEC;
	records = vzalloc(WRITES * sizeof(*records));
	landings = alloc_workqueue("dat_rpc_test", WQ_UNBOUND, 0);
	if (CHECK(records && landings) && model_listen() && rig_connect(rig.address) &&
	    EQUAL(dat_rpc_add_path(rig.session, rig.second, NULL, 0), 0))
		model_run();
	rig_end();
	for (int i = 0; i < CELLS; i++)
		model_collect(&cells[i]);
	pr_info("%u answered, %u never ran, %u may have run, %u repeated, %d paths up\n",
		outcomes[0], outcomes[1], outcomes[2], repeats,
		atomic_read(&rig.events[DAT_RPC_PATH_UP]));
	if (landings)
		destroy_workqueue(landings);
	vfree(records);
}
