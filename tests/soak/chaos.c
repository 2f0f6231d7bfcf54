/* SPDX-License-Identifier: MIT */
/* $VAHANA_SEED, $VAHANA_OPERATIONS and $VAHANA_CONNECTIONS override the quick run's. */
#include <inttypes.h>

#include "chaos.h"

#define PAIRS 8
#define SLOTS (2 * PAIRS)
#define HANG_SECONDS 60
/* Callbacks that wait for each other's receives are stuck by the rules, until one is cut off. */
#define STALL_US (on_a_device ? 300000 : 20000)
#define HAVEN_STALLS 10
/* One side in so many is patient, and may end as the slow reader of a flood. */
#define SLOW_READER_ODDS (on_a_device ? 10 : 60)
/* On tcp that must be enough to close the reader's window. */
#define FLOOD_BYTES (on_a_device ? 30000 : 1000000)
#define SHORT_LINGER_MS (on_a_device ? 500 : 50)
#define PATIENT_LINGER_MS 5000
/* What the allocator and rdma-core may keep. One block for each connection would be far more. */
#define HEAP_SLACK (64 * KIB)

/* It holds one of its side's users. */
struct slot {
	pthread_mutex_t lock;
	struct side *side;
};

bool on_an_iwarp_device;
atomic_long operations, balanced_tallies;
static atomic_long connections, live_sides, wrecks, slow_readers;
static atomic_bool stopping, over;
static struct slot slots[SLOTS];
/* A side that is waiting here for its peer's close is cut off only as the last resort. */
static struct slot haven = { PTHREAD_MUTEX_INITIALIZER, NULL };
static uint64_t seed;
static bool on_a_device;

void broken(const char *what, const char *file, int line)
{
	printf("Bail out! %s:%d: %s, with VAHANA_SEED=%" PRIu64 "\n", file, line, what, seed);
	abort();
}

uint32_t roll(uint64_t *dice, uint32_t faces)
{
	*dice = *dice * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)(*dice >> 33) % faces;
}

void side_disown(struct side *side)
{
	if (--side->owners)
		return;
	traffic_free(side);
	free(side);
	live_sides--;
}

static void side_put(struct side *side)
{
	msk_trans_t *t = side->t;

	if (--side->users)
		return;
	msk_destroy_trans(&t);
	side_disown(side);
}

static struct side *side_get(struct slot *slot, bool for_good)
{
	struct side *side;

	pthread_mutex_lock(&slot->lock);
	side = slot->side;
	if (for_good)
		slot->side = NULL;
	else if (side)
		side->users++;
	pthread_mutex_unlock(&slot->lock);
	return side;
}

static void disconnect(struct side *side)
{
	side->quitting = true;
	msk_disconnect(side->t);
}

/* Its other users may be asleep in it, and one of them is then the one to destroy it. */
static void quit(struct side *side)
{
	if (!side)
		return;
	side->quitting = true;
	if (side->users > 1)
		disconnect(side);
	side_put(side);
}

static void wreck(struct slot *slot)
{
	quit(side_get(slot, true));
}

static void cut(struct slot *slot)
{
	pthread_mutex_lock(&slot->lock);
	if (slot->side)
		disconnect(slot->side);
	pthread_mutex_unlock(&slot->lock);
}

void wreck_from_callback(struct side *side)
{
	uint32_t choice = roll(&side->dice, 3);

	wrecks++;
	if (choice == 0)
		disconnect(side);
	else
		wreck(choice == 1 ? side->slot : &slots[roll(&side->dice, SLOTS)]);
}

static struct tally *tally_new(void)
{
	struct tally *tally = calloc(1, sizeof(*tally));

	expect(tally);
	tally->sides = 2;
	return tally;
}

/* The first side of a connection has no @peer yet. */
static struct side *side_new(msk_trans_t *t, struct slot *slot, uint32_t size,
			     const struct side *peer, uint64_t *dice)
{
	struct side *side = calloc(1, sizeof(*side));

	expect(side && t);
	*side = (struct side){ .t = t,
			       .slot = slot,
			       .users = 1,
			       .owners = 2,
			       .dice = roll(dice, UINT32_MAX),
			       .size = size,
			       .in = peer ? peer->out : tally_new(),
			       .out = peer ? peer->in : tally_new() };
	side->patient = !t->srq && !roll(dice, SLOW_READER_ODDS);
	t->private_data = side;
	expect(!msk_set_option(t, MSK_OPT_LINGER_MS,
			       side->patient ? PATIENT_LINGER_MS : SHORT_LINGER_MS));
	traffic_equip(side);
	live_sides++;
	return side;
}

static void side_publish(struct side *side, struct slot *slot)
{
	pthread_mutex_lock(&slot->lock);
	slot->side = side;
	side->published = true;
	pthread_mutex_unlock(&slot->lock);
}

struct site {
	msk_trans_attr_t attr;
	struct end *listeners[2], *family;
	msk_pool_t *shared;
};

static void on_connected(msk_trans_t *t, int err, void *arg)
{
	struct side *side = arg;

	expect(!err);
	traffic_meet_peer(side);
	side_publish(side, side->slot);
}

/* Returns the slot of a side that is patient, if there is one. */
static struct slot *connect_pair(struct site *site, struct slot *pair, uint64_t *dice)
{
	bool shared = !roll(dice, 3);
	uint32_t size = shared || roll(dice, 6) ? SMALL_MESSAGE : LARGE_MESSAGE,
		 family = roll(dice, 8);
	struct end *listener = site->listeners[shared];
	msk_trans_attr_t attr = site->attr;
	struct side *client, *server;
	struct slot *patient;
	msk_trans_t *t;

	/* A client has threads of its own, its server's, or those of the other clients. */
	attr.pd = family == 0 ? NULL : family == 1 ? listener->t->pd : site->family->t->pd;
	attr.port = listener->port;
	expect(!msk_init(&t, &attr) && !msk_connect(t));
	client = side_new(t, &pair[0], size, NULL, dice);
	client->users++;
	expect(!msk_start_finalize(t, on_connected, client));

	t = msk_accept_one_wait(listener->t, HANG_SECONDS * 1000);
	if (shared && !site->shared)
		site->shared = traffic_share(t);
	server = side_new(t, &pair[1], size, client, dice);
	patient = client->patient ? &pair[0] : server->patient ? &pair[1] : NULL;
	traffic_meet_peer(server);
	expect(!msk_finalize_accept(t));
	side_publish(server, server->slot);
	while (!client->published)
		usleep(50);
	side_put(client);
	connections++;
	return patient;
}

static int pester(void *arg)
{
	int poster = (int)(intptr_t)arg;
	uint64_t dice = seed + 1 + (uint64_t)poster;

	while (!stopping) {
		struct side *side = side_get(&slots[roll(&dice, SLOTS)], false);
		uint32_t posts = 0, burst = 1 + roll(&dice, 16);

		while (side && burst--)
			posts += traffic_post(side, poster, &dice);
		if (side)
			side_put(side);
		if (!posts)
			usleep(50);
	}
	return 0;
}

/* It never blocks in the library, so it can always free those that do. */
static int break_stalls(void *unused)
{
	long seen = -1;

	for (int idle = 0; !over; idle++) {
		usleep(STALL_US);
		if (seen != operations + connections + live_sides) {
			seen = operations + connections + live_sides;
			idle = 0;
			alarm(2 * HANG_SECONDS);
			continue;
		}
		expect(idle < HANG_SECONDS * 1000000 / STALL_US);
		for (int i = 0; i < SLOTS; i++)
			cut(&slots[i]);
		if (idle >= HAVEN_STALLS)
			cut(&haven);
	}
	return 0;
}

static bool is_well(struct slot *slot)
{
	bool well;

	pthread_mutex_lock(&slot->lock);
	well = slot->side && !msk_get_reason(slot->side->t, NULL);
	pthread_mutex_unlock(&slot->lock);
	return well;
}

/* The sender stays in its slot, so that a flood that is stuck can be cut off. */
static void flood(struct slot *slot, uint64_t *dice)
{
	struct side *sender = side_get(slot, false);

	if (!sender)
		return;
	traffic_flood(sender, FLOOD_BYTES / (int)sender->size + 1, dice);
	slow_readers++;
	side_put(sender);
}

/* The side that stays does not end the connection itself, so it is owed all that was sent. */
static void part(struct slot *leaving, struct side *staying, uint64_t *dice)
{
	struct job *feeder = NULL;

	if (!staying)
		return;
	side_publish(staying, &haven);
	if (staying->patient) {
		staying->slow = true;
		feeder = job_start(traffic_feed, staying);
		flood(leaving, dice);
	}
	wreck(leaving);
	while (!staying->ended)
		usleep(50);
	if (feeder)
		job_result(feeder);
	wreck(&haven);
}

static void end_pair(struct slot *pair, uint64_t *dice)
{
	uint32_t first = roll(dice, 2);
	struct side *side = side_get(&pair[first], true);

	if (side && roll(dice, 2)) {
		part(&pair[!first], side, dice);
	} else {
		quit(side);
		wreck(&pair[!first]);
	}
}

/* Replace the pairs that have ended, and others as fast as it takes to meet both goals at once. */
static void churn(struct site *site, long operation_goal, long connection_goal)
{
	uint64_t dice = seed;

	while (operations < operation_goal || connections < connection_goal) {
		struct slot *pair = &slots[2 * roll(&dice, PAIRS)], *patient;

		if (is_well(&pair[0]) && is_well(&pair[1]) &&
		    operations < connections * (operation_goal / connection_goal)) {
			usleep(200);
			continue;
		}
		end_pair(pair, &dice);
		patient = connect_pair(site, pair, &dice);
		if (patient)
			part(&pair[patient == pair], side_get(patient, true), &dice);
	}
}

static void run(long operation_goal, long connection_goal)
{
	struct site site = { .attr = { .disconnect_callback = traffic_on_disconnect,
				       .node = test_address(),
				       .sq_depth = 6,
				       .rq_depth = RECEIVES,
				       .worker_count = 2 } };
	struct job *posters[THREADS], *breaker;
	msk_trans_attr_t shared = site.attr;

	shared.use_srq = 1;
	shared.rq_depth = 4 * RECEIVES;
	site.listeners[0] = listen_with(&site.attr);
	site.listeners[1] = listen_with(&shared);
	site.family = dial(site.listeners[0], &site.attr);
	operations = connections = wrecks = slow_readers = balanced_tallies = 0;
	stopping = over = false;
	breaker = job_start(break_stalls, NULL);
	for (int i = 0; i < THREADS; i++)
		posters[i] = job_start(pester, (void *)(intptr_t)i);
	churn(&site, operation_goal, connection_goal);

	stopping = true;
	for (int i = 0; i < SLOTS; i++)
		wreck(&slots[i]);
	for (int i = 0; i < THREADS; i++)
		job_result(posters[i]);
	expect(wait_for(!live_sides));
	over = true;
	job_result(breaker);
	expect(!ledger_close(NULL));
	expect(wait_for(!msk_pool_destroy(&site.shared)));
	expect(wait_for(!each_thread(NULL, NULL)));
}

static long setting(const char *name, long otherwise)
{
	return getenv(name) ? strtol(getenv(name), NULL, 10) : otherwise;
}

TEST(the_contract_holds_under_random_use)
{
	size_t heap;
	int descriptors;

	seed = (uint64_t)setting("VAHANA_SEED", 1);
	on_a_device = on_verbs();
	on_an_iwarp_device = on_iwarp_device();
	printf("# VAHANA_SEED=%" PRIu64 "\n", seed);
	for (int i = 0; i < SLOTS; i++)
		pthread_mutex_init(&slots[i].lock, NULL);
	/* The C library and rdma-core keep some of what they take at first. */
	run(1000, 10);
	descriptors = descriptors_at_rest();
	heap = heap_in_use();

	run(setting("VAHANA_OPERATIONS", on_a_device ? 10000 : 200000),
	    setting("VAHANA_CONNECTIONS", on_a_device ? 40 : 400));
	printf("# %ld operations, %ld connections, %ld ended from callbacks; the heap grew by %ld bytes\n",
	       operations, connections, wrecks, (long)(heap_in_use() - heap));
	printf("# %ld readers stayed to the end and got all that was sent; %ld floods met slow ones\n",
	       balanced_tallies, slow_readers);
	assert_true(balanced_tallies > 0);
	eventually(count_descriptors() == descriptors);
	eventually(heap_in_use() <= heap + HEAP_SLACK);
}
