/* SPDX-License-Identifier: MIT */
/* The tests' own reader of this process's admin socket. All that it makes ends with the test. */
#ifndef VAHANA_TEST_ADMIN_READER_H
#define VAHANA_TEST_ADMIN_READER_H

#include "admin/wire.h"
#include "contract/harness.h"

#define MAX_ROWS 128
#define MAX_ENDS 32

/* Make an empty directory. */
char *directory_new(void);
/* The same, and serve the socket there. */
char *admin_start(void);
char *socket_path(const char *directory, pid_t pid);
/* Returns -1 if nothing listens there. The caller closes the socket. */
int connect_to_path(const char *path);
/* Connect and send @request, with its magic number. */
int ask(const char *directory, struct admin_request request);
/* Returns false if the socket ends before there is an answer. */
bool read_answer(int fd, struct admin_answer *answer);

struct row {
	struct admin_transport is;
	struct msk_totals totals;
};

struct report {
	struct admin_process process;
	struct msk_totals totals;
	struct row rows[MAX_ROWS];
	struct admin_end ends[MAX_ENDS];
	int row_count, end_count;
};

/* Each of these asks anew, and its result holds until the next call. */
const struct report *report_of(const char *directory, unsigned int flags);
/* Returns NULL if the transport is not listed. */
const struct row *row_of(const char *directory, uint64_t serial);
uint64_t serial_of(const struct end *end);
struct msk_totals totals_of(msk_trans_t *trans);

struct recorder {
	int fd;
	struct admin_ring *ring;
	uint8_t *events;
};

struct event {
	struct admin_event is;
	union {
		uint8_t bytes[sizeof(struct admin_begin) + 1024];
		struct admin_begin begin;
		struct admin_loss loss;
	};
};

/* Without a ring_size, the ring is large. */
struct recorder *record(const char *directory, struct admin_request request);
/* Have the recording stopped, and wait for that. */
void recorder_stop(struct recorder *recorder);
bool has_event(const struct recorder *recorder);
/* Wait for the next event, and take it with the start of its payload. */
struct event next_event(struct recorder *recorder);
/* The same, and check its type and its flags. */
struct event expect(struct recorder *recorder, enum admin_event_type type, unsigned int flags);
/* Record one side of a connection that is running, and take its ADMIN_BEGIN. */
struct recorder *record_end(const char *directory, const struct end *end,
			    struct admin_request request);

#endif
