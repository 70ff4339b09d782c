// SPDX-License-Identifier: GPL-2.0-only
/*
 * Holds a rig in each state at once, while a test does something to the
 * adapter, its link or a module. Nothing here reacts to an event: it is the
 * consumer that never closes. Afterwards the test says what it expects.
 */
#include <linux/inet.h>

#include "faults.h"

enum held_state {
	HELD_OPEN,
	HELD_LISTENING,
	HELD_CONNECTING,
	HELD_REQUESTED,
	HELD_IDLE,
	HELD_TRANSFERRING,
	HELD_TRANSFERRING_SHARED,
	HELD_STATES
};

static const struct {
	const char *name;
	enum rig_stage stage;
} states[] = {
	[HELD_OPEN] = { "open", RIG_EPS },
	[HELD_LISTENING] = { "listening", RIG_LISTENING },
	[HELD_CONNECTING] = { "connecting to a silent peer", RIG_EPS },
	[HELD_REQUESTED] = { "with a request unanswered", RIG_REQUESTED },
	[HELD_IDLE] = { "connected and idle", RIG_CONNECTED },
	[HELD_TRANSFERRING] = { "transferring", RIG_CONNECTED },
	[HELD_TRANSFERRING_SHARED] = { "transferring with an SRQ, in softirq", RIG_CONNECTED },
};

static char held_ia[DAT_NAME_MAX_LENGTH];
static struct rig_memory held_memory[HELD_STATES];
static struct rig held[HELD_STATES];

#define for_each_held(rig) for (rig = held; rig < held + HELD_STATES && rig->stage; rig++)

/* Traffic comes in bursts. A flood would starve the test's commands in a slow guest. */
#define BURST_PERIOD msecs_to_jiffies(50)

static void start_bursts(struct work_struct *work)
{
	struct rig *rig;

	for (rig = &held[HELD_TRANSFERRING]; rig < held + HELD_STATES; rig++)
		if (rig_holds(rig, !rig->in_round && !rig->failed))
			traffic_start(rig, ROUND_PLAIN);
	schedule_delayed_work(to_delayed_work(work), BURST_PERIOD);
}

static DECLARE_DELAYED_WORK(bursts, start_bursts);

/* The burst that is under way goes on. */
void hold_stop_traffic(void)
{
	cancel_delayed_work_sync(&bursts);
}

static void hold_in_state(struct rig *rig, enum held_state state,
			  const struct sockaddr_storage *silent)
{
	rig_init(rig, states[state].name, held_ia, &held_memory[state]);
	rig->shared = state == HELD_TRANSFERRING_SHARED;
	rig->softirq = rig->shared;
	rig->repeat = state >= HELD_TRANSFERRING;
	if (rig_build(rig, states[state].stage) && state == HELD_CONNECTING) {
		rig->stage = RIG_REQUESTED;
		rig_must(rig, rig_connect(rig, silent, 7000));
	}
	if (rig->datagram.ep && state == HELD_IDLE)
		datagram_leave_work(rig);
}

static void expect_progress(struct rig *rig)
{
	unsigned long goal = READ_ONCE(rig->rounds) + ROUND_KINDS;

	rig_await(rig, rig->rounds >= goal || rig->failed);
	if (rig_holds(rig, rig->failed))
		complain(rig, "a round of kind %d failed", rig->round);
}

int hold_start(char **argv)
{
	struct sockaddr_storage silent = {};
	enum held_state state;

	if (held[0].stage)
		return -EBUSY;
	if (inet_pton_with_scope(&init_net, AF_UNSPEC, argv[1], NULL, &silent))
		return -EINVAL;
	strscpy(held_ia, argv[0], sizeof(held_ia));
	for (state = 0; state < HELD_STATES && !complained(); state++)
		hold_in_state(&held[state], state, &silent);
	return 0;
}

int hold_start_traffic(char **argv)
{
	struct rig *rig;

	if (!held[HELD_STATES - 1].stage)
		return -ENOENT;
	schedule_delayed_work(&bursts, 0);
	for (rig = &held[HELD_TRANSFERRING]; rig < held + HELD_STATES; rig++)
		expect_progress(rig);
	return 0;
}

/* Sets the address at which hold_expect_working() calls the rig that listens. */
int hold_redirect(char **argv)
{
	return inet_pton_with_scope(&init_net, AF_UNSPEC, argv[0], NULL,
				    &held[HELD_LISTENING].address);
}

/* Transfers go on, and the rig that only listened can connect and transfer. */
int hold_expect_working(char **argv)
{
	struct rig *rig = &held[HELD_LISTENING];

	if (!rig->stage)
		return -ENOENT;
	expect_progress(&held[HELD_TRANSFERRING]);
	expect_progress(&held[HELD_TRANSFERRING_SHARED]);
	if (rig_build(rig, RIG_CONNECTED))
		rig_must(rig, traffic_run(rig, ROUND_WINDOW));
	for_each_held(rig)
		rig_check(rig, !rig->catastrophes, "told of a catastrophe");
	return 0;
}

/* Makes one more rig, transfers in every way, and frees it. */
int hold_use(char **argv)
{
	static struct rig_memory memory;
	static struct rig rig;
	enum rig_round round;

	rig_init(&rig, "a fresh open", argv[0], &memory);
	rig.dawdle_ms = 10;
	if (rig_build(&rig, RIG_CONNECTED))
		for (round = 0; round < ROUND_KINDS && !rig.failed; round++)
			rig_must(&rig, traffic_run(&rig, round));
	if (rig.datagram.ep)
		rig_must(&rig, datagram_round(&rig));
	rig_unbuild(&rig, RIG_NOTHING);
	return 0;
}

static void expect_calls_abort(struct rig *rig)
{
	struct dat_srq_attr srq_attr = { .max_recv_dtos = 1, .max_recv_iov = 1 };
	union dat_region_description parent = { .for_lmr_handle = rig->target.lmr };
	void *page = page_address(vmalloc_to_page(rig->memory->sg_sink));
	const u32 gone = DAT_ERR_ADAPTER_GONE;
	struct rig_region region;
	struct dat_psp *psp;
	struct dat_rmr *rmr;
	struct dat_srq *srq;
	struct dat_pz *pz;
	u64 number;

	rig_expect(rig, dat_pz_create(rig->ia, &pz), gone);
	rig_expect(rig, rig_register(rig, &region, DAT_MEM_TYPE_LMR, parent, 0,
				     DAT_MEM_PRIV_ALL_FLAG), gone);
	rig_expect(rig, dat_ia_dma_map(rig->ia, page, PAGE_SIZE, &number), gone);
	rig_expect(rig, dat_rmr_create(rig->pz, &rmr), gone);
	rig_expect(rig, dat_srq_create(rig->ia, rig->pz, &srq_attr, &srq), gone);
	rig_expect(rig, dat_psp_create_any(rig->ia, &number, rig->conn_evd, 0, &psp), gone);
}

static void expect_queries_work(struct rig *rig)
{
	struct dat_lmr_triplet range = { rig->target.lmr_context, 0, rig->target.address, 1 };
	union {
		struct dat_ia_attr ia;
		struct dat_lmr_param lmr;
		struct dat_rmr_param rmr;
		struct dat_srq_param srq;
		struct dat_ep_param ep;
	} param;

	rig_must(rig, dat_ia_query(rig->ia, NULL, DAT_IA_FIELD_ALL, &param.ia, 0, NULL));
	rig_must(rig, dat_lmr_query(rig->target.lmr, DAT_LMR_FIELD_ALL, &param.lmr));
	rig_must(rig, dat_rmr_query(rig->rmr, DAT_RMR_FIELD_ALL, &param.rmr));
	rig_must(rig, dat_srq_query(rig->srq, DAT_SRQ_FIELD_ALL, &param.srq));
	rig_must(rig, dat_ep_query(rig->client.ep, DAT_EP_FIELD_ALL, &param.ep));
	if (rig->client.attempted)
		rig_check(rig, param.ep.ep_state == DAT_EP_STATE_DISCONNECTED, "not DISCONNECTED");
	rig_must(rig, dat_rmr_revoke(rig->rmr));

	/* Whatever these return, they must not reach for the device. */
	dat_lmr_sync_rdma_read(rig->ia, &range, 1);
	dat_lmr_sync_rdma_write(rig->ia, &range, 1);
	dat_srq_resize(rig->srq, 100);
	dat_srq_set_lw(rig->srq, 1);
}

static void expect_posts_flushed(struct rig *rig)
{
	enum rig_round round;

	if (rig->shared) {
		rig_expect(rig, traffic_post_receive(rig, SERVER_RECEIVES),
			   DAT_ERROR(DAT_INVALID_STATE, DAT_INVALID_STATE_SRQ_ERROR));
		return;
	}
	for (round = 0; round < ROUND_KINDS; round++) {
		rig_must(rig, traffic_start(rig, round));
		rig_await_end(rig);
	}
}

int hold_expect_gone(char **argv)
{
	struct rig *rig;

	hold_stop_traffic();
	for_each_held(rig) {
		if (!rig_await(rig, rig->catastrophes))
			break;
		rig_await_end(rig);
		rig_await(rig, traffic_is_settled(rig, &rig->client));
		expect_calls_abort(rig);
		expect_queries_work(rig);
		if (rig->ud)
			datagram_expect_gone(rig);
		if (rig->stage == RIG_CONNECTED)
			expect_posts_flushed(rig);
		if (rig->stage == RIG_LISTENING)
			rig_check(rig, rig_connect(rig, &rig->address, rig->qual), "it connects");
		if (rig->cr)
			rig_check(rig, dat_cr_accept(rig->cr, rig->server.ep, 0, NULL), "it accepts");
		rig_check(rig, rig->catastrophes == 1, "told twice");
	}
	return rig == held ? -ENOENT : 0;
}

/* This holds only where the network has not broken the connections first. */
int hold_expect_adapter_blamed(char **argv)
{
	struct dat_ep_end end;
	struct rig *rig;

	for_each_held(rig) {
		rig_must(rig, dat_ep_query_end(rig->client.ep, &end));
		if (rig->stage == RIG_CONNECTED)
			rig_check(rig, end.reason == DAT_END_ADAPTER_GONE, "another reason is given");
	}
	return rig == held ? -ENOENT : 0;
}

int hold_expect_link_down(char **argv)
{
	struct rig *rig;

	for_each_held(rig)
		if (!rig_await(rig, rig->link_downs > rig->link_ups))
			break;
	return rig == held ? -ENOENT : 0;
}

int hold_expect_link_up(char **argv)
{
	struct rig *rig;

	for_each_held(rig)
		if (!rig_await(rig, rig->link_ups && rig->link_ups == rig->link_downs))
			break;
	return rig == held ? -ENOENT : 0;
}

int hold_expect_no_address(char **argv)
{
	struct rig *rig = &held[HELD_OPEN];
	struct sockaddr *lost = (struct sockaddr *)&rig->address;
	const u32 none = DAT_ERR_NO_ADDRESS;
	struct dat_psp *psp;
	struct dat_rsp *rsp;

	if (!rig->stage)
		return -ENOENT;
	rig_expect(rig, dat_psp_create(rig->ia, 7001, rig->conn_evd, 0, &psp), none);
	rig_expect(rig, dat_psp_create_at(rig->ia, 7001, rig->conn_evd, 0, &psp, lost), none);
	rig_expect(rig, dat_rsp_create(rig->ia, 7001, rig->server.ep, rig->conn_evd, &rsp), none);
	rig_expect(rig, dat_ep_connect_from(rig->client.ep, lost, 7001, USEC_PER_SEC, 0, NULL,
					    DAT_QOS_BEST_EFFORT, 0, lost), none);
	return 0;
}

/* Disconnects, sees every post complete, and frees each object by itself. */
int hold_free(char **argv)
{
	struct rig *rig;

	hold_stop_traffic();
	for (rig = held + HELD_STATES - 1; rig >= held; rig--)
		rig_unbuild(rig, RIG_NOTHING);
	return 0;
}

int hold_close(char **argv)
{
	struct rig *rig;

	hold_stop_traffic();
	for_each_held(rig) {
		rig_must(rig, dat_ia_close(rig->ia, DAT_CLOSE_ABRUPT_FLAG));
		rig->stage = RIG_NOTHING;
	}
	return 0;
}
