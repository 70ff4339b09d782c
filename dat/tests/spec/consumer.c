// SPDX-License-Identifier: GPL-2.0-only
/*
 * A consumer as it would have been written to the specification: <dat/kdat.h>,
 * its type names, upcalls, and no extension. It connects to itself, sends a
 * text, reads that back through an RMR, and frees everything.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/completion.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <dat/kdat.h>

#define TEXT		"written to the specification"
#define PART		64
#define PATIENCE	(20 * HZ)

static DAT_NAME_PTR ia_name = "rxe0a";
module_param_named(ia, ia_name, charp, 0444);
MODULE_PARM_DESC(ia, "Name of the IA");

static DAT_IA_HANDLE ia;
static DAT_PZ_HANDLE pz;
static DAT_EVD_HANDLE evd;
static DAT_EP_HANDLE client, server;
static DAT_PSP_HANDLE psp;
static DAT_LMR_HANDLE lmr;
static DAT_RMR_HANDLE rmr;
static DAT_LMR_TRIPLET parts[3];
static DAT_IA_ATTR ia_attr;
static DAT_BOOLEAN failed;
static DECLARE_COMPLETION(happened);

static DAT_RETURN report(IN DAT_RETURN ret, IN const char *step)
{
	const char *major, *minor;

	if (ret != DAT_SUCCESS && dat_strerror(ret, &major, &minor) == DAT_SUCCESS)
		pr_err("%s: %s %s\n", step, major, minor);
	return ret;
}

static void upcall(DAT_PVOID instance_data, const DAT_EVENT *event, DAT_BOOLEAN more)
{
	const DAT_EVENT_DATA *data = &event->event_data;

	switch (event->event_number) {
	case DAT_CONNECTION_REQUEST_EVENT:
		failed |= dat_cr_accept(data->cr_arrival_event_data.cr_handle, server, 0, NULL);
		return;
	case DAT_DTO_COMPLETION_EVENT:
		failed |= data->dto_completion_event_data.status != DAT_DTO_SUCCESS;
		break;
	case DAT_RMR_BIND_COMPLETION_EVENT:
		failed |= data->rmr_completion_event_data.status != DAT_RMR_BIND_SUCCESS;
		break;
	case DAT_CONNECTION_EVENT_ESTABLISHED:
	case DAT_CONNECTION_EVENT_DISCONNECTED:
		break;
	default:
		failed = DAT_TRUE;
	}
	complete(instance_data);
}

static DAT_RETURN await(IN DAT_COUNT events)
{
	while (events-- && !failed)
		if (!wait_for_completion_timeout(&happened, PATIENCE))
			return DAT_ERROR(DAT_TIMEOUT_EXPIRED, DAT_NO_SUBTYPE);
	return failed ? DAT_ERROR(DAT_ABORT, DAT_NO_SUBTYPE) : DAT_SUCCESS;
}

static DAT_RETURN register_parts(IN DAT_PVOID memory)
{
	DAT_REGION_DESCRIPTION region = { .for_va = memory };
	DAT_LMR_CONTEXT context;
	DAT_VADDR address;
	DAT_RETURN ret;
	DAT_COUNT i;

	ret = dat_lmr_kcreate(ia, DAT_MEM_TYPE_VIRTUAL, region, ARRAY_SIZE(parts) * PART, pz,
			      DAT_MEM_PRIV_LOCAL_READ_FLAG | DAT_MEM_PRIV_LOCAL_WRITE_FLAG,
			      DAT_MEM_OPTIMIZE_DONT_CARE, &lmr, &context, NULL, NULL, &address);
	for (i = 0; !ret && i < ARRAY_SIZE(parts); i++)
		parts[i] = (DAT_LMR_TRIPLET){ context, 0, address + i * PART, PART };
	return ret;
}

static DAT_RETURN connect(void)
{
	DAT_UPCALL_OBJECT object = { &happened, upcall };
	DAT_CONN_QUAL qual;

	return dat_ia_query(ia, NULL, DAT_IA_FIELD_ALL, &ia_attr, 0, NULL) ?:
	       dat_evd_kcreate(ia, 8, DAT_UPCALL_SINGLE_INSTANCE, &object, DAT_EVD_DEFAULT_FLAG,
			       &evd) ?:
	       dat_ep_create(ia, pz, evd, evd, evd, NULL, &client) ?:
	       dat_ep_create(ia, pz, evd, evd, evd, NULL, &server) ?:
	       dat_psp_create_any(ia, &qual, evd, DAT_PSP_CONSUMER_FLAG, &psp) ?:
	       dat_ep_connect(client, ia_attr.ia_address_ptr, qual, DAT_TIMEOUT_INFINITE, 0, NULL,
			      DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG) ?:
	       await(2);
}

static DAT_RETURN transfer(void)
{
	DAT_RMR_TRIPLET remote = { 0, 0, parts[1].virtual_address, PART };
	DAT_COMPLETION_FLAGS flags = DAT_COMPLETION_DEFAULT_FLAG;
	DAT_DTO_COOKIE cookie = { .as_64 = 0 };

	return dat_ep_post_recv(server, 1, &parts[1], cookie, flags) ?:
	       dat_ep_post_send(client, 1, &parts[0], cookie, flags) ?:
	       await(2) ?:
	       dat_rmr_create(pz, &rmr) ?:
	       dat_rmr_bind(rmr, &parts[1], DAT_MEM_PRIV_REMOTE_READ_FLAG, server, cookie, flags,
			    &remote.rmr_context) ?:
	       await(1) ?:
	       dat_ep_post_rdma_read(client, 1, &parts[2], cookie, &remote, flags) ?:
	       await(1);
}

static DAT_RETURN finish(void)
{
	return dat_ep_disconnect(client, DAT_CLOSE_GRACEFUL_FLAG) ?: await(2) ?:
	       dat_rmr_free(rmr) ?: dat_lmr_free(lmr) ?: dat_ep_free(client) ?:
	       dat_ep_free(server) ?: dat_psp_free(psp) ?: dat_evd_free(evd) ?: dat_pz_free(pz) ?:
	       dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG);
}

static DAT_RETURN run(IN DAT_PVOID memory)
{
	DAT_EVD_HANDLE async_evd = DAT_HANDLE_NULL;
	DAT_RETURN ret = report(dat_ia_open(ia_name, 8, &async_evd, &ia), "open");

	if (ret != DAT_SUCCESS)
		return ret;
	ret = report(dat_pz_create(ia, &pz) ?: register_parts(memory), "register") ?:
	      report(connect(), "connect") ?: report(transfer(), "transfer") ?:
	      report(finish(), "finish");
	if (ret != DAT_SUCCESS)
		dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG);
	return ret;
}

static int __init consumer_init(void)
{
	char *memory = kcalloc(ARRAY_SIZE(parts), PART, GFP_KERNEL);
	DAT_RETURN ret;

	if (!memory)
		return -ENOMEM;
	strscpy(memory, TEXT, PART);
	ret = run(memory);
	if (ret == DAT_SUCCESS)
		pr_info("read back \"%.*s\"\n", PART, memory + 2 * PART);
	kfree(memory);
	return ret == DAT_SUCCESS ? 0 : -EIO;
}
module_init(consumer_init);

static void __exit consumer_exit(void)
{
}
module_exit(consumer_exit);

MODULE_DESCRIPTION("A test consumer that uses only the names of the kDAPL specification");
MODULE_LICENSE("GPL");
