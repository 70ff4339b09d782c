// SPDX-License-Identifier: GPL-2.0-only
/*
 * A client on librdmacm that does what its arguments say, right or wrong. It
 * shares no code with kdapltest. After the server's address come the steps:
 *
 *   connect:PORT[:TEXT]  with TEXT as private data; port 0 is that of the last message
 *   send:LENGTH:HEX      the bytes, padded with zeros
 *   receive              prints "received HEX"
 *   read:LENGTH          from the first region of the last message; prints "read HEX"
 *   hold                 prints "holding", and stays connected until it is killed
 */
#include <err.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <rdma/rdma_verbs.h>

#define SLOTS		4
#define SLOT_SIZE	16384

struct connection {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	unsigned char slots[SLOTS + 1][SLOT_SIZE];	/* the last is for requests */
};

static struct connection *now;
static unsigned char last[SLOT_SIZE];

static uint64_t last_field(int offset, int size)
{
	uint64_t value = 0;

	while (size--)
		value = value << 8 | last[offset + size];
	return value;
}

static void open_connection(const char *server, unsigned long port, const char *text)
{
	struct ibv_qp_init_attr attr = { .cap = { 1, SLOTS, 1, 1 }, .sq_sig_all = 1 };
	struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP }, *address;
	struct rdma_conn_param param = {
		.private_data = text, .private_data_len = text ? strlen(text) : 0,
		.responder_resources = 4, .initiator_depth = 4,
		.retry_count = 7, .rnr_retry_count = 7,
	};
	char service[24];

	snprintf(service, sizeof(service), "%lu", port ?: (unsigned long)last_field(8, 4));
	now = calloc(1, sizeof(*now));
	if (!now || rdma_getaddrinfo(server, service, &hints, &address) ||
	    rdma_create_ep(&now->id, address, NULL, &attr))
		err(1, "cannot make an endpoint");
	now->mr = rdma_reg_write(now->id, now->slots, sizeof(now->slots));
	for (int i = 0; i < SLOTS; i++)
		if (!now->mr ||
		    rdma_post_recv(now->id, now->slots[i], now->slots[i], SLOT_SIZE, now->mr))
			err(1, "cannot post a receive");
	if (rdma_connect(now->id, &param))
		err(1, "cannot connect");
}

static void print_bytes(const char *label, const unsigned char *bytes, size_t length)
{
	printf("%s ", label);
	while (length--)
		printf("%02x", *bytes++);
	putchar('\n');
}

/*
 * A server may disconnect as soon as it has a message, and before it has acknowledged
 * it. rxe would then send it again for ever, so the disconnect ends the wait too.
 */
static void await_request(int post_failed)
{
	struct pollfd disconnect = { now->id->channel->fd, POLLIN };
	struct ibv_wc done = {};

	while (!post_failed && !ibv_poll_cq(now->id->send_cq, 1, &done) && !poll(&disconnect, 1, 1))
		;
	if (post_failed || done.status)
		errx(1, "a request failed");
}

static void send_message(size_t length, const char *hex)
{
	unsigned char *data = memset(now->slots[SLOTS], 0, SLOT_SIZE);

	for (size_t i = 0; hex && hex[2 * i]; i++) {
		char digits[] = { hex[2 * i], hex[2 * i + 1], '\0' };

		data[i] = strtoul(digits, NULL, 16);
	}
	await_request(rdma_post_send(now->id, NULL, data, length, now->mr, 0));
}

static void receive_message(void)
{
	struct ibv_wc done;

	if (rdma_get_recv_comp(now->id, &done) != 1 || done.status)
		errx(1, "a receive failed");
	memcpy(last, (void *)(uintptr_t)done.wr_id, done.byte_len);
	print_bytes("received", last, done.byte_len);
}

static void read_region(size_t length)
{
	unsigned char *data = memset(now->slots[SLOTS], 0xee, SLOT_SIZE);

	await_request(rdma_post_read(now->id, NULL, data, length, now->mr, 0, last_field(4, 8),
				     last_field(0, 4)));
	print_bytes("read", data, length);
}

int main(int argc, char **argv)
{
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (int i = 2; i < argc; i++) {
		char *rest = argv[i], *step = strsep(&rest, ":");
		unsigned long number = rest ? strtoul(strsep(&rest, ":"), NULL, 10) : 0;

		if (!strcmp(step, "connect")) {
			open_connection(argv[1], number, rest);
		} else if (!strcmp(step, "send")) {
			send_message(number, rest);
		} else if (!strcmp(step, "receive")) {
			receive_message();
		} else if (!strcmp(step, "read")) {
			read_region(number);
		} else if (!strcmp(step, "hold")) {
			puts("holding");
			pause();
		} else {
			errx(2, "there is no step '%s'", step);
		}
	}
	return 0;
}
