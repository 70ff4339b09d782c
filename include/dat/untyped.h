/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Lets each call that returns a handle store it through a DAT_HANDLE *, which C
 * does not convert by itself. <dat/kdat.h> includes this for DAT_UNTYPED_HANDLES.
 */
#ifndef _DAT_UNTYPED_H
#define _DAT_UNTYPED_H

/* These macros would expand in any prototype that came after them. */
#include <dat/ext.h>

/* A pointer of any other type is still checked. */
#define __dat_out(p) _Generic((p), DAT_HANDLE * : (void *)(p), default : (p))

#define dat_ia_open(name, qlen, evd, ia) \
	dat_ia_open(name, qlen, __dat_out(evd), __dat_out(ia))
#define dat_ia_openv(name, qlen, evd, ia, ...) \
	dat_ia_openv(name, qlen, __dat_out(evd), __dat_out(ia), __VA_ARGS__)
#define dat_ia_open_net(net, name, qlen, evd, ia) \
	dat_ia_open_net(net, name, qlen, __dat_out(evd), __dat_out(ia))
#define dat_ia_query(ia, evd, ...) \
	dat_ia_query(ia, __dat_out(evd), __VA_ARGS__)
#define dat_evd_kcreate(ia, qlen, policy, upcall, flags, evd) \
	dat_evd_kcreate(ia, qlen, policy, upcall, flags, __dat_out(evd))
#define dat_evd_kcreate_attr(ia, attr, evd) \
	dat_evd_kcreate_attr(ia, attr, __dat_out(evd))
#define dat_pz_create(ia, pz) \
	dat_pz_create(ia, __dat_out(pz))
#define dat_lmr_kcreate(ia, type, region, length, pz, privileges, optimize, lmr, ...) \
	dat_lmr_kcreate(ia, type, region, length, pz, privileges, optimize, __dat_out(lmr), \
			__VA_ARGS__)
#define dat_rmr_create(pz, rmr) \
	dat_rmr_create(pz, __dat_out(rmr))
#define dat_rmr_create_sized(pz, pages, rmr) \
	dat_rmr_create_sized(pz, pages, __dat_out(rmr))
#define dat_ep_create(ia, pz, recv, request, connect, attr, ep) \
	dat_ep_create(ia, pz, recv, request, connect, attr, __dat_out(ep))
#define dat_ep_create_with_srq(ia, pz, recv, request, connect, srq, attr, ep) \
	dat_ep_create_with_srq(ia, pz, recv, request, connect, srq, attr, __dat_out(ep))
#define dat_psp_create(ia, qual, evd, flags, psp) \
	dat_psp_create(ia, qual, evd, flags, __dat_out(psp))
#define dat_psp_create_any(ia, qual, evd, flags, psp) \
	dat_psp_create_any(ia, qual, evd, flags, __dat_out(psp))
#define dat_psp_create_at(ia, qual, evd, flags, psp, local) \
	dat_psp_create_at(ia, qual, evd, flags, __dat_out(psp), local)
#define dat_rsp_create(ia, qual, ep, evd, rsp) \
	dat_rsp_create(ia, qual, ep, evd, __dat_out(rsp))
#define dat_srq_create(ia, pz, attr, srq) \
	dat_srq_create(ia, pz, attr, __dat_out(srq))

#endif /* _DAT_UNTYPED_H */
