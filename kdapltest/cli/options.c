// SPDX-License-Identifier: GPL-2.0-only
/*
 * dapltest's options and ours. What -m and -f mean depends on the test, so the
 * options are first collected, and then applied once -T is known.
 */
#include <ctype.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "command.h"

enum {
	JSON = 256, RMR, SRQ, SWEEP, TIMEOUT, CORRUPT, SOURCE, TOS, ACK_TIMEOUT, RETRIES,
	RNR_RETRIES, CM, HELP, SHOW_VERSION
};

#define CHECK_TIMEOUT	5

/* In the order in which they are applied. Among the tests, c stands for kdapltest check. */
static const struct rule {
	int key;
	const char *name;
	int argument;
	const char *tests;
} rules[] = {
	{ 'T', "-T", required_argument, TEST_LETTERS },
	{ 'D', "-D", required_argument, TEST_LETTERS "c" },
	{ 'n', "-n", required_argument, "STPLQFc" },
	{ 'R', "-R", required_argument, "STPLQF" },
	{ 'd', "-d", no_argument, TEST_LETTERS },
	{ 's', "-s", required_argument, "TPQFA" },
	{ 'i', "-i", required_argument, "TPF" },
	{ 't', "-t", required_argument, "TF" },
	{ 'v', "-v", required_argument, "F" },
	{ 'w', "-w", required_argument, "TL" },
	{ 'V', "-V", no_argument, "T" },
	{ 'P', "-P", no_argument, "T" },
	{ 'r', "-r", no_argument, "T" },
	{ 'p', "-p", required_argument, "P" },
	{ 'm', "-m", required_argument, "PL" },
	{ 'f', "-f", required_argument, "F" },
	{ 'M', "-M", required_argument, "STPL" },
	{ 'h', "-h", no_argument, TEST_LETTERS },
	{ JSON, "--json", no_argument, TEST_LETTERS "c" },
	{ RMR, "--rmr", no_argument, "STP" },
	{ SRQ, "--srq", no_argument, "STP" },
	{ SWEEP, "--sweep", required_argument, "P" },
	{ TIMEOUT, "--timeout", required_argument, "STPQAc" },
	{ CORRUPT, "--corrupt", required_argument, "ST" },
	{ SOURCE, "--source", required_argument, "STPQAc" },
	{ TOS, "--tos", required_argument, "STPQc" },
	{ ACK_TIMEOUT, "--ack-timeout", required_argument, "STPQ" },
	{ RETRIES, "--retries", required_argument, "STPQ" },
	{ RNR_RETRIES, "--rnr-retries", required_argument, "STPQ" },
	{ CM, "--cm", required_argument, "STPQc" },
	{ HELP, "--help", no_argument, TEST_LETTERS },
	{ SHOW_VERSION, "--version", no_argument, TEST_LETTERS },
};

static const struct kdapltest_config defaults = {
	.version = KDAPLTEST_ABI_VERSION,
	.qualifier = 62000,
	.timeout_seconds = 30,
	.maximum = 1000,
	.plan = { .iterations = 1000, .threads = 1, .endpoints = 1 },
};

static size_t rule_index(int key)
{
	size_t i = 0;

	while (rules[i].key != key)
		i++;
	return i;
}

static void describe_to_getopt(char *letters, struct option *words, bool mixed)
{
	/* Return each operand or stop at the first, and tell a missing value from a bad option. */
	letters = stpcpy(letters, mixed ? "-:" : "+:");
	for (const struct rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
		if (rule->key >= JSON) {
			*words++ = (struct option){ rule->name + 2, rule->argument, NULL,
						    rule->key };
			continue;
		}
		*letters++ = rule->key;
		if (rule->argument)
			*letters++ = ':';
	}
}

static bool collect(struct command *command, struct given *given, int count, char **words)
{
	struct option long_options[ARRAY_SIZE(rules)] = {};
	char letters[2 * ARRAY_SIZE(rules) + 3] = {};

	describe_to_getopt(letters, long_options, command->action == ACTION_CHECK);
	optind = 0;
	for (;;) {
		int word = optind ?: 1;
		int key = getopt_long(count, words, letters, long_options, NULL);
		size_t i;

		if (key == -1)
			return true;
		if (key == 1) {
			if (word > 1 && !take_host(command, word, words))
				return false;
			continue;
		}
		if (key == ':')
			return refuse(command, word, "%.64s needs a value", words[word]);
		if (key == '?')
			return refuse(command, word, "'%.64s' is not an option: see kdapltest --help",
				      words[word]);
		i = rule_index(key);
		given[i] = (struct given){ &rules[i], rules[i].name, optarg,
					   rules[i].argument ? optind - 1 : word };
	}
}

static bool bad_value(struct command *command, const struct given *option, const char *what)
{
	return refuse(command, option->word, "%s takes %s, not '%.64s'", option->name, what,
		      option->value);
}

static bool set_number(struct command *command, const struct given *option, __u32 *to, __u32 max)
{
	char what[64];

	if (parse_number(option->value, '\0', to) && *to && *to <= max)
		return true;
	snprintf(what, sizeof(what), "a number from 1 to %u", max);
	return bad_value(command, option, what);
}

static bool is_perftest(const struct command *command)
{
	return command->config.plan.test == KDAPLTEST_PERFTEST;
}

/* Sets one of the path's numbers, and the option that says so. */
bool set_path(struct command *command, const struct given *option, __u32 flag, __u8 *to,
	      long min, long max)
{
	/* A type of service is as often written in hexadecimal. */
	int base = strncasecmp(option->value, "0x", 2) ? 10 : 16;
	char what[64], *end;
	long value = strtol(option->value, &end, base);

	snprintf(what, sizeof(what), "a number from %ld to %ld", min, max);
	/* No number of a perftest subcommand may start with a sign or a space. */
	if (end == option->value || *end || value < min || value > max ||
	    (is_perftest(command) && !isdigit((unsigned char)option->value[0])))
		return bad_value(command, option, what);
	command->config.path.options |= flag;
	*to = value;
	return true;
}

static bool set_choice(struct command *command, const struct given *option, __u32 *to,
		       const char *const *names, const char *what)
{
	int choice = find_name(names, option->value);

	*to = choice;
	return choice >= 0 || bad_value(command, option, what);
}

static bool parse_pair(const char *text, __u32 *first, __u32 *second)
{
	return parse_number(text, ':', first) && parse_number(strchr(text, ':') + 1, '\0', second);
}

/* As in dapltest, only the first letter counts. */
static bool set_test(struct command *command, const struct given *option)
{
	static const char letters[] = TEST_LETTERS;
	const char *letter = option->value[0] ? strchr(letters, option->value[0]) : NULL;

	if (!letter)
		return bad_value(command, option, "S, T, P, Q, L, F, I or A");
	command->config.plan.test = letter - letters;
	return true;
}

static bool set_qos(struct command *command, const struct given *option)
{
	static const char *const names[] = { "BE", "HT", "LL", "EC", "PM", NULL };
	__u32 choice;

	if (!set_choice(command, option, &choice, names, "BE, HT, LL, EC or PM"))
		return false;
	command->config.qos = (1U << choice) >> 1;
	return true;
}

/* A perftest subcommand takes its words in either case. */
bool set_cm(struct command *command, const struct given *option)
{
	int (*compare)(const char *, const char *) = is_perftest(command) ? strcasecmp : strcmp;

	if (!compare(option->value, "ud"))
		command->config.flags |= KDAPLTEST_USE_UD_CM;
	else if (!compare(option->value, "rdma"))
		command->config.flags &= ~KDAPLTEST_USE_UD_CM;
	else
		return bad_value(command, option, "rdma or ud");
	return true;
}

static bool set_mode(struct command *command, const struct given *option)
{
	if (option->value[0] == 'p')
		command->config.plan.flags |= KDAPLTEST_PLAN_POLL;
	else if (option->value[0] != 'b')
		return bad_value(command, option, "b (blocking) or p (polling)");
	return true;
}

static bool apply_value(struct command *command, const struct given *option)
{
	struct kdapltest_config *config = &command->config;
	struct kdapltest_plan *plan = &config->plan;
	__u32 unused;

	switch (option->rule->key) {
	case 'T':
		return set_test(command, option);
	case 'D':
		if (!option->value[0] || strlen(option->value) >= sizeof(config->ia_name))
			return bad_value(command, option, "a name that 'kdapltest -T I' lists");
		snprintf(config->ia_name, sizeof(config->ia_name), "%s", option->value);
		return true;
	case 's':
		command->server = option->value;
		return option->value[0] || bad_value(command, option, "a host name or an address");
	case 'n':
		return set_number(command, option, &config->qualifier, KDT_MAX_QUALIFIER);
	case 'R':
		return set_qos(command, option);
	case 'i':
		return set_number(command, option, &plan->iterations, ~0U);
	case 't':
		return set_number(command, option, &plan->threads, KDT_MAX_THREADS);
	case 'w':
		return set_number(command, option, &plan->endpoints, KDT_MAX_ENDPOINTS);
	case 'p':
		return set_number(command, option, &plan->pipeline, ~0U);
	case 'm':
		if (plan->test == KDAPLTEST_PERFORMANCE)
			return set_mode(command, option);
		return set_number(command, option, &config->maximum, KDT_MAX_OBJECTS);
	case 'f':
		return set_choice(command, option, &config->feature, feature_names,
				  "hwconn, endpoint, pz, mem, connmgt or queryinfo");
	case 'M':
		return set_choice(command, option, &config->memory, memory_names,
				  "virtual, physical, platform or ia");
	case TIMEOUT:
		return set_number(command, option, &config->timeout_seconds, KDT_MAX_TIMEOUT);
	case SOURCE:
		command->source = option->value;
		return option->value[0] || bad_value(command, option, "a host name or an address");
	case TOS:
		return set_path(command, option, KDAPLTEST_PATH_TOS, &config->path.tos, 0, 255);
	case ACK_TIMEOUT:
		return set_path(command, option, KDAPLTEST_PATH_ACK_TIMEOUT,
				&config->path.ack_timeout, 1, KDT_MAX_ACK_TIMEOUT);
	case RETRIES:
		return set_path(command, option, KDAPLTEST_PATH_RETRY_COUNT,
				&config->path.retry_count, 0, KDT_MAX_RETRIES);
	case RNR_RETRIES:
		return set_path(command, option, KDAPLTEST_PATH_RNR_RETRY_COUNT,
				&config->path.rnr_retry_count, 0, KDT_MAX_RETRIES);
	case CM:
		return set_cm(command, option);
	case SWEEP:
		return (parse_pair(option->value, &command->sweep_first, &command->sweep_last) &&
			command->sweep_first && command->sweep_first <= command->sweep_last) ||
		       bad_value(command, option, "the first and last size, such as 64:65536");
	case CORRUPT:
		return (parse_pair(option->value, &config->corrupt_op, &config->corrupt_offset) &&
			config->corrupt_op) ||
		       bad_value(command, option, "an operation's number and an offset, such as 1:100");
	default:
		/* dapltest accepts -v, and no case uses it. */
		return set_number(command, option, &unused, ~0U);
	}
}

static void apply_flag(struct command *command, int key)
{
	struct kdapltest_config *config = &command->config;

	switch (key) {
	case 'd':
		config->flags |= KDAPLTEST_DEBUG;
		break;
	case RMR:
		config->flags |= KDAPLTEST_USE_RMR;
		break;
	case SRQ:
		config->flags |= KDAPLTEST_USE_SRQ;
		break;
	case 'V':
		config->plan.flags |= KDAPLTEST_PLAN_VALIDATE;
		break;
	case 'P':
		config->plan.flags |= KDAPLTEST_PLAN_POLL;
		break;
	case 'r':
		config->plan.flags |= KDAPLTEST_PLAN_RSP;
		break;
	case JSON:
		command->json = true;
	}
}

static bool apply(struct command *command, const struct given *option)
{
	char letter = TEST_LETTERS[command->config.plan.test];

	if (command->action == ACTION_CHECK && !strchr(option->rule->tests, 'c'))
		return refuse(command, option->word, "%s does not go with check: see kdapltest --help",
			      option->rule->name);
	if (command->action != ACTION_CHECK && !strchr(option->rule->tests, letter))
		return refuse(command, option->word, "%s does not go with -T %c: see kdapltest --help",
			      option->rule->name, letter);
	if (option->rule->argument)
		return apply_value(command, option);
	apply_flag(command, option->rule->key);
	return true;
}

static bool apply_all(struct command *command, const struct given *given)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (given[i].rule && !apply(command, &given[i]))
			return false;
	return true;
}

bool parse_command(struct command *command, int count, char **words)
{
	struct given given[ARRAY_SIZE(rules)] = {};
	const struct given *script = &given[rule_index('f')];
	int options = 0;

	*command = (struct command){ .config = defaults };
	if (count > 1 && find_name(perftest_names, words[1]) >= 0)
		return parse_perftest(command, count, words);
	if (count > 1 && !strcmp(words[1], "check")) {
		command->subcommand = words[1];
		command->action = ACTION_CHECK;
		command->config.plan.test = KDAPLTEST_INFO;
		command->config.timeout_seconds = CHECK_TIMEOUT;
	}
	if (!collect(command, given, count, words))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		options += !!given[i].rule;

	if (given[rule_index('h')].rule || given[rule_index(HELP)].rule) {
		command->action = ACTION_HELP;
	} else if (given[rule_index(SHOW_VERSION)].rule) {
		command->action = ACTION_VERSION;
	} else if (command->action == ACTION_CHECK) {
		return take_hosts(command, optind, count, words) && apply_all(command, given);
	} else if (script->rule && options == 1 && optind == count) {
		command->action = ACTION_SCRIPT;
		command->script = script->value;
	} else if (count > 1 && !given[rule_index('T')].rule) {
		return refuse(command, 1, "start with -T and a test or with a subcommand, or give -f FILE alone: %s",
			      "see kdapltest --help");
	}
	if (command->action != ACTION_RUN)
		return true;
	return apply_all(command, given) && parse_operands(command, optind, count, words) &&
	       check_command(command, command->server);
}
