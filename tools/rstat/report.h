/* SPDX-License-Identifier: MIT */
/* One process's report, which is taken apart as its bytes arrive. */
#ifndef RSTAT_REPORT_H
#define RSTAT_REPORT_H

#include "account.h"
#include "admin/wire.h"

struct transport {
	struct admin_transport is;
	struct account account;
};

/* It starts as zeros. Its strings may hold any bytes, and need not be terminated. */
struct report {
	struct admin_answer answer;
	bool refused; /* the answer has an error, and a sentence that says why */
	struct admin_process process;
	struct account account;
	struct transport *transports;
	struct admin_end *ends;
	size_t transport_count, end_count;

	/* The rest is the state of the parser. */
	enum {
		AT_ANSWER,
		AT_HEADER,
		AT_BODY,
		AT_END
	} stage;
	uint32_t done; /* the bytes of this stage that have come */
	struct admin_item item;
	void *body; /* where the first body_size bytes of the item go */
	size_t body_size;
	struct account *subject; /* what an ADMIN_TOTALS would be for, or NULL */
	bool has_process;
	uint64_t weight;
};

/*
 * Take the next @size bytes from the socket. Returns 0 if the report is whole, EAGAIN if more must
 * come, EPROTO, EMSGSIZE or ENOMEM; or, with report.refused, any error that the process has sent.
 */
int report_feed(struct report *report, const char *bytes, size_t size);
void report_free(struct report *report);

#endif /* RSTAT_REPORT_H */
