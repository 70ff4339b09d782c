// SPDX-License-Identifier: GPL-2.0-only
/* One file for each IA name, with the objects of all its opens. It is not an ABI. */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "debugfs.h"
#include "ep/sp.h"

static struct dentry *ibd_debugfs_dir;

static void ibd_show_evd(struct seq_file *m, struct ibd_evd *evd)
{
	unsigned int queued = 0, cqs = 0;
	struct list_head *pos;

	ibd_evd_lock(evd);
	list_for_each(pos, &evd->events)
		queued++;
	list_for_each(pos, &evd->cqs)
		cqs++;
	seq_printf(m, "  evd %#lx: flags %#x, upcalls %s, queued %u, qlen %d, overflows %lu, cqs %u\n",
		   ibd_id(&evd->obj), evd->flags,
		   !evd->upcalls ? "off" : evd->softirq ? "softirq" : "process",
		   queued, evd->qlen, evd->overflows, cqs);
	ibd_evd_unlock(evd);
}

static void ibd_show_queue(struct seq_file *m, const char *name, struct ibd_queue *queue)
{
	ibd_evd_lock(queue->evd);
	seq_printf(m, "    %s: evd %#lx, used %u of %u, unfinished %u, completed %lu, bytes %llu\n",
		   name, queue->no_events ? 0 : ibd_id(&queue->evd->obj),
		   queue->tail - queue->head, queue->depth, queue->tail - queue->done,
		   queue->completions, queue->bytes);
	ibd_evd_unlock(queue->evd);
}

static void ibd_show_ep(struct seq_file *m, struct ibd_ep *ep)
{
	const char *error = READ_ONCE(ep->queues.first_error);

	ibd_ep_lock(ep);
	seq_printf(m, "  ep %#lx: %s", ibd_id(&ep->obj), dat_ep_state_name(ep->state));
	if (ep->remote.sa.sa_family)
		seq_printf(m, ", local %pISc port %llu, remote %pISc port %llu",
			   &ep->local, ep->local_qual, &ep->remote, ep->remote_qual);
	if (ep->srq)
		seq_printf(m, ", srq %#lx", ibd_id(&ep->srq->obj));
	seq_putc(m, '\n');
	ibd_show_queue(m, "requests", &ep->queues.send);
	ibd_show_queue(m, "receives", &ep->queues.recv);
	ibd_ep_unlock(ep);
	if (error)
		seq_printf(m, "    first error: %s\n", error);
}

static void ibd_show_srq(struct seq_file *m, struct ibd_srq *srq)
{
	struct dat_srq_param param;

	ibd_srq_query(&srq->obj.dat, &param);
	seq_printf(m, "  srq %#lx: available %d, used %d of %d, low watermark %d\n",
		   ibd_id(&srq->obj), param.available_dto_count, param.outstanding_dto_count,
		   param.max_recv_dtos, param.low_watermark);
}

static void ibd_show_sp(struct seq_file *m, const char *kind, struct ibd_sp *sp)
{
	seq_printf(m, "  %s %#lx: qualifier %llu, evd %#lx, %s\n", kind, ibd_id(&sp->obj),
		   sp->conn_qual, ibd_id(&sp->evd->obj),
		   list_empty(&sp->listeners) ? "not listening" : "listening");
}

static void ibd_show_ia(struct seq_file *m, struct ibd_ia *ia)
{
	const int *counts = ia->counts;
	struct ibd_evd *evd;
	struct ibd_srq *srq;
	struct ibd_ep *ep;
	struct ibd_sp *sp;

	guard(mutex)(&ia->mutex);
	if (ia->obj.dead)
		return;
	seq_printf(m, "ia %#lx: opened by %s, pzs %d, lmrs %d, rmrs %d, requests %d\n",
		   ibd_id(&ia->obj), ia->owner, counts[DAT_HANDLE_TYPE_PZ],
		   counts[DAT_HANDLE_TYPE_LMR], counts[DAT_HANDLE_TYPE_RMR],
		   counts[DAT_HANDLE_TYPE_CR]);
	if (ia->net && !net_eq(ia->net, &init_net))
		seq_printf(m, "  namespace net:[%u]\n", ia->net->ns.inum);
	ibd_for_each(evd, ia, EVD)
		if (evd != ia->hidden)
			ibd_show_evd(m, evd);
	ibd_for_each(sp, ia, PSP)
		ibd_show_sp(m, "psp", sp);
	ibd_for_each(sp, ia, RSP)
		ibd_show_sp(m, "rsp", sp);
	ibd_for_each(srq, ia, SRQ)
		ibd_show_srq(m, srq);
	ibd_for_each(ep, ia, EP)
		ibd_show_ep(m, ep);
}

static int ibd_port_show(struct seq_file *m, void *unused)
{
	struct ibd_port *port = m->private;
	struct ibd_ia *ia;

	guard(mutex)(&port->mutex);
	list_for_each_entry(ia, &port->ias, obj.link)
		ibd_show_ia(m, ia);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(ibd_port);

void ibd_debugfs_add(struct ibd_port *port)
{
	port->debugfs = debugfs_create_file(port->provider.info.ia_name, 0400,
					    ibd_debugfs_dir, port, &ibd_port_fops);
}

/* This waits for readers, so the port's mutex may not be held. */
void ibd_debugfs_remove(struct ibd_port *port)
{
	debugfs_remove(port->debugfs);
	port->debugfs = NULL;
}

void ibd_debugfs_init(void)
{
	ibd_debugfs_dir = debugfs_create_dir(KBUILD_MODNAME, NULL);
}

void ibd_debugfs_exit(void)
{
	debugfs_remove(ibd_debugfs_dir);
}
