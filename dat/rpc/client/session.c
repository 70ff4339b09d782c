// SPDX-License-Identifier: GPL-2.0-only
/* Opening and closing a session, and changing its paths. */
#include <linux/mm.h>
#include <linux/random.h>
#include <linux/seq_file.h>

#include "client/client.h"

static DEFINE_MUTEX(rpc_sessions_mutex);
static LIST_HEAD(rpc_sessions);

static void rpc_session_free(struct dat_rpc_session *session)
{
	for (u32 i = 0; session->slots && i < session->end.limits.credits; i++)
		kvfree(session->slots[i].sg);
	kvfree(session->slots);
	rpc_end_exit(&session->end);
	kfree(session);
}

static int rpc_session_init(struct dat_rpc_session *session)
{
	struct rpc_limits *limits = &session->end.limits;
	u32 entries = rpc_max_pages(limits->bulk);

	limits->queues = min(limits->queues, num_online_cpus());
	session->id = get_random_u64();
	session->offline_since = jiffies;
	timer_setup(&session->timer, rpc_session_tick, 0);
	init_waitqueue_head(&session->wait);
	mutex_init(&session->mutex);
	spin_lock_init(&session->lock);
	INIT_LIST_HEAD(&session->paths);
	INIT_LIST_HEAD(&session->waiting);

	session->slots = kvcalloc(limits->credits, sizeof(*session->slots), GFP_KERNEL);
	if (!session->slots)
		return -ENOMEM;
	for (u32 tag = 0; tag < limits->credits; tag++) {
		struct rpc_slot *slot = &session->slots[tag];

		slot->sg = kvmalloc_array(entries, sizeof(*slot->sg), GFP_KERNEL);
		if (!slot->sg)
			return -ENOMEM;
		sg_init_table(slot->sg, entries);
	}
	return 0;
}

static int rpc_session_add_paths(struct dat_rpc_session *session, const char *servers)
{
	union rpc_address list[DAT_RPC_MAX_PATHS], anywhere = {};
	const char *text = rpc_parse_manager(&session->end, servers);
	int count = rpc_parse_addresses(&session->end, text, list, ARRAY_SIZE(list), false);
	int err = min(count, 0);

	guard(mutex)(&session->mutex);
	for (int i = 0; !err && i < count; i++)
		err = PTR_ERR_OR_ZERO(rpc_path_create(session, &list[i], &anywhere, 0));
	return err;
}

/* Returns zero once a path has come up, an errno once all have failed, and until then 1. */
static int rpc_first_result(struct dat_rpc_session *session)
{
	struct rpc_path *path;
	int result;

	spin_lock_bh(&session->lock);
	result = session->error;
	list_for_each_entry(path, &session->paths, link)
		if (!path->refused)
			result = 1;
	if (session->welcome.magic)
		result = 0;
	spin_unlock_bh(&session->lock);
	return result;
}

struct dat_rpc_session *__dat_rpc_connect(const char *servers, const struct dat_rpc_params *params,
					  dat_rpc_event_fn notify, void *context,
					  struct module *owner, const char *name)
{
	struct dat_rpc_session *session = kzalloc(sizeof(*session), GFP_KERNEL);
	int err = session ? rpc_end_init(&session->end, params, owner, name) : -ENOMEM;

	if (err) {
		kfree(session);
		return ERR_PTR(err);
	}
	session->notify = notify;
	session->context = context;
	err = rpc_session_init(session);
	mutex_lock(&rpc_sessions_mutex);
	list_add_tail(&session->end.link, &rpc_sessions);
	mutex_unlock(&rpc_sessions_mutex);

	err = err ?: rpc_session_add_paths(session, servers);
	if (!err && wait_event_killable(session->wait, rpc_first_result(session) <= 0))
		err = -EINTR;
	err = err ?: rpc_first_result(session);
	if (!err)
		return session;
	dat_rpc_close(session);
	return ERR_PTR(err);
}
EXPORT_SYMBOL_GPL(__dat_rpc_connect);

void dat_rpc_query(struct dat_rpc_session *session, struct dat_rpc_params *params)
{
	*params = session->end.params;
	spin_lock_bh(&session->lock);
	params->credits = session->limits.credits;
	params->queues = session->limits.queues;
	params->max_message = session->limits.message;
	params->max_inline = session->limits.inline_bulk;
	params->max_bulk = session->limits.bulk;
	memcpy(params->token, session->welcome.token, sizeof(params->token));
	spin_unlock_bh(&session->lock);
}
EXPORT_SYMBOL_GPL(dat_rpc_query);

/* Parses the server and the source into @ends. Returns their path, NULL or an ERR_PTR(). */
static struct rpc_path *rpc_path_find(struct dat_rpc_session *session, const char *server,
				      const char *source, union rpc_address ends[2])
{
	int err = rpc_parse_addresses(&session->end, server, &ends[0], 1, false);
	struct rpc_path *path;

	lockdep_assert_held(&session->mutex);

	memset(&ends[1], 0, sizeof(ends[1]));
	if (err > 0 && source)
		err = rpc_parse_addresses(&session->end, source, &ends[1], 1, false);
	if (err < 0)
		return ERR_PTR(err);
	list_for_each_entry(path, &session->paths, link)
		if (!memcmp(&path->server, &ends[0], sizeof(*ends)) &&
		    !memcmp(&path->source, &ends[1], sizeof(*ends)))
			return path;
	return NULL;
}

int dat_rpc_add_path(struct dat_rpc_session *session, const char *server, const char *source,
		     u32 flags)
{
	union rpc_address ends[2];
	struct rpc_path *path;
	int count = 0;

	if (flags & ~DAT_RPC_STANDBY)
		return -EINVAL;
	guard(mutex)(&session->mutex);
	path = rpc_path_find(session, server, source, ends);
	if (path)
		return PTR_ERR_OR_ZERO(path) ?: -EEXIST;
	list_for_each_entry(path, &session->paths, link)
		count++;
	if (count == DAT_RPC_MAX_PATHS)
		return -ENOSPC;
	return PTR_ERR_OR_ZERO(rpc_path_create(session, &ends[0], &ends[1], flags));
}
EXPORT_SYMBOL_GPL(dat_rpc_add_path);

int dat_rpc_remove_path(struct dat_rpc_session *session, const char *server, const char *source)
{
	union rpc_address ends[2];
	struct rpc_path *path;

	guard(mutex)(&session->mutex);
	path = rpc_path_find(session, server, source, ends);
	if (IS_ERR_OR_NULL(path))
		return PTR_ERR_OR_ZERO(path) ?: -ENOENT;
	rpc_path_destroy(path);
	return 0;
}
EXPORT_SYMBOL_GPL(dat_rpc_remove_path);

static bool rpc_has_sleepers(struct dat_rpc_session *session)
{
	bool any;

	spin_lock_bh(&session->lock);
	any = session->sleepers;
	spin_unlock_bh(&session->lock);
	return any;
}

void dat_rpc_close(struct dat_rpc_session *session)
{
	struct rpc_path *path, *next;

	mutex_lock(&rpc_sessions_mutex);
	list_del(&session->end.link);
	mutex_unlock(&rpc_sessions_mutex);

	spin_lock_bh(&session->lock);
	WRITE_ONCE(session->closing, true);
	spin_unlock_bh(&session->lock);
	wake_up_all(&session->wait);

	mutex_lock(&session->mutex);
	list_for_each_entry_safe(path, next, &session->paths, link)
		rpc_path_destroy(path);
	mutex_unlock(&session->mutex);
	rpc_session_abort(session);
	wait_event(session->wait, !rpc_has_sleepers(session));
	rpc_session_free(session);
}
EXPORT_SYMBOL_GPL(dat_rpc_close);

struct dat_rpc_session *rpc_session_of(struct module *owner)
{
	struct dat_rpc_session *session;

	guard(mutex)(&rpc_sessions_mutex);
	list_for_each_entry(session, &rpc_sessions, end.link)
		if (session->end.owner == owner)
			return session;
	return NULL;
}

int rpc_sessions_show(struct seq_file *m, void *unused)
{
	struct dat_rpc_session *session;
	struct rpc_path *path;

	guard(mutex)(&rpc_sessions_mutex);
	list_for_each_entry(session, &rpc_sessions, end.link) {
		spin_lock_bh(&session->lock);
		seq_printf(m, "session of %s: port %u, calls %u of %u, awaiting a fence %u\n",
			   session->end.name, session->end.params.port, session->calls,
			   session->limits.credits, session->lost);
		list_for_each_entry(path, &session->paths, link)
			seq_printf(m, "  path %pISc: %s%s, link %u, queues %u, calls %u, answered %llu, losses %u\n",
				   &path->server, path->up ? "up" : "down",
				   path->flags & DAT_RPC_STANDBY ? ", standby" : "", path->number,
				   path->up ? path->limits.queues : 0, path->calls, path->answered,
				   path->losses);
		spin_unlock_bh(&session->lock);
	}
	return 0;
}
