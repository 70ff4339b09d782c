// SPDX-License-Identifier: GPL-2.0-only
/* The lookup of a TCP socket is told which table to search. */
#include <net/inet_hashtables.h>

struct sock *probe(struct net *net, struct inet_hashinfo *table)
{
#ifdef PRESENT
	return inet_lookup_established(net, table, 0, 0, 0, 0, 0);
#else
	return inet_lookup_established(net, 0, 0, 0, 0, 0);
#endif
}
