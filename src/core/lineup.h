/* SPDX-License-Identifier: MIT */
/*
 * The providers that a client or a listener may use, in order, and what has become of each. The
 * caller holds the CM lock.
 */
#ifndef VAHANA_CORE_LINEUP_H
#define VAHANA_CORE_LINEUP_H

#include "conn.h"

#define LINEUP_ADVICE_SIZE 128

/* Start the providers for conn.attempts, and select the first that can. Fails if none can. */
int lineup_start(struct conn *conn);
/* Make @candidate the current one, with all of its addresses to try. */
void lineup_select(struct conn *conn, struct candidate *candidate);
/* Return the next candidate after the current one that has been started, or NULL. */
struct candidate *lineup_next(struct conn *conn);

/* The current candidate has failed with @err, as link.failed_step and conn.attempts say. */
void lineup_note_failure(struct conn *conn, int err);
/* Log and count that a client goes on from the failed candidate @from to @to. */
void lineup_count_fallback(struct conn *conn, const struct candidate *from,
			   const struct candidate *to);
/* Return why @candidate is not in use. */
const char *lineup_cause(const struct candidate *candidate);

/*
 * The current candidate has failed with *@err, and was the last hope. Set *@err to the failure that
 * says the most, and return the causes of all, for free(). Returns NULL if it was the only one.
 */
char *lineup_conclude(struct conn *conn, int *err);
/* Write the end of the sentence for a transport that has failed with @err. */
void lineup_advise(struct conn *conn, int err, char text[LINEUP_ADVICE_SIZE]);

/* These are the values of MSK_OPT_PROVIDER and MSK_OPT_PROVIDERS. */
enum msk_provider lineup_provider(struct conn *conn);
long lineup_providers(struct conn *conn);

#endif
