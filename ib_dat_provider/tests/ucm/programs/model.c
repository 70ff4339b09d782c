// SPDX-License-Identifier: GPL-2.0-only
/*
 * Two state machines and their consumers, joined by a channel that loses, repeats, delays and
 * so reorders the encoded messages. Each seed is one connection, run until nothing is left.
 *
 * usage: model FIRST_SEED COUNT LOSS_PERCENT
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cm/ud/machine.h"

#define MOST_PACKETS	4096
#define PORT		7
#define NEVER		0
#define LONGEST_DELAY	3000
#define LONGEST_RUN	600000

#define CHECK(holds) do {							\
	if (!(holds)) {								\
		printf("seed %u at %ld ms: not %s\n", seed, now, #holds);	\
		exit(1);							\
	}									\
} while (0)

struct side {
	struct ucm_machine machine;
	struct ucm_message ours;
	long timer, answer_at, close_at;
	int requests, established, outcome;
	bool accepted, closed;
};

static struct packet {
	long due;
	int to;
	size_t length;
	__u8 bytes[UCM_MAX_MESSAGE];
} packets[MOST_PACKETS];

static struct side sides[2];
static unsigned int seed, dice, loss;
static int num_packets;
static long now;
static unsigned long connections, outcomes[UCM_DISCONNECTED + 1];

static int below(int limit)
{
	return rand_r(&dice) % limit;
}

static void transmit(const struct side *from, const struct ucm_message *message)
{
	for (int copies = 1 + !below(8); copies; copies--) {
		struct packet *packet = &packets[num_packets];

		if (below(100) < loss)
			continue;
		CHECK(++num_packets < MOST_PACKETS);
		packet->due = now + 1 + below(below(6) ? 20 : LONGEST_DELAY);
		packet->to = from == sides;
		packet->length = ucm_encode(message, packet->bytes);
	}
}

static void step(struct side *side, unsigned int input)
{
	struct ucm_actions actions = ucm_step(&side->machine, input);

	if (actions.timer_ms)
		side->timer = now + actions.timer_ms;
	if (actions.send) {
		side->ours.op = actions.send;
		transmit(side, &side->ours);
	}
	if (actions.established) {
		CHECK(!side->established++ && !side->outcome && !side->closed);
		CHECK(sides[1].accepted && sides[0].established);
		/* Some only wait for the peer, so a disconnect that gets lost is noticed. */
		if (side == sides || below(2))
			side->close_at = now + 1 + below(below(2) ? 10 : 5000);
	}
	if (actions.outcome) {
		CHECK(!side->outcome && !side->closed);
		CHECK((actions.outcome == UCM_DISCONNECTED) == side->established);
		side->outcome = actions.outcome;
		side->close_at = now + 1 + below(50);
		outcomes[actions.outcome]++;
	}
}

static void deliver(const struct packet *packet)
{
	struct side *side = &sides[packet->to];
	struct ucm_message message, answer;
	bool known;

	CHECK(ucm_decode(&message, packet->bytes, packet->length));
	known = side->machine.state != UCM_IDLE && side->machine.state != UCM_DONE &&
		ucm_matches(&side->ours, packet->to, &message);
	if (!known && message.op == UCM_REQ) {
		CHECK(!side->requests++);
		side->ours.to = message.from;
		side->answer_at = now + 1 + below(below(3) ? 10 : 4000);
	} else if (!known) {
		if (ucm_answer_stray(&message, &answer))
			transmit(side, &answer);
		return;
	}
	step(side, message.op);
	if (side->machine.state == UCM_REP_RECEIVED && !side->ours.to.id) {
		side->ours.to = message.from;
		step(side, UCM_QP_READY);
	}
}

static bool is_due(long *time)
{
	if (*time == NEVER || *time > now)
		return false;
	*time = NEVER;
	return true;
}

static void act(struct side *side)
{
	if (is_due(&side->timer))
		step(side, UCM_TIMER);
	if (is_due(&side->answer_at)) {
		side->accepted = below(5);
		step(side, side->accepted ? UCM_ACCEPT : below(2) ? UCM_DECLINE : UCM_CLOSE);
		if (!side->outcome && (!side->accepted || !below(10)))
			side->close_at = now + 1 + below(300);
	}
	if (is_due(&side->close_at)) {
		step(side, UCM_CLOSE);
		side->closed = true;
	}
}

static long earlier(long a, long b)
{
	return a == NEVER || (b != NEVER && b < a) ? b : a;
}

static long next_event(void)
{
	long next = NEVER;

	for (int i = 0; i < num_packets; i++)
		next = earlier(next, packets[i].due);
	for (struct side *side = sides; side < sides + 2; side++)
		next = earlier(earlier(earlier(next, side->timer), side->answer_at),
			       side->close_at);
	return next;
}

static void run(void)
{
	dice = seed;
	now = 1;
	for (int i = 0; i < 2; i++)
		sides[i] = (struct side){ .ours = {
			.from = { i ? PORT : 99, .id = 1 + i, .qpn = 10 + i, .qp_type = UCM_QP_RC },
			.to.port = PORT, .mtu = 3, .extended = true,
		} };
	if (!below(4))
		sides[0].close_at = now + 1 + below(2000);
	step(sides, UCM_CONNECT);

	while ((now = next_event()) != NEVER) {
		CHECK(now < LONGEST_RUN);
		for (int i = 0; i < num_packets; i++) {
			struct packet packet = packets[i];

			if (packet.due > now)
				continue;
			packets[i--] = packets[--num_packets];
			deliver(&packet);
		}
		act(&sides[0]);
		act(&sides[1]);
	}
	CHECK(sides[0].closed && sides[0].machine.state == UCM_DONE);
	CHECK(!sides[1].requests || (sides[1].closed && sides[1].machine.state == UCM_DONE));
	connections += sides[1].established;
}

int main(int argc, char **argv)
{
	unsigned int count;

	if (argc != 4)
		return 2;
	seed = atoi(argv[1]);
	count = atoi(argv[2]);
	loss = atoi(argv[3]);
	for (; count--; seed++)
		run();
	printf("connected=%lu rejected=%lu refused=%lu disconnected=%lu\n", connections,
	       outcomes[UCM_REJECTED], outcomes[UCM_REFUSED], outcomes[UCM_DISCONNECTED]);
	return 0;
}
