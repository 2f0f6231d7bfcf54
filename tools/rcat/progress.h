/* SPDX-License-Identifier: MIT */
/* --progress: the totals of the process, once a second. */
#ifndef RCAT_PROGRESS_H
#define RCAT_PROGRESS_H

#include <stddef.h>

/* Returns 0, or an errno value that has been reported. */
int progress_start(void);

/* Print the last line, with the average rate. Harmless without a start. */
void progress_stop(void);

void progress_add_sent(size_t bytes);
void progress_add_received(size_t bytes);

#endif /* RCAT_PROGRESS_H */
