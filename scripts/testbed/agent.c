// SPDX-License-Identifier: GPL-2.0-only
/*
 * The guest's end of the test bed: runs programs for the host, and sends back
 * their output and the kernel log. machine.py is the other end.
 *
 * The kernel log is sent before each exit status, so the host has seen every
 * warning that a command caused by the time it learns that the command ended.
 */
#define _GNU_SOURCE
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_JOBS 256
#define MAX_ARGS 64
#define CHUNK 16384

enum kind { RUN, SIGNAL, READY, STDOUT, STDERR, EXIT, LOG };

struct header {
	uint32_t kind;
	uint32_t job;
	uint32_t length;
};

struct job {
	uint32_t id;
	pid_t pid;	/* 0 while the slot is free */
	int pipes[2];	/* stdout and stderr, or -1 */
};

static struct job jobs[MAX_JOBS];
static int port, kmsg;

static struct {
	struct header header;
	char data[CHUNK];
} out;

static void send_frame(enum kind kind, uint32_t job, size_t length)
{
	size_t left = sizeof(out.header) + length;
	const char *next = (const char *)&out;

	out.header = (struct header){ kind, job, length };
	while (left) {
		ssize_t done = write(port, next, left);

		if (done < 0)
			err(1, "write to the host");
		next += done;
		left -= done;
	}
}

static void receive(void *buffer, size_t left)
{
	while (left) {
		ssize_t done = read(port, buffer, left);

		if (done <= 0)
			err(1, "read from the host");
		buffer += done;
		left -= done;
	}
}

static void forward_log(void)
{
	ssize_t length;

	/* EPIPE says that records were overwritten; the rest still follow. */
	while ((length = read(kmsg, out.data, CHUNK)) > 0 || errno == EPIPE)
		if (length > 0)
			send_frame(LOG, 0, length);
}

static void forward_output(struct job *job, int stream)
{
	ssize_t length = read(job->pipes[stream], out.data, CHUNK);

	if (length > 0) {
		send_frame(STDOUT + stream, job->id, length);
	} else if (!length || !job->pid) {
		close(job->pipes[stream]);
		job->pipes[stream] = -1;
	}
}

static void report_exit(uint32_t id, int32_t status)
{
	forward_log();
	memcpy(out.data, &status, sizeof(status));
	send_frame(EXIT, id, sizeof(status));
}

static struct job *find_job(pid_t pid)
{
	for (struct job *job = jobs; job < jobs + MAX_JOBS; job++)
		if (job->pid == pid)
			return job;
	return NULL;
}

static void reap(void)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		struct job *job = find_job(pid);

		if (!job)
			continue;
		job->pid = 0;
		for (int stream = 0; stream < 2; stream++)
			while (job->pipes[stream] >= 0)
				forward_output(job, stream);
		report_exit(job->id, WIFEXITED(status) ? WEXITSTATUS(status) :
							 128 + WTERMSIG(status));
	}
}

/* @words holds the arguments, each ended by a NUL. */
static void start_job(uint32_t id, char *words, size_t length)
{
	struct job *job = find_job(0);
	char *argv[MAX_ARGS + 1] = {};
	int pipes[2][2], argc = 0;
	sigset_t none;

	if (!job)
		errx(1, "more than %d jobs", MAX_JOBS);
	for (char *word = words; word < words + length && argc < MAX_ARGS; word += strlen(word) + 1)
		argv[argc++] = word;
	if (!argc || pipe2(pipes[0], O_CLOEXEC) || pipe2(pipes[1], O_CLOEXEC))
		err(1, "start a job");

	job->id = id;
	job->pid = fork();
	if (job->pid < 0)
		err(1, "fork");
	if (!job->pid) {
		sigemptyset(&none);
		sigprocmask(SIG_SETMASK, &none, NULL);
		setsid();
		dup2(pipes[0][1], STDOUT_FILENO);
		dup2(pipes[1][1], STDERR_FILENO);
		execv(argv[0], argv);
		err(127, "%s", argv[0]);
	}
	for (int stream = 0; stream < 2; stream++) {
		close(pipes[stream][1]);
		job->pipes[stream] = pipes[stream][0];
		fcntl(job->pipes[stream], F_SETFL, O_NONBLOCK);
	}
}

static void signal_job(uint32_t id, int number)
{
	/* A job so young that it leads no group yet is signalled alone. */
	for (struct job *job = jobs; job < jobs + MAX_JOBS; job++)
		if (job->pid && job->id == id && kill(-job->pid, number))
			kill(job->pid, number);
}

static void serve_request(void)
{
	struct header header;
	char *data;

	receive(&header, sizeof(header));
	data = calloc(1, header.length + 1);
	if (!data)
		err(1, "calloc");
	receive(data, header.length);
	if (header.kind == RUN)
		start_job(header.job, data, header.length);
	else
		signal_job(header.job, data[0]);
	free(data);
}

static void serve(int children)
{
	struct pollfd fds[3 + 2 * MAX_JOBS] = {
		{ port, POLLIN }, { kmsg, POLLIN }, { children, POLLIN },
	};
	struct signalfd_siginfo info;
	int used = 0;

	for (int i = 0; i < MAX_JOBS; i++)
		if (jobs[i].pid)
			used = 2 * (i + 1);
	for (int i = 0; i < used; i++) {
		fds[3 + i].fd = jobs[i / 2].pid ? jobs[i / 2].pipes[i % 2] : -1;
		fds[3 + i].events = POLLIN;
	}
	if (poll(fds, 3 + used, -1) < 0)
		return;

	for (int i = 0; i < used; i++)
		if (fds[3 + i].revents)
			forward_output(&jobs[i / 2], i % 2);
	if (fds[1].revents)
		forward_log();
	if (fds[2].revents && read(children, &info, sizeof(info)) > 0)
		reap();
	if (fds[0].revents & POLLIN)
		serve_request();
}

int main(int argc, char **argv)
{
	sigset_t mask;
	int children;

	if (argc != 2)
		errx(2, "usage: agent PORT");
	sigemptyset(&mask);
	sigaddset(&mask, SIGCHLD);
	sigprocmask(SIG_BLOCK, &mask, NULL);
	children = signalfd(-1, &mask, SFD_CLOEXEC);
	port = open(argv[1], O_RDWR | O_CLOEXEC);
	kmsg = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (children < 0 || port < 0 || kmsg < 0)
		err(1, "open");

	send_frame(READY, 0, 0);
	for (;;)
		serve(children);
}
