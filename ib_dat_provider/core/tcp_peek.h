/* SPDX-License-Identifier: GPL-2.0-only */
/* A look at the TCP socket under a software iWARP QP. */
#ifndef IBD_CORE_TCP_PEEK_H
#define IBD_CORE_TCP_PEEK_H

#include "core/address.h"

struct sock;

struct ibd_tcp_peek {
	struct sock *sock;	/* referenced; NULL if there is nothing to look at */
	u32 first_byte;		/* the peer's sequence number when it was opened */
};

void ibd_tcp_peek_open(struct ibd_tcp_peek *peek, struct net *net, const union ibd_addr *local,
		       const union ibd_addr *remote, int ifindex);
void ibd_tcp_peek_close(struct ibd_tcp_peek *peek);
void ibd_tcp_peek_wake_reader(const struct ibd_tcp_peek *peek);
bool ibd_tcp_peek_peer_has_closed(const struct ibd_tcp_peek *peek);
bool ibd_tcp_peek_driver_has_closed(const struct ibd_tcp_peek *peek);
bool ibd_tcp_peek_peer_has_sent(const struct ibd_tcp_peek *peek);
bool ibd_tcp_peek_awaits_ack(const struct ibd_tcp_peek *peek);
u32 ibd_tcp_peek_progress(const struct ibd_tcp_peek *peek);

#endif /* IBD_CORE_TCP_PEEK_H */
