// SPDX-License-Identifier: GPL-2.0-only
/*
 * A conn's read sinks: the MRs that iWARP needs for a read into memory that is
 * not open to the peer. MRs are dear and most connections never read, so a conn
 * starts with one, which is all that progress needs. The first time that a read
 * has to wait for it, the IA's work adds the rest. No post depends on that.
 */
#include <linux/sched/mm.h>

#include "conn.h"

int ibd_sinks_wanted(const struct ibd_ep *ep)
{
	return ibd_ia(&ep->obj)->sinks ? min(ep->attr.max_rdma_read_out, IBD_MAX_SINKS) : 0;
}

/* Returns how many of @count it could get. */
static int ibd_sinks_alloc(struct ibd_pz *pz, struct ib_mr **mrs, int count)
{
	int i;

	for (i = 0; i < count; i++) {
		mrs[i] = ibd_mr_alloc(pz, ibd_sink_pages(ibd_ia(&pz->obj)));
		if (IS_ERR(mrs[i]))
			break;
	}
	return i;
}

static void ibd_sinks_free(struct ib_mr **mrs, int count)
{
	while (count--)
		ib_dereg_mr(mrs[count]);
}

/* Makes room for @count, and allocates the first. */
u32 ibd_sinks_create(struct ibd_conn *conn, int count)
{
	struct ibd_sender *sender = &conn->sender;

	if (!count)
		return DAT_SUCCESS;
	sender->sinks = kcalloc(count, sizeof(*sender->sinks), GFP_KERNEL);
	if (!sender->sinks)
		return DAT_OUT_OF(MEMORY);
	sender->num_sinks = ibd_sinks_alloc(conn->pz, sender->sinks, 1);
	sender->may_add_sinks = count > 1;
	return sender->num_sinks ? DAT_SUCCESS : DAT_OUT_OF(MEMORY_REGION);
}

/* Once the conn has a reason, or before it has an EP: none is added after that. */
void ibd_sinks_destroy(struct ibd_sender *sender)
{
	ibd_sinks_free(sender->sinks, sender->num_sinks);
	sender->num_sinks = 0;
	kfree(sender->sinks);
	sender->sinks = NULL;
}

/* A read is waiting for a sink. Under ep->lock. */
void ibd_sinks_ask_for_more(struct ibd_conn *conn)
{
	if (!conn->sender.may_add_sinks)
		return;
	conn->sender.may_add_sinks = false;
	WRITE_ONCE(conn->ep->short_of_sinks, true);
	ibd_ia_add_chore(conn->ia, IBD_CHORE_SINKS);
}

/* Returns false unless the conn that asked is still there. Under ep->lock. */
static bool ibd_sinks_add(struct ibd_ep *ep, struct ib_mr **mrs, int count)
{
	struct ibd_sender *sender;

	if (!ep->short_of_sinks || !ibd_ep_is_live(ep))
		return false;
	sender = &ep->conn->sender;
	memcpy(sender->sinks + 1, mrs, count * sizeof(*mrs));
	sender->num_sinks += count;
	/* The first may be in use, so its turn comes last. */
	sender->next_sink = 1;
	ibd_send_run(ep);
	return true;
}

static void ibd_ep_grow_sinks(struct ibd_ep *ep)
{
	struct ib_mr *mrs[IBD_MAX_SINKS - 1];
	int count = ibd_sinks_alloc(ep->pz, mrs, ibd_sinks_wanted(ep) - 1);
	bool added;

	spin_lock_bh(&ep->lock);
	added = count && ibd_sinks_add(ep, mrs, count);
	ep->short_of_sinks = false;
	spin_unlock_bh(&ep->lock);
	if (!added)
		ibd_sinks_free(mrs, count);
}

/* Under ia->mutex, so a conn may end meanwhile but none begins. */
void ibd_sinks_grow(struct ibd_ia *ia)
{
	unsigned int noio = memalloc_noio_save();
	struct ibd_ep *ep;

	ibd_for_each(ep, ia, EP)
		if (READ_ONCE(ep->short_of_sinks))
			ibd_ep_grow_sinks(ep);
	memalloc_noio_restore(noio);
}
