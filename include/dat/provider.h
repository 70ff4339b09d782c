/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What a provider gives dat.ko, and what it gets back. Consumers never include
 * this file.
 *
 * dat.ko turns a call's first handle into an object, checks the context, the
 * masks and the pointers, and calls a method. A method that may sleep runs with
 * a reference on the object. One that may not runs under rcu_read_lock(). Both
 * keep only the memory alive: the method must find out, under a lock of its
 * own, whether another thread has freed the object. The methods of the data
 * path, marked below, run under rcu_read_lock_bh() instead.
 *
 * Documentation/provider.md says what is stable here, and how it may grow.
 */
#ifndef _DAT_PROVIDER_H
#define _DAT_PROVIDER_H

#include <linux/list.h>
#include <linux/rcupdate.h>
#include <linux/refcount.h>
#include <linux/wait.h>
#include <dat/ext.h>
#include <dat/private.h>

#define DAT_BAD_ARG(n)	DAT_ERROR(DAT_INVALID_PARAMETER, DAT_INVALID_ARG##n)
#define DAT_BAD_HANDLE(role) \
	DAT_ERROR(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_##role)
#define DAT_BAD_STATE(why) \
	DAT_ERROR(DAT_INVALID_STATE, DAT_INVALID_STATE_##why)
#define DAT_OUT_OF(what) \
	DAT_ERROR(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_##what)
#define DAT_FAILURE(type)	DAT_ERROR(DAT_##type, DAT_NO_SUBTYPE)

struct dat_ext_ops;
struct dat_ops;
struct dat_provider;

/* What a handle stands for. A provider embeds it, and only reads it. */
struct dat_object {
	void *handle;
	u32 key;	/* the handle in 32 bits, for an lmr_context */
	u32 type;	/* enum dat_handle_type */
	const struct dat_ops *ops;
	struct dat_object *parent;	/* the IA; NULL in an IA */
	struct dat_provider *provider;	/* in an IA */

	/* private: */
	refcount_t refs;
	struct module *owner;		/* in an IA: who opened it */
	union dat_context context;
	const struct dat_ext_ops *ext;	/* never NULL in a DAT object */
};

/* One IA name. The provider sets ops, and ext if it likes, and zeroes the rest. */
struct dat_provider {
	const struct dat_ops *ops;
	struct dat_provider_info info;	/* as last registered */
	const struct dat_ext_ops *ext;

	/* private: */
	struct list_head link;
	atomic_t opens;
};

/* dat_ia_open()'s arguments. */
struct dat_open {
	struct dat_provider *provider;
	struct module *owner;
	int async_min_qlen;
	struct dat_evd **async_evd;
	struct dat_ia **ia;
};

/* An EP's handles, unchecked. Any may be NULL. */
struct dat_ep_links {
	struct dat_pz *pz;
	struct dat_evd *recv_evd;
	struct dat_evd *request_evd;
	struct dat_evd *connect_evd;
	struct dat_srq *srq;
};

/* dat_ep_connect_from()'s arguments. A dup has no addresses and no qualifier. */
struct dat_connect {
	const struct sockaddr *remote;
	const struct sockaddr *local;	/* or NULL */
	u64 conn_qual;
	u32 timeout;
	int private_size;
	const void *private_data;
	enum dat_qos qos;
	enum dat_connect_flags flags;
};

/* dat_psp_create_at()'s arguments. An RSP has only a qualifier and an EVD. */
struct dat_listen {
	u64 conn_qual;	/* zero asks for any, and returns it */
	const struct sockaddr *local;	/* or NULL */
	struct dat_evd *evd;
	enum dat_psp_flags flags;
};

/* Modifiers of dat_request.operation. */
#define DAT_REQUEST_SG		BIT(0)	/* sgl, not iov */
#define DAT_REQUEST_INVALIDATE	BIT(1)	/* a send; word is the key */
#define DAT_REQUEST_IMMEDIATE	BIT(2)	/* an RDMA write; word is the data */

/* Any post to an EP's request queue, but for a bind. */
struct dat_request {
	u16 operation;	/* enum dat_dto_operation */
	u16 modifiers;
	u32 flags;	/* DAT_COMPLETION_* */
	int count;	/* of iov or sgl */
	u32 word;
	union {
		const struct dat_lmr_triplet *iov;
		struct scatterlist *sgl;
	};
	union dat_context cookie;
	const struct dat_rmr_triplet *remote;
	const u64 *operands;	/* add or compare, then swap */
};

/* With neither a segment nor a list, it unbinds. */
struct dat_bind {
	const struct dat_lmr_triplet *segment;
	struct scatterlist *sgl;
	int nents;
	enum dat_mem_priv_flags privileges;
	struct dat_ep *ep;
	union dat_context cookie;
	enum dat_completion_flags flags;
	struct dat_rmr_triplet remote;	/* returned */
};

struct dat_route_query {
	unsigned long deadline;	/* in jiffies */
	wait_queue_head_t wait;	/* woken when cancelled is set */
	bool cancelled;
	struct dat_route route;	/* arrives with the destination */
};

/*
 * A method has the context and the results of the call that it is named for.
 * Where it serves several calls, it numbers a bad argument as the one in its
 * comment does. A query fills in every field.
 *
 * A method may be NULL, and its calls then give DAT_MODEL_NOT_SUPPORTED, unless
 * it is marked as required. No method that a later release adds is required.
 */
struct dat_ops {
	struct module *module;

	/* Required. The last reference is gone: free after a grace period. Never sleeps. */
	void (*release)(struct dat_object *obj);

	/* The next two are required, and run while the name cannot be withdrawn. */
	u32 (*ia_open)(const struct dat_open *open);
	u32 (*ia_status)(struct dat_provider *provider,
			 struct dat_ia_status *status,
			 struct sockaddr_storage *addresses, int max);
	/* Blocks until the answer, the deadline or the cancel. */
	u32 (*route_resolve)(struct dat_route_query *query);

	u32 (*ia_query)(struct dat_object *ia, struct dat_evd **async_evd,
			struct dat_ia_attr *attr,
			struct dat_provider_attr *provider_attr);
	/* Required. */
	u32 (*ia_close)(struct dat_object *ia, enum dat_close_flags flags);
	u32 (*ia_memtype_hint)(struct dat_object *ia, enum dat_mem_type type,
			       u64 wanted, u64 *length, u64 *alignment);
	u32 (*ia_dma_map)(struct dat_object *ia, void *buffer, u64 length,
			  u64 *dma_address);
	u32 (*ia_dma_unmap)(struct dat_object *ia, u64 dma_address);

	/* dat_evd_kcreate() */
	u32 (*evd_create)(struct dat_object *ia,
			  const struct dat_evd_attr *attr,
			  struct dat_evd **evd);
	u32 (*evd_modify_upcall)(struct dat_object *evd,
				 enum dat_upcall_policy policy,
				 const struct dat_upcall_object *upcall);
	/* dat_evd_modify_upcall() with DAT_UPCALL_TEARDOWN; may sleep */
	u32 (*evd_teardown)(struct dat_object *evd,
			    const struct dat_upcall_object *upcall);
	u32 (*evd_query)(struct dat_object *evd, struct dat_evd_param *param);
	u32 (*evd_resize)(struct dat_object *evd, int min_qlen);
	u32 (*evd_post_se)(struct dat_object *evd, void *pointer);
	/* Required with evd_create. Softirqs are off. */
	u32 (*evd_dequeue)(struct dat_object *evd, struct dat_event *events,
			   int max_events, int *num_events);
	u32 (*evd_wait)(struct dat_object *evd, u32 timeout,
			struct dat_event *event);
	u32 (*evd_free)(struct dat_object *evd);

	u32 (*pz_create)(struct dat_object *ia, struct dat_pz **pz);
	u32 (*pz_query)(struct dat_object *pz, struct dat_pz_param *param);
	u32 (*pz_free)(struct dat_object *pz);

	/* param arrives with what was asked for, and returns the rest. */
	u32 (*lmr_create)(struct dat_object *ia, struct dat_lmr_param *param,
			  enum dat_mem_optimize_flags optimize,
			  struct dat_lmr **lmr);
	u32 (*lmr_query)(struct dat_object *lmr, struct dat_lmr_param *param);
	u32 (*lmr_free)(struct dat_object *lmr);
	u32 (*lmr_sync)(struct dat_object *ia,
			const struct dat_lmr_triplet *segments, u64 count,
			bool for_cpu);

	/* dat_rmr_create_sized(); zero pages asks for the default */
	u32 (*rmr_create)(struct dat_object *pz, int max_pages,
			  struct dat_rmr **rmr);
	u32 (*rmr_query)(struct dat_object *rmr, struct dat_rmr_param *param);
	/* dat_rmr_bind(); required with rmr_create */
	u32 (*rmr_bind)(struct dat_object *rmr, struct dat_bind *bind);
	u32 (*rmr_revoke)(struct dat_object *rmr);
	u32 (*rmr_free)(struct dat_object *rmr);

	/* dat_ep_create() */
	u32 (*ep_create)(struct dat_object *ia,
			 const struct dat_ep_links *links,
			 const struct dat_ep_attr *attr, struct dat_ep **ep);
	u32 (*ep_query)(struct dat_object *ep, struct dat_ep_param *param);
	u32 (*ep_modify)(struct dat_object *ep, u64 mask,
			 const struct dat_ep_param *param);
	/* dat_ep_connect_from(), in both */
	u32 (*ep_connect)(struct dat_object *ep,
			  const struct dat_connect *connect);
	u32 (*ep_dup_connect)(struct dat_object *ep, struct dat_ep *dup_ep,
			      const struct dat_connect *connect);
	u32 (*ep_disconnect)(struct dat_object *ep, enum dat_close_flags flags);
	u32 (*ep_reset)(struct dat_object *ep);
	u32 (*ep_get_status)(struct dat_object *ep, enum dat_ep_state *state,
			     bool *recv_idle, bool *request_idle);
	u32 (*ep_recv_query)(struct dat_object *ep, int *count);
	u32 (*ep_set_watermark)(struct dat_object *ep, int soft, int hard);
	u32 (*ep_set_keepalive)(struct dat_object *ep, u32 interval,
				u32 timeout);
	u32 (*ep_free)(struct dat_object *ep);

	/*
	 * dat_ep_post_rdma_write(). The posts check their own pointers. The
	 * three on an EP are required with ep_create, and run with softirqs off.
	 */
	u32 (*post_request)(struct dat_object *ep,
			    const struct dat_request *request);
	/* The same for a send, RDMA write or RDMA read of just one segment. */
	u32 (*post_single)(struct dat_object *ep,
			   enum dat_dto_operation operation,
			   const struct dat_lmr_triplet *iov,
			   union dat_context cookie,
			   const struct dat_rmr_triplet *remote, u32 flags);
	u32 (*post_recv)(struct dat_object *ep, int count,
			 const struct dat_lmr_triplet *iov,
			 union dat_context cookie, u32 flags);
	/* Required with srq_create. */
	u32 (*srq_post_recv)(struct dat_object *srq, int count,
			     const struct dat_lmr_triplet *iov,
			     union dat_context cookie);

	/* dat_psp_create_at() */
	u32 (*psp_create)(struct dat_object *ia, struct dat_listen *listen,
			  struct dat_psp **psp);
	u32 (*psp_query)(struct dat_object *psp, struct dat_psp_param *param);
	u32 (*rsp_create)(struct dat_object *ia, struct dat_listen *listen,
			  struct dat_ep *ep, struct dat_rsp **rsp);
	u32 (*rsp_query)(struct dat_object *rsp, struct dat_rsp_param *param);
	u32 (*sp_free)(struct dat_object *sp);

	u32 (*cr_query)(struct dat_object *cr, struct dat_cr_param *param);
	u32 (*cr_accept)(struct dat_object *cr, struct dat_ep *ep,
			 int private_size, const void *private_data);
	/* dat_cr_reject_with_data() */
	u32 (*cr_reject)(struct dat_object *cr, int private_size,
			 const void *private_data);
	u32 (*cr_handoff)(struct dat_object *cr, u64 conn_qual);

	u32 (*srq_create)(struct dat_object *ia, struct dat_pz *pz,
			  const struct dat_srq_attr *attr,
			  struct dat_srq **srq);
	u32 (*srq_query)(struct dat_object *srq, struct dat_srq_param *param);
	u32 (*srq_resize)(struct dat_object *srq, int max_recv_dtos);
	u32 (*srq_set_lw)(struct dat_object *srq, int low_watermark);
	u32 (*srq_free)(struct dat_object *srq);
};

/*
 * The methods that came after 1.0, under the same rules. Any may be NULL, and later
 * ones go at the end.
 */
struct dat_ext_ops {
	/*
	 * A provider that has these four works in any namespace, and they replace ia_open,
	 * ia_status and route_resolve. One that has none is seen only in init_net.
	 */
	bool (*is_in_net)(struct dat_provider *provider, const struct net *net);
	u32 (*ia_open_net)(const struct dat_open *open, struct net *net);
	u32 (*ia_status_net)(struct dat_provider *provider, struct net *net,
			     struct dat_ia_status *status,
			     struct sockaddr_storage *addresses, int max);
	/* The query arrives with the source and the IA's name, or zeros. */
	u32 (*route_resolve_net)(struct dat_route_query *query, struct net *net);

	/* Asked only of an IA that has a link and an address. */
	enum dat_ia_fault (*ia_diagnose)(struct dat_provider *provider,
					 struct net *net);
	/* Is the calling thread in an upcall? Never sleeps. */
	bool (*in_upcall)(void);

	u32 (*evd_wait_interruptible)(struct dat_object *evd, u32 timeout,
				      struct dat_event *event);
	u32 (*ep_default_attr)(struct dat_object *ia, struct dat_ep_attr *attr);
	u32 (*ep_set_path)(struct dat_object *ep, const struct dat_ep_path *path);
	/* dat.ko fills in the errno, and the text if this leaves it empty. */
	u32 (*ep_query_end)(struct dat_object *ep, struct dat_ep_end *end);
	/* An EP's or a request's. Either pointer may be NULL. */
	u32 (*get_addresses)(struct dat_object *obj, struct sockaddr_storage *local,
			     struct sockaddr_storage *remote);
	u32 (*ep_free_notify)(struct dat_object *ep, dat_free_fn done,
			      void *context);

	/* An IA's or an EP's. */
	u32 (*set_cm)(struct dat_object *obj, enum dat_cm cm);
	u32 (*psp_create_attr)(struct dat_object *ia, const struct dat_psp_attr *attr,
			       struct dat_psp **psp);
	u32 (*ia_ib_address)(struct dat_object *ia, struct dat_ib_address *address);
	u32 (*ep_ib_address)(struct dat_object *ep, struct dat_ib_address *address);
	/* A receive gives the key of the sender's handle, in the event's member of that name. */
	u32 (*ah_create)(struct dat_object *ep, const struct dat_ib_address *address,
			 struct dat_ib_ah **ah);
	u32 (*ah_query)(struct dat_object *ah, struct dat_ib_address *address);
	u32 (*ah_free)(struct dat_object *ep, struct dat_ib_ah *ah);
	/* reply arrives zeroed. */
	u32 (*ud_connect)(struct dat_object *ep, const struct dat_connect *connect,
			  struct dat_ib_ud_reply *reply);
	u32 (*ud_accept)(struct dat_object *cr, struct dat_ep *ep, int private_size,
			 const void *private_data, struct dat_ib_ah **ah);
	/* It checks its own pointers, and runs with softirqs off. */
	u32 (*post_send_ud)(struct dat_object *ep, int count, const struct dat_lmr_triplet *iov,
			    struct dat_ib_ah *ah, union dat_context cookie, u32 flags);

	/* private: */
};

u32 dat_registry_add_provider(struct dat_provider *provider,
			      const struct dat_provider_info *info);
u32 dat_registry_remove_provider(struct dat_provider *provider,
				 const struct dat_provider_info *info);
void dat_registry_withdraw_provider(struct dat_provider *provider);
void dat_registry_provider_changed(struct dat_provider *provider);

u32 dat_object_add_ia(struct dat_object *ia, const struct dat_open *open);
u32 dat_object_add(struct dat_object *obj, enum dat_handle_type type,
		   struct dat_object *ia);
void dat_object_withdraw(struct dat_object *obj);
void dat_object_put(struct dat_object *obj);
struct dat_object *dat_object_find(const void *handle,
				   enum dat_handle_type type);
u32 dat_bad_handle(enum dat_handle_type type);
u32 dat_check_address(const struct sockaddr *address);
u32 dat_wrong_context(const char *call, const char *where);

/**
 * dat_object_get() - take another reference
 * @obj: an object that has one for certain
 *
 * Context: Any context.
 */
static inline void dat_object_get(struct dat_object *obj)
{
	refcount_inc(&obj->refs);
}

/**
 * dat_object_tryget() - take a reference on an object that a lookup found
 * @obj: the object
 *
 * Context: Under the RCU lock of the lookup.
 * Return: false if its last reference has gone.
 */
static inline bool __must_check dat_object_tryget(struct dat_object *obj)
{
	return refcount_inc_not_zero(&obj->refs);
}

/**
 * dat_object_find_lmr() - look up an LMR by its key
 * @lmr_context: any value
 *
 * Context: Under rcu_read_lock() or rcu_read_lock_bh().
 * Return: as dat_object_find().
 */
static inline struct dat_object *dat_object_find_lmr(u32 lmr_context)
{
	struct dat_object *obj = __dat_table_entry(lmr_context);

	if (unlikely(!obj || obj->key != lmr_context ||
		     obj->type != DAT_HANDLE_TYPE_LMR))
		return NULL;
	return obj;
}

#endif /* _DAT_PROVIDER_H */
