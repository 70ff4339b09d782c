// SPDX-License-Identifier: GPL-2.0-only
/* A run as text. The lines that dapltest prints too are kept to the letter. */
#include <stdlib.h>

#include "run.h"

static void print_command(const struct kdapltest_config *config)
{
	const struct kdapltest_plan *plan = &config->plan;

	printf("Command: %s test, port %u, QoS %u, %s memory%s%s, timeout %u s\n",
	       name_of(test_names, plan->test), config->qualifier, config->qos,
	       name_of(memory_names, config->memory),
	       config->flags & KDAPLTEST_USE_RMR ? ", RMRs" : "",
	       config->flags & KDAPLTEST_USE_SRQ ? ", SRQ" : "", config->timeout_seconds);
	if (plan->num_ops)
		printf("    %u iterations, %u threads, %u EPs each%s%s%s\n", plan->iterations,
		       plan->threads, plan->endpoints,
		       plan->flags & KDAPLTEST_PLAN_VALIDATE ? ", validated" : "",
		       plan->flags & KDAPLTEST_PLAN_POLL ? ", polling" : "",
		       plan->flags & KDAPLTEST_PLAN_RSP ? ", RSPs" : "");
	for (const struct kdapltest_op *op = plan->ops; op < plan->ops + plan->num_ops; op++)
		printf("    Operation %td: %s %s %u %u%s\n", op - plan->ops + 1,
		       kdt_op_by_server(op) ? "server" : "client", kdt_op_name(op), op->segment_size,
		       op->segment_count, op->flags & KDAPLTEST_OP_PAIRED ? " -f" : "");
}

static void begin(const struct run *run)
{
	const struct kdapltest_plan *plan = &run->config.plan;

	if (plan->flags & KDAPLTEST_PLAN_VALIDATE)
		for (__u32 i = kdt_validated_ops(plan); i < plan->num_ops; i++)
			printf("NOTE: Adding OP \"%s SR\" - for validation\n",
			       kdt_op_by_server(&plan->ops[i]) ? "server" : "client");
	if (run->config.flags & KDAPLTEST_DEBUG && plan->test != KDAPLTEST_INFO)
		print_command(&run->config);
}

static void print_adapter(const char *name, const struct kdapltest_adapter *adapter)
{
	put_line(stdout, "%s: %s, %s", name, name_of(transport_names, adapter->transport),
		 name_of(state_names, adapter->state));
	for (__u32 i = 0; i < adapter->num_addresses && i < KDAPLTEST_MAX_ADDRESSES; i++)
		put_line(stdout, "    %-20s : %s", "Address", address_text(&adapter->addresses[i]).text);
	if (adapter->num_addresses > KDAPLTEST_MAX_ADDRESSES)
		printf("    %-20s : %u\n", "Further addresses",
		       adapter->num_addresses - KDAPLTEST_MAX_ADDRESSES);
	if (adapter->state != KDAPLTEST_ADAPTER_UP) {
		printf("    %-20s : %s\n", "To mend", adapter_remedy(adapter));
		return;
	}

	put_line(stdout, "    %-20s : %s", "Vendor", adapter->vendor);
	for (const struct adapter_limit *limit = adapter_limits; limit->key; limit++)
		printf("    %-20s : %llu\n", limit->label, adapter_limit(adapter, limit));
	printf("    %-20s : %u\n", "Private data bytes", adapter->max_private_data);
}

static void print_objects(const char *name)
{
	const char *problem;
	char *text = read_objects(name, &problem), *rest = text;

	if (!text)
		put_line(stderr, "kdapltest: cannot list the objects of %s: %s", name, problem);
	else
		puts(text[0] ? "Objects:" : "Objects: none");
	while (rest && *rest)
		put_line(stdout, "    %s", strsep(&rest, "\n"));
	free(text);
}

static void show_adapter(struct run *run, const struct kdapltest_record *record)
{
	bool info = run->config.plan.test == KDAPLTEST_INFO;
	bool debug = run->config.flags & KDAPLTEST_DEBUG;

	if (info && run->results++)
		putchar('\n');
	if (info || debug)
		print_adapter(record->text, &record->adapter);
	if (info && debug)
		print_objects(record->text);
}

static void print_route(const char *name, const struct kdapltest_path_record *record)
{
	const struct kdapltest_route *route = &record->route;

	put_line(stdout, "IA              : %s", name);
	printf("Transport       : %s\n", name_of(transport_names, route->transport));
	printf("Port            : %u\n", route->port);
	put_line(stdout, "Source          : %s", address_text(&route->source).text);
	put_line(stdout, "Destination     : %s", address_text(&route->destination).text);
	printf("Source GID      : %s\n", gid_text(route->sgid).text);
	printf("Destination GID : %s\n", gid_text(route->dgid).text);
	printf("Source LID      : %u\n", route->slid);
	printf("Destination LID : %u\n", route->dlid);
	printf("SL              : %u\n", route->sl);
	printf("P_Key           : 0x%04x\n", route->pkey);
	printf("Path MTU        : %u\n", route->mtu);
	if (rate_in_mbps(record->rate))
		printf("Rate            : %g Gb/s\n", rate_in_mbps(record->rate) / 1000.0);
}

static void print_ready(const struct run *run)
{
	if (run->command->subcommand)
		put_line(stdout, "Waiting for a client on %s, port %u", run->ia_name, run->config.qualifier);
	else
		put_line(stdout, "Dapltest: Service Point Ready - %s", run->ia_name);
}

static void print_client(const struct run *run, const struct kdapltest_record *record)
{
	const struct kdapltest_client *client = &record->client;

	if (client->status != KDAPLTEST_PASSED)
		put_line(stderr, "kdapltest: dropped the client at %s: %s",
			 address_text(&client->address).text, record->text);
	else if (client->test == KDAPLTEST_TRANSACTION)
		puts("Server: Transaction Test Finished for this client");
	else if (client->test == KDAPLTEST_PERFORMANCE)
		puts("Server: Finished performance test.  Exiting.");
	else if (client->test == KDAPLTEST_PERFTEST)
		puts("Server: Finished one of perftest's tests");

	if (client->status == KDAPLTEST_PASSED && client->test != KDAPLTEST_QUIT)
		print_ready(run);
}

static void print_start(const struct run *run)
{
	put_line(stdout, "Server Name: %s", run->command->server);
	put_line(stdout, "Server Net Address: %s", address_text(&run->config.server).text);
	puts("DT_cs_Client: Starting Test ...");
	if (run->config.plan.test != KDAPLTEST_QUIT)
		return;
	put_line(stdout, "Quit_Cmd.server_name: %s", run->command->server);
	put_line(stdout, "Quit_Cmd.device_name: %s", run->ia_name);
	printf("Quit_Cmd.port: %u\n", run->config.qualifier);
}

static void show_record(struct run *run, const struct kdapltest_record *record)
{
	switch (record->type) {
	case KDAPLTEST_RECORD_STEP:
		put_line(stdout, "Step: %s", record->text);
		break;
	case KDAPLTEST_RECORD_WARNING:
		put_line(stderr, "kdapltest: %s", record->text);
		break;
	case KDAPLTEST_RECORD_ADAPTER:
		show_adapter(run, record);
		break;
	case KDAPLTEST_RECORD_LISTENING:
		print_ready(run);
		break;
	case KDAPLTEST_RECORD_CLIENT:
		print_client(run, record);
		break;
	case KDAPLTEST_RECORD_STARTED:
		if (run->starts == 1 && !run->command->subcommand)
			print_start(run);
		break;
	case KDAPLTEST_RECORD_TRANSACTION:
		report_transaction(run, &record->transaction);
		break;
	case KDAPLTEST_RECORD_PERFORMANCE:
		if (run->command->sweep_first)
			report_sweep_row(run, &record->performance);
		else
			report_performance(run, &record->performance);
		run->results++;
		break;
	case KDAPLTEST_RECORD_PERFTEST:
		report_perftest(run, &record->perftest);
		break;
	case KDAPLTEST_RECORD_BUCKET:
		report_bucket(run, &record->bucket);
		break;
	case KDAPLTEST_RECORD_LIMIT:
		report_limit(record);
		break;
	case KDAPLTEST_RECORD_FUNCTION:
		report_function(record);
		break;
	case KDAPLTEST_RECORD_ROUTE:
		print_route(record->text, &record->path_record);
	}
}

static void end(const struct run *run)
{
	if (run->command->subcommand)
		report_perftest_end(run);
	else if (run->starts)
		puts("DT_cs_Client: ========== End of Work -- Client Exiting");
	else if (run->config.plan.test == KDAPLTEST_SERVER && run->status == KDAPLTEST_PASSED)
		put_line(stdout, "DT_cs_Server (%s):  Exiting.", run->ia_name);
}

static void show_verdict(const char *step, const char *detail)
{
	put_line(stdout, "%-13s %s%s", step, detail ? "ok  " : "FAILED", detail ?: "");
}

const struct format text_format = { begin, show_record, end, show_verdict };
