/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every difference between the supported kernels. The build defines HAVE_NAME
 * when scripts/probes/name.c compiles. This header is not installed.
 */
#ifndef DAT_COMPAT_H
#define DAT_COMPAT_H

#include <dat_probes.h>

#endif /* DAT_COMPAT_H */
