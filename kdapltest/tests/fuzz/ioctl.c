// SPDX-License-Identifier: GPL-2.0-only
/* Any bytes as the argument of KDAPLTEST_IOC_START. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const __u8 *data, size_t size)
{
	struct kdapltest_config config = {};

	memcpy(&config, data, size < sizeof(config) ? size : sizeof(config));
	if (kdt_check_config(&config))
		return 0;
	assert(strnlen(config.ia_name, sizeof(config.ia_name)) < sizeof(config.ia_name));
	assert(config.feature <= KDAPLTEST_FEATURE_QUERYINFO);
	assert(config.timeout_seconds && config.timeout_seconds * 1000000ULL < ~0U);
	assert_survives_the_wire(&config);
	return 0;
}
