/* SPDX-License-Identifier: GPL-2.0-only */
/* Checks of a call's arguments. Each gives DAT_SUCCESS, or the error that names the argument. */
#ifndef DAT_CHECK_H
#define DAT_CHECK_H

#include <dat/provider.h>

/* The error for argument @n, unless it is @good. */
static inline u32 dat_need(bool good, int n)
{
	return likely(good) ? DAT_SUCCESS : DAT_BAD_ARG(1) + n - 1;
}

static inline u32 dat_check_query(u64 mask, u64 all, const void *param)
{
	return dat_need(!(mask & ~all), 2) ?: dat_need(param, 3);
}

/* Private data, whose size is argument @n and whose address is the next. */
static inline u32 dat_check_private(int size, const void *data, int n)
{
	return dat_need(size >= 0, n) ?: dat_need(data || !size, n + 1);
}

/* The address of a connect. The provider checks one of ucm's kind. */
static inline u32 dat_check_peer(const struct sockaddr *address)
{
	return dat_ib_is_address(address) ? DAT_SUCCESS : dat_check_address(address);
}

static inline bool dat_cm_is_known(enum dat_cm cm)
{
	return cm == DAT_CM_RDMA || cm == DAT_CM_UD;
}

static inline u32 dat_check_close(enum dat_close_flags flags)
{
	return dat_need(flags == DAT_CLOSE_ABRUPT_FLAG ||
			flags == DAT_CLOSE_GRACEFUL_FLAG, 2);
}

#endif /* DAT_CHECK_H */
