/* SPDX-License-Identifier: GPL-2.0-only */
/* Network namespaces: working inside one, and noticing its deletion. */
#ifndef IBD_CORE_NETNS_H
#define IBD_CORE_NETNS_H

#include <linux/nsproxy.h>
#include <net/net_namespace.h>

/* What a worker keeps on its stack while it is in another namespace. */
struct ibd_netns_visit {
	struct nsproxy proxy;
	struct nsproxy *home;
	unsigned int users;
};

void ibd_netns_enter(struct ibd_netns_visit *visit, struct net *net, u32 quirks);
void ibd_netns_leave(struct ibd_netns_visit *visit);
bool ibd_netns_is_deleted(struct net *net, struct pid **witness);

#endif /* IBD_CORE_NETNS_H */
