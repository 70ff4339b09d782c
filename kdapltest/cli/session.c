// SPDX-License-Identifier: GPL-2.0-only
/*
 * One run of one test through /dev/kdapltest. There is no signal handler: when
 * the program dies the file closes, and the module stops the test.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run.h"

#define DEVICE		"/dev/kdapltest"
#define PROGRESS_MS	500

void run_fail(struct run *run, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(run->error, sizeof(run->error), format, args);
	va_end(args);
	run->status = KDAPLTEST_FAILED;
}

/* Failure is left for the open, or the module, to explain. */
static void load_modules(void)
{
	static char *const words[] = {
		"/sbin/modprobe", "-abq", "ib_dat_provider", "kdapltest", NULL
	};
	pid_t child;

	if (geteuid() || (!access(DEVICE, F_OK) && !access("/sys/module/ib_dat_provider", F_OK)))
		return;
	if (!posix_spawn(&child, words[0], NULL, NULL, words, environ))
		waitpid(child, NULL, 0);
}

static int open_device(struct run *run)
{
	int device;

	load_modules();
	device = open(DEVICE, O_RDWR | O_CLOEXEC);
	if (device >= 0)
		return device;

	if (errno == ENOENT || errno == ENODEV || errno == ENXIO)
		run_fail(run, "the modules are not loaded: run '%s' as root",
			 "modprobe -a ib_dat_provider kdapltest");
	else if (errno == EACCES || errno == EPERM)
		run_fail(run, "no permission to open " DEVICE ": run kdapltest as root");
	else
		run_fail(run, "cannot open " DEVICE ": %m");
	return -1;
}

bool find_modules(struct run *run)
{
	int device = open_device(run);

	return device >= 0 && !close(device);
}

static bool start_test(struct run *run, int device)
{
	if (!ioctl(device, KDAPLTEST_IOC_START, &run->config))
		return true;
	if (errno == EPROTO || errno == ENOTTY)
		run_fail(run, "the loaded module is of another version: run 'rmmod kdapltest'");
	else
		run_fail(run, "cannot start the test: %m");
	return false;
}

/* Shows a terminal how far the test is until there is a record, and then wipes that. */
static void show_progress(int device)
{
	struct pollfd readable = { .fd = device, .events = POLLIN };
	struct kdapltest_progress progress;
	int width = 0;

	while (!poll(&readable, 1, PROGRESS_MS)) {
		if (ioctl(device, KDAPLTEST_IOC_PROGRESS, &progress) || !progress.total)
			continue;
		width = fprintf(stderr, "%5.1f %% done\r", 100.0 * progress.done / progress.total);
		fflush(stderr);
	}
	if (width > 0) {
		fprintf(stderr, "%*s\r", width - 1, "");
		fflush(stderr);
	}
}

static void follow(struct run *run, int device)
{
	bool terminal = isatty(STDERR_FILENO);
	struct kdapltest_record record;
	ssize_t size;

	for (;;) {
		if (terminal)
			show_progress(device);
		size = read(device, &record, sizeof(record));
		if (size != sizeof(record)) {
			run_fail(run, "cannot read " DEVICE ": %s", strerror(size < 0 ? errno : EIO));
			return;
		}
		if (record.type == KDAPLTEST_RECORD_END)
			break;

		if (record.type == KDAPLTEST_RECORD_ADAPTER)
			snprintf(run->ia_name, sizeof(run->ia_name), "%.255s", record.text);
		run->steps += record.type == KDAPLTEST_RECORD_REACHED;
		run->starts += record.type == KDAPLTEST_RECORD_STARTED;
		run->format->record(run, &record);
	}
	run->status = record.end.status;
	snprintf(run->error, sizeof(run->error), "%s", record.text);
}

/* Leaves the outcome in the run's status and error. */
void run_session(struct run *run)
{
	int device = open_device(run);

	run->steps = 0;
	if (device < 0)
		return;
	if (start_test(run, device))
		follow(run, device);
	close(device);
}
