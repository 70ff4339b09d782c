/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Every difference between kernels. The build defines HAVE_NAME when the kernel has
 * what scripts/probes/name.c asks about. This header is not installed.
 *
 * Most of these are macros, so that a file need include only the kernel's headers
 * for those that it uses.
 */
#ifndef DAT_COMPAT_H
#define DAT_COMPAT_H

#include <linux/kernel.h>
#include <linux/mutex.h>
#include <dat_probes.h>

#ifdef HAVE_HEX_HEADER
#include <linux/hex.h>
#endif

#ifndef HAVE_MUTEX_GUARD
static inline struct mutex *compat_mutex_enter(struct mutex *mutex)
{
	mutex_lock(mutex);
	return mutex;
}

static inline void compat_mutex_leave(struct mutex **mutex)
{
	mutex_unlock(*mutex);
}

/* Only guard(mutex)(&m). The caller's parentheses complete the initialiser. */
#define guard(kind)							\
	struct kind *__UNIQUE_ID(guard) __maybe_unused			\
		__attribute__((__cleanup__(compat_##kind##_leave))) = compat_##kind##_enter
#endif

#ifdef HAVE_TASK_STATE_RENAMED
#define compat_task_state(task)	READ_ONCE((task)->__state)
#else
#define compat_task_state(task)	READ_ONCE((task)->state)
#endif

#ifndef HAVE_KTHREAD_COMPLETE_AND_EXIT
#define kthread_complete_and_exit	complete_and_exit
#endif

#ifndef HAVE_KMAP_LOCAL
#define kmap_local_page	kmap_atomic
#define kunmap_local	kunmap_atomic
#endif

/* Older kernels lack this name. The numbers are ABI, so none can give it to another driver. */
#define COMPAT_RDMA_DRIVER_ERDMA	(RDMA_DRIVER_SIW + 1)

#ifndef HAVE_HRTIMER_SETUP
#define hrtimer_setup(timer, callback, clock, mode) do {		\
	hrtimer_init(timer, clock, mode);				\
	(timer)->function = (callback);					\
} while (0)
#endif

/*
 * These guard per-CPU data of code that runs with softirqs off. Before they existed,
 * that alone kept others out, even with PREEMPT_RT.
 */
#ifndef HAVE_LOCAL_LOCK_NESTED_BH
#define local_lock_nested_bh(lock)	((void)(lock))
#define local_unlock_nested_bh(lock)	((void)(lock))
#endif

#ifndef HAVE_WQ_PERCPU
#define WQ_PERCPU		0
#endif

#ifndef HAVE_SYSTEM_DFL_WQ
#define system_dfl_wq		system_unbound_wq
#endif

/*
 * For a queue whose work may hog its CPU. Newer kernels notice that by themselves,
 * and there the flag would only wake a second worker for each new item.
 */
#ifdef HAVE_WQ_HOG_DETECTION
#define COMPAT_WQ_MAY_HOG	0
#else
#define COMPAT_WQ_MAY_HOG	WQ_CPU_INTENSIVE
#endif

#ifdef HAVE_IPV6_STUB
#include <net/ipv6_stubs.h>
#define compat_ip6_route(net, flow)	ipv6_stub->ipv6_dst_lookup_flow(net, NULL, flow, NULL)
#else
#define compat_ip6_route(net, flow)	ip6_dst_lookup_flow(net, NULL, flow, NULL)
#endif

/* Calls inet_lookup_established() or __inet6_lookup_established() for TCP. */
#ifndef HAVE_INET_LOOKUP_TAKES_TABLE
#define compat_tcp_lookup(lookup, net, ...)	lookup(net, __VA_ARGS__)
#elif defined(HAVE_TCP_TABLE_PER_NET)
#define compat_tcp_lookup(lookup, net, ...) \
	lookup(net, (net)->ipv4.tcp_death_row.hashinfo, __VA_ARGS__)
#else
#define compat_tcp_lookup(lookup, net, ...)	lookup(net, &tcp_hashinfo, __VA_ARGS__)
#endif

#ifdef HAVE_INET_ANY_TAKES_STORAGE
#define compat_addr_is_any(storage)	inet_addr_is_any(storage)
#else
#define compat_addr_is_any(storage)	inet_addr_is_any((struct sockaddr *)(storage))
#endif

/* The last parameters of a driver's reg_user_mr method. */
#ifdef HAVE_IB_DMA_HANDLE
#define COMPAT_REG_USER_MR_TAIL		struct ib_dmah *dmah, struct ib_udata *udata
#else
#define COMPAT_REG_USER_MR_TAIL		struct ib_udata *udata
#endif

#ifdef HAVE_RXE_NETNS
#define COMPAT_RXE_HAS_NETNS		true
#else
#define COMPAT_RXE_HAS_NETNS		false
#endif

#ifdef HAVE_IB_DEVICE_GET_NETDEV
#define compat_port_netdev(device, num)	ib_device_get_netdev(device, num)
#else
#define compat_port_netdev(device, num) ({				\
	struct net_device *__link;					\
									\
	if ((device)->ops.get_netdev) {					\
		__link = (device)->ops.get_netdev(device, num);		\
	} else {							\
		rcu_read_lock();					\
		__link = rcu_dereference((device)->port_data[num].netdev); \
		if (__link)						\
			dev_hold(__link);				\
		rcu_read_unlock();					\
	}								\
	__link;								\
})
#endif

#ifdef HAVE_BLK_MERGE_FLAG
#define COMPAT_BLK_MQ_F_MERGE		BLK_MQ_F_SHOULD_MERGE
#else
#define COMPAT_BLK_MQ_F_MERGE		0
#endif

#ifdef HAVE_BLK_MAP_TAKES_QUEUE
#define compat_rq_map_sg(rq, sg)	blk_rq_map_sg((rq)->q, rq, sg)
#else
#define compat_rq_map_sg(rq, sg)	blk_rq_map_sg(rq, sg)
#endif

#endif /* DAT_COMPAT_H */

/* This part is for a file that has included <linux/blk-mq.h> by now. */
#if defined(BLK_MQ_H) && defined(HAVE_BLK_DISK_OWNS_QUEUE) && !defined(DAT_COMPAT_BLK)
#define DAT_COMPAT_BLK

/* Allocate a disk that takes flushes and FUA writes. */
static inline struct gendisk *
compat_alloc_cached_disk(struct blk_mq_tag_set *set, struct queue_limits *limits,
			 void *queuedata)
{
	struct gendisk *disk;

#ifdef HAVE_BLK_FEATURES
	limits->features |= BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA;
#endif
#ifdef HAVE_BLK_DISK_LIMITS
	disk = blk_mq_alloc_disk(set, limits, queuedata);
#else
	disk = blk_mq_alloc_disk(set, queuedata);
#endif
	if (IS_ERR(disk))
		return disk;
#ifndef HAVE_BLK_DISK_LIMITS
	blk_queue_logical_block_size(disk->queue, limits->logical_block_size);
	blk_queue_max_hw_sectors(disk->queue, limits->max_hw_sectors);
	blk_queue_max_segments(disk->queue, limits->max_segments);
	blk_queue_virt_boundary(disk->queue, limits->virt_boundary_mask);
	blk_queue_max_discard_sectors(disk->queue, limits->max_hw_discard_sectors);
	disk->queue->limits.discard_granularity = limits->discard_granularity;
#endif
#ifndef HAVE_BLK_FEATURES
	blk_queue_write_cache(disk->queue, true, true);
	blk_queue_flag_set(QUEUE_FLAG_NONROT, disk->queue);
#endif
	return disk;
}
#endif
