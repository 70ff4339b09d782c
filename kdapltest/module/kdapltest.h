/* SPDX-License-Identifier: GPL-2.0-only */
/* What a session runs: its adapter, its route and its tests. */
#ifndef KDT_KDAPLTEST_H
#define KDT_KDAPLTEST_H

#include "job.h"

/* adapter.c */
int kdt_adapter_open(struct kdt_session *session);
int kdt_adapter_choose_named(struct kdt_session *session);
bool kdt_adapter_close(struct kdt_session *session);

/* route.c. @ia_name may be NULL. */
void kdt_address_import(struct sockaddr_storage *to, const struct kdapltest_address *from);
void kdt_address_export(struct kdapltest_address *to, const void *sockaddr);
bool kdt_address_is_loopback(const struct sockaddr_storage *address);
bool kdt_route_needs_jumbo_frames(struct kdt_job *job);
int kdt_route_find(struct kdt_job *job, const char *ia_name, struct dat_route *route);

/* The tests. All but the first two are given the session's IA open. */
void kdt_run_info(struct kdt_job *job);
void kdt_run_route(struct kdt_job *job);
void kdt_run_server(struct kdt_job *job);
void kdt_run_client(struct kdt_job *job);
void kdt_run_limit(struct kdt_job *job);
void kdt_run_function(struct kdt_job *job);

#endif /* KDT_KDAPLTEST_H */
