// SPDX-License-Identifier: GPL-2.0-only
/* What a consumer gives to open a session or a service. Each refusal is logged with its cause. */
#include <linux/inet.h>
#include <linux/sizes.h>
#include <net/net_namespace.h>

#include "rpc.h"

#define RPC_DEFAULT_QUEUES	16
#define RPC_UD_PREFIX	"ud:"
#define RPC_HOUR_MS		(3600U * MSEC_PER_SEC)
/* Times are compared in jiffies, which wrap after 49 days on a 32-bit machine. */
#define RPC_WEEK_MS		(7 * 24 * RPC_HOUR_MS)

static_assert(RPC_TOKEN_SIZE == DAT_RPC_TOKEN_SIZE);

static bool rpc_take_value(struct rpc_end *end, const char *name, u32 *value, u32 usual, u32 most)
{
	*value = *value ?: usual;
	if (*value > most)
		rpc_log(err, end, "%s must be at most %u", name, most);
	return *value <= most;
}

#define rpc_take(end, member, usual, most) \
	rpc_take_value(end, #member, &(end)->params.member, usual, most)

/* If this succeeds, rpc_end_exit() must follow. */
int rpc_end_init(struct rpc_end *end, const struct dat_rpc_params *params, struct module *owner,
		 const char *name)
{
	end->owner = owner;
	end->name = name;
	if (!params || !params->port || params->port > U16_MAX) {
		rpc_log(err, end, "port must be from 1 to %u", U16_MAX);
		return -EINVAL;
	}
	end->params = *params;
	if (!rpc_take(end, credits, 64, DAT_RPC_MAX_CREDITS) ||
	    !rpc_take(end, queues, RPC_DEFAULT_QUEUES, DAT_RPC_MAX_QUEUES) ||
	    !rpc_take(end, max_message, 256, DAT_RPC_MAX_MESSAGE) ||
	    !rpc_take(end, max_inline, SZ_4K, DAT_RPC_MAX_INLINE) ||
	    !rpc_take(end, max_bulk, SZ_1M, DAT_RPC_MAX_BULK) ||
	    !rpc_take(end, keepalive_ms, 10 * MSEC_PER_SEC, RPC_HOUR_MS) ||
	    !rpc_take(end, call_timeout_ms, 60 * MSEC_PER_SEC, RPC_WEEK_MS) ||
	    !rpc_take(end, attempt_timeout_ms, 0, RPC_WEEK_MS) ||
	    !rpc_take(end, offline_timeout_ms, 0, RPC_WEEK_MS) ||
	    !rpc_take(end, reconnect_ms, 500, RPC_HOUR_MS) ||
	    !rpc_take(end, max_clients, 256, SZ_64K))
		return -EINVAL;

	params = &end->params;
	if (params->max_bulk % SZ_1K) {
		rpc_log(err, end, "max_bulk must be a multiple of %u", SZ_1K);
		return -EINVAL;
	}
	end->limits = (struct rpc_limits){
		.credits = params->credits,
		.queues = params->queues,
		.message = params->max_message,
		.inline_bulk = min(params->max_inline, params->max_bulk),
		.bulk = params->max_bulk,
	};
	end->params.net = get_net(params->net ?: &init_net);
	return 0;
}

void rpc_end_exit(struct rpc_end *end)
{
	put_net(end->params.net);
}

static int rpc_parse_address(const struct rpc_end *end, const char *word, union rpc_address *to,
			     bool wildcard)
{
	struct sockaddr_storage address = {};

	if (inet_pton_with_scope(end->params.net, AF_UNSPEC, word, NULL, &address)) {
		rpc_log(err, end, "'%*pE' is no IPv4 or IPv6 address", (int)strlen(word), word);
		return -EINVAL;
	}
	memcpy(to, &address, sizeof(*to));
	if (!compat_addr_is_any(&address))
		return 0;
	to->sa.sa_family = AF_UNSPEC;
	if (!wildcard)
		rpc_log(err, end, "%s is no address of one host", word);
	return wildcard ? 0 : -EINVAL;
}

/* Takes the name of a connection manager from the front of a list, and returns the rest. */
const char *rpc_parse_manager(struct rpc_end *end, const char *text)
{
	text = skip_spaces(text ?: "");
	if (strncasecmp(text, RPC_UD_PREFIX, strlen(RPC_UD_PREFIX)))
		return text;
	end->cm = DAT_CM_UD;
	return text + strlen(RPC_UD_PREFIX);
}

/* Returns how many there are, less repeats, or an errno. A wildcard becomes AF_UNSPEC. */
int rpc_parse_addresses(const struct rpc_end *end, const char *text, union rpc_address *list,
			int room, bool wildcard)
{
	char *word, *rest, *copy = kstrdup(text ?: "", GFP_KERNEL);
	union rpc_address address;
	int i, count = 0, err = 0;

	if (!copy)
		return -ENOMEM;
	for (rest = copy; !err && (word = strsep(&rest, ", \t\r\n"));) {
		if (!*word)
			continue;
		err = rpc_parse_address(end, word, &address, wildcard);
		for (i = 0; i < count && memcmp(&list[i], &address, sizeof(address)); i++)
			;
		if (err || i < count)
			continue;
		if (count < room) {
			list[count++] = address;
		} else {
			rpc_log(err, end, "there are more addresses than %d", room);
			err = -EINVAL;
		}
	}
	kfree(copy);
	if (!err && !count)
		rpc_log(err, end, "an IPv4 or IPv6 address is needed");
	return err ?: count ?: -EINVAL;
}
