// SPDX-License-Identifier: GPL-2.0-only
/*
 * A look at the TCP socket under a software iWARP QP, for the quirks that need to know
 * what verbs does not tell: whether the peer has acknowledged, sent or closed. The socket
 * is found by its addresses, and nothing in it is changed.
 */
#include <net/inet6_hashtables.h>
#include <net/tcp.h>
#include <dat_compat.h>

#include "core/tcp_peek.h"

static struct sock *ibd_tcp_find(struct net *net, const union ibd_addr *local,
				 const union ibd_addr *remote, int ifindex)
{
	if (local->sa.sa_family == AF_INET)
		return compat_tcp_lookup(inet_lookup_established, net,
					 remote->in.sin_addr.s_addr, remote->in.sin_port,
					 local->in.sin_addr.s_addr, local->in.sin_port, ifindex);
#if IS_ENABLED(CONFIG_IPV6)
	return compat_tcp_lookup(__inet6_lookup_established, net,
				 &remote->in6.sin6_addr, remote->in6.sin6_port,
				 &local->in6.sin6_addr, ibd_addr_port(local), ifindex, 0);
#else
	return NULL;
#endif
}

/* For a connection that has just been established. If it has ended already, none is found. */
void ibd_tcp_peek_open(struct ibd_tcp_peek *peek, struct net *net, const union ibd_addr *local,
		       const union ibd_addr *remote, int ifindex)
{
	struct sock *sk;

	rcu_read_lock();
	sk = ibd_tcp_find(net, local, remote, ifindex);
	rcu_read_unlock();

	if (sk && sk_fullsock(sk)) {
		peek->first_byte = READ_ONCE(tcp_sk(sk)->rcv_nxt);
		WRITE_ONCE(peek->sock, sk);
	} else if (sk) {
		sock_gen_put(sk);
	}
}

void ibd_tcp_peek_close(struct ibd_tcp_peek *peek)
{
	if (peek->sock)
		sock_put(peek->sock);
}

/* Tells the driver again of data that lies unread. This sleeps. */
void ibd_tcp_peek_wake_reader(const struct ibd_tcp_peek *peek)
{
	struct sock *sk = READ_ONCE(peek->sock);

	if (!sk || skb_queue_empty_lockless(&sk->sk_receive_queue))
		return;
	lock_sock(sk);
	sk->sk_data_ready(sk);
	release_sock(sk);
}

/* Has the peer's FIN come? Any context. */
bool ibd_tcp_peek_peer_has_closed(const struct ibd_tcp_peek *peek)
{
	struct sock *sk = READ_ONCE(peek->sock);

	return sk && sock_flag(sk, SOCK_DONE);
}

/* Has the driver released the socket? There must be one. Any context. */
bool ibd_tcp_peek_driver_has_closed(const struct ibd_tcp_peek *peek)
{
	return sock_flag(peek->sock, SOCK_DEAD);
}

/* There must be a socket. */
bool ibd_tcp_peek_peer_has_sent(const struct ibd_tcp_peek *peek)
{
	return READ_ONCE(tcp_sk(peek->sock)->rcv_nxt) != peek->first_byte;
}

bool ibd_tcp_peek_awaits_ack(const struct ibd_tcp_peek *peek)
{
	const struct tcp_sock *tp = peek->sock ? tcp_sk(peek->sock) : NULL;

	return tp && READ_ONCE(tp->snd_una) != READ_ONCE(tp->write_seq);
}

/* A number that changes with each acknowledgement and each byte from the peer. */
u32 ibd_tcp_peek_progress(const struct ibd_tcp_peek *peek)
{
	const struct tcp_sock *tp = tcp_sk(peek->sock);

	return READ_ONCE(tp->snd_una) + READ_ONCE(tp->rcv_nxt);
}
