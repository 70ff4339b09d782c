/* SPDX-License-Identifier: GPL-2.0-only */
/* A call's message is the key. If it sends bulk data it is a put, and otherwise a get. */
#ifndef KV_H
#define KV_H

#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <dat/rpc.h>

#define KV_MAX_KEY	255
#define KV_MAX_VALUE	SZ_1M

enum kv_status { KV_OK, KV_NO_KEY, KV_NO_SPACE };

static const struct dat_rpc_params kv_params = {
	.port = 10811,
	.service = 0x6b76,
	.version = 1,
	.credits = 16,
	.max_message = KV_MAX_KEY,
	.max_bulk = KV_MAX_VALUE,
};

#endif /* KV_H */
