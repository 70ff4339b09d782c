// SPDX-License-Identifier: GPL-2.0-only
/* Any bytes as each of a peer's control messages. */
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const __u8 *data, size_t size)
{
	__u8 message[KDT_CONTROL_SIZE] = {};
	char reason[KDT_REASON_SIZE];
	struct kdapltest_plan plan;
	__u32 test, qualifier;

	memcpy(message, data, size < sizeof(message) ? size : sizeof(message));
	if (!kdt_decode_hello(message, &test))
		assert(kdt_test_has_server(test) && test != KDAPLTEST_ROUTE);
	for (test = KDAPLTEST_TRANSACTION; test <= KDAPLTEST_PERFTEST; test++)
		if (!kdt_decode_command(message, test, &plan))
			assert_runnable(&plan);

	kdt_decode_reply(message, &qualifier, reason);
	for (const char *at = reason; *at; at++)
		assert(*at >= ' ' && *at <= '~');
	return 0;
}
