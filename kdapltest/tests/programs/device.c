// SPDX-License-Identifier: GPL-2.0-only
/*
 * Uses /dev/kdapltest without the CLI, given an address of the guest. Checks
 * its errors, and prints each record of several tests in hexadecimal.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <uapi/kdapltest.h>

#define REFUSED(error, call) do {					\
	if ((call) != -1 || errno != (error))				\
		errx(1, "%s did not fail with %s", #call, #error);	\
} while (0)

static struct kdapltest_config good = {
	.version = KDAPLTEST_ABI_VERSION, .flags = KDAPLTEST_DEBUG, .qualifier = 62000,
	.timeout_seconds = 30, .maximum = 2, .server.ip_version = 4,
	.plan = { .test = KDAPLTEST_INFO, .iterations = 2, .threads = 1, .endpoints = 1 },
};

static int start_changed(int device, size_t offset, __u32 value)
{
	struct kdapltest_config config = good;

	memcpy((char *)&config + offset, &value, sizeof(value));
	return ioctl(device, KDAPLTEST_IOC_START, &config);
}

#define START_WITH(field, value) \
	start_changed(device, __builtin_offsetof(struct kdapltest_config, field), value)

static void check_errors(void)
{
	int device = open("/dev/kdapltest", O_RDWR);
	struct kdapltest_record record;

	REFUSED(EINVAL, read(device, &record, sizeof(record)));
	REFUSED(ENOTTY, ioctl(device, _IO(KDAPLTEST_IOC_MAGIC, 99)));
	REFUSED(EFAULT, ioctl(device, KDAPLTEST_IOC_START, NULL));
	REFUSED(EFAULT, ioctl(device, KDAPLTEST_IOC_PROGRESS, NULL));
	REFUSED(EPROTO, START_WITH(version, 2));
	REFUSED(EINVAL, START_WITH(flags, 0x80));
	REFUSED(EINVAL, START_WITH(reserved[14], 1));
	REFUSED(EINVAL, START_WITH(plan.test, 8));
	REFUSED(EINVAL, START_WITH(plan.num_ops, 101));
	if (ioctl(device, KDAPLTEST_IOC_START, &good))
		err(1, "a good start after bad ones failed");
	REFUSED(EBUSY, ioctl(device, KDAPLTEST_IOC_START, &good));
	REFUSED(EINVAL, read(device, &record, sizeof(record) - 1));
	close(device);
}

static int start_test(__u32 test)
{
	int device = open("/dev/kdapltest", O_RDWR);
	struct kdapltest_config config = good;
	struct kdapltest_plan *plan = &config.plan;

	plan->test = test;
	if (test == KDAPLTEST_TRANSACTION) {
		plan->ops[plan->num_ops++] = (struct kdapltest_op){ KDAPLTEST_OP_SEND, 0, 8, 1 };
		plan->ops[plan->num_ops++] =
			(struct kdapltest_op){ KDAPLTEST_OP_SEND, KDAPLTEST_OP_BY_SERVER, 8, 1 };
	} else if (test == KDAPLTEST_PERFORMANCE) {
		plan->ops[plan->num_ops++] = (struct kdapltest_op){ KDAPLTEST_OP_READ, 0, 8, 1 };
	} else if (test == KDAPLTEST_LIMIT) {
		config.cases = 1 << KDAPLTEST_LIMIT_PZ;
	} else if (test == KDAPLTEST_FUNCTION) {
		config.feature = KDAPLTEST_FEATURE_PZ;
	}
	if (ioctl(device, KDAPLTEST_IOC_START, &config))
		err(1, "cannot start test %u", test);
	return device;
}

static void dump_until(int device, __u32 type)
{
	struct kdapltest_record record;

	do {
		if (read(device, &record, sizeof(record)) != sizeof(record))
			errx(1, "the records ended early");
		for (size_t i = 0; i < sizeof(record); i++)
			printf("%02x", ((unsigned char *)&record)[i]);
		putchar('\n');
	} while (record.type != type);

	if (type != KDAPLTEST_RECORD_END)
		return;
	if (record.end.status != KDAPLTEST_PASSED || read(device, &record, sizeof(record)))
		errx(1, "a test did not end well: %s", record.text);
	close(device);
}

int main(int argc, char **argv)
{
	static const __u32 tests[] = {
		KDAPLTEST_INFO, KDAPLTEST_ROUTE, KDAPLTEST_LIMIT, KDAPLTEST_FUNCTION,
		KDAPLTEST_TRANSACTION, KDAPLTEST_PERFORMANCE, KDAPLTEST_QUIT,
	};
	const __u32 *test;
	int server;

	if (argc != 2 || inet_pton(AF_INET, argv[1], good.server.bytes) != 1)
		errx(2, "give an IPv4 address");
	check_errors();

	server = start_test(KDAPLTEST_SERVER);
	dump_until(server, KDAPLTEST_RECORD_LISTENING);
	for (test = tests; test != (&tests)[1]; test++)
		dump_until(start_test(*test), KDAPLTEST_RECORD_END);
	dump_until(server, KDAPLTEST_RECORD_END);
	return 0;
}
