// SPDX-License-Identifier: GPL-2.0-only
/*
 * Which driver has which fault. No other file knows one driver from another.
 *
 * Each fault was found in Linux 6.12, unless its comment names another kernel, and is assumed
 * in every kernel. Those of rxe and siw have been seen; those of hardware are read from the
 * drivers. Where we cannot tell that the other drivers of a transport lack a fault, they all
 * get the workaround, which is correct on any adapter.
 */
#include "core/adapter.h"

static u32 ibd_rxe_quirks(void)
{
	/*
	 * rxe hands a packet to its QP and then wakes that, with no reference of its own.
	 * Between two QPs of one device the sender's worker does so, and may be preempted in
	 * between for as long as it takes us to destroy the QP. 7.3 still does this. A flush
	 * on each queue shows that a QP's two workers are past that point. So each end says
	 * goodbye only after those, and keeps its QP until it hears the other's.
	 */
	u32 quirks = IBD_QUIRK_LOOPBACK_USES_FREED_QP;

	/* Up to 6.12 at least, its sockets and its routes are all init_net's. 7.3's are not. */
	if (!COMPAT_RXE_HAS_NETNS)
		quirks |= IBD_QUIRK_INIT_NET_ONLY;

	/* After a copy, 6.1 looks one page further, which may be past the MR's table. */
	return quirks | IBD_QUIRK_MR_READS_PAST_LAST_PAGE;
}

static u32 ibd_siw_quirks(void)
{
	/*
	 * siw carries its place in one segment's page list over to the next segment, and
	 * then sends other memory. Under local_dma_lkey it copies from any kernel address,
	 * so a post of several segments goes by that.
	 */
	u32 quirks = IBD_QUIRK_SEGMENTS_NEED_KERNEL_ADDRESS;

	/*
	 * It sends its reply to a connect before it watches the socket, so a prompt first
	 * message lies unread until more data follows. Our active side sends a few empty
	 * writes until it has heard from the peer, and our passive side wakes the socket.
	 */
	quirks |= IBD_QUIRK_MISSES_FIRST_MESSAGE;

	/*
	 * An empty RDMA read is the only request that an iWARP peer answers without a key or
	 * a buffer. But if siw is sending when one arrives, it answers with the length of its
	 * previous request, and the connection breaks. So a keepalive is an empty write, and
	 * TCP's acknowledgement is the answer.
	 */
	quirks |= IBD_QUIRK_EMPTY_READ_UNSAFE;

	/* It makes its sockets in the caller's namespace, not in the id's. 7.3 does the same. */
	quirks |= IBD_QUIRK_SOCKETS_IN_TASKS_NETNS;

	/*
	 * It looks for the peer's close after TCP has taken a request's last byte. If its
	 * thread was preempted in between, it fails that request and calls the QP fatal,
	 * although the close was orderly. 7.3 does the same. We report a flush. If that was
	 * the response to a read, it blames the peer's request instead.
	 */
	return quirks | IBD_QUIRK_CLOSE_FAILS_SEND;
}

static u32 ibd_iwarp_quirks(void)
{
	/* siw's rdma_connect() is a TCP connect that can block for minutes, so a worker does it. */
	u32 quirks = IBD_QUIRK_CONNECT_BLOCKS;

	/* siw takes an inline send with invalidate, and then drops the connection. */
	quirks |= IBD_QUIRK_NO_INLINE_INVALIDATE;

	/*
	 * A fenced read sticks at the head of siw's queue, and cxgb4 heeds only the fence of a
	 * send. We hold each fenced request back until the earlier reads have finished.
	 */
	quirks |= IBD_QUIRK_NO_READ_FENCE;

	/* siw and erdma want one segment for an empty read. To mlx4 that would mean 2 GiB. */
	quirks |= IBD_QUIRK_READ_NEEDS_SEGMENT;

	/* siw drops a message's solicited flag, so every receive must notify. */
	quirks |= IBD_QUIRK_NO_SOLICITED;

	/* siw leaves the pages of an unsignalled send with TCP, if it is a page or more. */
	return quirks | IBD_QUIRK_UNSIGNALLED_HOLDS_PAGES;
}

static u32 ibd_driver_quirks(const struct ibd_port *port)
{
	switch ((int)port->device->ops.driver_id) {
	case RDMA_DRIVER_RXE:
		return ibd_rxe_quirks();
	case RDMA_DRIVER_SIW:
		return ibd_siw_quirks();
	case RDMA_DRIVER_QEDR:
		/*
		 * Its completions point to their QP, and a destroy leaves them in the CQ. It never
		 * says that a QP has taken its last buffer from an SRQ. And it fills an MR of over
		 * 8,192 pages from the wrong place.
		 */
		return IBD_QUIRK_CQES_OUTLIVE_QP | IBD_QUIRK_NO_LAST_WQE |
		       IBD_QUIRK_LARGE_MR_UNSAFE;
	case RDMA_DRIVER_I40IW:
		/*
		 * This is irdma. It makes up its flushes 20 ms late, and a destroy leaves those
		 * behind. It arms a CQ for all completions if "solicited" comes with the flag for
		 * missed events, which it never reports anyway.
		 */
		return IBD_QUIRK_CQES_OUTLIVE_QP | IBD_QUIRK_SOLICITED_ONLY_ALONE;
	case RDMA_DRIVER_CXGB4:
		/*
		 * It has a short cut for a post of just a write and a small send. That takes an
		 * inline pointer for a DMA address, and loses the send's flags.
		 */
		return IBD_QUIRK_JOINS_WRITE_AND_SEND;
	case RDMA_DRIVER_HNS:
		/* It cannot end a key from a send queue, and it sleeps to map an MR. So no RMRs. */
		return IBD_QUIRK_NO_LOCAL_INV;
	case RDMA_DRIVER_BNXT_RE:
		/* Its newer chips ignore the fence of a request that ends a key. */
		return IBD_QUIRK_LOCAL_INV_UNFENCED;
	case RDMA_DRIVER_HFI1:
		/* rdmavt moves an MR to its new address only for the rkey. */
		return IBD_QUIRK_LKEY_KEEPS_IOVA | IBD_QUIRK_ATOMIC_NEEDS_ALIGNMENT;
	case COMPAT_RDMA_DRIVER_ERDMA:
		/* On iWARP it refuses to listen or connect with an IPv6 address. */
		if (port->limits.transport == DAT_TRANSPORT_IWARP)
			return IBD_QUIRK_IPV4_ONLY;
		return IBD_QUIRK_READ_NEEDS_SEGMENT;
	default:
		return 0;
	}
}

u32 ibd_quirks_of(const struct ibd_port *port)
{
	/* rxe fails a receive that is too short with the status of an invalid request. */
	u32 quirks = IBD_QUIRK_WRONG_RECV_STATUS;

	quirks |= READ_ONCE(ibd_force_quirks) & ~IBD_QUIRKS_NEVER_FORCED;
	quirks |= ibd_driver_quirks(port);

	if (port->limits.transport == DAT_TRANSPORT_IWARP)
		quirks |= ibd_iwarp_quirks();
	else	/* rxe cannot repeat a lost read once an empty request has followed it. */
		quirks |= IBD_QUIRK_EMPTY_WR_STOPS_READ_RETRY;

	if (READ_ONCE(ibd_force_iwarp) && !(quirks & IBD_QUIRKS_NO_READ_MRS))
		quirks |= IBD_QUIRK_NO_READ_FENCE;

	/* Hardware would take a kernel address for a DMA address, so this is never forced on it. */
	if (!port->limits.virt_dma)
		quirks &= ~IBD_QUIRK_SEGMENTS_NEED_KERNEL_ADDRESS;
	return quirks;
}
