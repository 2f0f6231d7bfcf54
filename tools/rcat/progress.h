/* SPDX-License-Identifier: MIT */
/* For --progress: print the bytes that the whole process has moved, once a second. */
#ifndef RCAT_PROGRESS_H
#define RCAT_PROGRESS_H

#include <stddef.h>

/* Start the progress thread. Returns 0, or an errno value that has been printed. */
int progress_start(void);

/* Stop the thread, and print a last line with the average rate. Does nothing if not started. */
void progress_stop(void);

void progress_add_sent(size_t bytes);
void progress_add_received(size_t bytes);

#endif /* RCAT_PROGRESS_H */
