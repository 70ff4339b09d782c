/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What datblk's client and server say to each other, in little-endian order.
 *
 * The client connects with a hello, and the server answers with a welcome or a
 * refusal. Then each request spends one credit, and its reply returns it.
 * Nothing is authenticated or encrypted.
 */
#ifndef DATBLK_PROTOCOL_H
#define DATBLK_PROTOCOL_H

#include <linux/sizes.h>
#include <linux/types.h>

#define DATBLK_MAGIC		0x314b4244	/* "DBK1"; the digit is the version */
#define DATBLK_PORT		10810
#define DATBLK_MAX_CREDITS	64
#define DATBLK_MAX_IO		SZ_128K
#define DATBLK_MAX_INLINE	SZ_16K

struct datblk_hello {
	__le32 magic;
	__le32 reserved;
	__le64 client_id;	/* the same on every reconnect */
};

#define DATBLK_READ_ONLY	0x1

struct datblk_welcome {
	__le32 magic;
	__le32 credits;
	__le64 sectors;		/* of 512 bytes */
	__le32 block_size;
	__le32 flags;
};

enum datblk_reason {
	DATBLK_BAD_HELLO	= 1,
	DATBLK_BUSY		= 2,	/* another client has the disk */
	DATBLK_NO_RESOURCES	= 3,
};

struct datblk_refusal {
	__le32 reason;
};

enum datblk_op {
	DATBLK_READ		= 1,	/* the server writes to the key */
	DATBLK_WRITE		= 2,	/* the server reads from the key */
	DATBLK_WRITE_INLINE	= 3,	/* the data follows the request */
	DATBLK_FLUSH		= 4,
};

#define DATBLK_FUA		0x1	/* writes only */

struct datblk_request {
	u8 op;
	u8 flags;
	__le16 tag;
	__le32 length;
	__le64 sector;
	__le64 address;
	__le32 key;
	__le32 reserved;
};

enum datblk_status {
	DATBLK_OK		= 0,
	DATBLK_IO_ERROR		= 1,
	DATBLK_NO_SPACE		= 2,
	DATBLK_INVALID		= 3,
};

struct datblk_reply {
	__le16 tag;
	__le16 status;
};

/* A message holds one reply or more, and may invalidate the key of one. */
struct datblk_replies {
	struct datblk_reply reply[DATBLK_MAX_CREDITS];
};

#endif /* DATBLK_PROTOCOL_H */
