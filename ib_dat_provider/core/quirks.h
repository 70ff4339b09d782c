/* SPDX-License-Identifier: GPL-2.0-only */
/* The faults of drivers that we work around. quirks.c explains each, and says who has it. */
#ifndef IBD_CORE_QUIRKS_H
#define IBD_CORE_QUIRKS_H

#include <linux/bits.h>

struct ibd_port;

/* The parameter force_quirks takes these numbers, so they never change. */
#define IBD_QUIRK_LOOPBACK_USES_FREED_QP	BIT(0)
#define IBD_QUIRK_MR_READS_PAST_LAST_PAGE	BIT(1)
#define IBD_QUIRK_EMPTY_WR_STOPS_READ_RETRY	BIT(2)
#define IBD_QUIRK_WRONG_RECV_STATUS		BIT(3)
#define IBD_QUIRK_SEGMENTS_NEED_KERNEL_ADDRESS	BIT(4)
#define IBD_QUIRK_MISSES_FIRST_MESSAGE		BIT(5)
#define IBD_QUIRK_EMPTY_READ_UNSAFE		BIT(6)
#define IBD_QUIRK_CLOSE_FAILS_SEND		BIT(7)
#define IBD_QUIRK_CONNECT_BLOCKS		BIT(8)
#define IBD_QUIRK_NO_INLINE_INVALIDATE		BIT(9)
#define IBD_QUIRK_NO_READ_FENCE			BIT(10)
#define IBD_QUIRK_NO_SOLICITED			BIT(11)
#define IBD_QUIRK_UNSIGNALLED_HOLDS_PAGES	BIT(12)
#define IBD_QUIRK_SOCKETS_IN_TASKS_NETNS	BIT(13)
#define IBD_QUIRK_INIT_NET_ONLY			BIT(14)
#define IBD_QUIRK_CQES_OUTLIVE_QP		BIT(15)
#define IBD_QUIRK_NO_LAST_WQE			BIT(16)
#define IBD_QUIRK_JOINS_WRITE_AND_SEND		BIT(17)
#define IBD_QUIRK_READ_NEEDS_SEGMENT		BIT(18)
#define IBD_QUIRK_NO_LOCAL_INV			BIT(19)
#define IBD_QUIRK_LOCAL_INV_UNFENCED		BIT(20)
#define IBD_QUIRK_LKEY_KEEPS_IOVA		BIT(21)
#define IBD_QUIRK_ATOMIC_NEEDS_ALIGNMENT	BIT(22)
#define IBD_QUIRK_LARGE_MR_UNSAFE		BIT(23)
#define IBD_QUIRK_SOLICITED_ONLY_ALONE		BIT(24)
#define IBD_QUIRK_IPV4_ONLY			BIT(25)

/* The workarounds for these would break another adapter, or take something from it. */
#define IBD_QUIRKS_NEVER_FORCED	(IBD_QUIRK_MR_READS_PAST_LAST_PAGE | GENMASK(31, 18) | \
				 IBD_QUIRK_NO_LAST_WQE)

/* An adapter with one of these cannot lend MRs to reads, so force_iwarp leaves it alone. */
#define IBD_QUIRKS_NO_READ_MRS	(IBD_QUIRK_NO_LOCAL_INV | IBD_QUIRK_LOCAL_INV_UNFENCED | \
				 IBD_QUIRK_LKEY_KEEPS_IOVA)

/* The workarounds for these look at the TCP socket under the QP. */
#define IBD_QUIRKS_TCP_PEEK	(IBD_QUIRK_MISSES_FIRST_MESSAGE | IBD_QUIRK_EMPTY_READ_UNSAFE | \
				 IBD_QUIRK_CLOSE_FAILS_SEND)

/* Does an IA or a QP have the quirk? */
#define ibd_has_quirk(owner, name)	((owner)->quirks & IBD_QUIRK_##name)

u32 ibd_quirks_of(const struct ibd_port *port);

#endif /* IBD_CORE_QUIRKS_H */
