// SPDX-License-Identifier: GPL-2.0-only
/* A record of every post, checked when it completes and when the round ends. */
#include <linux/jhash.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>

#include "walk.h"

int walk_buffer_init(struct walk_buffer *buffer, bool scattered)
{
	spin_lock_init(&buffer->lock);
	buffer->data = scattered ? vzalloc(WALK_BUFFER) :
				   kzalloc(WALK_BUFFER, GFP_KERNEL);
	if (!buffer->data)
		return -ENOMEM;
	for (int i = 0; i < WALK_LANDING; i++)
		buffer->data[i] = i;
	buffer->busy_cells = BIT(WALK_SCRAP) | BIT(WALK_COUNTER);
	buffer->users = 1;
	return 0;
}

static u32 buffer_hash(struct walk_buffer *buffer)
{
	return jhash2((u32 *)(buffer->data + WALK_LANDING),
		      (WALK_BUFFER - WALK_LANDING) / sizeof(u32), 0);
}

bool walk_buffer_get(struct walk_buffer *buffer)
{
	bool alive;

	spin_lock_bh(&buffer->lock);
	alive = buffer->users;
	buffer->users += alive;
	spin_unlock_bh(&buffer->lock);
	return alive;
}

/* After the free of its last LMR, nothing may change a buffer. */
void walk_buffer_put(struct walk_buffer *buffer)
{
	spin_lock_bh(&buffer->lock);
	if (!--buffer->users)
		buffer->seal = buffer_hash(buffer);
	spin_unlock_bh(&buffer->lock);
}

static void audit_source_and_landing(const u8 *data)
{
	for (int i = 0; i < WALK_CELLS; i++) {
		if (data[i] != (u8)i && (data[i] || i < WALK_LANDING)) {
			walk_fail("byte %d of a buffer is %#x", i, data[i]);
			return;
		}
	}
}

static void buffer_audit_and_free(struct walk_buffer *buffer)
{
	if (!buffer->data)
		return;
	if (!buffer->users && buffer->seal != buffer_hash(buffer))
		walk_fail("memory changed after dat_lmr_free()");
	audit_source_and_landing(buffer->data);
	kvfree(buffer->data);
}

void walk_queue_init(struct walk_queue *queue, struct walk_object *owner)
{
	spin_lock_init(&queue->lock);
	queue->owner = owner;
}

u32 walk_queue_due(struct walk_queue *queue)
{
	return READ_ONCE(queue->due);
}

/* For a call that may discard events; @after is what was due before it. */
void walk_queue_excuse(struct walk_queue *queue, u32 after)
{
	struct walk_post *post;

	spin_lock_bh(&queue->lock);
	for (post = queue->last; post && post->number > after; post = post->previous)
		post->excused = true;
	spin_unlock_bh(&queue->lock);
}

struct walk_post *walk_post_new(struct walker *w)
{
	struct walk_round *round = w->site->round;
	int index = atomic_fetch_inc(&round->num_posts);

	return index < WALK_POSTS ? &round->posts[index] : NULL;
}

static u8 *cell_of(struct walk_post *post)
{
	return post->sink->data + WALK_CELLS + post->cell * WALK_CELL;
}

/* Gives @post a cleared cell, or else the scrap cell, and returns its offset. */
u32 walk_post_take_cell(struct walk_post *post, struct walk_buffer *buffer)
{
	int cell;

	spin_lock_bh(&buffer->lock);
	cell = find_first_zero_bit(&buffer->busy_cells, WALK_NUM_CELLS);
	if (cell < WALK_NUM_CELLS && buffer->users && !post->suppressed) {
		__set_bit(cell, &buffer->busy_cells);
		post->sink = buffer;
		post->cell = cell;
		memset(cell_of(post), 0, WALK_CELL);
	}
	spin_unlock_bh(&buffer->lock);
	return WALK_CELLS + post->cell * WALK_CELL;
}

static void release_cell(struct walk_post *post)
{
	if (!post->sink)
		return;
	spin_lock_bh(&post->sink->lock);
	__clear_bit(post->cell, &post->sink->busy_cells);
	spin_unlock_bh(&post->sink->lock);
}

/* Locks @queue, so that its numbers are in the order of the posts. */
union dat_context walk_post_begin(struct walk_post *post,
				  struct walk_queue *queue)
{
	spin_lock_bh(&queue->lock);
	post->queue = queue;
	return (union dat_context){ .as_ptr = post };
}

u32 walk_post_end(struct walker *w, struct walk_post *post, enum walk_call call,
		  u32 ret)
{
	struct walk_queue *queue = post->queue;

	post->call = call;
	if (ret) {
		release_cell(post);
	} else {
		post->accepted = true;
		post->number = ++queue->posted;
		post->previous = queue->last;
		queue->last = post;
		walk_count(WALK_ACCEPTED);
	}
	spin_unlock_bh(&queue->lock);
	return walk_judge(w, call, ret);
}

static void blame(struct walk_post *post, const char *what)
{
	walk_fail("post %u of %u on %p, by %s, %s", post->number,
		  post->queue->posted, post->queue->owner->handle,
		  walk_call_name(post->call), what);
}

/* Any part of the source counts up by one. The rest of the cell is clear. */
static void check_data(struct walk_post *post,
		       const struct dat_dto_completion_event_data *dto)
{
	bool read = dto->operation == DAT_DTO_RDMA_READ;
	u64 length = dto->transfered_length;
	const u8 *data;

	if (!post->sink)
		return;
	if (dto->operation == DAT_DTO_RECEIVE_IMMEDIATE) {
		if (dto->immediate_data != length)
			blame(post, "has the wrong immediate data");
		length = 0;
	}
	if (read ? length != post->length : length > post->length) {
		blame(post, "has the wrong length");
		return;
	}
	data = cell_of(post);
	for (int i = 0; i < WALK_CELL; i++) {
		/* An SRQ's buffer may have held a longer message, whose event was dropped. */
		if (post->call == WALK_dat_srq_post_recv && i >= length && i < post->length)
			continue;
		if (data[i] != (i < length ? (u8)(data[0] + i) : 0)) {
			blame(post, "has the wrong data");
			return;
		}
	}
	if (length > 1)
		walk_count(read ? WALK_READS : WALK_MESSAGES);
}

static void check_order(struct walk_post *post, struct dat_evd *evd,
			enum walk_lane lane)
{
	struct walk_queue *queue = post->queue;

	queue->due = max(queue->due, post->number);
	if (lane == WALK_UNORDERED || queue->owner->kind != DAT_HANDLE_TYPE_EP)
		return;
	if (queue->seen_on[lane] == evd && queue->seen[lane] > post->number)
		blame(post, "completed after a later one");
	queue->seen_on[lane] = evd;
	queue->seen[lane] = post->number;
}

/* Records a DTO or bind completion, and returns its EP or NULL. */
struct walk_object *walk_completed(struct walk_round *round,
				   const struct dat_event *event,
				   enum walk_lane lane)
{
	const struct dat_rmr_bind_completion_event_data *bind =
		&event->event_data.rmr_completion_event_data;
	const struct dat_dto_completion_event_data *dto =
		&event->event_data.dto_completion_event_data;
	bool is_dto = event->event_number == DAT_DTO_COMPLETION_EVENT;
	bool failed = is_dto ? dto->status : bind->status;
	struct walk_object *owner;
	struct walk_post *post;

	post = is_dto ? dto->user_cookie.as_ptr : bind->user_cookie.as_ptr;
	if (post < round->posts || post >= round->posts + WALK_POSTS ||
	    !READ_ONCE(post->queue)) {
		walk_fail("a completion has an unknown cookie");
		return NULL;
	}
	owner = post->queue->owner;

	spin_lock_bh(&post->queue->lock);
	if (!post->accepted) {
		blame(post, "was refused and yet completed");
	} else if (post->completed) {
		blame(post, "completed twice");
	} else {
		if (post->suppressed && !failed)
			blame(post, "was not suppressed");
		if (is_dto && !failed)
			check_data(post, dto);
		if (is_dto && owner->kind == DAT_HANDLE_TYPE_EP &&
		    dto->ep_handle != owner->handle)
			blame(post, "completed on another EP");
		check_order(post, event->evd_handle, lane);
		release_cell(post);
	}
	post->completed = true;
	spin_unlock_bh(&post->queue->lock);

	if (dat_ib_ud_sender(event)) {
		walk_count_call(WALK_dat_ib_ud_sender, true);
		if (post->call != WALK_dat_ib_post_recv_ud)
			blame(post, "has a sender");
	}
	walk_count(failed ? WALK_FAILED : WALK_SUCCEEDED);
	if (owner->kind == DAT_HANDLE_TYPE_EP)
		return owner;
	return walk_find(round, DAT_HANDLE_TYPE_EP, dto->ep_handle);
}

/* What came after the last due post was lost to an abrupt close. */
static void audit_queue(struct walk_queue *queue)
{
	if (queue->lossy)
		return;
	for (struct walk_post *post = queue->last; post; post = post->previous) {
		if (post->number > queue->due || post->excused || post->suppressed)
			continue;
		if (!post->completed)
			blame(post, "never completed");
		walk_count(WALK_AUDITED);
	}
}

static void audit_ep(struct walk_object *object)
{
	struct walk_ep *ep = &object->ep;
	int established = atomic_read(&ep->established);
	int attempts = atomic_read(&ep->attempts);
	int resets = atomic_read(&ep->resets);
	int ended = atomic_read(&ep->ended);

	if (established > attempts || ended > attempts ||
	    ended + resets < ep->settled)
		walk_fail("EP %p: %d attempts, %d settled, %d established, %d ended, %d resets",
			  object->handle, attempts, ep->settled, established,
			  ended, resets);
	audit_queue(&ep->requests);
	audit_queue(&ep->receives);
}

/* Both sites are closed, so whatever was handed out has been recorded. */
void walk_audit(struct walk_round *round)
{
	struct walk_object *object;

	walk_for_each(object, round, DAT_HANDLE_TYPE_EP)
		audit_ep(object);
	walk_for_each(object, round, WALK_ROUTE)
		if (atomic_read(&object->callback.count) != !object->callback.cancelled)
			walk_fail("a route request had %d callbacks, and cancelled is %d",
				  atomic_read(&object->callback.count),
				  object->callback.cancelled);
	for (int i = 0; i < WALK_OBJECTS; i++)
		buffer_audit_and_free(&round->objects[DAT_HANDLE_TYPE_LMR][i].region.own);
	for (int i = 0; i < WALK_SITES; i++)
		buffer_audit_and_free(&round->sites[i].loose);
	for (int i = 0; i < WALK_POSTS; i++) {
		if (round->posts[i].window)
			audit_source_and_landing(round->posts[i].window);
		kfree(round->posts[i].window);
	}
}
