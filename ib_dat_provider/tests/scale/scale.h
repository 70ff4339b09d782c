/* SPDX-License-Identifier: GPL-2.0-only */
/* dat_scale: what a large, busy machine needs of the provider, on the strict adapter. */
#ifndef SCALE_H
#define SCALE_H

#include "../strict/control.h"
#include "kit.h"

extern struct kunit_suite slow_verbs_suite, cpus_suite, bounce_suite;

#endif
