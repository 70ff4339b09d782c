/* SPDX-License-Identifier: GPL-2.0-only */
/* The files in debugfs. */
#ifndef IBD_DEBUGFS_H
#define IBD_DEBUGFS_H

#include "core/adapter.h"

void ibd_debugfs_init(void);
void ibd_debugfs_exit(void);
void ibd_debugfs_add(struct ibd_port *port);
void ibd_debugfs_remove(struct ibd_port *port);

#endif /* IBD_DEBUGFS_H */
