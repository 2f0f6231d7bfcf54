/* SPDX-License-Identifier: MIT */
/* A load of calls. Each int result is 0, or an errno value whose failure has been printed. */
#ifndef RPERF_CALLER_H
#define RPERF_CALLER_H

#include "load.h"

/*
 * Make a client of load->trans, and wait until it has connected. If this sets load->caller, even
 * though it fails, that owns the transport and needs caller_close(). load_fini() comes after that.
 */
int caller_open(struct load *load, bool idle);
void caller_close(struct load *load);

/* Start a run from callbacks. */
void caller_start(struct load *load);
/* The thread of --thread, which does a run of blocking calls for the load @arg. */
void *caller_thread(void *arg);
/* Report the first call that has failed, if any has. */
int caller_check(const struct load *load);

/* Ask the server for the connection's enum msk_path, which a client of calls cannot see. */
int caller_query(const struct load *load, long *path);

#endif /* RPERF_CALLER_H */
