// SPDX-License-Identifier: GPL-2.0-only
/* A driver's reg_user_mr method takes a DMA handle. */
#include <rdma/ib_verbs.h>

void *probe(const struct ib_device_ops *ops, struct ib_pd *pd)
{
#ifdef PRESENT
	return ops->reg_user_mr(pd, 0, 0, 0, 0, (struct ib_dmah *)NULL, NULL);
#else
	return ops->reg_user_mr(pd, 0, 0, 0, 0, NULL);
#endif
}
