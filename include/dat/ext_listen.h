/* SPDX-License-Identifier: GPL-2.0-only */
/* The extension for listening on every adapter. Include <dat/ext.h>. */
#ifndef _DAT_EXT_LISTEN_H
#define _DAT_EXT_LISTEN_H

#include <dat/dat.h>

struct dat_listener;
struct net;

/* The callbacks run in process context, and may sleep. Only request is required. */
struct dat_listener_attr {
	struct net *net;	/* NULL for init_net */
	u64 conn_qual;
	int backlog;		/* requests that may wait on each IA; zero for 128 */
	void *context;

	/*
	 * An IA has been opened. Make a PZ and EVDs on it here, and put what the other
	 * two should get in *ia_context, which starts as context. After an error the IA
	 * is closed, and tried again in a second.
	 */
	u32 (*add)(void *context, struct dat_ia *ia, void **ia_context);
	/* An upcall, in which to accept or reject the request, or to keep it for later. */
	void (*request)(void *ia_context, struct dat_ia *ia, struct dat_cr *cr);
	/* An IA that was added has been closed, with all that was made on it. */
	void (*remove)(void *ia_context);

	/* The one address to listen on, whichever adapter has it; copied. NULL for all. */
	const struct sockaddr *address;
	/* A qualifier that is in use at the start is no error, and is tried again each second. */
	bool await_qual;
	/* Each IA gets it by dat_ia_set_cm(). Those that lack it are left out. */
	enum dat_cm cm;
};

u32 __dat_listener_create(const struct dat_listener_attr *attr,
			  struct dat_listener **listener, struct module *owner);

/**
 * dat_listener_create() - listen on every address of every adapter, present and future
 * @attr: where, and whom to tell; copied
 * @listener: returns the listener; callbacks may come before that
 *
 * It opens each IA that has a link and an address, and closes it when its
 * adapter has gone. Those IAs and their async EVDs are the listener's: do not
 * close or change them. There need be no adapter yet. On one that comes later, a
 * qualifier that is in use is tried again each second.
 *
 * Context: Process context. May sleep.
 * Return: DAT_CONN_QUAL_IN_USE if it is taken on a present IA;
 * DAT_INVALID_ADDRESS for an address that no IA could have; DAT_INSUFFICIENT_RESOURCES.
 */
static inline u32 dat_listener_create(const struct dat_listener_attr *attr,
				      struct dat_listener **listener)
{
	return __dat_listener_create(attr, listener, THIS_MODULE);
}

/**
 * dat_listener_free() - stop listening, and close the listener's IAs abruptly
 * @listener: the listener
 *
 * Each IA gets its remove callback, and no callback follows.
 *
 * Context: Process context, but no upcall and none of its callbacks. May sleep.
 * Return: DAT_SUCCESS, or a common error.
 */
u32 dat_listener_free(struct dat_listener *listener);

#endif /* _DAT_EXT_LISTEN_H */
