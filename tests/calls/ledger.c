/* SPDX-License-Identifier: MIT */
/*
 * Random calls, cancels, deadlines and restarts, against a ledger. $VAHANA_SEED and
 * $VAHANA_OPERATIONS override the quick run's.
 */
#include <inttypes.h>

#include "ledger.h"

#define CLIENTS 2
#define THREADS 3
#define LANES 12
#define CALLS_PER_RESTART 60
#define SPOILT 0xee

/* A lane has one call at a time. Every other lane has registered memory. */
struct lane {
	msk_endpoint_t *client;
	sem_t *idle;
	atomic_bool busy;
	uint8_t *arena, *request, *reply;
	struct label label;
	size_t size, capacity;
	bool may_be_late, may_be_cancelled;
	uint64_t id;
};

struct entry *entries;
uint64_t seed;
static atomic_uint next_number;
static uint32_t goal;
static bool restarting;
static msk_endpoint_t *clients[CLIENTS];

void breach(const char *what, uint32_t number)
{
	printf("Bail out! call %u: %s, with VAHANA_SEED=%" PRIu64 "\n", number, what, seed);
	abort();
}

uint32_t roll(uint32_t faces)
{
	static atomic_uint threads;
	static __thread unsigned int dice;

	if (!dice)
		dice = seed * 1000 + ++threads;
	return (uint32_t)rand_r(&dice) % faces;
}

static size_t random_size(void)
{
	static const size_t limits[] = { 100, 100, 100, 100, 5000, 5000, 9000, 70000 };

	return roll(roll(12) ? limits[roll(8)] : MAX_PAYLOAD - sizeof(struct label));
}

static bool is_possible(const struct lane *lane, int err)
{
	if (err == ETIMEDOUT)
		return lane->may_be_late;
	if (err == EAGAIN)
		return lane->may_be_late || restarting;
	if (err == ECANCELED || err == EINPROGRESS)
		return lane->may_be_cancelled;
	if (err == ECONNRESET)
		return restarting;
	return err == (lane->capacity < lane->label.reply_size ? EMSGSIZE : 0);
}

/* The memory is spoilt or freed at once, so that any later touch of the library's shows. */
static void ended(int err, int status, size_t size, void *arg)
{
	struct lane *lane = arg;
	uint32_t number = lane->label.number;

	if (!is_possible(lane, err))
		breach(err ? msk_last_error() : "a reply has fitted that should not", number);
	if (!err || err == EMSGSIZE)
		require(status == (int)number && size == lane->label.reply_size, number);
	require(err || pattern_holds(lane->reply, size, REPLY_SEED(number), 0), number);
	memset(lane->request, SPOILT, lane->size);
	memset(lane->reply, SPOILT, lane->capacity);
	if (!lane->arena) {
		free(lane->request);
		free(lane->reply);
	}
	entries[number].err = err;
	entries[number].callbacks++;
	lane->busy = false;
	sem_post(lane->idle);
}

static void prepare(struct lane *lane, uint32_t number)
{
	for (size_t i = 0; lane->arena && i < lane->capacity; i += 61)
		require(lane->reply[i] == SPOILT, lane->label.number);
	lane->label = (struct label){ number, random_size() };
	lane->size = sizeof(lane->label) + random_size();
	lane->capacity = roll(30) ? lane->label.reply_size + roll(3) : lane->label.reply_size / 2;
	lane->request = lane->arena ?: malloc(lane->size);
	lane->reply = lane->arena ? lane->arena + MAX_PAYLOAD : malloc(lane->capacity + 1);
	require(lane->request && lane->reply, number);
	pattern_fill(lane->request, lane->size, number, 0);
	memcpy(lane->request, &lane->label, sizeof(lane->label));
	lane->may_be_late = !roll(5);
	lane->may_be_cancelled = !roll(4);
	lane->busy = true;
	entries[number].started = true;
}

static void call(struct lane *lane)
{
	size_t cut = roll(lane->size + 1), size;
	struct iovec request[] = { { lane->request, cut },
				   { lane->request + cut, lane->size - cut } };
	struct iovec reply = { lane->reply, lane->capacity };
	int timeout = lane->may_be_late ? 1 + (int)roll(roll(2) ? 3 : 50) : NO_DEADLINE, status,
	    err;

	if (roll(20)) {
		require(!msk_call_start(lane->client, request, 2, &reply, 1, timeout, ended, lane,
					&lane->id),
			lane->label.number);
		return;
	}
	err = msk_call(lane->client, request, 2, &reply, 1, timeout, &status, &size);
	ended(err, status, size, lane);
}

static void lanes_init(struct lane *lanes, sem_t *idle)
{
	sem_init(idle, 0, LANES);
	for (int i = 0; i < LANES; i++) {
		lanes[i] = (struct lane){ .client = clients[i / 2 % CLIENTS], .idle = idle };
		lanes[i].arena = i % 2 ? scratch(2 * MAX_PAYLOAD) : NULL;
		require(!lanes[i].arena || !msk_endpoint_register(lanes[i].client, lanes[i].arena,
								  2 * MAX_PAYLOAD),
			0);
	}
}

static int make_calls(void *arg)
{
	struct lane *lanes = scratch(LANES * sizeof(*lanes)), *lane;
	sem_t *idle = scratch(sizeof(*idle));
	uint32_t number;

	lanes_init(lanes, idle);
	while ((number = next_number++) < goal) {
		sem_wait(idle);
		for (lane = lanes + roll(LANES); lane->busy;
		     lane = lanes + (lane - lanes + 1) % LANES)
			;
		prepare(lane, number);
		call(lane);
		for (int i = 0; i < 2; i++) {
			lane = lanes + roll(LANES);
			if (lane->may_be_cancelled)
				msk_call_cancel(lane->client, lane->id);
		}
	}
	for (int i = 0; i < LANES; i++)
		sem_wait(idle);
	for (int i = 1; i < LANES; i += 2)
		require(!msk_endpoint_unregister(lanes[i].client, lanes[i].arena), 0);
	return 0;
}

static msk_trans_t *listener_on(const char *port)
{
	return transport_for(
		&(msk_trans_attr_t){ .worker_count = 2, .rq_depth = 4 + (int)roll(30) }, 16, port);
}

static int restart_until_the_end(msk_endpoint_t **server, const char *port)
{
	int restarts = 0;

	while (restarting && next_number < goal) {
		uint32_t until = next_number + CALLS_PER_RESTART;

		require(wait_for(next_number >= until || next_number >= goal), 0);
		if (roll(2))
			require(!msk_server_drain(*server, NO_DEADLINE), 0);
		msk_endpoint_destroy(server);
		*server = backend_serve(listener_on(port));
		restarts++;
	}
	return restarts;
}

static void check_the_ledger(int restarts)
{
	int answered = 0, unsent = 0;

	for (uint32_t number = 0; number < goal; number++) {
		const struct entry *entry = &entries[number];

		require(entry->started && entry->callbacks == 1, number);
		require(entry->runs <= msk_call_may_have_run(entry->err), number);
		require(entry->runs || (entry->err && entry->err != EMSGSIZE), number);
		answered += !entry->err;
		unsent += !msk_call_may_have_run(entry->err);
	}
	print_message("# %u calls: %d answered, %d never run, %d in doubt; %d restarts\n", goal,
		      answered, unsent, (int)goal - answered - unsent, restarts);
	assert_true(answered && answered < (int)goal);
}

static void run(bool with_restarts)
{
	const char *operations = getenv("VAHANA_OPERATIONS"), *given_seed = getenv("VAHANA_SEED");
	msk_trans_t *listener;
	msk_endpoint_t *server;
	struct job *jobs[THREADS];
	char port[8];
	int restarts;

	seed = given_seed ? strtoull(given_seed, NULL, 10) : 1;
	goal = operations ? strtoul(operations, NULL, 10) : on_verbs() ? 500 : 3000;
	alarm(operations ? 3600 : 120);
	entries = scratch(goal * sizeof(*entries));
	next_number = 0;
	restarting = with_restarts;
	backend_start();
	listener = listener_on("0");
	server = backend_serve(listener);
	snprintf(port, sizeof(port), "%u", ntohs(msk_get_src_port(listener)));
	for (int i = 0; i < CLIENTS; i++)
		clients[i] = caller_new(port, NULL)->endpoint;
	for (int i = 0; i < THREADS; i++)
		jobs[i] = job_start(make_calls, NULL);
	restarts = restart_until_the_end(&server, port);
	for (int i = 0; i < THREADS; i++)
		job_result(jobs[i]);
	require(!msk_server_drain(server, NO_DEADLINE), 0);
	msk_endpoint_destroy(&server);
	backend_stop();
	check_the_ledger(restarts);
	assert_ok(ledger_close(NULL));
	eventually(!each_thread(NULL, NULL));
}

TEST(cancels_and_deadlines_never_cost_a_connection)
{
	run(false);
}

TEST(no_call_runs_twice_or_unreported_through_restarts)
{
	run(true);
}
