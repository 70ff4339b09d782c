/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The specification's type names, for code written to kDAPL 1.2. They are only
 * other names for the types of <dat/dat.h>, so the two spellings mix freely.
 *
 * Code that keeps one kind of handle in a variable of another defines
 * DAT_UNTYPED_HANDLES first. Every handle type is then a DAT_HANDLE, and a wrong
 * one is found by the call instead of by the compiler.
 */
#ifndef _DAT_KDAT_H
#define _DAT_KDAT_H

#include <linux/in.h>
#include <linux/in6.h>
#include <dat/dat.h>

#define IN
#define OUT
#define INOUT

#define DAT_FALSE	false
#define DAT_TRUE	true
#define DAT_AF_INET	AF_INET
#define DAT_AF_INET6	AF_INET6

typedef bool DAT_BOOLEAN;
typedef int DAT_COUNT;
typedef u32 DAT_UINT32;
typedef u32 DAT_RETURN;
typedef u32 DAT_TIMEOUT;
typedef u32 DAT_LMR_CONTEXT;
typedef u32 DAT_RMR_CONTEXT;
typedef u64 DAT_UINT64;
typedef u64 DAT_VLEN;
typedef u64 DAT_VADDR;
typedef u64 DAT_PADDR;
typedef u64 DAT_CONN_QUAL;
typedef u64 DAT_PORT_QUAL;
typedef unsigned long long DAT_UVERYLONG;
typedef void *DAT_PVOID;
typedef char *DAT_NAME_PTR;
typedef struct sockaddr DAT_SOCK_ADDR;
typedef struct sockaddr_in6 DAT_SOCK_ADDR6;
typedef struct sockaddr *DAT_IA_ADDRESS_PTR;

typedef void *DAT_HANDLE;

#ifdef DAT_UNTYPED_HANDLES
typedef DAT_HANDLE DAT_CR_HANDLE, DAT_EP_HANDLE, DAT_EVD_HANDLE, DAT_IA_HANDLE,
	DAT_LMR_HANDLE, DAT_PSP_HANDLE, DAT_PZ_HANDLE, DAT_RMR_HANDLE,
	DAT_RSP_HANDLE, DAT_SRQ_HANDLE;
#include <dat/untyped.h>
#else
typedef struct dat_cr *DAT_CR_HANDLE;
typedef struct dat_ep *DAT_EP_HANDLE;
typedef struct dat_evd *DAT_EVD_HANDLE;
typedef struct dat_ia *DAT_IA_HANDLE;
typedef struct dat_lmr *DAT_LMR_HANDLE;
typedef struct dat_psp *DAT_PSP_HANDLE;
typedef struct dat_pz *DAT_PZ_HANDLE;
typedef struct dat_rmr *DAT_RMR_HANDLE;
typedef struct dat_rsp *DAT_RSP_HANDLE;
typedef struct dat_srq *DAT_SRQ_HANDLE;
#endif

/* The bits of these masks are macros, so each enum only needs to hold them all. */
enum dat_cr_param_mask { __DAT_CR_FIELDS = DAT_CR_FIELD_ALL };
enum dat_evd_param_mask { __DAT_EVD_FIELDS = DAT_EVD_FIELD_ALL };
enum dat_lmr_param_mask { __DAT_LMR_FIELDS = DAT_LMR_FIELD_ALL };
enum dat_psp_param_mask { __DAT_PSP_FIELDS = DAT_PSP_FIELD_ALL };
enum dat_pz_param_mask { __DAT_PZ_FIELDS = DAT_PZ_FIELD_ALL };
enum dat_rmr_param_mask { __DAT_RMR_FIELDS = DAT_RMR_FIELD_ALL };
enum dat_rsp_param_mask { __DAT_RSP_FIELDS = DAT_RSP_FIELD_ALL };
enum dat_srq_param_mask { __DAT_SRQ_FIELDS = DAT_SRQ_FIELD_ALL };

typedef u32 DAT_CR_PARAM_MASK;
typedef u32 DAT_EVD_PARAM_MASK;
typedef u32 DAT_LMR_PARAM_MASK;
typedef u32 DAT_PSP_PARAM_MASK;
typedef u32 DAT_PZ_PARAM_MASK;
typedef u32 DAT_RMR_PARAM_MASK;
typedef u32 DAT_RSP_PARAM_MASK;
typedef u32 DAT_SRQ_PARAM_MASK;
typedef u64 DAT_EP_PARAM_MASK;
typedef u64 DAT_IA_ATTR_MASK;
typedef u64 DAT_PROVIDER_ATTR_MASK;

typedef enum dat_async_error_reason DAT_IA_ASYNC_ERROR_REASON;
typedef enum dat_async_error_reason DAT_EP_ASYNC_ERROR_REASON;
typedef enum dat_async_error_reason DAT_EVD_ASYNC_ERROR_REASON;
typedef enum dat_async_error_reason DAT_SRQ_ASYNC_ERROR_REASON;
typedef enum dat_async_error_reason DAT_LMR_ASYNC_ERROR_REASON;
typedef enum dat_async_error_reason DAT_RMR_ASYNC_ERROR_REASON;
typedef enum dat_async_error_reason DAT_PZ_ASYNC_ERROR_REASON;

typedef enum dat_close_flags DAT_CLOSE_FLAGS;
typedef enum dat_completion_flags DAT_COMPLETION_FLAGS;
typedef enum dat_connect_flags DAT_CONNECT_FLAGS;
typedef enum dat_dto_completion_status DAT_DTO_COMPLETION_STATUS;
typedef enum dat_ep_creator_for_psp DAT_EP_CREATOR_FOR_PSP;
typedef enum dat_ep_state DAT_EP_STATE;
typedef enum dat_evd_flags DAT_EVD_FLAGS;
typedef enum dat_event_number DAT_EVENT_NUMBER;
typedef enum dat_handle_type DAT_HANDLE_TYPE;
typedef enum dat_iov_ownership DAT_IOV_OWNERSHIP;
typedef enum dat_mem_optimize_flags DAT_MEM_OPTIMIZE_FLAGS;
typedef enum dat_mem_priv_flags DAT_MEM_PRIV_FLAGS;
typedef enum dat_mem_type DAT_MEM_TYPE;
typedef enum dat_psp_flags DAT_PSP_FLAGS;
typedef enum dat_qos DAT_QOS;
typedef enum dat_return_subtype DAT_RETURN_SUBTYPE;
typedef enum dat_return_type DAT_RETURN_TYPE;
typedef enum dat_service_type DAT_SERVICE_TYPE;
typedef enum dat_srq_state DAT_SRQ_STATE;
typedef enum dat_upcall_policy DAT_UPCALL_POLICY;

typedef union dat_context DAT_CONTEXT;
typedef union dat_event_data DAT_EVENT_DATA;
typedef union dat_region_description DAT_REGION_DESCRIPTION;
typedef union dat_sp_handle DAT_SP_HANDLE;

typedef struct dat_asynch_error_event_data DAT_ASYNCH_ERROR_EVENT_DATA;
typedef struct dat_connection_event_data DAT_CONNECTION_EVENT_DATA;
typedef struct dat_cr_arrival_event_data DAT_CR_ARRIVAL_EVENT_DATA;
typedef struct dat_cr_param DAT_CR_PARAM;
typedef struct dat_dto_completion_event_data DAT_DTO_COMPLETION_EVENT_DATA;
typedef struct dat_ep_attr DAT_EP_ATTR;
typedef struct dat_ep_param DAT_EP_PARAM;
typedef struct dat_evd_param DAT_EVD_PARAM;
typedef struct dat_event DAT_EVENT;
typedef struct dat_ia_attr DAT_IA_ATTR;
typedef struct dat_lmr_param DAT_LMR_PARAM;
typedef struct dat_lmr_triplet DAT_LMR_TRIPLET;
typedef struct dat_named_attr DAT_NAMED_ATTR;
typedef struct dat_provider_attr DAT_PROVIDER_ATTR;
typedef struct dat_provider_info DAT_PROVIDER_INFO;
typedef struct dat_psp_param DAT_PSP_PARAM;
typedef struct dat_pz_param DAT_PZ_PARAM;
typedef struct dat_rmr_bind_completion_event_data
	DAT_RMR_BIND_COMPLETION_EVENT_DATA;
typedef struct dat_rmr_param DAT_RMR_PARAM;
typedef struct dat_rmr_triplet DAT_RMR_TRIPLET;
typedef struct dat_rsp_param DAT_RSP_PARAM;
typedef struct dat_software_event_data DAT_SOFTWARE_EVENT_DATA;
typedef struct dat_srq_attr DAT_SRQ_ATTR;
typedef struct dat_srq_param DAT_SRQ_PARAM;
typedef struct dat_upcall_object DAT_UPCALL_OBJECT;

typedef union dat_context DAT_DTO_COOKIE;
typedef union dat_context DAT_RMR_COOKIE;
typedef enum dat_mem_optimize_flags DAT_MEM_OPT;
typedef enum dat_dto_completion_status DAT_RMR_BIND_COMPLETION_STATUS;

typedef void (*DAT_UPCALL_FUNC)(DAT_PVOID instance_data, const DAT_EVENT *event,
				DAT_BOOLEAN more_events);

#endif /* _DAT_KDAT_H */
