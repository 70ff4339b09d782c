// SPDX-License-Identifier: GPL-2.0-only
/*
 * A call's way from its submit to its done callback: credits, the choice of a path, timeouts,
 * fencing and sending again. Nothing here sleeps or allocates, but for the wait of dat_rpc_call().
 *
 * Calls that end under the session's lock are gathered in a list, and rpc_session_run() calls
 * their callbacks once it has dropped that. Softirqs stay off until then.
 */
#include <linux/completion.h>

#include "client/client.h"

#define RPC_TICK	msecs_to_jiffies(100)
#define RPC_CALL_FLAGS	(DAT_RPC_SEND_BULK | DAT_RPC_IDEMPOTENT | DAT_RPC_ORDERED)

static void rpc_call_end(struct dat_rpc_session *session, struct dat_rpc_call *call, int error,
			 struct list_head *ended)
{
	lockdep_assert_held(&session->lock);

	call->error = error;
	session->calls--;
	list_add_tail(&call->link, ended);
}

static bool rpc_is_offline(const struct dat_rpc_session *session)
{
	u32 limit = session->end.params.offline_timeout_ms;

	return !session->paths_up && limit &&
	       jiffies - session->offline_since > msecs_to_jiffies(limit);
}

/* Returns zero, or why the call must be given up. */
static int rpc_call_verdict(const struct dat_rpc_session *session, const struct dat_rpc_call *call)
{
	if (session->closing)
		return -ESHUTDOWN;
	if (call->cancelled)
		return -ECANCELED;
	if (rpc_is_offline(session))
		return -ENOTCONN;
	return time_after(jiffies, call->deadline) ? -ETIMEDOUT : 0;
}

static void rpc_slot_free(struct dat_rpc_session *session, struct rpc_slot *slot)
{
	lockdep_assert_held(&session->lock);

	session->holds -= slot->holds_session;
	slot->holds_session = false;
	slot->call = NULL;
	__clear_bit(rpc_tag(session, slot), session->tags);
}

/* The call ends, and its slot stays taken for as long as the service may be running it. */
static void rpc_slot_give_up(struct dat_rpc_session *session, struct rpc_slot *slot, int error,
			     struct list_head *ended)
{
	slot->holds_session = slot->call->flags & DAT_RPC_ORDERED;
	session->holds += slot->holds_session;
	slot->call->outcome = DAT_RPC_MAY_HAVE_RUN;
	rpc_call_end(session, slot->call, error, ended);
	slot->call = NULL;
}

/* The path with the fewest calls. With a call, it is one that can carry that, if any can. */
static struct rpc_path *rpc_choose_path(struct dat_rpc_session *session,
					const struct dat_rpc_call *call)
{
	struct rpc_path *path, *best = NULL;
	u32 cost, least = U32_MAX;

	list_for_each_entry(path, &session->paths, link) {
		if (!path->up || READ_ONCE(path->failure))
			continue;
		cost = path->calls + (path->flags & DAT_RPC_STANDBY ? DAT_RPC_MAX_CREDITS + 1 : 0);
		if (call && unlikely(!rpc_call_fits(call, path)))
			cost = U32_MAX - 1;
		if (cost < least) {
			least = cost;
			best = path;
		}
	}
	return best;
}

/* Returns NULL if the call must wait, and an ERR_PTR() if no path that is up can carry it. */
static struct rpc_slot *rpc_slot_take(struct dat_rpc_session *session, struct dat_rpc_call *call)
{
	struct rpc_path *path = session->holds ? NULL : rpc_choose_path(session, call);
	struct rpc_slot *slot;
	u32 tag, tags;

	lockdep_assert_held(&session->lock);

	if (unlikely(!path))
		return NULL;
	if (unlikely(!rpc_call_fits(call, path)))
		return ERR_PTR(-EMSGSIZE);
	tags = path->limits.credits;
	if (unlikely(!path->rmr_pages) && call->bulk.length > path->limits.inline_bulk)
		tags = min_t(u32, tags, RPC_BOUNCE_TAGS);
	tag = find_first_zero_bit(session->tags, tags);
	if (unlikely(tag >= tags))
		return NULL;

	__set_bit(tag, session->tags);
	path->calls++;
	slot = &session->slots[tag];
	slot->call = call;
	slot->timed = session->end.params.attempt_timeout_ms;
	if (slot->timed)
		slot->deadline = jiffies + msecs_to_jiffies(session->end.params.attempt_timeout_ms);
	slot->waits = 0;
	/* A reply that names the tag too early finds that the slot waits for none. */
	smp_store_release(&slot->queue, &path->queues[smp_processor_id() % path->limits.queues]);
	return slot;
}

/* Drops the session's lock. If it returns false, the call has gone back to wait for the timer. */
static bool rpc_slot_send(struct dat_rpc_session *session, struct rpc_slot *slot)
	__releases(&session->lock)
{
	struct rpc_queue *queue = slot->queue;
	struct rpc_path *path = queue->path;
	bool sent;

	spin_lock(&queue->lock);
	spin_unlock(&session->lock);
	sent = rpc_send_call(slot);
	if (unlikely(!sent))
		WRITE_ONCE(slot->queue, NULL);
	spin_unlock(&queue->lock);
	if (likely(sent))
		return true;

	spin_lock(&session->lock);
	list_add(&slot->call->link, &session->waiting);
	rpc_slot_free(session, slot);
	path->calls--;
	spin_unlock(&session->lock);
	return false;
}

/* One link is fenced at a time, over any path that is up. */
static void rpc_start_fence(struct dat_rpc_session *session)
{
	struct rpc_slot *slot = session->slots;

	session->fence_path = rpc_choose_path(session, NULL);
	if (!session->fence_path)
		return;
	while (!slot->lost_link)
		slot++;
	session->fence_link = slot->lost_link;
	rpc_send_fence(session->fence_path, slot->lost_link);
}

/* This drops the session's lock for each post. */
static void rpc_send_waiting(struct dat_rpc_session *session, struct list_head *ended)
	__must_hold(&session->lock)
{
	bool sent = true;

	while (sent && !list_empty(&session->waiting)) {
		struct dat_rpc_call *call;
		struct rpc_slot *slot;
		int error;

		call = list_first_entry(&session->waiting, struct dat_rpc_call, link);
		error = rpc_call_verdict(session, call);
		slot = error ? ERR_PTR(error) : rpc_slot_take(session, call);
		if (!slot)
			return;
		list_del(&call->link);
		if (IS_ERR(slot)) {
			rpc_call_end(session, call, PTR_ERR(slot), ended);
		} else {
			sent = rpc_slot_send(session, slot);
			spin_lock(&session->lock);
		}
	}
}

/* Does whatever has become possible, drops the lock, and calls back for the @ended calls. */
void rpc_session_run(struct dat_rpc_session *session, struct list_head *ended)
	__releases(&session->lock)
{
	struct dat_rpc_event event = { .change = DAT_RPC_ROOM };
	struct dat_rpc_call *call, *next;
	bool room;

	if (unlikely(session->lost) && !session->fence_path)
		rpc_start_fence(session);
	rpc_send_waiting(session, ended);
	room = unlikely(session->room_wanted) && session->calls < session->limits.credits;
	if (room)
		session->room_wanted = false;
	spin_unlock(&session->lock);

	list_for_each_entry_safe(call, next, ended, link) {
		trace_dat_rpc_done(call->outcome, call->error, call->status);
		if (call->waiter)
			complete(call->waiter);
		else
			call->done(call);
	}
	if (room)
		wake_up_all(&session->wait);
	if (room && session->notify)
		session->notify(session->context, &event);
}

/* The slot has been answered, its key is dead, and it has left its queue. In a softirq. */
void rpc_slot_finish(struct rpc_path *path, struct rpc_slot *slot)
{
	struct dat_rpc_session *session = path->session;
	LIST_HEAD(ended);

	spin_lock(&session->lock);
	if (likely(slot->call)) {
		slot->call->outcome = DAT_RPC_ANSWERED;
		rpc_call_end(session, slot->call, slot->call->error, &ended);
	}
	rpc_slot_free(session, slot);
	path->calls--;
	path->answered++;
	rpc_session_run(session, &ended);
}

/* The link's IA is closed, so its calls' memory is free. Their tags must wait for a fence. */
void rpc_link_closed(struct rpc_path *path)
{
	struct dat_rpc_session *session = path->session;
	unsigned int tag;
	LIST_HEAD(ended);

	spin_lock_bh(&session->lock);
	if (session->fence_path == path)
		session->fence_path = NULL;
	for_each_set_bit(tag, session->tags, DAT_RPC_MAX_CREDITS) {
		struct rpc_slot *slot = &session->slots[tag];
		struct rpc_queue *queue = READ_ONCE(slot->queue);
		int error;

		if (!queue || queue->path != path)
			continue;
		WRITE_ONCE(slot->queue, NULL);
		path->calls--;
		slot->lost_link = path->number;
		slot->lost_peer_id = path->welcome.peer_id;
		session->lost++;
		error = slot->call ? rpc_call_verdict(session, slot->call) : 0;
		if (error)
			rpc_slot_give_up(session, slot, error, &ended);
	}
	rpc_session_run(session, &ended);
	local_bh_enable();
}

/* A service that has forgotten the session cannot say what it saw. */
static bool rpc_may_have_run(const struct rpc_path *path, const struct rpc_slot *slot, u32 tag,
			     const __le32 *serials)
{
	return slot->lost_peer_id != path->welcome.peer_id || tag >= path->limits.credits ||
	       serials[tag] == slot->header.serial;
}

/* Nothing from the fenced link runs any more. Returns false if nobody asked. In a softirq. */
bool rpc_fence_answered(struct rpc_path *path, const __le32 *serials)
{
	struct dat_rpc_session *session = path->session;
	unsigned int tag;
	LIST_HEAD(ended);
	LIST_HEAD(again);

	spin_lock(&session->lock);
	if (session->fence_path != path) {
		spin_unlock(&session->lock);
		return false;
	}
	trace_dat_rpc_link(session->fence_link, RPC_LINK_FENCED);
	session->fence_path = NULL;
	for_each_set_bit(tag, session->tags, DAT_RPC_MAX_CREDITS) {
		struct rpc_slot *slot = &session->slots[tag];
		struct dat_rpc_call *call = slot->call;

		if (slot->lost_link != session->fence_link)
			continue;
		if (call && rpc_may_have_run(path, slot, tag, serials))
			call->outcome = DAT_RPC_MAY_HAVE_RUN;
		if (call && call->outcome == DAT_RPC_MAY_HAVE_RUN &&
		    !(call->flags & DAT_RPC_IDEMPOTENT))
			rpc_call_end(session, call, -ECONNRESET, &ended);
		else if (call)
			list_add_tail(&call->link, &again);
		slot->lost_link = 0;
		session->lost--;
		rpc_slot_free(session, slot);
	}
	list_splice(&again, &session->waiting);
	rpc_session_run(session, &ended);
	return true;
}

/* Memory that is open to the service can be taken back only by closing the link. */
static void rpc_check_sent(struct dat_rpc_session *session, struct rpc_slot *slot,
			   struct rpc_path *path, struct list_head *ended)
{
	int error = slot->call ? rpc_call_verdict(session, slot->call) : 0;

	if (slot->timed && time_after(jiffies, slot->deadline)) {
		rpc_path_fail(path, "a call was not answered in time");
	} else if (error && slot->header.flags & RPC_CALL_INVALIDATE) {
		rpc_path_fail(path, "a call was given up while its memory was open");
	} else if (error) {
		rpc_slot_give_up(session, slot, error, ended);
		/* A service that never replies must not keep the tag for ever. */
		if (!slot->timed)
			slot->deadline = jiffies +
					 msecs_to_jiffies(session->end.params.call_timeout_ms);
		slot->timed = true;
	}
}

static void rpc_give_up_overdue(struct dat_rpc_session *session, struct list_head *ended)
{
	struct dat_rpc_call *call, *next;
	unsigned int tag;
	int error;

	for_each_set_bit(tag, session->tags, DAT_RPC_MAX_CREDITS) {
		struct rpc_slot *slot = &session->slots[tag];
		struct rpc_queue *queue = READ_ONCE(slot->queue);

		if (queue) {
			spin_lock(&queue->lock);
			if (slot->queue)
				rpc_check_sent(session, slot, queue->path, ended);
			spin_unlock(&queue->lock);
		} else if (slot->lost_link && slot->call) {
			error = rpc_call_verdict(session, slot->call);
			if (error)
				rpc_slot_give_up(session, slot, error, ended);
		}
	}
	list_for_each_entry_safe(call, next, &session->waiting, link) {
		error = rpc_call_verdict(session, call);
		if (error) {
			list_del(&call->link);
			rpc_call_end(session, call, error, ended);
		}
	}
}

/* One timer serves all calls, so that a call costs no timer operation of its own. */
void rpc_session_tick(struct timer_list *timer)
{
	struct dat_rpc_session *session = container_of(timer, struct dat_rpc_session, timer);
	LIST_HEAD(ended);

	spin_lock(&session->lock);
	rpc_give_up_overdue(session, &ended);
	session->timer_armed = !session->closing && (session->calls ||
			       bitmap_weight(session->tags, DAT_RPC_MAX_CREDITS) > session->lost);
	if (session->timer_armed)
		mod_timer(timer, jiffies + RPC_TICK);
	rpc_session_run(session, &ended);
}

/* Ends the calls that are left when a closing session has no more paths. */
void rpc_session_abort(struct dat_rpc_session *session)
{
	LIST_HEAD(ended);

	timer_delete_sync(&session->timer);
	spin_lock_bh(&session->lock);
	rpc_give_up_overdue(session, &ended);
	rpc_session_run(session, &ended);
	local_bh_enable();
}

static int rpc_admit_call(struct dat_rpc_session *session, const struct dat_rpc_call *call)
{
	if (unlikely(session->closing))
		return -ESHUTDOWN;
	if (unlikely(call->message_length > session->end.limits.message ||
		     call->bulk.length > session->end.limits.bulk))
		return -EMSGSIZE;
	if (unlikely(rpc_is_offline(session)))
		return -ENOTCONN;
	if (likely(session->calls < session->limits.credits))
		return 0;
	session->room_wanted = true;
	return -EAGAIN;
}

static int rpc_submit(struct dat_rpc_session *session, struct dat_rpc_call *call,
		      struct completion *waiter)
{
	struct rpc_slot *slot = NULL;
	int err;

	if (unlikely(call->flags & ~RPC_CALL_FLAGS || !(waiter || call->done) ||
		     (call->message_length && !call->message) ||
		     (call->reply_room && !call->reply) ||
		     (call->bulk.length && !rpc_bulk_is_valid(&call->bulk))))
		return -EINVAL;
	call->outcome = DAT_RPC_NEVER_RAN;
	call->status = 0;
	call->reply_length = 0;
	call->bulk_received = 0;
	call->waiter = waiter;
	call->deadline = jiffies + msecs_to_jiffies(call->timeout_ms ?:
						    session->end.params.call_timeout_ms);

	spin_lock_bh(&session->lock);
	call->cancelled = false;
	err = rpc_admit_call(session, call);
	/* No call overtakes one that waits. */
	if (likely(!err && list_empty(&session->waiting)))
		slot = rpc_slot_take(session, call);
	if (unlikely(err || IS_ERR(slot))) {
		spin_unlock_bh(&session->lock);
		return err ?: PTR_ERR(slot);
	}
	session->calls++;
	if (unlikely(!session->timer_armed)) {
		session->timer_armed = true;
		mod_timer(&session->timer, jiffies + RPC_TICK);
	}
	if (likely(slot)) {
		rpc_slot_send(session, slot);
	} else {
		list_add_tail(&call->link, &session->waiting);
		spin_unlock(&session->lock);
	}
	local_bh_enable();
	return 0;
}

int dat_rpc_submit(struct dat_rpc_session *session, struct dat_rpc_call *call)
{
	return rpc_submit(session, call, NULL);
}
EXPORT_SYMBOL_GPL(dat_rpc_submit);

/* The timer does the rest, which gives an answer that is on its way the time to arrive. */
void dat_rpc_cancel(struct dat_rpc_session *session, struct dat_rpc_call *call)
{
	spin_lock_bh(&session->lock);
	call->cancelled = true;
	spin_unlock_bh(&session->lock);
}
EXPORT_SYMBOL_GPL(dat_rpc_cancel);

/* A close waits until none is left, and looks under the lock. */
static void rpc_count_sleepers(struct dat_rpc_session *session, int change)
{
	spin_lock_bh(&session->lock);
	session->sleepers += change;
	if (session->closing)
		wake_up_all(&session->wait);
	spin_unlock_bh(&session->lock);
}

int dat_rpc_call(struct dat_rpc_session *session, struct dat_rpc_call *call)
{
	u32 timeout_ms = call->timeout_ms;
	unsigned long deadline = jiffies + msecs_to_jiffies(timeout_ms ?:
							    session->end.params.call_timeout_ms);
	DECLARE_COMPLETION_ONSTACK(ended);
	DEFINE_WAIT_FUNC(wait, woken_wake_function);
	long left;
	int err;

	might_sleep();
	rpc_count_sleepers(session, 1);
	err = rpc_submit(session, call, &ended);
	if (unlikely(err == -EAGAIN)) {
		/* The wait for a credit counts towards the timeout. */
		add_wait_queue(&session->wait, &wait);
		while (err == -EAGAIN) {
			left = deadline - jiffies;
			call->timeout_ms = jiffies_to_msecs(max(left, 1L));
			err = fatal_signal_pending(current) ? -ECANCELED :
			      left <= 0 ? -ETIMEDOUT : rpc_submit(session, call, &ended);
			if (err == -EAGAIN)
				wait_woken(&wait, TASK_KILLABLE, left);
		}
		remove_wait_queue(&session->wait, &wait);
	}
	if (err) {
		call->outcome = DAT_RPC_NEVER_RAN;
		call->error = err;
	} else if (wait_for_completion_killable(&ended)) {
		dat_rpc_cancel(session, call);
		wait_for_completion(&ended);
	}
	call->timeout_ms = timeout_ms;
	rpc_count_sleepers(session, -1);
	return call->error;
}
EXPORT_SYMBOL_GPL(dat_rpc_call);
