/* SPDX-License-Identifier: MIT */
/* What shared memory takes: pages, wake-ups and system calls. */
#include <sys/mman.h>

#include "contract/harness.h"
#include "shm/layout.h"

/* Both ends of each are in this process, and count against its bound. */
#define MOST_PAIRS (sizeof(void *) > 4 ? 64 : 8)

TEST(connections_past_the_bound_stay_on_sockets_until_one_ends)
{
	struct end *listener = listen_with(NULL);
	const msk_trans_attr_t attr = { .pd = msk_getpd(listener->t) };
	struct pair p, beyond;

	for (size_t i = 0; i < MOST_PAIRS; i++) {
		p = pair_on(listener, &attr);
		assert_int_equal(path_of(p.client), MSK_PATH_SHM);
	}
	beyond = pair_on(listener, &attr);
	assert_works(beyond.client, beyond.server);
	assert_int_equal(path_of(beyond.server), MSK_PATH_SOCKET);
	assert_ok(msk_disconnect(p.client->t));
	eventually(p.client->disconnects && p.server->disconnects);
	assert_int_equal(path_of(pair_on(listener, &attr).client), MSK_PATH_SHM);
}

/* Count the pages of the one connection's memory, whichever side has touched them. */
static size_t shared_pages(void)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE), total = sizeof(struct shared) / page,
	       count = 0;
	unsigned char *present = scratch(total);
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512] = "";

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps) && !strstr(line, "/memfd:vahana"))
		;
	fclose(maps);
	assert_ok(mincore((void *)(uintptr_t)strtoull(line, NULL, 16), total * page, present));
	while (total--)
		count += present[total] & 1;
	return count;
}

static void transfer(struct end *from, struct end *to, int seed)
{
	struct op *out = ops_new(from, 1, 3 * MIB), *in = ops_new(to, 1, 3 * MIB);

	op_fill(out, seed);
	assert_ok(msk_wait_send(from->t, &out->d));
	pass_time(2000);
	assert_true(shared_pages() > 40);
	assert_ok(msk_wait_recv(to->t, &in->d));
	assert_true(op_holds(in, 3 * MIB, seed));
}

static void add_switches(const char *task, void *total)
{
	*(unsigned long long *)total += task_field(task, "voluntary_ctxt_switches:", 10);
}

/* A reader that is waiting for the next record keeps the page of its header. */
TEST(an_idle_connection_gives_its_pages_back_and_sleeps)
{
	struct pair p = pair_new(NULL);
	unsigned long long before = 0, after = 0;

	skip_if_emulated("qemu-user ignores MADV_REMOVE");
	assert_works(p.client, p.server);
	assert_works(p.server, p.client);
	assert_int_equal(shared_pages(), 1);
	for (int round = 0; round < 2; round++) {
		transfer(p.client, p.server, round);
		transfer(p.server, p.client, round);
		pass_time_until(shared_pages() <= 3);
	}
	pass_time(2 * RECEIVE_PATIENCE_MS);
	await_rest();
	each_thread(add_switches, &before);
	pass_real_time(1100);
	each_thread(add_switches, &after);
	assert_int_equal(after, before);
}

TEST(a_program_that_locks_its_memory_does_not_get_whole_rings)
{
	struct pair p = pair_begin(listen_with(NULL), NULL);
	unsigned long long locked;

	if (mlockall(MCL_FUTURE))
		skip_because("this process may not lock its memory");
	pair_finish(&p);
	locked = task_field("/proc/self", "VmLck:", 10);
	munlockall();
	if (path_of(p.client) != MSK_PATH_SHM)
		skip_because("the limit on locked memory is too low for the mapping");
	assert_in_range(locked, 0, RING_SIZE / KIB);
	assert_in_range(shared_pages(), 0, 1);
}

/* These stand in for the C library's, in the library too. */
static atomic_int transfers;

ssize_t send(int fd, const void *buf, size_t n, int flags)
{
	transfers++;
	return sendto(fd, buf, n, flags, NULL, 0);
}

ssize_t recv(int fd, void *buf, size_t n, int flags)
{
	transfers++;
	return recvfrom(fd, buf, n, flags, NULL, NULL);
}

#define WARM_UP 1000
#define ECHOES 20000

struct rally {
	int at_start;
	atomic_int count, calls;
};

static void echo(msk_trans_t *t, msk_data_t *data, void *arg)
{
	struct rally *rally = arg;

	if (rally->count == WARM_UP)
		rally->at_start = transfers;
	rally->calls = transfers - rally->at_start;
	if (++rally->count < ECHOES && !msk_post_send(t, data, NULL, NULL, NULL))
		msk_post_recv(t, data, echo, NULL, rally);
}

/* One worker has both ends, so it always has a message to go on with, however slow the machine. */
TEST(messages_under_load_need_no_bell)
{
	struct end *listener = listen_with(NULL);
	struct pair p = pair_on(listener, &(msk_trans_attr_t){ .pd = msk_getpd(listener->t) });
	struct op *ops = ops_new(p.client, 3, 64);
	struct rally *rally = scratch(sizeof(*rally));

	assert_ok(msk_post_recv(p.client->t, &ops[0].d, echo, NULL, rally));
	assert_ok(msk_post_recv(p.server->t, &ops[1].d, echo, NULL, rally));
	assert_ok(post_send(&ops[2]));
	eventually(rally->count == ECHOES);
	assert_true(transfers > 0);
	assert_int_equal(rally->calls, 0);
}
