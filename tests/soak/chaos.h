/* SPDX-License-Identifier: MIT */
/*
 * The contract under random use. traffic.c posts, and keeps the ledger; chaos.c makes and breaks
 * the connections. A seed repeats each thread's choices, but not how the threads interleave.
 */
#ifndef VAHANA_TEST_CHAOS_H
#define VAHANA_TEST_CHAOS_H

#include "contract/harness.h"

#define THREADS 6
/* A connection's own callbacks post as one more, and so does the thread that ends connections. */
#define FROM_CALLBACK THREADS
#define FROM_CHURN (THREADS + 1)
#define POSTERS (THREADS + 2)
#define TASKS 12
#define RECEIVES 24
#define SMALL_MESSAGE 600
#define LARGE_MESSAGE 70000

/* A buffer for sends, reads and writes, and the cell of the peer's memory that is its alone. */
struct task {
	struct side *side;
	msk_data_t *data;
	atomic_bool busy;
	int kind, poster;
	uint32_t turn; /* among its poster's */
	uint32_t cell_size, cell_seed; /* of the last write */
};

/* The messages that go one way on a connection. The last of its two sides checks and frees it. */
struct tally {
	atomic_long succeeded, arrived;
	atomic_bool sender_ended;
	bool reader_quit; /* it ended the connection itself, and so has no claim to the rest */
	atomic_int sides;
};

struct side {
	msk_trans_t *t;
	struct slot *slot;
	atomic_int users; /* the last one destroys the transport */
	atomic_int owners; /* that destroy, and the disconnect callback: the last one frees this */
	atomic_bool published;
	atomic_bool quitting; /* it has been told to disconnect, or is being destroyed */
	bool patient; /* its linger is long enough for it to read slowly */
	atomic_bool flooding; /* it only sends, since a slow reader would hold up its reads */
	atomic_bool slow; /* its callbacks park their receives, for traffic_feed() to post */
	uint64_t dice; /* the callbacks' */

	uint32_t size; /* of its buffers */
	msk_pool_t *pool;
	msk_data_t *cells, *receives[RECEIVES];
	_Atomic(msk_data_t *) parked[RECEIVES];
	msk_rloc_t peer_cells;
	struct task tasks[TASKS];

	/* The ledger. */
	atomic_long open; /* posts that are owed a callback */
	atomic_int inside;
	bool failed;
	atomic_bool ended;
	struct tally *in, *out;
	uint32_t posted[POSTERS], called[POSTERS], sent[POSTERS], heard[POSTERS];
	uint64_t tickets;
};

extern bool on_an_iwarp_device;
extern atomic_long operations;
/* Of tallies whose reader stayed to the end. */
extern atomic_long balanced_tallies;

/* End the run unless @holds, with the seed. Any thread may. */
#define expect(holds) ((holds) ? (void)0 : broken(#holds, __FILE__, __LINE__))
_Noreturn void broken(const char *what, const char *file, int line);
uint32_t roll(uint64_t *dice, uint32_t faces);

/* chaos.c. From a callback of @side's: end some connection, maybe this one. */
void wreck_from_callback(struct side *side);
void side_disown(struct side *side);

/* traffic.c. Before finalizing: buffers, receives and the cells' location as private data. */
void traffic_equip(struct side *side);
void traffic_meet_peer(struct side *side);
void traffic_free(struct side *side);
/* One operation at random. False if there was no buffer for it, or the connection has ended. */
bool traffic_post(struct side *side, int poster, uint64_t *dice);
/* Send up to @count messages of the largest size, as fast as they are taken. */
void traffic_flood(struct side *side, int count, uint64_t *dice);
/* A job for a slow side: post its receives one by one, until its connection has ended. */
int traffic_feed(void *arg);
void traffic_on_disconnect(msk_trans_t *t);
/* The shared receives, which are all put back by the last destroy. */
msk_pool_t *traffic_share(msk_trans_t *child);

#endif
