/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What datblk's client and server say to each other, in little-endian order. Each I/O is a call,
 * whose bulk data is that of the read or write. Nothing is authenticated or encrypted.
 */
#ifndef DATBLK_PROTOCOL_H
#define DATBLK_PROTOCOL_H

#include <linux/sizes.h>
#include <dat/rpc.h>

#define DATBLK_PORT		10810
#define DATBLK_MAX_CREDITS	64
#define DATBLK_MAX_IO		SZ_128K
#define DATBLK_MAX_DISCARD	SZ_1G

#define DATBLK_READ_ONLY	0x1

/* The server's token. So the layer refuses a server that comes back with another disk. */
struct datblk_disk {
	__le64 sectors;			/* of 512 bytes */
	__le32 block_size;
	__le32 discard_granularity;	/* zero if it cannot discard */
	__le32 flags;
	__le32 zero;
};

static_assert(sizeof(struct datblk_disk) == DAT_RPC_TOKEN_SIZE);

enum datblk_op {
	DATBLK_READ		= 1,
	DATBLK_WRITE		= 2,
	DATBLK_WRITE_FUA	= 3,
	DATBLK_FLUSH		= 4,
	DATBLK_DISCARD		= 5,
};

struct datblk_request {
	__le32 op;
	__le32 length;
	__le64 sector;
};

enum datblk_status {
	DATBLK_OK		= 0,
	DATBLK_IO_ERROR		= 1,
	DATBLK_NO_SPACE		= 2,
	DATBLK_INVALID		= 3,
};

#define DATBLK_PARAMS					\
	.service = 0x6b6c6264,	/* "dblk" */		\
	.version = 2,					\
	.max_message = sizeof(struct datblk_request),	\
	.max_inline = SZ_16K,				\
	.max_bulk = DATBLK_MAX_IO

/* Checks the module parameter called @name, and logs what is wrong with it. */
static inline bool datblk_in_range(const char *name, unsigned int value, unsigned int max)
{
	if (value < 1 || value > max)
		pr_err("%s= must be from 1 to %u\n", name, max);
	return value >= 1 && value <= max;
}

#endif /* DATBLK_PROTOCOL_H */
