/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Included ahead of the debug kernel's inet_connection_sock.c. It only renames a
 * lock for lockdep.
 *
 * siw read-locks a socket's callbacks with softirqs on. TCP write-locks them in a
 * softirq when it drops a socket whose listener has closed. Nobody has accepted
 * that socket, so the two never meet. But the locks share a class, and lockdep
 * would report a deadlock and check nothing for the rest of the run.
 */
#include <net/sock.h>

static inline void orphan_unaccepted(struct sock *sk)
{
	static struct lock_class_key unaccepted;

	lockdep_set_class(&sk->sk_callback_lock, &unaccepted);
	sock_orphan(sk);
}

#define sock_orphan orphan_unaccepted
