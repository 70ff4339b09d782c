/* SPDX-License-Identifier: GPL-2.0-only */
/* Reading a command line or a script. Nothing here prints, exits or opens a file. */
#ifndef KDT_COMMAND_H
#define KDT_COMMAND_H

#include "../common/check.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof((array)[0]))
#define PRINTF_FORMAT(text, first)	__format__(__printf__, text, first)
#define __printf(text, first)		__attribute__((PRINTF_FORMAT(text, first)))

#define SCRIPT_MAX_BYTES	65536
#define SCRIPT_MAX_WORDS	1024

enum action { ACTION_RUN, ACTION_CHECK, ACTION_SCRIPT, ACTION_HELP, ACTION_VERSION };

enum unit { UNIT_MB, UNIT_GBIT, UNIT_MPPS, UNIT_US };

/* How the results of perftest's tests are shown and judged. */
struct perftest_report {
	bool gigabits;
	bool no_peak;
	bool one_figure;	/* and no table */
	bool message_rate;	/* is that figure */
	double bound;		/* zero for none */
	enum unit bound_unit;
};

struct command {
	enum action action;
	struct kdapltest_config config;	/* all but the addresses */
	const char *subcommand;		/* NULL for one of dapltest's command lines */
	struct perftest_report report;
	const char *server;
	const char *source;
	const char *script;
	bool json;
	__u32 sweep_first;		/* segment sizes; zero for no sweep */
	__u32 sweep_last;

	char error[512];
	int error_word;			/* the index of the word at fault, or zero */
};

/* An option as it was given. */
struct given {
	const struct rule *rule;	/* for options.c alone; NULL if the option is absent */
	const char *name;		/* with its dashes */
	const char *value;
	int word;
};

/* Like argv, words[0] is the program's name and NULL follows the last. */
struct script {
	int count;
	char *words[SCRIPT_MAX_WORDS + 2];
	int lines[SCRIPT_MAX_WORDS + 2];
	int error_line;
};

/* options.c. The command points into @words. On failure it has the error. */
bool parse_command(struct command *command, int count, char **words);
bool set_path(struct command *command, const struct given *option, __u32 flag, __u8 *to,
	      long min, long max);
bool set_cm(struct command *command, const struct given *option);

/* perftest_options.c */
bool parse_perftest(struct command *command, int count, char **words);

/* operands.c */
__printf(3, 4) bool refuse(struct command *command, int word, const char *format, ...);
bool parse_number(const char *text, char end, __u32 *value);
bool take_host(struct command *command, int word, char **words);
bool take_hosts(struct command *command, int next, int count, char **words);
bool check_command(struct command *command, bool has_server);
bool parse_operands(struct command *command, int next, int count, char **words);

/* script.c. Cuts up @text, which has room for one more byte. Returns NULL or why not. */
const char *split_script(struct script *script, char *text, size_t size);

/* names.c. Each list is indexed by its constants, and ends in NULL. */
extern const char *const test_names[], *const op_names[], *const memory_names[];
extern const char *const limit_names[], *const feature_names[], *const transport_names[];
extern const char *const state_names[], *const verdict_names[], *const status_names[];
extern const char *const perftest_names[], *const unit_names[];
#define TEST_LETTERS	"STPLQFIA"

unsigned int rate_in_mbps(unsigned int code);
int find_name(const char *const *names, const char *name);
const char *name_of(const char *const *names, __u32 value);

#endif /* KDT_COMMAND_H */
