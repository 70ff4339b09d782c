// SPDX-License-Identifier: GPL-2.0-only
/*
 * A look at the TCP connection under a siw QP.
 *
 * An empty RDMA read is the only request that a peer answers without a key or a
 * buffer. But if siw is sending when one arrives, it answers with the length of
 * its previous request, and the connection breaks. So on siw a ping is an empty
 * write, and TCP's acknowledgement is the answer.
 * Nothing in the socket is changed.
 */
#include <net/inet6_hashtables.h>
#include <net/tcp.h>

#include "conn.h"

static struct sock *ibd_stream_find(const struct rdma_addr *addr)
{
	const union ibd_addr *remote = (const void *)&addr->dst_addr;
	const union ibd_addr *local = (const void *)&addr->src_addr;
	int link = addr->dev_addr.bound_dev_if;

	if (local->sa.sa_family == AF_INET)
		return compat_tcp_lookup(inet_lookup_established, &init_net,
					 remote->in.sin_addr.s_addr, remote->in.sin_port,
					 local->in.sin_addr.s_addr, local->in.sin_port, link);
#if IS_ENABLED(CONFIG_IPV6)
	return compat_tcp_lookup(__inet6_lookup_established, &init_net,
				 &remote->in6.sin6_addr, remote->in6.sin6_port,
				 &local->in6.sin6_addr, ibd_addr_port(local), link, 0);
#else
	return NULL;
#endif
}

/* Once the conn is established. There is no socket if it has ended already. */
void ibd_stream_open(struct ibd_conn *conn)
{
	struct sock *sk;

	if (!conn->ia->limits.siw)
		return;
	rcu_read_lock();
	sk = ibd_stream_find(&conn->id->route.addr);
	rcu_read_unlock();

	if (sk && sk_fullsock(sk)) {
		WRITE_ONCE(conn->stream, sk);
		conn->stream_start = READ_ONCE(tcp_sk(sk)->rcv_nxt);
	} else if (sk) {
		sock_gen_put(sk);
	}
}

void ibd_stream_close(struct ibd_conn *conn)
{
	if (conn->stream)
		sock_put(conn->stream);
}

/*
 * siw accepts before it starts to watch the socket, and does not see what came in
 * between until more comes. Our own active side nudges it, but no other does.
 */
void ibd_stream_wake(struct ibd_conn *conn)
{
	struct sock *sk = READ_ONCE(conn->stream);

	if (!sk || skb_queue_empty_lockless(&sk->sk_receive_queue))
		return;
	lock_sock(sk);
	sk->sk_data_ready(sk);
	release_sock(sk);
}

/*
 * Any context. If the peer's orderly close arrives while siw is sending, even just after
 * the last byte, siw fails that request and calls the QP fatal instead of flushing it.
 */
bool ibd_stream_peer_has_closed(const struct ibd_conn *conn)
{
	struct sock *sk = READ_ONCE(conn->stream);

	return sk && sock_flag(sk, SOCK_DONE);
}

bool ibd_stream_awaits_ack(const struct ibd_conn *conn)
{
	const struct tcp_sock *tp = conn->stream ? tcp_sk(conn->stream) : NULL;

	return tp && READ_ONCE(tp->snd_una) != READ_ONCE(tp->write_seq);
}

/* Changes with each acknowledgement and each byte from the peer. */
u32 ibd_stream_progress(const struct ibd_conn *conn)
{
	const struct tcp_sock *tp = tcp_sk(conn->stream);

	return READ_ONCE(tp->snd_una) + READ_ONCE(tp->rcv_nxt);
}

/*
 * A passive siw that has never spoken may have acknowledged data that it has yet
 * to read, and would lose that in a close. Only a read tells, and is safe then.
 */
bool ibd_stream_may_be_unread(const struct ibd_conn *conn)
{
	return !conn->passive && READ_ONCE(tcp_sk(conn->stream)->rcv_nxt) == conn->stream_start;
}
