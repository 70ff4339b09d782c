// SPDX-License-Identifier: GPL-2.0-only
/* The objects of a round, the choice of arguments, and the verdict on a call. */
#include "walk.h"

#define BAD_HANDLE_ODDS	40
#define BAD_VALUE_ODDS	60

/* A handle of each kind from the previous round, whose slot may be in use. */
static void *stale[WALK_KINDS];

u32 walk_below(struct walker *w, u32 limit)
{
	return reciprocal_scale(prandom_u32_state(&w->dice), limit);
}

bool walk_one_in(struct walker *w, u32 n)
{
	return !walk_below(w, n);
}

/* Whether to do something unwise now. */
bool walk_slip(struct walker *w, u32 n)
{
	return !w->calm && walk_one_in(w, n);
}

/* Mostly @good. If it is @bad, the next call must fail. */
u64 walk_value(struct walker *w, u64 good, u64 bad)
{
	if (!walk_slip(w, BAD_VALUE_ODDS))
		return good;
	w->bad_value = true;
	return bad;
}

static int count_of(struct walk_round *round, int kind)
{
	return min(atomic_read(&round->num_objects[kind]), WALK_OBJECTS);
}

static bool is_published(struct walk_object *object)
{
	/* Pairs with walk_publish(). */
	return smp_load_acquire(&object->handle);
}

/* Steps through the published objects of a kind, freed ones too. */
struct walk_object *walk_next(struct walk_round *round, int kind, int *cursor)
{
	while (*cursor < count_of(round, kind)) {
		struct walk_object *object = &round->objects[kind][(*cursor)++];

		if (is_published(object))
			return object;
	}
	return NULL;
}

/* Returns a blank record, or NULL if the site has @most live ones already. */
struct walk_object *walk_new(struct walk_site *site, int kind, int most)
{
	struct walk_round *round = site->round;
	struct walk_object *object;
	int index;

	walk_for_each(object, round, kind)
		if (object->site == site && !READ_ONCE(object->freed))
			most--;
	if (most <= 0)
		return NULL;
	index = atomic_fetch_inc(&round->num_objects[kind]);
	if (index >= WALK_OBJECTS)
		return NULL;
	object = &round->objects[kind][index];
	object->site = site;
	object->kind = kind;
	return object;
}

void walk_publish(struct walk_object *object, void *handle)
{
	/* Whoever sees the handle sees the rest. */
	smp_store_release(&object->handle, handle);
}

struct walk_object *walk_find(struct walk_round *round, int kind, void *handle)
{
	struct walk_object *object;

	walk_for_each(object, round, kind)
		if (object->handle == handle)
			return object;
	return NULL;
}

static struct walk_object *choose(struct walker *w, struct walk_site *site,
				  int kind, bool freed, walk_filter filter)
{
	struct walk_object *object, *choice = NULL;
	int candidates = 0;

	walk_for_each(object, site->round, kind)
		if (object->site == site && !READ_ONCE(object->freed) != freed &&
		    (!filter || filter(object)) && walk_one_in(w, ++candidates))
			choice = object;
	return choice;
}

/* Returns a live object of @site, or NULL. Now and then @filter is ignored. */
struct walk_object *walk_pick_at(struct walker *w, struct walk_site *site,
				 int kind, walk_filter filter)
{
	return choose(w, site, kind, false, walk_slip(w, 40) ? NULL : filter);
}

struct walk_object *walk_pick(struct walker *w, int kind, walk_filter filter)
{
	return walk_pick_at(w, w->site, kind, filter);
}

static bool is_gone(struct walk_object *object)
{
	return READ_ONCE(object->freed) ||
	       (object->kind < WALK_WATCH && READ_ONCE(object->site->ia->freed));
}

static bool may_be_gone(struct walk_object *object)
{
	return atomic_read(&object->freeing) || READ_ONCE(object->lent) ||
	       READ_ONCE(object->site->closing);
}

/* The handle of @object, for the next call. */
void *walk_exactly(struct walker *w, struct walk_object *object)
{
	if (!object)
		return NULL;
	if (is_gone(object))
		w->bad_handle = true;
	w->used[w->num_used++] = object;
	return object->handle;
}

/* Returns a handle that is not valid in place of @object's, or NULL. */
static void *forge(struct walker *w, struct walk_object *object, bool subject)
{
	int kind = object->kind;
	struct walk_object *other;

	switch (walk_below(w, subject ? 4 : 5)) {
	case 0:
		return stale[kind];
	case 1:
		if (!IS_ENABLED(CONFIG_64BIT))
			return stale[kind];
		return (void *)(unsigned long)lower_32_bits((unsigned long)object->handle);
	case 2:
		other = choose(w, object->site, kind, true, NULL);
		break;
	case 3:
		kind = (kind + 1 + walk_below(w, WALK_KINDS - 1)) % WALK_KINDS;
		other = choose(w, object->site, kind, false, NULL);
		break;
	default:
		other = choose(w, object->site->other, kind, false, NULL);
	}
	return other ? other->handle : NULL;
}

/* For the first argument of a call: mostly @object's handle, or a bad one. */
void *walk_subject(struct walker *w, struct walk_object *object)
{
	if (!walk_slip(w, BAD_HANDLE_ODDS))
		return walk_exactly(w, object);
	w->bad_subject = true;
	w->bad_handle = true;
	return forge(w, object, true);
}

/* The same for any other argument, where NULL may be valid. */
void *walk_handle(struct walker *w, struct walk_object *object)
{
	void *handle = NULL;

	if (object && walk_slip(w, 2 * BAD_HANDLE_ODDS))
		handle = forge(w, object, false);
	if (!handle)
		return walk_exactly(w, object);
	w->bad_handle = true;
	return handle;
}

static const char *objection(struct walker *w, u32 ret)
{
	u32 type = DAT_GET_TYPE(ret);
	const char *major, *minor;

	if (dat_strerror(ret, &major, &minor) || type == DAT_INTERNAL_ERROR)
		return "which no call should";
	if (!ret && w->bad_handle)
		return "for a bad handle";
	if (!ret && w->bad_value)
		return "for a bad value";
	if (type != DAT_INVALID_HANDLE) {
		/* Of two errors, either may be named. */
		if (w->bad_subject && !w->bad_value && w->context == WALK_IN_THREAD)
			return "for a bad handle";
		return NULL;
	}
	if (w->bad_handle || w->bad_value)
		return NULL;
	for (int i = 0; i < w->num_used; i++)
		if (may_be_gone(w->used[i]))
			return NULL;
	return "for live handles";
}

/* Checks @ret against what is known of the arguments, and then forgets them. */
u32 walk_judge(struct walker *w, enum walk_call call, u32 ret)
{
	const char *why = objection(w, ret);

	if (why)
		walk_fail("%s returned %#x (%s) %s", walk_call_name(call), ret,
			  dat_return_name(ret), why);
	if (w->bad_handle)
		walk_count(WALK_BAD_HANDLES);
	walk_count_call(call, !ret);
	walk_count_call(WALK_dat_strerror, true);
	w->bad_subject = false;
	w->bad_handle = false;
	w->bad_value = false;
	w->num_used = 0;
	return ret;
}

void walk_free_begin(struct walk_object *object)
{
	atomic_inc_return(&object->freeing);
}

/* Returns whether the call that returned @ret freed @object. */
bool walk_free_end(struct walk_object *object, u32 ret)
{
	if (ret) {
		atomic_dec(&object->freeing);
		return false;
	}
	if (xchg(&object->freed, walk_tick())) {
		walk_fail("an object of kind %d was freed twice", object->kind);
		return false;
	}
	return true;
}

void walk_keep_stale(struct walk_round *round)
{
	for (int kind = 0; kind < WALK_KINDS; kind++)
		stale[kind] = round->objects[kind][0].handle;
}
