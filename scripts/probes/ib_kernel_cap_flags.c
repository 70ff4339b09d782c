// SPDX-License-Identifier: GPL-2.0-only
/* An adapter's flags for the kernel stand apart. That is the newest thing that strict needs. */
#include <rdma/ib_verbs.h>

#ifdef PRESENT
struct ib_device_attr probe = { .kernel_cap_flags = IBK_ALLOW_USER_UNREG };
#else
struct ib_device_attr probe = { .device_cap_flags = IB_DEVICE_ALLOW_USER_UNREG };
#endif
