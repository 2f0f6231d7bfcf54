/* SPDX-License-Identifier: MIT */
/* The answer to ADMIN_REPORT. */
#ifndef VAHANA_ADMIN_REPORT_H
#define VAHANA_ADMIN_REPORT_H

#include <stddef.h>

#include "wire.h"

/* Return the answer and all its items in a block for free(), or NULL if there is no memory. */
void *report_make(const struct admin_request *request, unsigned int recordings, size_t *size);

#endif
