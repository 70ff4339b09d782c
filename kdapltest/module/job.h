/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A session is one open file. Its thread runs the session's own job, and a
 * server adds a job for each client. A job is what fails as a whole: it keeps
 * the first error of its threads, and that error stops the others.
 *
 * Everything runs in kernel threads and may sleep. No wait is longer than
 * KDT_SLICE_MS without a look at kdt_stopped(), so nothing needs waking to stop.
 * A function that returns an error has already given the job its reason.
 */
#ifndef KDT_JOB_H
#define KDT_JOB_H

#include <linux/completion.h>
#include <linux/kfifo.h>
#include <linux/mutex.h>
#include <linux/wait.h>
#include <dat/ext.h>

#include "../common/wire.h"

#define KDT_SLICE_MS		100
#define KDT_QUEUED_RECORDS	32

enum kdt_resource {
	KDT_THREADS,
	KDT_ENDPOINTS,
	KDT_MEMORY,	/* in bytes */
	KDT_RESOURCES,
};

/* What we reckon that the provider and the driver spend on one EP or listener. */
#define KDT_OBJECT_BYTES	(64 * 1024)

struct kdt_job {
	struct kdt_session *session;
	struct kdt_job *parent;
	atomic_t status;		/* enum kdapltest_status; set once */
	char error[KDAPLTEST_TEXT_SIZE];	/* read once its threads have ended */
	u64 held[KDT_RESOURCES];	/* under the budget's lock */
};

struct kdt_thread {
	struct task_struct *task;
	wait_queue_head_t wait;
	bool done;
	void (*run)(struct kdt_thread *thread);
};

struct kdt_adapter {
	char name[DAT_NAME_MAX_LENGTH];
	struct dat_ia *ia;
	struct dat_ia_attr attr;
	struct dat_provider_attr provider;
	struct kdapltest_adapter summary;
	struct completion gone;
};

struct kdt_session {
	struct kdapltest_config config;	/* constant once started */
	struct sockaddr_storage server;
	struct sockaddr_storage source;
	struct net *net;		/* referenced once started */
	struct kdt_job job;
	struct kdt_thread thread;
	struct kdt_adapter adapter;
	atomic64_t progress;
	atomic64_t progress_total;

	struct mutex start_lock;	/* config and thread */
	struct mutex read_lock;		/* the reading end of records */
	struct mutex write_lock;	/* the writing end, and draft */
	wait_queue_head_t wait;		/* for a record, or room for one */
	bool ended;			/* the last record is queued */
	bool closed;			/* nobody will read again */
	struct kdapltest_record draft;
	DECLARE_KFIFO_PTR(records, struct kdapltest_record);
};

/* job.c */
void kdt_job_init(struct kdt_job *job, struct kdt_session *session, struct kdt_job *parent);
__printf(3, 4) void kdt_set_error(struct kdt_job *job, enum kdapltest_status status,
				  const char *format, ...);
int kdt_call(struct kdt_job *job, const char *action, u32 ret);
int kdt_check_cm(struct kdt_job *job);
int kdt_sleep(struct kdt_job *job, unsigned int ms);
int kdt_wait_for(struct kdt_job *job, struct completion *completion);
__printf(5, 6) void kdt_emit_text(struct kdt_job *job, enum kdapltest_record_type type,
				  const void *payload, size_t size, const char *format, ...);
int kdt_thread_start(struct kdt_thread *thread, void (*run)(struct kdt_thread *thread),
		     const char *role);
void kdt_thread_join(struct kdt_thread *thread);

#define kdt_fail_as(job, status, ...)	(kdt_set_error(job, status, __VA_ARGS__), -EIO)
#define kdt_fail(job, ...)		kdt_fail_as(job, KDAPLTEST_FAILED, __VA_ARGS__)
#define kdt_step(job, ...)	kdt_emit_text(job, KDAPLTEST_RECORD_STEP, NULL, 0, __VA_ARGS__)
#define kdt_warn(job, ...)	kdt_emit_text(job, KDAPLTEST_RECORD_WARNING, NULL, 0, __VA_ARGS__)

static inline void kdt_emit(struct kdt_job *job, enum kdapltest_record_type type,
			    const void *payload, size_t size)
{
	kdt_emit_text(job, type, payload, size, "%s", "");
}

static inline bool kdt_stopped(const struct kdt_job *job)
{
	return atomic_read(&job->status) || (job->parent && atomic_read(&job->parent->status));
}

static inline const struct kdapltest_config *kdt_config(const struct kdt_job *job)
{
	return &job->session->config;
}

/* The address that the user chose for this side, or NULL. */
static inline const struct sockaddr *kdt_source(const struct kdt_session *session)
{
	return session->source.ss_family ? (const struct sockaddr *)&session->source : NULL;
}

/* budget.c */
void kdt_budget_init(void);
unsigned int kdt_max_clients(void);
unsigned int kdt_max_grace_seconds(void);
int kdt_charge(struct kdt_job *job, enum kdt_resource resource, u64 amount);
void kdt_refund(struct kdt_job *job, enum kdt_resource resource, u64 amount);
void kdt_refund_all(struct kdt_job *job);

#endif /* KDT_JOB_H */
