/* SPDX-License-Identifier: MIT */
/*
 * A region's mapping changes after its registration. A device has pinned the pages, and goes on
 * using them. On tcp the one connection that touches them must end, and nothing else may happen.
 */
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "contract/harness.h"

#define AREA (256 * KIB)
#define ACCESS (ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC)
/* The kernel hands out addresses from the top, so nothing else will fill a hole down here. */
#define LOW_ADDRESS ((void *)0x20000000)
/* More uses than it takes for the library to look at a region's mapping. */
#define WARM_UP 200

enum change {
	READ_ONLY,
	PROTECTED,
	UNMAPPED,
	TRUNCATED,
	CHANGES
};

/* The last two only read the memory. */
enum use {
	PEER_WRITES,
	PEER_ADDS,
	RECEIVE,
	READ_INTO,
	PEER_READS,
	SEND,
	USES
};

struct scene {
	struct pair p;
	enum change change;
	int file;
	struct op *area, *theirs;
};

static atomic_bool kernel_copies_forbidden;
static atomic_int kernel_copies;

static ssize_t kernel_copy(long call, pid_t pid, const struct iovec *local, unsigned long count,
			   const struct iovec *remote)
{
	kernel_copies++;
	if (!kernel_copies_forbidden)
		return syscall(call, (long)pid, local, count, remote, 1L, 0L);
	errno = EPERM;
	return -1;
}

/* The C library's headers use reserved names for the parameters. */
/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
ssize_t process_vm_readv(pid_t pid, const struct iovec *local, unsigned long count,
			 const struct iovec *remote, unsigned long one, unsigned long flags)
{
	return kernel_copy(SYS_process_vm_readv, pid, local, count, remote);
}

ssize_t process_vm_writev(pid_t pid, const struct iovec *local, unsigned long count,
			  const struct iovec *remote, unsigned long one, unsigned long flags)
{
	return kernel_copy(SYS_process_vm_writev, pid, local, count, remote);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static struct scene scene_new(struct end *listener, enum change change, size_t size)
{
	struct scene s = { .p = pair_on(listener, NULL), .change = change, .file = -1 };
	int flags = change == TRUNCATED ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS;

	if (change == TRUNCATED) {
		s.file = owned_descriptor(memfd_create("area", MFD_CLOEXEC));
		assert_ok(ftruncate(s.file, AREA));
	}
	s.area = ops_new(s.p.server, 1, size);
	s.area->d.data = mmap(LOW_ADDRESS, AREA, PROT_READ | PROT_WRITE, flags, s.file, 0);
	assert_true(s.area->d.data != MAP_FAILED);
	s.area->d.mr = msk_reg_mr(s.p.server->t, s.area->d.data, AREA, ACCESS);
	assert_non_null(s.area->d.mr);
	s.theirs = ops_new(s.p.client, 1, size);
	return s;
}

static void scene_end(struct scene *s)
{
	destroy(s->p.client);
	destroy(s->p.server);
	assert_ok(msk_dereg_mr(s->area->d.mr));
	assert_ok(munmap(s->area->d.data, AREA));
}

static void change_mapping(const struct scene *s)
{
	void *area = s->area->d.data;

	if (s->change == TRUNCATED)
		assert_ok(ftruncate(s->file, 0));
	else if (s->change == UNMAPPED)
		assert_ok(munmap(area, AREA));
	else
		assert_ok(mprotect(area, AREA, s->change == READ_ONLY ? PROT_READ : PROT_NONE));
}

static int post_add(struct op *op, const struct op *remote)
{
	msk_rloc_t rloc = op_rloc(remote);

	return op_posted(
		op, msk_post_fetch_add(op->end->t, &op->d, &rloc, 1, op_succeeded, op_failed, op));
}

static bool settled(const struct op *op)
{
	return op->ok + op->failed == op->posts;
}

static void use_area(struct scene *s, enum use use)
{
	if (use == RECEIVE || use == SEND) {
		assert_ok(post_recv(use == RECEIVE ? s->area : s->theirs));
		assert_ok(post_send(use == RECEIVE ? s->theirs : s->area));
	} else if (use == READ_INTO) {
		assert_ok(post_read(s->area, s->theirs));
	} else {
		assert_ok((use == PEER_WRITES  ? post_write
			   : use == PEER_READS ? post_read
					       : post_add)(s->theirs, s->area));
	}
	eventually(settled(s->area) && settled(s->theirs));
}

static void assert_outcome(struct scene *s, enum use use)
{
	const char *why;

	if (on_verbs() || (s->change == READ_ONLY && use >= PEER_READS)) {
		assert_true(!s->area->failed && !s->theirs->failed);
		assert_works(s->p.client, s->p.server);
		return;
	}
	eventually(s->p.server->disconnects && s->p.client->disconnects);
	assert_int_equal(msk_get_reason(s->p.server->t, &why), EFAULT);
	assert_non_null(strstr(why, "registered memory cannot be"));
	/*
	 * qemu-user writes a frame's header before it finds the fault, so no Terminate can follow.
	 */
	if (s->area->posts)
		assert_int_equal(s->area->d.status, IBV_WC_LOC_PROT_ERR);
	else if (use != PEER_READS || !emulated())
		assert_int_equal(msk_get_reason(s->p.client->t, NULL), EACCES);
}

static void try_use(struct end *listener, enum change change, enum use use, size_t size,
		    int earlier_uses)
{
	struct scene s;

	if (use == PEER_ADDS && on_iwarp_device())
		return;
	s = scene_new(listener, change, use == PEER_ADDS ? sizeof(uint64_t) : size);
	for (int i = 0; i < earlier_uses; i++)
		use_area(&s, use);
	/* On tcp a write succeeds before it is placed, but a later message cannot overtake it. */
	assert_works(s.p.client, s.p.server);
	change_mapping(&s);
	/* Ordinary memory that is posted all the time is trusted until that stops for a while. */
	if (earlier_uses && change != TRUNCATED && s.area->posts)
		pass_time(1000);
	use_area(&s, use);
	assert_outcome(&s, use);
	scene_end(&s);
}

static void try_all(size_t size, int earlier_uses, bool crc)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .worker_count = 1 });
	struct pair bystander;

	assert_ok(msk_set_option(listener->t, MSK_OPT_CRC, crc));
	bystander = pair_on(listener, NULL);
	for (enum change change = 0; change < CHANGES; change++)
		for (enum use use = 0; use < USES; use++)
			try_use(listener, change, use, size, earlier_uses);
	assert_works(bystander.client, bystander.server);
}

/* A verbs send that is short enough to go inline is copied by the posting thread itself. */
#define SHORT (on_verbs() ? 2000 : 8)
#define skip_on_verbs()                                                            \
	do {                                                                       \
		if (on_verbs())                                                    \
			skip_because("a device has only one way to reach memory"); \
	} while (0)

TEST(short_transfers)
{
	try_all(SHORT, 0, false);
}

TEST(long_transfers)
{
	try_all(AREA, 0, false);
}

TEST(transfers_with_crc)
{
	skip_on_verbs();
	try_all(SHORT, 0, true);
	try_all(AREA, 0, true);
}

TEST(memory_that_has_long_been_in_use)
{
	skip_on_verbs();
	try_all(SHORT, WARM_UP, false);
}

TEST(in_a_sandbox_that_forbids_the_kernels_copies)
{
	skip_on_verbs();
	kernel_copies_forbidden = true;
	try_all(SHORT, 2, false);
	try_all(AREA, 2, true);
	kernel_copies_forbidden = false;
}

TEST(ordinary_memory_needs_few_of_the_kernels_copies)
{
	struct scene s = scene_new(listen_with(NULL), READ_ONLY, SHORT);

	for (int i = 0; i < WARM_UP; i++)
		use_area(&s, RECEIVE);
	kernel_copies = 0;
	for (int i = 0; i < WARM_UP; i++)
		use_area(&s, RECEIVE);
	assert_true(kernel_copies < WARM_UP / 2);
	scene_end(&s);
}

TEST(sends_before_one_that_faults_still_arrive)
{
	struct scene s = scene_new(listen_with(NULL), PROTECTED, SHORT);
	struct op *out = ops_new(s.p.server, 3, SHORT), *in = ops_new(s.p.client, 4, SHORT);
	struct gate *gate;

	change_mapping(&s);
	/* The worker will find all four waiting, and send them in one batch. */
	gate = block_worker(s.p.client, s.p.server);
	post_all(post_recv, in, 4);
	post_all(post_send, out, 3);
	assert_ok(post_send(s.area));
	open_gate(gate);
	eventually(count_ok(in, 4) + count_failed(in, 4) == 4 && settled(s.area));
	assert_true(count_ok(out, 3) == 3 && count_ok(in, 3) == 3);
	assert_outcome(&s, SEND);
	scene_end(&s);
}

TEST(a_shared_receive_that_faults_ends_one_connection_only)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .use_srq = 1 });
	struct pair other = pair_on(listener, NULL);
	struct scene s = scene_new(listener, PROTECTED, SHORT);

	change_mapping(&s);
	use_area(&s, RECEIVE);
	assert_outcome(&s, RECEIVE);
	assert_works(other.client, other.server);
	scene_end(&s);
}

TEST(a_shared_receive_that_may_not_be_written_ends_one_connection_only)
{
	struct end *listener = listen_with(&(msk_trans_attr_t){ .use_srq = 1 });
	struct pair other = pair_on(listener, NULL), p = pair_on(listener, NULL);
	struct op *in = ops_with_access(p.server, 1, 8, 0);

	if (on_verbs())
		skip_because("Soft-RoCE and siw do not report it as a protection error");
	assert_ok(post_recv(in));
	assert_ok(post_send(ops_new(p.client, 1, 8)));
	eventually(in->failed && p.server->disconnects);
	assert_works(other.client, other.server);
}

/* Responses are matched by their order, so none may follow one that has been left out. */
TEST(a_read_that_faults_does_not_get_the_next_ones_data)
{
	struct scene s = scene_new(listen_with(NULL), PROTECTED, SHORT);
	struct op *good = ops_new(s.p.server, 2, AREA), *filler = ops_new(s.p.client, 1, AREA);
	struct op *second = ops_new(s.p.client, 1, SHORT);
	struct gate *gate;

	op_fill(s.area, 1);
	op_fill(good, 2);
	change_mapping(&s);
	gate = block_worker(s.p.client, s.p.server);
	assert_ok(post_read(s.theirs, s.area));
	/* The write is too long for one turn of reading, so the fault comes between the reads. */
	assert_ok(post_write(filler, &good[1]));
	assert_ok(post_read(second, good));
	await_rest();
	open_gate(gate);
	eventually(settled(s.theirs) && settled(second));
	assert_true(on_verbs() ? op_holds(s.theirs, SHORT, 1) : s.theirs->failed);
	assert_outcome(&s, PEER_READS);
	scene_end(&s);
}
