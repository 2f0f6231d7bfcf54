/* SPDX-License-Identifier: MIT */
/*
 * Many connections through one listener, each with a region of its own, against a tenth as many.
 * $VAHANA_CONNECTIONS overrides the quick run's. The clients are in a process of their own. Times
 * are printed, and never checked.
 */
#include <sys/resource.h>
#include <time.h>

#include "contract/harness.h"

#define ECHOES 10
#define ROUNDS 5
#define MAX_KIB 16
#define BATCH 20

struct peer {
	msk_trans_t *t;
	msk_data_t in, out;
	uint32_t words[2]; /* the number of the echo, and then that of the client */
	uint32_t heard[2];
};

struct cost {
	double microseconds, kib;
};

static struct peer *servers;
static atomic_int accepted, connected, echoed, closed, faults;

static void on_echo(msk_trans_t *t, msk_data_t *data, void *arg);

static void speak(struct peer *peer)
{
	faults += msk_post_recv(peer->t, &peer->in, on_echo, NULL, peer) ||
		  msk_post_send(peer->t, &peer->out, NULL, NULL, NULL);
}

static void on_echo(msk_trans_t *t, msk_data_t *data, void *arg)
{
	struct peer *peer = arg;

	if (t->server) {
		memcpy(peer->words, peer->heard, sizeof(peer->words));
		speak(peer);
		echoed++;
		return;
	}
	faults += memcmp(peer->heard, peer->words, sizeof(peer->words)) != 0;
	if (++peer->words[0] < ECHOES)
		speak(peer);
}

static void equip(struct peer *peer, msk_trans_t *t)
{
	struct ibv_mr *mr = msk_reg_mr(t, peer, sizeof(*peer), IBV_ACCESS_LOCAL_WRITE);

	peer->t = t;
	peer->in = (msk_data_t){ .max_size = 8, .data = (uint8_t *)peer->heard, .mr = mr };
	peer->out = (msk_data_t){ .size = 8, .data = (uint8_t *)peer->words, .mr = mr };
}

static void on_connected(msk_trans_t *t, int err, void *arg)
{
	faults += err != 0;
	connected++;
}

static void on_request(msk_trans_t *listener, msk_trans_t *child, void *arg)
{
	struct peer *peer = child ? &servers[accepted++] : NULL;

	if (!peer)
		return;
	equip(peer, child);
	faults += msk_post_recv(child, &peer->in, on_echo, NULL, peer) ||
		  msk_start_finalize(child, on_connected, NULL);
}

static void on_closed(msk_trans_t *t)
{
	closed++;
}

static void on_resolved(msk_trans_t *t, int err, void *peer)
{
	equip(peer, t);
	faults += err || msk_start_finalize(t, on_connected, NULL);
}

static double now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

/* The harness's waits are too coarse to time anything with. */
static void await(const atomic_int *counter, int goal)
{
	while (*counter < goal && !faults)
		usleep(100);
}

static void close_all(struct peer *peers, int count)
{
	for (int i = 0; i < count; i++) {
		msk_destroy_trans(&peers[i].t);
		faults += msk_dereg_mr(peers[i].in.mr) != 0;
	}
}

ROLE(crowd, port_and_count)
{
	char port[8], *end;
	msk_trans_attr_t attr = { .disconnect_callback = on_closed,
				  .node = test_address(),
				  .port = port };
	struct peer *clients;
	int count;

	snprintf(port, sizeof(port), "%ld", strtol(port_and_count, &end, 10));
	count = (int)strtol(end, NULL, 10);
	clients = scratch((size_t)count * sizeof(*clients));
	for (int i = 0; i < count && !faults; i++) {
		msk_trans_t *t;

		await(&connected, i - BATCH);
		clients[i].words[1] = (uint32_t)i;
		if (msk_init(&t, &attr))
			return 1;
		attr.pd = t->pd;
		faults += msk_start_connect(t, on_resolved, &clients[i]) != 0;
	}
	await(&connected, count);
	for (int i = 0; i < count && !faults; i++)
		speak(&clients[i]);
	await(&closed, count);
	for (int i = 0; i < count; i++)
		faults += clients[i].words[0] != ECHOES;
	if (!faults)
		close_all(clients, count);
	return faults != 0;
}

static struct cost measure(int count)
{
	struct end *listener = end_new(&(msk_trans_attr_t){ .server = 4 * BATCH }, 1, "0");
	char argument[32];
	struct cost cost;
	double began;
	size_t heap;
	pid_t pid;

	alarm(600);
	listener->t->disconnect_callback = NULL;
	servers = scratch((size_t)count * sizeof(*servers));
	accepted = echoed = 0;
	assert_ok(msk_set_request_callback(listener->t, on_request, NULL));
	snprintf(argument, sizeof(argument), "%s %d", bind_listener(listener)->port, count);
	heap = heap_in_use();
	pid = spawn("crowd", argument);
	await(&accepted, 1);

	began = now_us();
	await(&echoed, count * ECHOES);
	assert_ok(faults);
	cost.kib = (double)(heap_in_use() - heap) / 1024 / count;
	close_all(servers, count);
	assert_ok(reap(pid) || faults);
	cost.microseconds = (now_us() - began) / count;
	assert_ok(ledger_close(NULL));
	return cost;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

TEST(cost_per_connection_does_not_grow)
{
	const char *given = getenv("VAHANA_CONNECTIONS");
	int count = given ? (int)strtol(given, NULL, 10) : on_verbs() ? 40 : 400;
	int rounds = given ? ROUNDS : 1;
	double ratios[ROUNDS];
	struct rlimit files;

	assert_ok(getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = (rlim_t)count + 100;
	if (setrlimit(RLIMIT_NOFILE, &files))
		fail_msg("ulimit -Hn is below %ju", (uintmax_t)files.rlim_cur);
	for (int round = 0; round < rounds; round++) {
		struct cost few = measure(count / 10), many = measure(count);

		printf("# %d connections: %.0f us and %.1f KiB each; %d: %.0f us and %.1f KiB\n",
		       count / 10, few.microseconds, few.kib, count, many.microseconds, many.kib);
		assert_true(many.kib > 0 && many.kib <= 1.5 * few.kib);
		/* On verbs the heap also holds whatever the device's driver keeps there. */
		assert_true(many.kib <= MAX_KIB || on_verbs());
		ratios[round] = many.microseconds / few.microseconds;
	}
	qsort(ratios, (size_t)rounds, sizeof(*ratios), compare);
	printf("# the median ratio of the times is %.2f\n", ratios[rounds / 2]);
}
