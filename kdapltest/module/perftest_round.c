// SPDX-License-Identifier: GPL-2.0-only
/*
 * One side's part in one round of a perftest test: the posts, the clock, and the data.
 *
 * To be validated, each message of a round has memory of its own. The source is filled and the
 * sink wiped before the round, and every byte is checked after it.
 */
#include "perftest.h"

/* perftest signals every request above this size, and one in so many below. */
#define LARGEST_MODERATED	8192
#define DEFAULT_MODERATION	100
#define PATTERN_PERIOD		251	/* a prime, so that misplaced data shows */

static struct kdt_job *job_of(const struct kdt_round *round)
{
	return round->test->job;
}

static struct dat_lmr_triplet range_of(const struct kdt_link *link, u32 buffer, u32 offset,
				       u32 length)
{
	struct dat_lmr_triplet range = link->buffers[buffer].whole;

	range.virtual_address += offset;
	range.segment_length = length;
	return range;
}

static struct dat_rmr_triplet peer_range(const struct kdt_region *region, u32 offset, u32 length)
{
	return (struct dat_rmr_triplet){
		.rmr_context = region->key,
		.target_address = region->address + offset,
		.segment_length = length,
	};
}

/* The bytes that the round uses of each buffer. */
static u32 span_of(const struct kdt_round *round)
{
	return round->stride * (round->count - 1) + round->size;
}

static int sync_for_peer(struct kdt_link *link, u32 buffer, u32 offset, u32 length)
{
	struct dat_lmr_triplet range = range_of(link, buffer, offset, length);
	struct kdt_zone *zone = &link->group->zone;

	return kdt_call(zone->job, "sync a buffer", dat_lmr_sync_rdma_read(zone->ia, &range, 1));
}

static int sync_sink_for_us(struct kdt_link *link, u32 offset, u32 length)
{
	struct dat_lmr_triplet range = range_of(link, KDT_SINK, offset, length);
	struct kdt_zone *zone = &link->group->zone;

	return kdt_call(zone->job, "sync a buffer", dat_lmr_sync_rdma_write(zone->ia, &range, 1));
}

static int check_post(struct kdt_round *round, u32 ret)
{
	return likely(!ret) ? 0 : kdt_post_refused(job_of(round), "post", ret);
}

static int post_receive(struct kdt_round *round, struct kdt_link *link)
{
	u32 offset = round->flows[link->index].receives_posted++ * round->stride;
	struct dat_lmr_triplet sink = range_of(link, KDT_SINK, offset, round->size);

	return check_post(round, dat_ep_post_recv(link->ep, 1, &sink, kdt_cookie(link, 0), 0));
}

/* The cookie of a signalled request says how many it stands for. */
static int post_request(struct kdt_round *round, struct kdt_link *link, bool signal, bool more)
{
	enum dat_completion_flags flags = (signal ? 0 : DAT_COMPLETION_SUPPRESS_FLAG) |
					  (more ? DAT_COMPLETION_MORE_FLAG : 0);
	bool reads = round->plan->operation == KDAPLTEST_PERFTEST_READ;
	struct kdt_flow *flow = &round->flows[link->index];
	u32 index = flow->posted++, offset = index * round->stride;
	union dat_context cookie = kdt_cookie(link, flow->posted - flow->signalled);
	struct dat_lmr_triplet local = range_of(link, reads ? KDT_SINK : KDT_SOURCE, offset,
						round->size);
	struct dat_rmr_triplet remote = peer_range(&flow->peer[reads ? KDT_SOURCE : KDT_SINK],
						   kdt_is_atomic(round->plan) ? 0 : offset,
						   round->size);
	u32 ret;

	if (signal)
		flow->signalled = flow->posted;
	switch (round->plan->operation) {
	case KDAPLTEST_PERFTEST_SEND:
		ret = flow->ah ? dat_ib_post_send_ud(link->ep, 1, &local, flow->ah, cookie, flags) :
				 dat_ep_post_send(link->ep, 1, &local, cookie, flags);
		break;
	case KDAPLTEST_PERFTEST_WRITE:
		ret = dat_ep_post_rdma_write(link->ep, 1, &local, cookie, &remote, flags);
		break;
	case KDAPLTEST_PERFTEST_READ:
		ret = dat_ep_post_rdma_read(link->ep, 1, &local, cookie, &remote, flags);
		break;
	case KDAPLTEST_PERFTEST_FETCH_ADD:
		ret = dat_ib_post_fetch_and_add(link->ep, 1, &local, cookie, &remote, flags);
		break;
	default:
		ret = dat_ib_post_cmp_and_swap(link->ep, index, index + 1ULL, &local, cookie,
					       &remote, flags);
	}
	return check_post(round, ret);
}

/* How many requests the link's next list has, or zero if there is no room for it. */
static u32 next_list(const struct kdt_round *round, const struct kdt_flow *flow, u32 posted)
{
	u32 length = min(round->plan->post_list, round->count - posted);

	return posted - flow->completed + length <= round->plan->tx_depth ? length : 0;
}

static int fill_queue(struct kdt_round *round, struct kdt_link *link)
{
	struct kdt_flow *flow = &round->flows[link->index];
	u32 left;
	int err = 0;

	while (!err && (left = next_list(round, flow, flow->posted))) {
		u64 unposted = (u64)round->count * round->group->shape.links - round->posts_made;
		/* If no list can follow, only the completion of this one makes room. */
		bool last = !next_list(round, flow, flow->posted + left) &&
			    (flow->posted + left == round->count ||
			     flow->signalled == flow->completed);

		if (!round->window_start && unposted >= kdt_peak_window(round)) {
			round->window_start = ktime_get_ns();
			round->window_end = unposted - kdt_peak_window(round);
		}
		round->posts_made += left;
		while (!err && left--)
			err = post_request(round, link, (last && !left) ||
					   flow->posted + 1 - flow->signalled >= round->moderation,
					   left);
	}
	return err;
}

static void close_window(struct kdt_round *round)
{
	if (!round->window_start || round->requests_left > round->window_end)
		return;
	round->peak = min_not_zero(round->peak, ktime_get_ns() - round->window_start);
	round->window_start = 0;
}

/* Takes each successful completion of the group's links. */
int kdt_round_completed(struct kdt_link *link, const struct dat_dto_completion_event_data *done)
{
	struct kdt_worker *worker = container_of(link->group, struct kdt_worker, group);
	u32 requests = lower_32_bits(done->user_cookie.as_64);
	struct kdt_round *round = worker->test->round;
	struct kdt_flow *flow = &round->flows[link->index];

	if (requests) {
		flow->completed += requests;
		round->requests_left -= requests;
		if (!round->streaming)
			return 0;
		close_window(round);
		return fill_queue(round, link);
	}

	if (done->transfered_length != round->size)
		return kdt_fail(job_of(round), "a message has the wrong length: %llu bytes, not %u",
				done->transfered_length, round->size);
	flow->received++;
	round->receives_left--;
	return flow->receives_posted < round->count ? post_receive(round, link) : 0;
}

static u64 work_left(const struct kdt_round *round)
{
	return round->requests_left + round->receives_left;
}

/* One step of a wait. Any completion puts the deadline off. */
static int wait_more(struct kdt_round *round, unsigned long *deadline)
{
	struct kdt_group *group = round->group;
	u64 left = work_left(round);
	int err;

	if (unlikely(group->failed))
		return kdt_link_fail_lost(group->failed, "the test's messages");
	err = kdt_group_pump(group, group->evd, *deadline);
	if (work_left(round) != left)
		*deadline = jiffies + group->patience;
	if (likely(err != -ETIMEDOUT))
		return err;
	if (group->shape.datagram)
		return kdt_fail(job_of(round), "a datagram was lost: we waited %lu s for it",
				group->patience / HZ);
	return kdt_link_fail_silent(group->links, "the test's messages");
}

static int wait_for_zero(struct kdt_round *round, const u64 *left)
{
	unsigned long deadline = jiffies + round->group->patience;
	int err = 0;

	while (!err && *left)
		err = wait_more(round, &deadline);
	return err;
}

/* The answer to a read shows that all before it has landed. On iWARP nothing else does. */
static int confirm_arrival(struct kdt_round *round)
{
	struct kdt_link *link;
	int err = 0;

	round->streaming = false;
	if (round->group->shape.datagram || !kdt_pushes_data(round->plan))
		return 0;
	kdt_for_each_link(link, round->group) {
		struct dat_rmr_triplet remote = peer_range(round->flows[link->index].peer, 0, 1);
		struct dat_lmr_triplet local = range_of(link, KDT_SCRATCH, 0, 1);

		round->requests_left++;
		err = err ?:
		      check_post(round, dat_ep_post_rdma_read(link->ep, 1, &local,
							      kdt_cookie(link, 1), &remote, 0));
	}
	return err ?: wait_for_zero(round, &round->requests_left);
}

static int stream(struct kdt_round *round)
{
	bool iwarp = job_of(round)->session->adapter.summary.transport == KDAPLTEST_IWARP;
	u64 start = ktime_get_ns();
	struct kdt_link *link;
	int err = 0;

	round->streaming = true;
	kdt_for_each_link(link, round->group)
		err = err ?: fill_queue(round, link);
	err = err ?: wait_for_zero(round, &round->requests_left);
	round->elapsed = ktime_get_ns() - start;
	err = err ?: confirm_arrival(round);

	/* There a send or a write completes once TCP has it, which says nothing of speed. */
	if (iwarp && kdt_pushes_data(round->plan)) {
		round->elapsed = ktime_get_ns() - start;
		round->peak = 0;
	}
	return err;
}

/* A write gives no event, so its target watches the last byte, which is never zero. */
static u8 *last_byte(struct kdt_round *round, u32 buffer, u32 index)
{
	return round->group->links->buffers[buffer].data + index * round->stride + round->size - 1;
}

static u8 marker_of(u32 index)
{
	return 1 + index % U8_MAX;
}

static bool has_answer(struct kdt_round *round, u32 index)
{
	struct kdt_link *link = round->group->links;
	u8 *byte = last_byte(round, KDT_SINK, index);

	if (round->plan->operation == KDAPLTEST_PERFTEST_SEND)
		return round->flows->received > index;
	if (round->plan->operation != KDAPLTEST_PERFTEST_WRITE)
		return round->flows->completed > index;
	sync_sink_for_us(link, byte - link->buffers[KDT_SINK].data, 1);
	return round->stride ? READ_ONCE(*byte) : READ_ONCE(*byte) == marker_of(index);
}

static int await_answer(struct kdt_round *round, u32 index)
{
	unsigned long deadline = jiffies + round->group->patience;
	int err = 0;

	while (!err && !has_answer(round, index))
		err = wait_more(round, &deadline);
	return err;
}

static int post_one(struct kdt_round *round)
{
	unsigned long deadline = jiffies + round->group->patience;
	struct kdt_flow *flow = round->flows;
	int err = 0;

	while (!err && flow->posted - flow->completed >= round->plan->tx_depth)
		err = wait_more(round, &deadline);
	if (round->plan->operation == KDAPLTEST_PERFTEST_WRITE && !round->stride)
		*last_byte(round, KDT_SOURCE, 0) = marker_of(flow->posted);
	return err ?: post_request(round, round->group->links, flow->posted + 1 == round->count ||
				   flow->posted + 1 - flow->signalled >= round->moderation, false);
}

/* As in perftest, the latency of a send or a write is half of a round trip. */
static void add_latency(struct kdt_round *round, u64 time)
{
	u64 latency = kdt_pushes_data(round->plan) ? time / 2 : time;
	u64 bounded = min_t(u64, latency, U32_MAX);

	round->elapsed += time;
	/* The histogram is full after a few hours. */
	if (round->in_last_margin || round->latencies.count == U32_MAX)
		return;
	kdt_histogram_add(&round->latencies, latency);
	round->latency_sum += latency;
	if (check_add_overflow(round->latency_squares, bounded * bounded, &round->latency_squares))
		round->latency_squares = U64_MAX;
}

static int ping_pong(struct kdt_round *round)
{
	int err = 0;

	for (u32 i = 0; i < round->count && !err; i++) {
		u64 start = ktime_get_ns();

		if (round->test->server) {
			err = await_answer(round, i) ?: post_one(round);
		} else {
			err = post_one(round) ?: await_answer(round, i);
			add_latency(round, ktime_get_ns() - start);
		}
	}
	return err ?: wait_for_zero(round, &round->requests_left);
}

int kdt_round_run(struct kdt_round *round)
{
	int err = 0;

	if (round->posts)
		err = round->plan->flags & KDAPLTEST_PERFTEST_LATENCY ? ping_pong(round) :
									stream(round);
	return err ?: wait_for_zero(round, &round->receives_left);
}

static u8 pattern_start(const struct kdt_round *round, const struct kdt_link *link)
{
	return 1 + (round->number * 7 + link->index * 31) % PATTERN_PERIOD;
}

static u8 pattern_next(u8 value, u32 offset)
{
	if (!(offset % SZ_1M))
		cond_resched();
	return value == PATTERN_PERIOD ? 1 : value + 1;
}

static int fill_buffers(struct kdt_round *round, struct kdt_link *link)
{
	const struct kdapltest_config *config = kdt_config(job_of(round));
	u8 *source = link->buffers[KDT_SOURCE].data, *sink = link->buffers[KDT_SINK].data;
	u8 value = pattern_start(round, link);
	u32 span = span_of(round);

	/* An atomic's word, and the byte that shows a write, must start as zero in any case. */
	if (!round->stride) {
		u32 length = min_t(u32, span, sizeof(u64));

		memset(sink + span - length, 0, length);
		return sync_for_peer(link, KDT_SINK, span - length, length);
	}
	for (u32 i = 0; i < span; value = pattern_next(value, ++i)) {
		source[i] = value;
		sink[i] = 0;
	}
	if (config->corrupt_op && config->corrupt_offset < span)
		source[config->corrupt_offset] ^= 0xff;
	return sync_for_peer(link, KDT_SOURCE, 0, span) ?: sync_for_peer(link, KDT_SINK, 0, span);
}

static u32 moderation_for(const struct kdapltest_perftest *plan, u32 size)
{
	if (plan->flags & KDAPLTEST_PERFTEST_LATENCY)
		return kdt_pushes_data(plan) ? DIV_ROUND_UP(plan->tx_depth, 2) : 1;
	return plan->moderation ?: size > LARGEST_MODERATED ? 1 : DEFAULT_MODERATION;
}

/* Afterwards the peer may start. The caller has checked that the round fits. */
int kdt_round_prepare(struct kdt_round *round, u32 size, u32 count)
{
	bool receives = round->targeted && round->plan->operation == KDAPLTEST_PERFTEST_SEND;
	u64 messages = (u64)count * round->group->shape.links;
	struct kdt_link *link;
	int err = 0;

	round->number++;
	round->size = size;
	round->count = count;
	round->stride = round->test->plan->flags & KDAPLTEST_PLAN_VALIDATE ? size : 0;
	round->moderation = moderation_for(round->plan, size);
	round->streaming = false;
	round->posts_made = 0;
	round->requests_left = round->posts ? messages : 0;
	round->receives_left = receives ? messages : 0;
	round->elapsed = 0;
	round->peak = 0;
	round->window_start = 0;
	kdt_group_allow(round->group, 0, (u64)kdt_peak_window(round) * size);

	kdt_for_each_link(link, round->group) {
		struct kdt_flow *flow = &round->flows[link->index];

		*flow = (struct kdt_flow){ .peer = { flow->peer[0], flow->peer[1] },
					   .ah = flow->ah };
		err = err ?: fill_buffers(round, link);
		while (!err && receives &&
		       flow->receives_posted < min(count, round->plan->rx_depth))
			err = post_receive(round, link);
	}
	return err;
}

static void note_wrong(struct kdt_round *round, struct kdt_link *link, u32 offset, u64 expected,
		       u64 got)
{
	snprintf(round->wrong, sizeof(round->wrong),
		 "wrong data at offset %u of a message of %u bytes on QP %u: expected %#llx, got %#llx",
		 offset % round->size, round->size, link->index, expected, got);
}

static void validate_sink(struct kdt_round *round, struct kdt_link *link)
{
	const u8 *sink = link->buffers[KDT_SINK].data;
	u8 value = pattern_start(round, link);

	for (u32 i = 0, span = span_of(round); i < span; value = pattern_next(value, ++i))
		if (sink[i] != value)
			return note_wrong(round, link, i, value, sink[i]);
}

/* Either kind of atomic counts the peer's word up from zero. */
static void validate_atomics(struct kdt_round *round, struct kdt_link *link)
{
	const u64 *results = (u64 *)link->buffers[KDT_SOURCE].data;
	u64 word = *(u64 *)link->buffers[KDT_SINK].data;

	for (u32 i = 0; round->posts && i < round->count; i++)
		if (results[i] != i)
			return note_wrong(round, link, 0, i, results[i]);
	if (round->targeted && word != round->count)
		note_wrong(round, link, 0, round->count, word);
}

/*
 * For when both sides have finished the round. Wrong data sets round->wrong and does not stop
 * the job, so that a server can still tell its client.
 */
int kdt_round_validate(struct kdt_round *round)
{
	struct kdt_link *link;
	int err;

	if (!round->stride)
		return 0;
	kdt_for_each_link(link, round->group) {
		err = sync_sink_for_us(link, 0, span_of(round));
		if (err)
			return err;
		if (kdt_is_atomic(round->plan))
			validate_atomics(round, link);
		else if (kdt_pushes_data(round->plan) ? round->targeted : round->posts)
			validate_sink(round, link);
		if (round->wrong[0])
			break;
	}
	return 0;
}
