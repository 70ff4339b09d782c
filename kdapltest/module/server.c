// SPDX-License-Identifier: GPL-2.0-only
/*
 * -T S. The session's thread only listens. Each client gets a thread and a job
 * of its own from its first packet on, so one that is slow, silent or wrong
 * holds up nobody, and its failure is not the server's.
 */
#include <linux/slab.h>

#include "test.h"

/* The control link's buffers. */
enum { HELLO, COMMAND, REPLY };

#define BACKLOG		64
/* Tests listen on the ports that follow the server's, in turn. */
#define PORT_WINDOW	2000
#define PORT_ATTEMPTS	64
/* No event tells an idle server that no request can reach it any more. */
#define CM_CHECK	(2 * HZ)

struct server {
	struct kdt_job *job;
	struct dat_evd *evd;
	struct dat_psp *psp;
	struct list_head clients;	/* the listening thread's alone */
	unsigned int num_clients;
	struct mutex port_lock;		/* next_port */
	u32 next_port;
	bool quit;
	atomic_t corrupted;		/* tests that found wrong data */
};

struct client {
	struct list_head node;
	struct server *server;
	struct kdt_job job;
	struct kdt_thread thread;
	struct dat_cr *cr;
	struct kdapltest_client report;
	struct kdt_group control;
	struct kdapltest_plan plan;
	struct kdt_test *test;
};

static u32 take_ports(struct server *server, u32 count)
{
	u32 first;

	mutex_lock(&server->port_lock);
	if (server->next_port >= PORT_WINDOW)
		server->next_port = 0;
	first = server->next_port;
	server->next_port += count;
	mutex_unlock(&server->port_lock);
	return kdt_config(server->job)->qualifier + 1 + first;
}

static int prepare_test(struct client *client)
{
	u32 count = client->plan.threads * client->plan.endpoints;
	int attempt, err;

	client->test = kdt_test_create(&client->job, &client->plan, kdt_ops_for(&client->plan),
				       true);
	if (!client->test)
		return -EIO;

	for (attempt = 0; attempt < PORT_ATTEMPTS && !kdt_stopped(&client->job); attempt++) {
		err = kdt_test_listen(client->test, take_ports(client->server, count));
		if (err != -EADDRINUSE)
			return err;
	}
	return kdt_fail(&client->job, "cannot find %u free ports in a row after the server's",
			count);
}

/* Waits for both messages even if the first is wrong: the client sends both anyway. */
static int receive_command(struct client *client)
{
	struct kdt_link *link = client->control.links;

	link->cr = client->cr;
	client->cr = NULL;
	return kdt_link_accept(link) ?: kdt_link_receive(link, "its greeting") ?:
	       kdt_link_receive(link, "its command");
}

static int decode_command(struct client *client)
{
	const struct kdt_buffer *buffers = client->control.links->buffers;
	const char *problem;

	problem = kdt_decode_hello(buffers[HELLO].data, &client->report.test) ?:
		  kdt_decode_command(buffers[COMMAND].data, client->report.test, &client->plan);
	return problem ? kdt_fail(&client->job, "%s", problem) : 0;
}

/* For a reply that nothing follows. A client of -T Q waits for our disconnect. */
static void reply_and_part(struct client *client)
{
	struct kdt_link *link = client->control.links;
	struct kdt_job farewell;

	/* The client's own job may have stopped, and what happens now fails nothing. */
	kdt_job_init(&farewell, client->job.session, client->server->job);
	client->control.zone.job = &farewell;
	if (!kdt_link_send(link, REPLY, "our reply to be sent")) {
		dat_ep_disconnect(link->ep, DAT_CLOSE_GRACEFUL_FLAG);
		kdt_link_linger(link, jiffies + KDT_LINGER);
	}
	client->control.zone.job = &client->job;
}

/* perftest's tests go on using the control link, and dapltest's end it. */
static int reply_to_test(struct client *client)
{
	struct kdt_link *link = client->control.links;
	bool keep = client->plan.test == KDAPLTEST_PERFTEST;
	int err = keep ? kdt_link_post_recv(link, HELLO) : 0;

	client->test->control = link;
	err = err ?: kdt_link_send(link, REPLY, "our reply to be sent");
	if (!err && !keep)
		dat_ep_disconnect(link->ep, DAT_CLOSE_GRACEFUL_FLAG);
	return err;
}

static void serve(struct client *client)
{
	struct kdt_link *link;
	u8 *reply;

	if (kdt_control_init(&client->control, &client->job, COMMAND + 1) ||
	    receive_command(client))
		return;
	link = client->control.links;
	reply = link->buffers[REPLY].data;

	if (decode_command(client) ||
	    (client->plan.test != KDAPLTEST_QUIT && prepare_test(client))) {
		kdt_encode_refusal(reply, client->job.error);
		reply_and_part(client);
	} else if (client->plan.test == KDAPLTEST_QUIT) {
		WRITE_ONCE(client->server->quit, true);
		kdt_encode_reply(reply, kdt_config(&client->job)->qualifier + 1);
		reply_and_part(client);
	} else {
		kdt_step(&client->job, "listening for a test from port %u",
			 client->test->first_qualifier);
		kdt_encode_reply(reply, client->test->first_qualifier);
		if (!reply_to_test(client))
			client->test->ops->run(client->test);
	}
}

static void client_main(struct kdt_thread *thread)
{
	struct client *client = container_of(thread, struct client, thread);
	struct kdt_job *job = &client->job;

	serve(client);
	if (client->cr)
		dat_cr_reject(client->cr);
	kdt_test_destroy(client->test);
	kdt_group_release(&client->control);
	kdt_refund_all(job);

	if (kdt_stopped(job))
		kdt_set_error(job, KDAPLTEST_FAILED, "the server is stopping");
	client->report.status = atomic_read(&job->status);
	if (client->report.status == KDAPLTEST_CORRUPTED)
		atomic_inc(&client->server->corrupted);
	if (!(kdt_config(job)->flags & KDAPLTEST_SERVE_ONCE))
		kdt_emit_text(job, KDAPLTEST_RECORD_CLIENT, &client->report, sizeof(client->report),
			      "%s", job->error);
	else if (client->report.status)
		kdt_set_error(client->server->job, client->report.status, "%s", job->error);
	else
		WRITE_ONCE(client->server->quit, true);
}

/* Returns NULL once a thread has taken the request over, or else why not. */
static const char *start_client(struct server *server, struct dat_cr *cr,
				const struct kdapltest_client *report)
{
	struct client *client;

	if (server->num_clients && kdt_config(server->job)->flags & KDAPLTEST_SERVE_ONCE)
		return "this server is for one run, which has begun";
	if (server->num_clients >= kdt_max_clients())
		return "too many clients: raise /sys/module/kdapltest/parameters/max_clients";
	client = kzalloc(sizeof(*client), GFP_KERNEL);
	if (!client)
		return "cannot allocate its state";

	client->server = server;
	client->cr = cr;
	client->report = *report;
	kdt_job_init(&client->job, server->job->session, server->job);
	if (kdt_thread_start(&client->thread, client_main, "client")) {
		kfree(client);
		return "cannot start its thread";
	}
	list_add(&client->node, &server->clients);
	server->num_clients++;
	return NULL;
}

static void admit_client(struct server *server, struct dat_cr *cr)
{
	struct kdapltest_client report = { .status = KDAPLTEST_FAILED };
	struct dat_cr_param param;
	const char *problem;

	if (dat_cr_query(cr, DAT_CR_FIELD_ALL, &param) == DAT_SUCCESS) {
		kdt_address_export(&report.address, param.remote_ia_address_ptr);
		kdt_step(server->job, "a client connects from %pISc", param.remote_ia_address_ptr);
	}

	problem = start_client(server, cr, &report);
	if (!problem)
		return;
	dat_cr_reject(cr);
	kdt_emit_text(server->job, KDAPLTEST_RECORD_CLIENT, &report, sizeof(report), "%s", problem);
}

static void reap_clients(struct server *server, bool wait)
{
	struct client *client, *next;

	list_for_each_entry_safe(client, next, &server->clients, node) {
		if (!wait && !READ_ONCE(client->thread.done))
			continue;
		kdt_thread_join(&client->thread);
		list_del(&client->node);
		server->num_clients--;
		kfree(client);
	}
}

static int start_listening(struct server *server)
{
	struct kdt_job *job = server->job;
	struct kdt_adapter *adapter = &job->session->adapter;
	u32 ret, qualifier = kdt_config(job)->qualifier;

	ret = dat_evd_kcreate(adapter->ia, BACKLOG, DAT_UPCALL_DISABLE, NULL, DAT_EVD_CR_FLAG,
			      &server->evd) ?:
	      dat_psp_create_at(adapter->ia, qualifier, server->evd, DAT_PSP_CONSUMER_FLAG,
				&server->psp, kdt_source(job->session));
	if (ret == DAT_ERR_NO_ADDRESS && kdt_source(job->session))
		return kdt_fail(job, "%s does not have the address %pISc: check --source",
				adapter->name, kdt_source(job->session));
	if (DAT_GET_TYPE(ret) == DAT_CONN_QUAL_IN_USE)
		return kdt_fail(job, "port %u of %s is in use: stop its server, or give another -n",
				qualifier, adapter->name);
	if (ret == DAT_SUCCESS)
		kdt_emit_text(job, KDAPLTEST_RECORD_LISTENING, NULL, 0, "%s", adapter->name);
	return kdt_call(job, "listen", ret);
}

static void take_clients(struct server *server)
{
	unsigned long check_at = jiffies + CM_CHECK;
	struct dat_event event;
	u32 ret;

	while (!kdt_stopped(server->job) && !READ_ONCE(server->quit)) {
		ret = dat_evd_wait(server->evd, KDT_SLICE_MS * USEC_PER_MSEC, &event);
		reap_clients(server, false);
		if (ret == DAT_SUCCESS)
			admit_client(server, event.event_data.cr_arrival_event_data.cr_handle);
		else if (DAT_GET_TYPE(ret) != DAT_TIMEOUT_EXPIRED)
			kdt_call(server->job, "wait for a client", ret);
		if (time_after(jiffies, check_at) && !server->num_clients) {
			kdt_check_cm(server->job);
			check_at = jiffies + CM_CHECK;
		}
		cond_resched();
	}
}

void kdt_run_server(struct kdt_job *job)
{
	struct server server = { .job = job };

	INIT_LIST_HEAD(&server.clients);
	mutex_init(&server.port_lock);

	if (!kdt_check_cm(job) && !start_listening(&server))
		take_clients(&server);
	if (server.psp)
		kdt_call(job, "stop listening", dat_psp_free(server.psp));

	/* After a quit, running tests finish. Every wait of theirs is bounded. */
	kdt_step(job, "waiting for the remaining clients");
	reap_clients(&server, true);
	if (server.evd)
		kdt_call(job, "free an EVD", dat_evd_free(server.evd));
	mutex_destroy(&server.port_lock);

	if (atomic_read(&server.corrupted))
		kdt_set_error(job, KDAPLTEST_CORRUPTED, "validation failed in %d of the tests served",
			      atomic_read(&server.corrupted));
}
