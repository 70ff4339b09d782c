// SPDX-License-Identifier: GPL-2.0-only
/* The subcommands that follow perftest, and its options. Many letters differ from dapltest's. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "command.h"

#define LARGEST_OF_ALL	(1 << 23)
/* The provider sends so much inline, if the adapter can, and has no setting for it. */
#define INLINE_BYTES	64

enum {
	GBITS = 256, OUTPUT, SOURCE_IP, TCLASS, RETRY_COUNT, IPV6, WARM_UP, JSON, VALIDATE, EXPECT,
	CORRUPT, TIMEOUT, CM,
};

static const struct option options[] = {
	{ "all", no_argument, NULL, 'a' },
	{ "atomic_type", required_argument, NULL, 'A' },
	{ "bidirectional", no_argument, NULL, 'b' },
	{ "connection", required_argument, NULL, 'c' },
	{ "ib-dev", required_argument, NULL, 'd' },
	{ "duration", required_argument, NULL, 'D' },
	{ "events", no_argument, NULL, 'e' },
	{ "margin", required_argument, NULL, 'f' },
	{ "CPU-freq", no_argument, NULL, 'F' },
	{ "help", no_argument, NULL, 'h' },
	{ "report-histogram", no_argument, NULL, 'H' },
	{ "ib-port", required_argument, NULL, 'i' },
	{ "inline_size", required_argument, NULL, 'I' },
	{ "post_list", required_argument, NULL, 'l' },
	{ "iters", required_argument, NULL, 'n' },
	{ "noPeak", no_argument, NULL, 'N' },
	{ "outs", required_argument, NULL, 'o' },
	{ "port", required_argument, NULL, 'p' },
	{ "qp", required_argument, NULL, 'q' },
	{ "cq-mod", required_argument, NULL, 'Q' },
	{ "rx-depth", required_argument, NULL, 'r' },
	{ "rdma_cm", no_argument, NULL, 'R' },
	{ "size", required_argument, NULL, 's' },
	{ "tx-depth", required_argument, NULL, 't' },
	{ "tos", required_argument, NULL, 'T' },
	{ "qp-timeout", required_argument, NULL, 'u' },
	{ "version", no_argument, NULL, 'V' },
	{ "gid-index", required_argument, NULL, 'x' },
	{ "com_rdma_cm", no_argument, NULL, 'z' },
	{ "report_gbits", no_argument, NULL, GBITS },
	{ "output", required_argument, NULL, OUTPUT },
	{ "source_ip", required_argument, NULL, SOURCE_IP },
	{ "tclass", required_argument, NULL, TCLASS },
	{ "retry_count", required_argument, NULL, RETRY_COUNT },
	{ "ipv6", no_argument, NULL, IPV6 },
	{ "perform_warm_up", no_argument, NULL, WARM_UP },
	{ "json", no_argument, NULL, JSON },
	{ "validate", no_argument, NULL, VALIDATE },
	{ "expect", required_argument, NULL, EXPECT },
	{ "corrupt", required_argument, NULL, CORRUPT },
	{ "timeout", required_argument, NULL, TIMEOUT },
	{ "cm", required_argument, NULL, CM },
	{}
};

/* What is known only once all options have been read. */
struct parser {
	struct command *command;
	struct kdapltest_perftest *plan;
	const struct option *option;
	int word;
	const char *device;
	__u32 port;
	__u32 inline_size;
	bool has_inline_size, has_margin, has_size, all_sizes;
};

static bool bad_value(struct parser *parser, const char *what)
{
	return refuse(parser->command, parser->word, "--%s takes %s, not '%.64s'",
		      parser->option->name, what, optarg);
}

static bool misplaced(struct parser *parser, const char *tests)
{
	return refuse(parser->command, parser->word, "--%s goes only with %s", parser->option->name,
		      tests);
}

/* As in perftest, a number may be in hexadecimal, and a size may end in K or M. */
static bool take_number(struct parser *parser, __u32 *to, __u32 min, __u32 max)
{
	bool hexadecimal = !strncasecmp(optarg, "0x", 2), size = parser->option->val == 's';
	char what[80], *end;
	unsigned long long value = strtoull(optarg, &end, hexadecimal ? 16 : 10);

	if (size && *end && strchr("KkMm", *end) && value <= max)
		value <<= strchr("Kk", *end++) ? 10 : 20;
	*to = value;
	snprintf(what, sizeof(what), "a number from %u to %u%s", min, max,
		 size ? ", which may end in K or M" : "");
	return (optarg[0] >= '0' && optarg[0] <= '9' && !*end && value >= min && value <= max) ||
	       bad_value(parser, what);
}

/* Sets @flag for the second of two words. */
static bool take_either(struct parser *parser, const char *first, const char *second, __u32 *flags,
			__u32 flag)
{
	char what[64];

	*flags = strcasecmp(optarg, second) ? *flags & ~flag : *flags | flag;
	snprintf(what, sizeof(what), "%s or %s", first, second);
	return *flags & flag || !strcasecmp(optarg, first) || bad_value(parser, what);
}

static bool take_bound(struct parser *parser)
{
	bool latency = parser->plan->flags & KDAPLTEST_PERFTEST_LATENCY;
	struct perftest_report *report = &parser->command->report;
	char *unit;

	report->bound = strtod(optarg, &unit);
	unit += strspn(unit, " ");
	for (report->bound_unit = 0; unit_names[report->bound_unit]; report->bound_unit++)
		if (!strcmp(unit, unit_names[report->bound_unit]) && report->bound > 0 &&
		    (report->bound_unit == UNIT_US) == latency)
			return true;
	return bad_value(parser, latency ? "the most latency, such as 2.5us" :
		       "the least bandwidth, such as 90Gb/s, 500MB/s or 2Mpps");
}

static bool take_output(struct parser *parser)
{
	bool latency = parser->plan->flags & KDAPLTEST_PERFTEST_LATENCY;
	struct perftest_report *report = &parser->command->report;

	report->one_figure = true;
	report->message_rate = !strcmp(optarg, "message_rate");
	return (latency ? !strcmp(optarg, "latency") :
			  report->message_rate || !strcmp(optarg, "bandwidth")) ||
	       bad_value(parser, latency ? "latency" : "bandwidth or message_rate");
}

static bool take_atomic_type(struct parser *parser)
{
	__u32 swaps = 0;

	if (!kdt_is_atomic(parser->plan))
		return misplaced(parser, "the atomic tests");
	if (!take_either(parser, "FETCH_AND_ADD", "CMP_AND_SWAP", &swaps, 1))
		return false;
	parser->plan->operation = swaps ? KDAPLTEST_PERFTEST_CMP_SWAP :
					  KDAPLTEST_PERFTEST_FETCH_ADD;
	return true;
}

static bool take_value(struct parser *parser)
{
	struct kdapltest_config *config = &parser->command->config;
	struct kdapltest_perftest *plan = parser->plan;
	struct kdapltest_path *path = &config->path;
	char name[32];
	const struct given given = { .name = name, .value = optarg, .word = parser->word };
	__u32 unused;

	snprintf(name, sizeof(name), "--%s", parser->option->name);
	switch (parser->option->val) {
	case 'A':
		return take_atomic_type(parser);
	case 'c':
		return take_either(parser, "RC", "UD", &plan->flags, KDAPLTEST_PERFTEST_DATAGRAM);
	case 'd':
		parser->device = optarg;
		return (optarg[0] && strlen(optarg) < sizeof(config->ia_name) - 1) ||
		       bad_value(parser, "a device that 'rdma link' lists");
	case 'D':
		return take_number(parser, &plan->duration, 1, KDT_MAX_DURATION);
	case 'f':
		parser->has_margin = true;
		return take_number(parser, &plan->margin, 0, KDT_MAX_DURATION);
	case 'i':
		return take_number(parser, &parser->port, 1, 'z' - 'a' + 1);
	case 'I':
		parser->has_inline_size = true;
		return take_number(parser, &parser->inline_size, 0, ~0U);
	case 'l':
		return take_number(parser, &plan->post_list, 1, KDT_MAX_DEPTH);
	case 'n':
		return take_number(parser, &config->plan.iterations, 1, ~0U);
	case 'o':
		return take_number(parser, &plan->reads, 1, KDT_MAX_READS);
	case 'p':
		return take_number(parser, &config->qualifier, 1, KDT_MAX_QUALIFIER);
	case 'q':
		return take_number(parser, &config->plan.endpoints, 1, KDT_MAX_ENDPOINTS);
	case 'Q':
		return take_number(parser, &plan->moderation, 1, KDT_MAX_DEPTH);
	case 'r':
		return take_number(parser, &plan->rx_depth, 1, KDT_MAX_DEPTH);
	case 's':
		parser->has_size = true;
		return take_number(parser, &plan->first_size, 1, KDT_MAX_OP_BYTES);
	case 't':
		return take_number(parser, &plan->tx_depth, 1, KDT_MAX_DEPTH);
	case 'T':
	case TCLASS:
		return set_path(parser->command, &given, KDAPLTEST_PATH_TOS, &path->tos, 0, 255);
	case 'u':
		return set_path(parser->command, &given, KDAPLTEST_PATH_ACK_TIMEOUT,
				&path->ack_timeout, 1, KDT_MAX_ACK_TIMEOUT);
	case RETRY_COUNT:
		return set_path(parser->command, &given, KDAPLTEST_PATH_RETRY_COUNT,
				&path->retry_count, 0, KDT_MAX_RETRIES);
	case OUTPUT:
		return take_output(parser);
	case SOURCE_IP:
		parser->command->source = optarg;
		return optarg[0] || bad_value(parser, "a host name or an address");
	case EXPECT:
		return take_bound(parser);
	case CORRUPT:
		config->corrupt_op = 1;
		return take_number(parser, &config->corrupt_offset, 0, KDT_MAX_OP_BYTES);
	case TIMEOUT:
		return take_number(parser, &config->timeout_seconds, 1, KDT_MAX_TIMEOUT);
	case CM:
		return set_cm(parser->command, &given);
	default:
		/* The address decides the GID. */
		return take_number(parser, &unused, 0, 255);
	}
}

/* Those that are not named have no meaning here. */
static void take_flag(struct parser *parser)
{
	struct command *command = parser->command;

	switch (parser->option->val) {
	case 'a':
		parser->all_sizes = true;
		break;
	case 'b':
		parser->plan->flags |= KDAPLTEST_PERFTEST_BIDIRECTIONAL;
		break;
	case 'e':
		command->config.plan.flags &= ~KDAPLTEST_PLAN_POLL;
		break;
	case 'h':
		command->action = ACTION_HELP;
		break;
	case 'H':
		parser->plan->flags |= KDAPLTEST_PERFTEST_HISTOGRAM;
		break;
	case 'N':
		command->report.no_peak = true;
		break;
	case 'V':
		command->action = ACTION_VERSION;
		break;
	case GBITS:
		command->report.gigabits = true;
		break;
	case JSON:
		command->json = true;
		break;
	case VALIDATE:
		command->config.plan.flags |= KDAPLTEST_PLAN_VALIDATE;
	}
}

static bool read_words(struct parser *parser, int count, char **words)
{
	char letters[2 * ARRAY_SIZE(options) + 3] = "-:", *end = letters + 2;
	struct command *command = parser->command;
	int key;

	for (const struct option *option = options; option->val < GBITS; option++)
		end += sprintf(end, "%c%s", option->val, option->has_arg ? ":" : "");
	for (optind = 0; parser->word = optind ?: 1,
	     (key = getopt_long(count, words, letters, options, NULL)) != -1;) {
		const char *word = words[parser->word];

		if (key == ':')
			return refuse(command, parser->word, "%.64s needs a value", word);
		if (key == '?')
			return refuse(command, parser->word,
				      "%s cannot honour '%.64s': see kdapltest --help", words[1], word);
		if (key == 1) {
			if (parser->word > 1 && !take_host(command, parser->word, words))
				return false;
			continue;
		}
		for (parser->option = options; parser->option->val != key; parser->option++)
			;
		if (!parser->option->has_arg)
			take_flag(parser);
		else if (!take_value(parser))
			return false;
	}
	return take_hosts(command, optind, count, words);
}

static bool settle_sizes(struct parser *parser)
{
	struct kdapltest_perftest *plan = parser->plan;
	__u32 lower, upper;

	if (!parser->has_size)
		plan->first_size = kdt_is_atomic(plan) ? sizeof(__u64) :
				   plan->flags & KDAPLTEST_PERFTEST_LATENCY ? 2 : 65536;
	plan->last_size = plan->first_size;
	if (parser->all_sizes) {
		plan->first_size = 2;
		plan->last_size = LARGEST_OF_ALL;
	}
	if (!parser->has_inline_size || !kdt_pushes_data(plan))
		return true;

	/* It is honoured if it decides each size as the provider does. */
	lower = parser->inline_size < INLINE_BYTES ? parser->inline_size : INLINE_BYTES;
	upper = parser->inline_size + INLINE_BYTES - lower;
	for (__u32 size = plan->first_size; size <= plan->last_size; size *= 2)
		if (size > lower && size <= upper)
			return refuse(parser->command, 0,
				      "cannot honour --inline_size %u for %u bytes: just those of up to %u go inline",
				      parser->inline_size, size, INLINE_BYTES);
	return true;
}

static bool settle(struct parser *parser)
{
	struct kdapltest_config *config = &parser->command->config;
	__u32 corrupt_op = config->corrupt_op;

	if (parser->device)
		sprintf(config->ia_name, "%s%c", parser->device, 'a' + parser->port - 1);
	else if (parser->port > 1)
		return refuse(parser->command, 0, "--ib-port needs --ib-dev");
	if (!parser->has_margin)
		parser->plan->margin = parser->plan->duration / 4;
	if (!settle_sizes(parser))
		return false;

	/* A server has yet to learn what there is to spoil. */
	config->corrupt_op = corrupt_op && parser->command->server;
	if (!check_command(parser->command, true))
		return false;
	config->corrupt_op = corrupt_op;

	/* A server takes the test from its client, and checks the options only for its user. */
	if (!parser->command->server) {
		memset(&config->plan, 0, sizeof(config->plan));
		config->flags |= KDAPLTEST_SERVE_ONCE;
	}
	return true;
}

/* The command has its defaults, and @words[1] is one of perftest_names. */
bool parse_perftest(struct command *command, int count, char **words)
{
	struct kdapltest_plan *plan = &command->config.plan;
	struct parser parser = { .command = command, .plan = &plan->perftest, .port = 1 };
	int test = find_name(perftest_names, words[1]);

	command->subcommand = words[1];
	plan->test = KDAPLTEST_PERFTEST;
	plan->flags = KDAPLTEST_PLAN_POLL;
	plan->perftest = (struct kdapltest_perftest){
		.operation = test / 2,
		.flags = test % 2 ? KDAPLTEST_PERFTEST_LATENCY : 0,
		.tx_depth = 128,
		.rx_depth = 512,
		.post_list = 1,
	};
	if (!strcmp(words[1], "write_bw"))
		plan->iterations = 5000;
	return read_words(&parser, count, words) &&
	       (command->action != ACTION_RUN || settle(&parser));
}
