/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A KUnit fixture on the public API alone, exported by dat_kit.ko.
 *
 * A suite names kit_init() and kit_exit() as its hooks. Each case then finds a
 * struct kit in test->priv, with the IA of the module parameter "ia" open.
 * kit_exit() closes every IA abruptly and only then frees the memory, so a case
 * need not clean up, and may stop at any failed check.
 *
 * A helper that fails ends the case, so call them only from the case's thread.
 * For the same reason, keep what an upcall uses off that thread's stack.
 */
#ifndef DAT_KIT_H
#define DAT_KIT_H

#include <linux/delay.h>
#include <linux/jiffies.h>
#include <linux/stringify.h>
#include <dat/ext.h>

#include "runner.h"

/* Parameters of dat_kit, since some KUnits run a module's suites before it reads its own. */
struct kit_options {
	char *silent;
	char *unrouted;
	bool slow;
	unsigned int cm;
};

extern struct kit_options kit_options;

/* Only a failing case waits this long, so it can be generous. */
extern unsigned int kit_patience_ms;
#define KIT_PATIENCE_MS		kit_patience_ms
#define KIT_PATIENCE_US		(KIT_PATIENCE_MS * 1000)
#define KIT_QLEN		8

#define KIT_LOCAL	(DAT_MEM_PRIV_LOCAL_READ_FLAG | \
			 DAT_MEM_PRIV_LOCAL_WRITE_FLAG)
#define KIT_REMOTE	(DAT_MEM_PRIV_REMOTE_READ_FLAG | \
			 DAT_MEM_PRIV_REMOTE_WRITE_FLAG)
#define KIT_ALL		DAT_MEM_PRIV_ALL_FLAG

/* One open of an IA. */
struct kit {
	struct kunit *test;
	const char *name;
	struct dat_ia *ia;	/* a case that closes it may leave it set */
	struct dat_evd *async;
	struct dat_pz *pz;	/* the helpers use this one; a case may swap it */
	struct dat_ia_attr attr;
	struct dat_provider_attr provider;
	bool iwarp;		/* the real transport, whatever is forced */
	struct sockaddr_storage address;	/* where kit_dial() connects */

	struct kit *next;
	struct list_head allocations;
};

/* An EP and its EVDs, which have upcalls disabled. */
struct kit_end {
	struct kit *kit;
	struct dat_ep *ep;
	struct dat_evd *recv;
	struct dat_evd *request;
	struct dat_evd *conn;
};

struct kit_pair {
	struct kit_end *active;
	struct kit_end *passive;
};

struct kit_listener {
	struct kit *kit;
	struct dat_psp *psp;
	struct dat_evd *evd;
	u64 qual;
};

struct kit_buf {
	struct kit *kit;
	u8 *data;
	u64 size;
	struct dat_lmr *lmr;
	u32 lmr_context;
	u32 rmr_context;
	u64 address;
	/* A peer reaches it, so kit_fill() and kit_holds() must sync it. */
	bool exposed;
};

/* fixture.c */
const char *kit_ia_name(void);
int kit_init(struct kunit *test);
void kit_exit(struct kunit *test);
/* Another open, which kit_exit() closes too. Also serves with no kit_init(). */
struct kit *kit_open(struct kunit *test, const char *name);
/* Zeroed memory that outlives the IAs: from kmalloc, or from vmalloc. */
void *kit_alloc(struct kit *kit, size_t size);
void *kit_valloc(struct kit *kit, size_t size);
struct dat_evd *kit_evd(struct kit *kit, enum dat_evd_flags flags);

/* connection.c. An attr of NULL means the provider's defaults. */
struct dat_ep_attr kit_ep_attr(struct kit *kit);	/* modest and valid */
struct kit_end *kit_end(struct kit *kit, const struct dat_ep_attr *attr);
/* The same on the given EVDs; each that is NULL is created. */
struct kit_end *kit_end_on(struct kit *kit, const struct dat_ep_attr *attr,
			   struct dat_evd *recv, struct dat_evd *request,
			   struct dat_evd *conn);
struct kit_listener *kit_listen(struct kit *kit, enum dat_psp_flags flags);
u32 kit_dial(struct kit_end *end, u64 qual);	/* just dat_ep_connect() */
struct dat_cr *kit_request(struct kit_listener *listener);
/* Connect two unconnected ends, and take both ESTABLISHED events. */
void kit_connect(struct kit_end *active, struct kit_end *passive);
struct kit_pair kit_pair(struct kit *kit, const struct dat_ep_attr *attr);
enum dat_ep_state kit_state(struct kit_end *end);

/* memory.c */
struct kit_buf *kit_register(struct kit *kit, void *data, u64 size,
			     enum dat_mem_priv_flags privileges);
struct kit_buf *kit_buf(struct kit *kit, u64 size,
			enum dat_mem_priv_flags privileges);
/* A pattern that depends on the seed and on the place. Seed 0 is all zeros. */
void kit_fill(struct kit_buf *buf, u64 offset, u64 length, u8 seed);
bool kit_holds(struct kit_buf *buf, u64 offset, u64 length, u8 seed);
u8 kit_pattern(u8 seed, u64 index);

static inline union dat_context kit_cookie(u64 value)
{
	return (union dat_context){ .as_64 = value };
}

static inline struct dat_lmr_triplet kit_local(const struct kit_buf *buf,
					       u64 offset, u64 length)
{
	return (struct dat_lmr_triplet){
		.lmr_context = buf->lmr_context,
		.virtual_address = buf->address + offset,
		.segment_length = length,
	};
}

static inline struct dat_rmr_triplet kit_remote(const struct kit_buf *buf,
						u64 offset, u64 length)
{
	return (struct dat_rmr_triplet){
		.rmr_context = buf->rmr_context,
		.target_address = buf->address + offset,
		.segment_length = length,
	};
}

/* One-segment posts of the first bytes of a buffer. Safe in any thread. */
u32 kit_send(struct kit_end *end, struct kit_buf *buf, u64 length, u64 cookie,
	     enum dat_completion_flags flags);
u32 kit_recv(struct kit_end *end, struct kit_buf *buf, u64 length, u64 cookie);
u32 kit_write(struct kit_end *end, struct kit_buf *buf,
	      struct dat_rmr_triplet remote, u64 cookie);
u32 kit_read(struct kit_end *end, struct kit_buf *buf,
	     struct dat_rmr_triplet remote, u64 cookie);

/* check.c. Each check ends the case if it fails, and names the caller's line. */
#define KIT_HERE	__FILE__ ":" __stringify(__LINE__)

void __kit_true(struct kunit *test, const char *where, bool holds);
void __kit_equal(struct kunit *test, const char *where, u64 got, u64 wanted);
void __kit_result(struct kunit *test, const char *where, u32 got, u32 wanted,
		  u32 mask);
struct dat_event __kit_event(struct kunit *test, const char *where,
			     struct dat_evd *evd, enum dat_event_number number);
struct dat_dto_completion_event_data
__kit_dto(struct kunit *test, const char *where, struct dat_evd *evd,
	  u64 cookie, int status);
void __kit_empty(struct kunit *test, const char *where, struct dat_evd *evd);
void __kit_ended(struct kunit *test, const char *where, struct kit_end *end);

#define KIT_TRUE(test, condition) \
	__kit_true(test, KIT_HERE ": " #condition, condition)
#define KIT_EQ(test, got, wanted) \
	__kit_equal(test, KIT_HERE ": " #got, got, wanted)

/* The result of a call: success; an error of a type; one with a subtype too. */
#define KIT_OK(test, call) \
	__kit_result(test, KIT_HERE, call, DAT_SUCCESS, ~0U)
#define KIT_FAILS(test, call, type) \
	__kit_result(test, KIT_HERE, call, DAT_ERROR(type, 0), \
		     ~DAT_SUBTYPE_MASK)
#define KIT_FAILS_AS(test, call, type, subtype) \
	__kit_result(test, KIT_HERE, call, DAT_ERROR(type, subtype), ~0U)

/* Wait for the next event, which must have this number or, for 0, any. */
#define KIT_EVENT(test, evd, number)	__kit_event(test, KIT_HERE, evd, number)

/* Wait for the next event, which must complete this post with this status. */
#define KIT_ANY_STATUS	(-1)
#define KIT_ANY_ERROR	(-2)
#define KIT_DTO(test, evd, cookie, status) \
	__kit_dto(test, KIT_HERE, evd, cookie, status)
#define KIT_DONE(test, evd, cookie) KIT_DTO(test, evd, cookie, DAT_DTO_SUCCESS)

/* Nothing is queued now. */
#define KIT_EMPTY(test, evd)		__kit_empty(test, KIT_HERE, evd)
/* Wait for DISCONNECTED or BROKEN, and for the state that goes with them. */
#define KIT_ENDED(test, end)		__kit_ended(test, KIT_HERE, end)

/* Wait until a condition holds. */
#define KIT_UNTIL(test, condition) do {					\
	unsigned long __end = jiffies + msecs_to_jiffies(KIT_PATIENCE_MS); \
									\
	while (!(condition)) {						\
		__kit_true(test, KIT_HERE ": in time, " #condition,	\
			   time_before(jiffies, __end));		\
		usleep_range(500, 1000);				\
	}								\
} while (0)

#endif /* DAT_KIT_H */
