// SPDX-License-Identifier: GPL-2.0-only
/* Calls on service points and connection requests. */
#include "core.h"

static u32 dat_psp_listen(const char *call, struct dat_ia *ia,
			  struct dat_listen *listen, bool has_qual,
			  struct dat_psp **psp)
{
	u32 bad = dat_need(has_qual, 2) ?:
		  dat_need(listen->flags == DAT_PSP_CONSUMER_FLAG ||
			   listen->flags == DAT_PSP_PROVIDER_FLAG, 4) ?:
		  dat_need(psp, 5);
	u32 ret = dat_call(IA, ia, bad, psp_create, listen, psp);

	if (dat_debug)
		dat_log(call, ret, ia,
			", qualifier %llu, evd %#lx, flags %#x, psp %#lx",
			listen->conn_qual, dat_id(listen->evd), listen->flags,
			dat_new_id(ret, psp));
	return ret;
}

u32 dat_psp_create(struct dat_ia *ia, u64 conn_qual, struct dat_evd *evd,
		   enum dat_psp_flags flags, struct dat_psp **psp)
{
	struct dat_listen listen = { conn_qual, NULL, evd, flags };

	return dat_psp_listen(__func__, ia, &listen, conn_qual, psp);
}
EXPORT_SYMBOL_GPL(dat_psp_create);

u32 dat_psp_create_at(struct dat_ia *ia, u64 conn_qual, struct dat_evd *evd,
		      enum dat_psp_flags flags, struct dat_psp **psp,
		      const struct sockaddr *local)
{
	struct dat_listen listen = { conn_qual, local, evd, flags };

	return dat_psp_listen(__func__, ia, &listen, conn_qual, psp);
}
EXPORT_SYMBOL_GPL(dat_psp_create_at);

u32 dat_psp_create_any(struct dat_ia *ia, u64 *conn_qual, struct dat_evd *evd,
		       enum dat_psp_flags flags, struct dat_psp **psp)
{
	struct dat_listen listen = { 0, NULL, evd, flags };
	u32 ret = dat_psp_listen(__func__, ia, &listen, conn_qual, psp);

	if (!ret)
		*conn_qual = listen.conn_qual;
	return ret;
}
EXPORT_SYMBOL_GPL(dat_psp_create_any);

static bool dat_psp_attr_is_valid(const struct dat_psp_attr *attr)
{
	if (attr->service_type == DAT_IB_SERVICE_TYPE_UD)
		return attr->cm == DAT_CM_UD && attr->flags == DAT_PSP_CONSUMER_FLAG;
	return attr->service_type == DAT_SERVICE_TYPE_RC && dat_cm_is_known(attr->cm) &&
	       (attr->flags == DAT_PSP_CONSUMER_FLAG || attr->flags == DAT_PSP_PROVIDER_FLAG);
}

u32 dat_psp_create_attr(struct dat_ia *ia, const struct dat_psp_attr *attr, struct dat_psp **psp)
{
	u32 bad = dat_need(attr && dat_psp_attr_is_valid(attr), 2) ?: dat_need(psp, 3);
	u32 ret = dat_call_ext(IA, ia, bad, psp_create_attr, attr, psp);

	return dat_trace(ret, ia, ", qualifier %llu, psp %#lx", attr ? attr->conn_qual : 0,
			 dat_new_id(ret, psp));
}
EXPORT_SYMBOL_GPL(dat_psp_create_attr);

u32 dat_psp_query(struct dat_psp *psp, u32 mask, struct dat_psp_param *param)
{
	u32 bad = dat_check_query(mask, DAT_PSP_FIELD_ALL, param);

	return dat_trace0(dat_call_rcu(PSP, psp, bad, psp_query, param), psp);
}
EXPORT_SYMBOL_GPL(dat_psp_query);

u32 dat_psp_free(struct dat_psp *psp)
{
	return dat_trace0(dat_call(PSP, psp, 0, sp_free), psp);
}
EXPORT_SYMBOL_GPL(dat_psp_free);

u32 dat_rsp_create(struct dat_ia *ia, u64 conn_qual, struct dat_ep *ep,
		   struct dat_evd *evd, struct dat_rsp **rsp)
{
	struct dat_listen listen = { .conn_qual = conn_qual, .evd = evd };
	u32 bad = dat_need(conn_qual, 2) ?: dat_need(rsp, 5);
	u32 ret = dat_call(IA, ia, bad, rsp_create, &listen, ep, rsp);

	return dat_trace(ret, ia, ", qualifier %llu, ep %#lx, evd %#lx, rsp %#lx",
			 conn_qual, dat_id(ep), dat_id(evd),
			 dat_new_id(ret, rsp));
}
EXPORT_SYMBOL_GPL(dat_rsp_create);

u32 dat_rsp_query(struct dat_rsp *rsp, u32 mask, struct dat_rsp_param *param)
{
	u32 bad = dat_check_query(mask, DAT_RSP_FIELD_ALL, param);

	return dat_trace0(dat_call_rcu(RSP, rsp, bad, rsp_query, param), rsp);
}
EXPORT_SYMBOL_GPL(dat_rsp_query);

u32 dat_rsp_free(struct dat_rsp *rsp)
{
	return dat_trace0(dat_call(RSP, rsp, 0, sp_free), rsp);
}
EXPORT_SYMBOL_GPL(dat_rsp_free);

u32 dat_cr_query(struct dat_cr *cr, u32 mask, struct dat_cr_param *param)
{
	u32 bad = dat_check_query(mask, DAT_CR_FIELD_ALL, param);

	return dat_trace0(dat_call_rcu(CR, cr, bad, cr_query, param), cr);
}
EXPORT_SYMBOL_GPL(dat_cr_query);

u32 dat_cr_get_addresses(struct dat_cr *cr, struct sockaddr_storage *local,
			 struct sockaddr_storage *remote)
{
	return dat_trace0(dat_call_ext_rcu(CR, cr, 0, get_addresses, local, remote), cr);
}
EXPORT_SYMBOL_GPL(dat_cr_get_addresses);

u32 dat_cr_accept(struct dat_cr *cr, struct dat_ep *ep, int private_size,
		  const void *private_data)
{
	u32 bad = dat_check_private(private_size, private_data, 3);
	u32 ret = dat_call(CR, cr, bad, cr_accept, ep, private_size,
			   private_data);

	return dat_trace(ret, cr, ", ep %#lx, private %d", dat_id(ep),
			 private_size);
}
EXPORT_SYMBOL_GPL(dat_cr_accept);

u32 dat_cr_reject(struct dat_cr *cr)
{
	return dat_trace0(dat_call(CR, cr, 0, cr_reject, 0, NULL), cr);
}
EXPORT_SYMBOL_GPL(dat_cr_reject);

u32 dat_cr_reject_with_data(struct dat_cr *cr, int private_size,
			    const void *private_data)
{
	u32 bad = dat_check_private(private_size, private_data, 2);
	u32 ret = dat_call(CR, cr, bad, cr_reject, private_size, private_data);

	return dat_trace(ret, cr, ", private %d", private_size);
}
EXPORT_SYMBOL_GPL(dat_cr_reject_with_data);

u32 dat_cr_handoff(struct dat_cr *cr, u64 conn_qual)
{
	return dat_trace(dat_call(CR, cr, 0, cr_handoff, conn_qual), cr,
			 ", qualifier %llu", conn_qual);
}
EXPORT_SYMBOL_GPL(dat_cr_handoff);
