// SPDX-License-Identifier: GPL-2.0-only
/* rxe works in any network namespace. Its own headers are private, but this hook came with that. */
#include <rdma/ib_verbs.h>
#include <rdma/rdma_netlink.h>

#ifdef PRESENT
struct rdma_link_ops probe = { .dellink = NULL };
#else
static_assert(offsetofend(struct rdma_link_ops, newlink) == sizeof(struct rdma_link_ops));
#endif
