/* SPDX-License-Identifier: MIT */
/* The cells and details that the listing and the display of rates have in common. */
#ifndef RSTAT_CELLS_H
#define RSTAT_CELLS_H

#include "survey.h"
#include "table.h"

/* PID and NAME. */
void cells_process(struct table *table, const struct process *process);
/* ID, STATE, PATH, LOCAL and PEER. */
void cells_transport(struct table *table, const struct admin_transport *transport);
/* SENDQ, RECVQ, PEND and WAIT. */
void cells_queues(struct table *table, const struct admin_transport *transport);
/* OUT, IN and OPS, of @totals divided by @seconds. */
void cells_flow(struct table *table, const struct msk_totals *totals, double seconds);
/* ERRORS, STALLS and WAITS, likewise. */
void cells_troubles(struct table *table, const struct account *account,
		    const struct msk_totals *totals, double seconds);
/* OPEN. */
void cell_open(struct table *table, const struct msk_totals *totals);

/* What -v adds below a row. It has rates if the account has them, and else the totals. */
void details_of_process(struct table *table, const struct process *process);
void details_of_transport(struct table *table, const struct transport *transport);

#endif /* RSTAT_CELLS_H */
