// SPDX-License-Identifier: GPL-2.0-only
/*
 * Keeps a picture of the registry, as a consumer would that looks at an IA only
 * when its watch names it. A test then waits for the picture to show a change.
 */
#include <linux/inet.h>
#include <linux/mutex.h>

#include "faults.h"

#define SEEN_IAS	8
#define SEEN_ADDRESSES	8

struct seen_ia {
	char name[DAT_NAME_MAX_LENGTH];
	struct dat_ia_status status;
	struct sockaddr_storage addresses[SEEN_ADDRESSES];
};

/* Lends its name to complaints. */
static const struct rig watcher = { .name = "the watch" };

static DECLARE_WAIT_QUEUE_HEAD(picture_changed);
static DEFINE_MUTEX(picture_mutex);
static struct seen_ia picture[SEEN_IAS];
static unsigned int picture_version;
static struct dat_watch *watch;

static struct seen_ia *find(const char *name)
{
	struct seen_ia *ia;

	for (ia = picture; ia < picture + SEEN_IAS; ia++)
		if (!strcmp(ia->name, name))
			return ia;
	return NULL;
}

static void heard(void *context, const char *name, enum dat_ia_change change)
{
	struct seen_ia *ia;

	mutex_lock(&picture_mutex);
	ia = find(name);
	if (change == DAT_IA_ADDED)
		ia = ia ? NULL : find("");
	if (!ia) {
		complain(&watcher, "change %d of %s is out of turn", change, name);
	} else if (change == DAT_IA_REMOVED) {
		memset(ia, 0, sizeof(*ia));
	} else {
		strscpy(ia->name, name, sizeof(ia->name));
		/* If it has gone by now, the next notice says so. */
		dat_registry_query(name, &ia->status, ia->addresses, SEEN_ADDRESSES);
	}
	WRITE_ONCE(picture_version, picture_version + 1);
	mutex_unlock(&picture_mutex);
	wake_up_all(&picture_changed);
}

static bool has_address(const struct seen_ia *ia, const char *wanted)
{
	char text[INET6_ADDRSTRLEN];
	int i;

	for (i = 0; i < min(ia->status.num_addresses, SEEN_ADDRESSES); i++) {
		snprintf(text, sizeof(text), "%pISc", &ia->addresses[i]);
		if (!strcmp(text, wanted))
			return true;
	}
	return false;
}

static bool shows(const struct seen_ia *ia, const char *state)
{
	if (!ia)
		return !strcmp(state, "absent");
	if (!strcmp(state, "down"))
		return !ia->status.link_up;
	if (!strcmp(state, "unaddressed"))
		return !ia->status.num_addresses;
	return ia->status.link_up && has_address(ia, state);
}

/* The state is "absent", "down", "unaddressed", or an address of a link that is up. */
int watch_expect(char **argv)
{
	unsigned int version;
	bool shown;

	if (!watch && !rig_must(&watcher, dat_registry_watch(heard, NULL, &watch)))
		return 0;
	do {
		mutex_lock(&picture_mutex);
		shown = shows(find(argv[0]), argv[1]);
		version = picture_version;
		mutex_unlock(&picture_mutex);
	} while (!shown && wait_event_timeout(picture_changed,
					      READ_ONCE(picture_version) != version, RIG_PATIENCE));
	if (!shown)
		complain(&watcher, "never saw %s %s", argv[0], argv[1]);
	return 0;
}
