// SPDX-License-Identifier: GPL-2.0-only
/* kdapltest: reads the command, has kdapltest.ko run it, and prints what it reports. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "run.h"

#define EXIT_USAGE	2

static const char help[] =
	"Usage: kdapltest -T TEST [OPTION...] [OPERAND...]\n"
	"       kdapltest check [OPTION...] [HOST]\n"
	"       kdapltest {send,write,read,atomic}_{lat,bw} [OPTION...] [HOST]\n"
	"       kdapltest -f FILE\n"
	"Test an RDMA adapter from inside the kernel. The peer may be dapltest.\n"
	"\n"
	"  check [HOST]          find what is wrong with this machine, and on the way to a server\n"
	"  -T S                  serve clients (the default, with no arguments)\n"
	"  -T T -s HOST OP...    transactions; OP is client|server SR|RR|RW [SIZE [COUNT]] [-f]\n"
	"      -i N  iterations (1000)    -t N  threads (1)    -w N  EPs per thread (1)\n"
	"      -V    validate the data    -P    poll           -r    the server uses RSPs\n"
	"  -T P -s HOST RR|RW [SIZE [COUNT]]    throughput and latency\n"
	"      -i N  iterations (1000)    -p N  pipeline       -m b|p  block or poll (b)\n"
	"      --sweep FIRST:LAST         a table of sizes, each twice the last\n"
	"  -T Q -s HOST          stop a server\n"
	"  -T L [limit_CASE...]  count how many objects can be made\n"
	"      -m N  stop at N (1000)     -w N  spread them over N IAs (1)\n"
	"  -T F [-f FEATURE [caseN...]]   check the API's calls\n"
	"  -T I                  list the IAs; with -d, their objects too\n"
	"  -T A -s HOST          show which IA reaches HOST, and by what path\n"
	"\n"
	"  -D IA                 the adapter, if the choice is not clear\n"
	"  -n PORT               the server's port (62000)\n"
	"  -R BE|HT|LL|EC|PM     quality of service (BE)\n"
	"  --source ADDRESS      connect from it, or listen only there\n"
	"  --cm rdma|ud          the connection manager, the same at both ends (rdma)\n"
	"  --tos N               IP's type of service, in place of -R\n"
	"  --ack-timeout N       wait 4.096 us << N for an acknowledgement (18 on RoCE)\n"
	"  --retries N           repeat a request so often (6)\n"
	"  --rnr-retries N       the same if the peer has no receive (7, which is for ever)\n"
	"  -M virtual|physical|platform|ia    how this side registers memory (virtual)\n"
	"  --rmr, --srq          this side uses RMRs, or a shared receive queue\n"
	"  --timeout SECONDS     give up on a silent peer (30)\n"
	"  --corrupt OP:OFFSET   spoil one byte, to see -V fail\n"
	"  --json                print one JSON object a line\n"
	"  -d                    show the command, the adapter and each step\n"
	"  -h, --help, --version\n"
	"\n"
	"send_lat, send_bw, write_lat, write_bw, read_lat, read_bw, atomic_lat and atomic_bw take\n"
	"perftest's options instead. HOST runs -T S, or one of them without a host.\n"
	"  -d, --ib-dev DEVICE    -i, --ib-port N      -p, --port N (62000)  --source_ip ADDRESS\n"
	"  -s, --size N[K|M]      -a, --all            -n, --iters N         -D, --duration SECONDS\n"
	"  -q, --qp N             -t, --tx-depth N     -r, --rx-depth N      -f, --margin SECONDS\n"
	"  -l, --post_list N      -Q, --cq-mod N       -I, --inline_size N   -o, --outs N\n"
	"  -b, --bidirectional    -e, --events         -c, --connection RC|UD\n"
	"  -T, --tos, --tclass N  -u, --qp-timeout N   --retry_count N       --cm rdma|ud\n"
	"  -A, --atomic_type FETCH_AND_ADD|CMP_AND_SWAP                      --timeout SECONDS\n"
	"  -N, --noPeak           --report_gbits       --output bandwidth|message_rate|latency\n"
	"  -H, --report-histogram --json               --validate            --corrupt OFFSET\n"
	"  --expect 90Gb/s|500MB/s|2Mpps|2.5us         fail unless the result is that good\n"
	"  -F, --CPU-freq, -R, --rdma_cm, -z, --com_rdma_cm, -x, --gid-index, --ipv6 and\n"
	"  --perform_warm_up change nothing.\n"
	"\n"
	"SR is send and receive, RR is RDMA read, RW is RDMA write. For example:\n"
	"  kdapltest -T T -s 192.0.2.1 -V client SR 4096 server RW 65536\n"
	"The exit status is 0 if the test passed, 1 if it failed and 2 for bad usage.\n";

/* Each size is a test of its own, so any server will do. */
static void run_sweep(struct run *run)
{
	__u32 *size = &run->config.plan.ops[0].segment_size, last = run->command->sweep_last;

	*size = run->command->sweep_first;
	run_with_server(run);
	while (run->status == KDAPLTEST_PASSED && *size < last) {
		*size = *size < last - *size ? 2 * *size : last;
		run_session(run);
	}
}

static void run_test(struct run *run)
{
	if (run->command->action == ACTION_CHECK)
		run_checklist(run);
	else if (run->command->sweep_first)
		run_sweep(run);
	else if (kdt_test_has_server(run->config.plan.test))
		run_with_server(run);
	else
		run_session(run);
}

/*
 * Errors advise in terms of dapltest's options, since the module does not know what was typed.
 * These are the subcommands' words for that advice. The first row that matches counts.
 */
static const struct advice {
	const char *dapltest;
	const char *check;	/* NULL if it is the same */
	const char *perftest;
} advice[] = {
	{ "check -s and -D", "check the host and -D", "check the host, -d and -i" },
	{ "check -s and --source", "check the host and --source", "check the host and --source_ip" },
	{ "check -s", "check the host", "check the host" },
	{ "check --source", NULL, "check --source_ip" },
	{ "--source is of", NULL, "--source_ip is of" },
	{ "give another -n", NULL, "give another -p" },
	{ "give -D one of", NULL,
	  "give -d the device and -i the port (the last letter, a for 1) of one of" },
};

static void reword_error(struct run *run)
{
	char error[sizeof(run->error)];

	memcpy(error, run->error, sizeof(error));
	for (const struct advice *row = advice; row < advice + ARRAY_SIZE(advice); row++) {
		const char *words = run->command->action == ACTION_CHECK ? row->check :
									   row->perftest;
		const char *found = strstr(error, row->dapltest);

		if (found && words) {
			snprintf(run->error, sizeof(run->error), "%.*s%s%s", (int)(found - error),
				 error, words, found + strlen(row->dapltest));
			return;
		}
	}
}

static int run_command(const struct command *command)
{
	struct run run = {
		.command = command,
		.format = command->json ? &json_format : &text_format,
		.config = command->config,
	};

	run.format->begin(&run);
	if (!command->source || set_source(&run))
		run_test(&run);
	judge_perftest(&run);
	if (command->subcommand)
		reword_error(&run);
	run.format->end(&run);

	if (run.status == KDAPLTEST_PASSED)
		return EXIT_SUCCESS;
	put_line(stderr, "kdapltest: %s", run.error);
	return run.status == KDAPLTEST_MISUSED ? EXIT_USAGE : EXIT_FAILURE;
}

static const char *read_file(const char *path, char *text, size_t *size)
{
	FILE *file = fopen(path, "re");
	const char *problem = NULL;

	if (!file)
		return strerror(errno);
	*size = fread(text, 1, SCRIPT_MAX_BYTES + 1, file);
	if (ferror(file))
		problem = strerror(errno);
	else if (*size > SCRIPT_MAX_BYTES)
		problem = "a script may have 65536 bytes at most";
	fclose(file);
	return problem;
}

/* Replaces the command with that of its script. */
static bool load_script(struct command *command)
{
	static char text[SCRIPT_MAX_BYTES + 1];
	const char *path = command->script;
	static struct script script;
	const char *problem;
	size_t size = 0;

	problem = read_file(path, text, &size);
	if (problem) {
		put_line(stderr, "kdapltest: cannot read %s: %s", path, problem);
		return false;
	}

	problem = split_script(&script, text, size);
	if (!problem && !parse_command(command, script.count, script.words)) {
		problem = command->error;
		script.error_line = script.lines[command->error_word];
	} else if (!problem && command->action == ACTION_SCRIPT) {
		problem = "a script cannot name another";
		script.error_line = script.lines[0];
	}
	if (problem)
		put_line(stderr, "kdapltest: %s:%d: %s", path, script.error_line, problem);
	return !problem;
}

int main(int argc, char **argv)
{
	struct command command;
	int status = EXIT_SUCCESS;

	setvbuf(stdout, NULL, _IOLBF, 0);
	setvbuf(stderr, NULL, _IOLBF, 0);
	/* A script starts its background jobs deaf to Ctrl-C, which would leave a server. */
	signal(SIGINT, SIG_DFL);

	if (!parse_command(&command, argc, argv)) {
		put_line(stderr, "kdapltest: %s", command.error);
		return EXIT_USAGE;
	}
	if (command.action == ACTION_SCRIPT && !load_script(&command))
		return EXIT_USAGE;

	if (command.action == ACTION_HELP)
		fputs(help, stdout);
	else if (command.action == ACTION_VERSION)
		puts("kdapltest " KDAPL_VERSION);
	else
		status = run_command(&command);

	if (fflush(stdout) || ferror(stdout)) {
		put_line(stderr, "kdapltest: cannot write the output");
		return EXIT_FAILURE;
	}
	return status;
}
