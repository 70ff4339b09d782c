/* SPDX-License-Identifier: GPL-2.0-only */
/* An address vector: the way to one QP of a peer, as plain values. */
#ifndef IBD_CORE_AV_H
#define IBD_CORE_AV_H

#include <linux/hash.h>

#include "core/adapter.h"

/* All datagram QPs have ucm's Q_Key. */
#define IBD_QKEY	0x78654321
/* This much comes before each datagram, whether or not it had a GRH. */
#define IBD_GRH_SIZE	sizeof(union rdma_network_hdr)

struct ibd_av {
	union ib_gid remote_gid;	/* on InfiniBand, zero if it is not known */
	union ib_gid local_gid;
	u32 qpn;
	u16 lid;			/* zero on RoCE */
	u16 vlan;
	u8 sl;
	u8 path_bits;
	u8 network;			/* enum rdma_network_type */
	bool global;			/* its packets have a GRH */
};

void ibd_av_of_datagram(struct ibd_av *av, bool roce, const struct ib_wc *wc,
			const union rdma_network_hdr *header);
void ibd_av_of_attr(struct ibd_av *av, const struct rdma_ah_attr *attr, u32 qpn);
u32 ibd_av_of_address(struct ibd_av *av, struct ibd_ia *ia, const struct dat_ib_address *address,
		      const struct sockaddr *local);
int ibd_av_resolve(const struct ibd_av *av, struct ibd_port *port, const struct net *net,
		   struct rdma_ah_attr *attr);
void ibd_av_export(const struct ibd_av *av, struct dat_ib_address *address);
u32 ibd_own_ib_address(struct ibd_ia *ia, u32 qpn, struct dat_ib_address *address);
int ibd_ud_qp_start(struct ibd_port *port, struct ib_qp *qp);
int ibd_ud_qp_reset(struct ib_qp *qp);

static inline bool ibd_is_roce(const struct ibd_port *port)
{
	return port->limits.transport == DAT_TRANSPORT_ROCE;
}

static inline bool ibd_gid_is_zero(const union ib_gid *gid)
{
	return !(gid->global.subnet_prefix | gid->global.interface_id);
}

static inline bool ibd_gid_same(const union ib_gid *a, const union ib_gid *b)
{
	return a->global.subnet_prefix == b->global.subnet_prefix &&
	       a->global.interface_id == b->global.interface_id;
}

/* Do both lead to the same QP? Within an InfiniBand subnet the LID is enough. */
static inline bool ibd_av_same(const struct ibd_av *a, const struct ibd_av *b)
{
	return a->qpn == b->qpn && a->lid == b->lid && a->vlan == b->vlan &&
	       (ibd_gid_same(&a->remote_gid, &b->remote_gid) ||
		(a->lid && (ibd_gid_is_zero(&a->remote_gid) || ibd_gid_is_zero(&b->remote_gid))));
}

static inline u32 ibd_av_hash(const struct ibd_av *av)
{
	u64 host = av->lid ?: (__force u64)av->remote_gid.global.interface_id;

	return hash_64(host ^ av->qpn, 32);
}

#endif /* IBD_CORE_AV_H */
