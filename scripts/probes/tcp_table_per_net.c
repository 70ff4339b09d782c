// SPDX-License-Identifier: GPL-2.0-only
/* A network namespace can have a table of TCP sockets to itself. */
#include <net/inet_hashtables.h>

#ifdef PRESENT
void (*probe)(struct inet_hashinfo *table) = inet_pernet_hashinfo_free;
#else
int inet_pernet_hashinfo_free;
#endif
