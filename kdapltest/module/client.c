// SPDX-License-Identifier: GPL-2.0-only
/* The client of -T T, -T P, -T Q and perftest's tests: asks a server for a test, and runs it. */
#include <linux/slab.h>

#include "kdapltest.h"
#include "test.h"

/* The control link's buffers. */
enum { REPLY, HELLO, COMMAND };

#define IWARP_ATTEMPTS	3
#define NEEDS_NEWER_SERVER	": perftest's tests need a server of kdapltest, newer than 1.0"

struct attempt {
	struct kdt_job job;
	struct kdt_group control;
	struct kdt_test *test;
	char reason[KDT_REASON_SIZE];
};

static int negotiate(struct attempt *attempt, u32 *first_qualifier)
{
	const struct kdapltest_config *config = kdt_config(&attempt->job);
	struct kdt_link *link = attempt->control.links;
	struct kdt_job *job = &attempt->job;
	const char *problem;
	int err;

	kdt_encode_hello(link->buffers[HELLO].data, &config->plan);
	kdt_encode_command(link->buffers[COMMAND].data, config);

	kdt_step(job, "connecting to %pISc port %u", &job->session->server, config->qualifier);
	err = kdt_link_connect(link, config->qualifier, false);
	if (err)
		return err;

	/* The server makes every EP and buffer of the test before it replies. */
	kdt_step(job, "sending the command");
	if (attempt->test)
		attempt->control.patience = attempt->test->workers->group.patience;
	err = kdt_link_send(link, HELLO, "our greeting to be sent") ?:
	      kdt_link_post(link, COMMAND, KDAPLTEST_OP_SEND) ?:
	      kdt_link_receive(link, "its reply to our command");
	/* Our large packets may arrive while the server cannot send its own. Only it sees that. */
	if (err && link->ended && !strstr(job->error, "MTU") && kdt_route_needs_jumbo_frames(job))
		strlcat(job->error, ": our link has jumbo frames, so check that the MTUs of the two ends do not differ ('ip link set INTERFACE mtu BYTES')",
			sizeof(job->error));
	if (err && config->plan.test == KDAPLTEST_PERFTEST && !strstr(job->error, "MTU"))
		strlcat(job->error, "; it may be dapltest" NEEDS_NEWER_SERVER, sizeof(job->error));
	if (err)
		return err;

	problem = kdt_decode_reply(link->buffers[REPLY].data, first_qualifier, attempt->reason);
	if (problem)
		return kdt_fail(job, "the server %s: %s%s",
				attempt->reason[0] ? "refused the test" : "is not compatible", problem,
				strcmp(problem, KDT_UNKNOWN_TEST) ? "" : NEEDS_NEWER_SERVER);
	return 0;
}

static void run(struct attempt *attempt)
{
	const struct kdapltest_plan *plan = &kdt_config(&attempt->job)->plan;
	struct kdt_job *job = &attempt->job;
	u32 first_qualifier;

	/* First what can fail here: dapltest's server waits for ever for a client. */
	if (plan->test != KDAPLTEST_QUIT) {
		attempt->test = kdt_test_create(job, plan, kdt_ops_for(plan), false);
		if (!attempt->test)
			return;
	}
	if (kdt_control_init(&attempt->control, job, REPLY + 1) ||
	    negotiate(attempt, &first_qualifier))
		return;

	/* The server closes the control link first: our close could fail its reply, and end it. */
	kdt_emit(job, KDAPLTEST_RECORD_STARTED, NULL, 0);
	if (attempt->test) {
		attempt->test->first_qualifier = first_qualifier;
		attempt->test->control = attempt->control.links;
		attempt->test->ops->run(attempt->test);
	} else {
		kdt_link_linger(attempt->control.links, jiffies + KDT_LINGER);
	}
}

/*
 * In -T P the server speaks first, which iWARP forbids. If its message overtakes
 * the end of our connect, the connection fails at both ends, so start afresh.
 */
static bool worth_retrying(const struct attempt *attempt)
{
	return attempt->test && attempt->test->early_loss &&
	       attempt->job.session->adapter.summary.transport == KDAPLTEST_IWARP;
}

/* Of a name with several addresses, one that the IA does not reach is not worth a timeout. */
static noinline int check_route(struct kdt_job *job)
{
	struct kdt_session *session = job->session;
	struct dat_route route;

	if (!(session->config.flags & KDAPLTEST_NEED_ROUTE) ||
	    kdt_address_is_loopback(&session->server))
		return 0;
	return kdt_route_find(job, session->adapter.name, &route);
}

void kdt_run_client(struct kdt_job *job)
{
	struct attempt *attempt;
	int status, attempts = 0;
	bool again;

	if (kdt_check_cm(job) || check_route(job))
		return;
	kdt_emit(job, KDAPLTEST_RECORD_REACHED, NULL, 0);

	attempt = kzalloc(sizeof(*attempt), GFP_KERNEL);
	if (!attempt) {
		kdt_set_error(job, KDAPLTEST_FAILED, "cannot allocate the client's state");
		return;
	}

	do {
		if (attempts)
			kdt_step(job, "%s; trying again", attempt->job.error);
		kdt_job_init(&attempt->job, job->session, job);
		run(attempt);
		again = worth_retrying(attempt) && ++attempts < IWARP_ATTEMPTS;

		kdt_test_destroy(attempt->test);
		attempt->test = NULL;
		kdt_group_release(&attempt->control);
		kdt_refund_all(&attempt->job);
	} while (again);

	status = atomic_read(&attempt->job.status);
	if (status)
		kdt_set_error(job, status, "%s", attempt->job.error);
	kfree(attempt);
}
