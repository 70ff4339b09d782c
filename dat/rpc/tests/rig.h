/* SPDX-License-Identifier: GPL-2.0-only */
/* A service that does what each call says, and a client of it. Loading the module runs one case. */
#ifndef RIG_H
#define RIG_H

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/delay.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/vmalloc.h>
#include <dat/rpc.h>

#define RIG_PORT	10900
#define RIG_CREDITS	16
#define RIG_BULK	SZ_128K
#define RIG_PATIENCE	(60 * HZ)

/* The status of the reply is the seed, or an errno if the bulk data was wrong or did not come. */
struct rig_message {
	u32 seed;	/* of the bulk data */
	u32 bulk;	/* to send back */
	u32 reply;	/* bytes of this message to send back */
	u32 hold;	/* keep it until rig_release() */
};

struct rig_call {
	struct dat_rpc_call call;
	struct rig_message message, reply;
	atomic_t done;
};

struct rig {
	char *address, *second;
	unsigned int seconds, seed;
	bool ud;
	bool atomic, silenced;
	struct dat_rpc_params params;
	struct dat_rpc_service *service;
	struct dat_rpc_session *session;
	atomic_t failures, runs, held, admitted, gone, forgotten, events[3];
};

extern struct rig rig;

bool rig_check(bool good, const char *file, int line, const char *what, long long got);

#define CHECK(condition) rig_check(condition, __FILE__, __LINE__, #condition, 0)
#define EQUAL(value, wanted) ({								\
	long long __got = (value);							\
											\
	rig_check(__got == (wanted), __FILE__, __LINE__, #value " == " #wanted, __got); \
})
#define UNTIL(condition) ({								\
	unsigned long __end = jiffies + RIG_PATIENCE;					\
	bool __met;									\
											\
	while (!(__met = (condition)) && time_before(jiffies, __end))			\
		msleep(20);								\
	rig_check(__met, __FILE__, __LINE__, #condition, 0);				\
})

void rig_fill(u8 *data, u32 length, u32 seed);
bool rig_is_filled(const u8 *data, u32 length, u32 seed);
bool rig_listen(void);
bool rig_connect(const char *servers);
void rig_release(void);
void rig_end(void);
void rig_prepare(struct rig_call *call, struct rig_message message, u32 flags);
int rig_run_case(const char *name);
void rig_model_check(void);

#define RIG_LIST_SIZE	128

static inline const char *rig_list(char *room, const char *addresses)
{
	snprintf(room, RIG_LIST_SIZE, "ud:%s", addresses ?: "::");
	return rig.ud ? room : addresses;
}

/* The addresses, for the connection manager that is being tested. */
#define RIG_LIST(addresses)	rig_list((char[RIG_LIST_SIZE]) {}, addresses)

#endif /* RIG_H */
