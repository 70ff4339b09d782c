// SPDX-License-Identifier: GPL-2.0-only
/* inet_addr_is_any() takes a whole sockaddr_storage. */
#include <linux/inet.h>

#ifdef PRESENT
bool (*probe)(struct sockaddr_storage *address) = inet_addr_is_any;
#else
bool (*probe)(struct sockaddr *address) = inet_addr_is_any;
#endif
