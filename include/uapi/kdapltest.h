/* SPDX-License-Identifier: GPL-2.0-only WITH Linux-syscall-note */
/*
 * The interface of /dev/kdapltest.
 *
 * One open file is one run of one test. KDAPLTEST_IOC_START starts it, read()
 * returns whole records as they are made, and poll() tells when one is there.
 * The last record is KDAPLTEST_RECORD_END, after which read() returns zero.
 * It runs in the network namespace of the process that starts it.
 * Closing the file stops the test and frees all that it holds.
 *
 * No structure has a pointer or implicit padding, so each is the same for 32-
 * and 64-bit programs. Reserved fields and unknown flags must be zero. Readers
 * skip records of a type that they do not know. Times are in nanoseconds.
 */
#ifndef _UAPI_KDAPLTEST_H
#define _UAPI_KDAPLTEST_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define KDAPLTEST_ABI_VERSION	1

#define KDAPLTEST_NAME_SIZE	256
#define KDAPLTEST_TEXT_SIZE	504
#define KDAPLTEST_MAX_OPS	100

/* The numbers of the first six are dapltest's. */
enum kdapltest_test {
	KDAPLTEST_SERVER	= 0,
	KDAPLTEST_TRANSACTION	= 1,
	KDAPLTEST_PERFORMANCE	= 2,
	KDAPLTEST_LIMIT		= 3,
	KDAPLTEST_QUIT		= 4,
	KDAPLTEST_FUNCTION	= 5,
	KDAPLTEST_INFO		= 6,
	KDAPLTEST_ROUTE		= 7,
	KDAPLTEST_PERFTEST	= 8,
};

enum kdapltest_op_type {
	KDAPLTEST_OP_READ	= 0,
	KDAPLTEST_OP_WRITE	= 1,
	KDAPLTEST_OP_SEND	= 2,
};

#define KDAPLTEST_OP_BY_SERVER	0x1	/* the server posts it */
#define KDAPLTEST_OP_PAIRED	0x2	/* -f */

struct kdapltest_op {
	__u32 type;
	__u32 flags;
	__u32 segment_size;
	__u32 segment_count;
};

/* The last three operations are then the server's, client's and server's sends. */
#define KDAPLTEST_PLAN_VALIDATE	0x1
#define KDAPLTEST_PLAN_POLL	0x2
#define KDAPLTEST_PLAN_RSP	0x4

enum kdapltest_perftest_op {
	KDAPLTEST_PERFTEST_READ		= 0,
	KDAPLTEST_PERFTEST_WRITE	= 1,
	KDAPLTEST_PERFTEST_SEND		= 2,
	KDAPLTEST_PERFTEST_FETCH_ADD	= 3,
	KDAPLTEST_PERFTEST_CMP_SWAP	= 4,
};

#define KDAPLTEST_PERFTEST_LATENCY		0x1	/* and not bandwidth */
#define KDAPLTEST_PERFTEST_BIDIRECTIONAL	0x2
#define KDAPLTEST_PERFTEST_DATAGRAM		0x4
#define KDAPLTEST_PERFTEST_HISTOGRAM		0x8	/* make KDAPLTEST_RECORD_BUCKET records */

/* One of perftest's tests. Its plan has one thread, no operations, and an endpoint for each QP. */
struct kdapltest_perftest {
	__u32 operation;
	__u32 flags;
	__u32 first_size;	/* each further one is twice the last */
	__u32 last_size;
	__u32 duration;		/* seconds for each size; zero to run the plan's iterations */
	__u32 margin;		/* seconds that are not counted, at either end of that */
	__u32 tx_depth;
	__u32 rx_depth;
	__u32 post_list;
	__u32 moderation;	/* one request in so many is signalled; zero for the default */
	__u32 reads;		/* that a QP may have in flight; zero for the default */
};

/* What a client asks of a server. The other tests use only test and endpoints. */
struct kdapltest_plan {
	__u32 test;
	__u32 flags;
	__u32 iterations;
	__u32 threads;
	__u32 endpoints;	/* of each thread; the limit test's sets */
	__u32 pipeline;		/* zero for as deep as the adapter allows */
	__u32 num_ops;
	__u32 reserved;
	union {
		struct kdapltest_op ops[KDAPLTEST_MAX_OPS];
		struct kdapltest_perftest perftest;	/* what lies beyond it must be zero */
	};
};

struct kdapltest_address {
	__u32 ip_version;	/* 4 or 6; zero for no address */
	__u32 scope_id;
	__u8 bytes[16];		/* in network order; IPv4 uses the first four */
};

enum kdapltest_memory {
	KDAPLTEST_MEMORY_VIRTUAL	= 0,
	KDAPLTEST_MEMORY_PHYSICAL	= 1,
	KDAPLTEST_MEMORY_PLATFORM	= 2,
	KDAPLTEST_MEMORY_IA		= 3,
};

enum kdapltest_limit {
	KDAPLTEST_LIMIT_IA		= 0,
	KDAPLTEST_LIMIT_PZ		= 1,
	KDAPLTEST_LIMIT_EVD		= 2,
	KDAPLTEST_LIMIT_EP		= 3,
	KDAPLTEST_LIMIT_RSP		= 4,
	KDAPLTEST_LIMIT_PSP		= 5,
	KDAPLTEST_LIMIT_LMR		= 6,
	KDAPLTEST_LIMIT_RPOST		= 7,
	KDAPLTEST_LIMIT_SIZE_LMR	= 8,
};

enum kdapltest_feature {
	KDAPLTEST_FEATURE_ALL		= 0,
	KDAPLTEST_FEATURE_HWCONN	= 1,
	KDAPLTEST_FEATURE_ENDPOINT	= 2,
	KDAPLTEST_FEATURE_PZ		= 3,
	KDAPLTEST_FEATURE_MEM		= 4,
	KDAPLTEST_FEATURE_CONNMGT	= 5,
	KDAPLTEST_FEATURE_QUERYINFO	= 6,
};

#define KDAPLTEST_DEBUG		0x1	/* make KDAPLTEST_RECORD_STEP records */
#define KDAPLTEST_USE_RMR	0x2
#define KDAPLTEST_USE_SRQ	0x4
#define KDAPLTEST_NEED_ROUTE	0x8	/* connect only if a route leads through the IA */
#define KDAPLTEST_USE_UD_CM	0x10	/* the peer must, too */
#define KDAPLTEST_SERVE_ONCE	0x20	/* a server shows its first client's results, and ends */

/* Which of a path's numbers are set. */
#define KDAPLTEST_PATH_TOS		0x1
#define KDAPLTEST_PATH_ACK_TIMEOUT	0x2
#define KDAPLTEST_PATH_RETRY_COUNT	0x4
#define KDAPLTEST_PATH_RNR_RETRY_COUNT	0x8

/* How this side connects and accepts. All zeros are the defaults. */
struct kdapltest_path {
	struct kdapltest_address source;	/* a server listens only there */
	__u32 options;
	__u8 tos;
	__u8 ack_timeout;
	__u8 retry_count;
	__u8 rnr_retry_count;
};

/* All but the plan is local: the peer never learns of it. */
struct kdapltest_config {
	__u32 version;		/* KDAPLTEST_ABI_VERSION */
	__u32 flags;
	__u32 qualifier;	/* the server's */
	__u32 qos;		/* one DAT_QOS_* value */
	__u32 memory;
	__u32 timeout_seconds;	/* for a silent peer */
	__u32 maximum;		/* of the limit test's objects */
	__u32 feature;		/* of the function test */
	__u32 cases;		/* a bit for each limit or function case; zero for all */
	__u32 corrupt_op;	/* spoil a byte of this operation, counted from 1 */
	__u32 corrupt_offset;
	union {
		__u32 reserved[15];	/* what lies beyond the path must be zero */
		struct kdapltest_path path;
	};
	struct kdapltest_address server;
	char ia_name[KDAPLTEST_NAME_SIZE];	/* empty if the choice is clear */
	struct kdapltest_plan plan;
};

struct kdapltest_progress {
	__u64 done;
	__u64 total;		/* zero if the test has no measure of it */
};

/* Each comment says what the record's text holds, and names its member. */
enum kdapltest_record_type {
	KDAPLTEST_RECORD_END		= 0,	/* why it failed; end */
	KDAPLTEST_RECORD_STEP		= 1,	/* what is being done */
	KDAPLTEST_RECORD_WARNING	= 2,	/* the warning */
	KDAPLTEST_RECORD_ADAPTER	= 3,	/* the IA's name; adapter */
	KDAPLTEST_RECORD_LISTENING	= 4,	/* the IA's name */
	KDAPLTEST_RECORD_CLIENT		= 5,	/* why it was dropped; client */
	KDAPLTEST_RECORD_STARTED	= 6,	/* the server has agreed; no text */
	KDAPLTEST_RECORD_TRANSACTION	= 7,	/* no text; transaction */
	KDAPLTEST_RECORD_PERFORMANCE	= 8,	/* no text; performance */
	KDAPLTEST_RECORD_LIMIT		= 9,	/* what set the limit; limit */
	KDAPLTEST_RECORD_FUNCTION	= 10,	/* what failed; function */
	KDAPLTEST_RECORD_ROUTE		= 11,	/* the IA's name; route */
	KDAPLTEST_RECORD_REACHED	= 12,	/* a step nearer to the server; no text */
	KDAPLTEST_RECORD_PERFTEST	= 13,	/* no text; perftest */
	KDAPLTEST_RECORD_BUCKET		= 14,	/* no text; bucket, of the next result */
};

enum kdapltest_status {
	KDAPLTEST_PASSED	= 0,
	KDAPLTEST_FAILED	= 1,
	KDAPLTEST_UNREACHED	= 2,	/* another address of the server may do */
	KDAPLTEST_MISUSED	= 3,	/* the configuration is wrong */
	KDAPLTEST_CORRUPTED	= 4,	/* validation found wrong data */
};

struct kdapltest_end {
	__u32 status;
};

enum kdapltest_transport {
	KDAPLTEST_INFINIBAND	= 0,
	KDAPLTEST_ROCE		= 1,
	KDAPLTEST_IWARP		= 2,
};

enum kdapltest_adapter_state {
	KDAPLTEST_ADAPTER_UP		= 0,	/* only then are the limits known */
	KDAPLTEST_ADAPTER_LINK_DOWN	= 1,
	KDAPLTEST_ADAPTER_NO_ADDRESS	= 2,
	KDAPLTEST_ADAPTER_UNUSABLE	= 3,
	KDAPLTEST_ADAPTER_INIT_NET_ONLY	= 4,	/* and the caller is in another namespace */
	KDAPLTEST_ADAPTER_NO_CM		= 5,	/* its management QP has failed */
	KDAPLTEST_ADAPTER_NO_SM		= 6,	/* InfiniBand, with a link and no subnet manager */
};

#define KDAPLTEST_MAX_ADDRESSES	8

struct kdapltest_adapter {
	__u32 transport;
	__u32 state;
	__u32 num_addresses;	/* may be more than fit */
	__u32 max_private_data;
	__u64 max_eps;
	__u64 max_dto_per_ep;
	__u64 max_segments;
	__u64 max_reads_in;
	__u64 max_reads_out;
	__u64 max_evds;
	__u64 max_evd_qlen;
	__u64 max_pzs;
	__u64 max_lmrs;
	__u64 max_rmrs;
	__u64 max_srqs;
	__u64 max_lmr_size;
	__u64 max_message_size;
	__u64 max_rdma_size;
	char vendor[64];
	struct kdapltest_address addresses[KDAPLTEST_MAX_ADDRESSES];
};

struct kdapltest_client {
	__u32 test;		/* KDAPLTEST_SERVER if it never said */
	__u32 status;
	struct kdapltest_address address;
};

struct kdapltest_transaction {
	__u64 elapsed;		/* of the slowest thread */
	__u64 operations;
	__u64 bytes_sent;
	__u64 bytes_received;
	__u64 bytes_read;	/* by either side */
	__u64 bytes_written;	/* by either side */
};

/* The times are those of the calls during which the thread kept its CPU. */
struct kdapltest_timing {
	__u64 count;
	__u64 switched;		/* the other calls */
	__u64 total;
	__u64 min;
	__u64 max;
};

struct kdapltest_performance {
	__u32 pipeline;
	__u32 cpus;
	__u64 elapsed;		/* of the throughput phase */
	__u64 cpu_busy;		/* of all CPUs together, in that phase */
	struct kdapltest_timing post;
	struct kdapltest_timing reap;
	struct kdapltest_timing latency;	/* of every operation */
	__u64 latency_p50;
	__u64 latency_p99;
	__u64 latency_p999;
};

/* Of one size. A server has it from its client, and has checked none of it. */
struct kdapltest_perftest_result {
	__u64 operation;	/* these three are the plan's */
	__u64 flags;
	__u64 duration;
	__u64 size;
	__u64 messages;		/* on all QPs, in one direction */
	__u64 elapsed;
	__u64 server_elapsed;	/* zero unless both directions were run */
	__u64 peak_messages;
	__u64 peak;		/* the least time that so many took, or zero */
	__u64 server_peak;
	__u64 latency_count;
	__u64 latency_sum;
	__u64 latency_squares;	/* their sum, which stops at the largest number */
	__u64 latency_min;
	__u64 latency_max;
	__u64 latency_p50;
	__u64 latency_p99;
	__u64 latency_p999;
};

struct kdapltest_bucket {
	__u64 latency;		/* to within 0.4 % */
	__u64 count;
};

struct kdapltest_limit_result {
	__u32 limit;
	__u32 reached;		/* zero if the test stopped at its own maximum */
	__u64 value;
	__u64 total;		/* KDAPLTEST_LIMIT_RPOST: on all EPs */
};

enum kdapltest_verdict {
	KDAPLTEST_VERDICT_PASS		= 0,
	KDAPLTEST_VERDICT_FAIL		= 1,
	KDAPLTEST_VERDICT_UNSUPPORTED	= 2,
};

struct kdapltest_function_result {
	__u32 feature;
	__u32 number;
	__u32 verdict;
	char title[100];
};

struct kdapltest_route {
	struct kdapltest_address source;
	struct kdapltest_address destination;
	__u32 transport;
	__u32 port;
	__u32 mtu;
	__u8 sgid[16];
	__u8 dgid[16];
	__u16 slid;
	__u16 dlid;
	__u16 pkey;
	__u16 sl;
};

/* All of a ROUTE record. */
struct kdapltest_path_record {
	struct kdapltest_route route;
	__u32 rate;	/* InfiniBand's code for it, or 0 */
};

/* Text ends in a NUL, and every byte that a record does not use is zero. */
struct kdapltest_record {
	__u32 type;
	__u32 reserved;
	char text[KDAPLTEST_TEXT_SIZE];
	union {
		struct kdapltest_end end;
		struct kdapltest_adapter adapter;
		struct kdapltest_client client;
		struct kdapltest_transaction transaction;
		struct kdapltest_performance performance;
		struct kdapltest_limit_result limit;
		struct kdapltest_function_result function;
		struct kdapltest_route route;
		struct kdapltest_path_record path_record;
		struct kdapltest_perftest_result perftest;
		struct kdapltest_bucket bucket;
		__u8 payload[512];
	};
};

#define KDAPLTEST_IOC_MAGIC	0xda

/* EPROTO for another version, EINVAL for a bad field, EBUSY the second time. */
#define KDAPLTEST_IOC_START	_IOW(KDAPLTEST_IOC_MAGIC, 1, struct kdapltest_config)
#define KDAPLTEST_IOC_PROGRESS	_IOR(KDAPLTEST_IOC_MAGIC, 2, struct kdapltest_progress)

#endif /* _UAPI_KDAPLTEST_H */
