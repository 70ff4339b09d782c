// SPDX-License-Identifier: GPL-2.0-only
/* For LD_PRELOAD: a /dev/kdapltest on which each test fails at once, with $REASON. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uapi/kdapltest.h>

int open(const char *path, int flags, ...)
{
	struct kdapltest_record record = {
		.type = KDAPLTEST_RECORD_END,
		.end.status = KDAPLTEST_FAILED,
	};
	int ends[2];

	errno = ENOENT;
	if (strcmp(path, "/dev/kdapltest") || pipe(ends))
		return -1;
	snprintf(record.text, sizeof(record.text), "%s", getenv("REASON"));
	if (write(ends[1], &record, sizeof(record)) != sizeof(record))
		abort();
	close(ends[1]);
	return ends[0];
}

int ioctl(int file, unsigned long request, ...)
{
	return 0;
}
