/* SPDX-License-Identifier: MIT */
/* The library's log, which goes to the application's callback, a file or stderr. */
#ifndef VAHANA_BASE_LOG_H
#define VAHANA_BASE_LOG_H

#include "address.h"

/* What the log calls a transport. It lies right behind every struct msk_trans. */
struct log_label {
	uint64_t serial; /* from 1, and never used again in the process */
	char peer[ADDRESS_TEXT_SIZE]; /* or "" while there is none; it is private to log.c */
};

/* @label must be zeroed. */
void log_label_init(struct log_label *label);
void log_label_set_peer(struct log_label *label, const sockaddr_union_t *peer);

/* Return the MSK_DEBUG_ bits that $VAHANA_DEBUG adds to every transport. */
int log_env_bits(void);

/* Write one line about @trans, which may be NULL. errno is preserved. */
void log_line(int bit, const msk_trans_t *trans, const char *fmt, ...) PRINTF(3, 4) COLD;

/* Copy as much of @text as fits, writing every byte that is not printable ASCII as \xNN. */
void log_escape(char *out, size_t size, const char *text);

#endif
