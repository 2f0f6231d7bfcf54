/* SPDX-License-Identifier: MIT */
/* The process's admin socket, and the thread that serves it. */
#ifndef VAHANA_ADMIN_SERVER_H
#define VAHANA_ADMIN_SERVER_H

/* Serve the socket if one is wanted and this process has not tried yet. No lock may be held. */
void server_start_if_wanted(void);

#endif
