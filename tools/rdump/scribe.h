/* SPDX-License-Identifier: MIT */
/*
 * The scribe follows the connections of the recorded process, and passes their events to the
 * writer. An int result is 0, or the exit status of a failure that has been printed.
 */
#ifndef RDUMP_SCRIBE_H
#define RDUMP_SCRIBE_H

#include "base/list.h"
#include "options.h"
#include "ring.h"

struct amount {
	uint64_t messages, bytes;
};

struct scribe {
	const struct options *options;
	struct writer writer;
	struct list open;
	void *by_serial, *by_ends; /* trees of the open connections, for tsearch() */
	unsigned int open_count;
	uint64_t connections; /* that have been recorded */
	struct amount recorded;
	uint64_t told; /* the lost events that other events have told of */
	struct amount unwanted; /* those of them whose connections are not recorded */
	uint64_t unfinished; /* the events that the process has died in */
	uint64_t unreadable; /* the messages whose payloads the process has left out */
	uint64_t immediates; /* the messages whose immediate data the format cannot hold */
};

/* Create the file. Call scribe_close() even if this fails. */
int scribe_open(struct scribe *scribe, const struct options *options);
int scribe_take(struct scribe *scribe, const struct event *event);
/* Put a hole into each open connection, since any of them may have lost something. */
int scribe_doubt_all(struct scribe *scribe);
/* Close the file. If the process has @ended, so have the connections that are still open. */
int scribe_close(struct scribe *scribe, bool ended);
/* Say what has been recorded, and what has not. */
void scribe_report(const struct scribe *scribe, struct ring_loss loss);

#endif /* RDUMP_SCRIBE_H */
