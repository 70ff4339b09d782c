// SPDX-License-Identifier: GPL-2.0-only
/* Loading the module runs every suite. */
#include <linux/module.h>

#include "conformance.h"

kunit_test_suites(&codes_suite, &handles_suite, &ia_suite, &limits_suite, &evd_suite,
		  &upcall_suite, &states_suite, &connect_suite, &disconnect_suite, &modify_suite,
		  &listen_suite, &address_suite, &post_suite, &transfer_suite, &lmr_suite,
		  &rmr_suite, &srq_suite, &fast_suite, &scatter_suite, &extensions_suite);

MODULE_DESCRIPTION("Conformance suite for the DAT API");
MODULE_LICENSE("GPL");
