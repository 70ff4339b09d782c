// SPDX-License-Identifier: GPL-2.0-only
/* What every test needs: failing, reporting, waiting and threads. */
#include <linux/kthread.h>
#include <linux/sched/task.h>

#include "job.h"

void kdt_job_init(struct kdt_job *job, struct kdt_session *session, struct kdt_job *parent)
{
	*job = (struct kdt_job){ .session = session, .parent = parent };
}

/* Stops the job. Later errors are mostly effects of the first, and are dropped. */
void kdt_set_error(struct kdt_job *job, enum kdapltest_status status, const char *format, ...)
{
	va_list args;

	if (atomic_cmpxchg(&job->status, KDAPLTEST_PASSED, status) != KDAPLTEST_PASSED)
		return;

	va_start(args, format);
	vsnprintf(job->error, sizeof(job->error), format, args);
	va_end(args);
}

/* Fails the job unless @ret, the result of a DAT call, is success. */
int kdt_call(struct kdt_job *job, const char *action, u32 ret)
{
	const char *type, *subtype;

	if (likely(ret == DAT_SUCCESS))
		return 0;
	if (DAT_GET_SUBTYPE(ret) && dat_strerror(ret, &type, &subtype) == DAT_SUCCESS)
		return kdt_fail(job, "cannot %s: %s %s (%#x)", action, type, subtype, ret);
	return kdt_fail(job, "cannot %s: %s (%#x)", action, dat_return_name(ret), ret);
}

/* Fails the job if its adapter looks well, and yet can make no connection. */
int kdt_check_cm(struct kdt_job *job)
{
	const char *name = job->session->adapter.name;
	enum dat_ia_fault fault;

	if (dat_registry_diagnose(job->session->net, name, &fault) ||
	    fault != DAT_IA_FAULT_MANAGEMENT_QP)
		return 0;
	return kdt_fail(job, "the management QP of %s has failed, so nothing can connect: %s", name,
			"run 'rdma link delete' and 'rdma link add' for rxe, or reload another driver");
}

int kdt_sleep(struct kdt_job *job, unsigned int ms)
{
	while (ms && !kdt_stopped(job)) {
		unsigned int slice = min_t(unsigned int, ms, KDT_SLICE_MS);

		schedule_timeout_idle(msecs_to_jiffies(slice));
		ms -= slice;
	}
	return kdt_stopped(job) ? -ECANCELED : 0;
}

int kdt_wait_for(struct kdt_job *job, struct completion *completion)
{
	while (!wait_for_completion_timeout(completion, msecs_to_jiffies(KDT_SLICE_MS)))
		if (kdt_stopped(job))
			return -ECANCELED;
	return 0;
}

/* Returns with write_lock held and room for a record, unless the file is closed. */
static bool lock_for_record(struct kdt_session *session)
{
	for (;;) {
		wait_event_idle(session->wait,
				!kfifo_is_full(&session->records) || READ_ONCE(session->closed));
		if (READ_ONCE(session->closed))
			return false;

		mutex_lock(&session->write_lock);
		if (!kfifo_is_full(&session->records))
			return true;
		mutex_unlock(&session->write_lock);
	}
}

/*
 * Queues a record. As with a pipe, a reader that pauses holds the writer up, so
 * this is not for upcalls. @payload is a uapi structure, and so has no padding.
 */
void kdt_emit_text(struct kdt_job *job, enum kdapltest_record_type type,
		   const void *payload, size_t size, const char *format, ...)
{
	struct kdt_session *session = job->session;
	struct kdapltest_record *record = &session->draft;
	va_list args;

	if (type == KDAPLTEST_RECORD_STEP && !(session->config.flags & KDAPLTEST_DEBUG))
		return;
	if (!lock_for_record(session))
		return;

	memset(record, 0, sizeof(*record));
	record->type = type;
	if (size)
		memcpy(record->payload, payload, size);
	va_start(args, format);
	vsnprintf(record->text, sizeof(record->text), format, args);
	va_end(args);

	kfifo_in(&session->records, record, 1);
	mutex_unlock(&session->write_lock);
	wake_up_all(&session->wait);
}

static int thread_main(void *data)
{
	struct kdt_thread *thread = data;

	thread->run(thread);
	WRITE_ONCE(thread->done, true);
	wake_up_all(&thread->wait);
	return 0;
}

int kdt_thread_start(struct kdt_thread *thread, void (*run)(struct kdt_thread *thread),
		     const char *role)
{
	struct task_struct *task;

	thread->run = run;
	thread->done = false;
	init_waitqueue_head(&thread->wait);
	task = kthread_create(thread_main, thread, "kdapltest/%s", role);
	if (IS_ERR(task))
		return PTR_ERR(task);

	thread->task = get_task_struct(task);
	wake_up_process(task);
	return 0;
}

/* Waits for a thread, if it was started, to leave the module's code. */
void kdt_thread_join(struct kdt_thread *thread)
{
	if (!thread->task)
		return;

	/* Stopping it any sooner could keep it from running at all. */
	wait_event_idle(thread->wait, READ_ONCE(thread->done));
	kthread_stop(thread->task);
	put_task_struct(thread->task);
	thread->task = NULL;
}
