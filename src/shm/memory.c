/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <linux/magic.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "memory.h"

/* If every ring is full in both directions, they take 1 GiB; or 128 MiB with 32-bit addresses. */
#define MAX_MAPPINGS (sizeof(void *) > 4 ? 128U : 16U)

static atomic_uint mappings;

bool shared_has_room(void)
{
	return mappings < MAX_MAPPINGS;
}

/* Under strict accounting, a page that cannot be had when it is first touched raises SIGBUS. */
static bool pages_may_be_refused(void)
{
	int fd = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
	char mode = 0;
	bool strict;

	if (fd < 0)
		return false;
	strict = read(fd, &mode, 1) == 1 && mode == '2';
	close(fd);
	return strict;
}

int shared_create(int *fd)
{
	struct rlimit limit;
	int err;

	/* To go past this limit would raise SIGXFSZ. */
	if (!getrlimit(RLIMIT_FSIZE, &limit) && limit.rlim_cur < sizeof(struct shared))
		return EFBIG;
	if (pages_may_be_refused())
		return ENOMEM;
	*fd = memfd_create("vahana", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd < 0)
		return last_error();
	if (!ftruncate(*fd, sizeof(struct shared)) &&
	    !fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return 0;
	err = last_error();
	close(*fd);
	return err;
}

/*
 * To touch a page beyond a file's end raises SIGBUS, and so does a huge page that cannot be had.
 * The seal is checked before the size, which cannot shrink from then on.
 */
static bool is_safe(int fd)
{
	int seals = fcntl(fd, F_GET_SEALS);
	struct statfs system;
	struct stat file;

	return seals >= 0 && (seals & F_SEAL_SHRINK) && !fstatfs(fd, &system) &&
	       system.f_type == TMPFS_MAGIC && !fstat(fd, &file) &&
	       file.st_size == sizeof(struct shared);
}

/* After mlockall(), a mapping that is usable at once gets all its pages, and must keep them. */
static int map(int fd, struct shared **shared)
{
	const size_t size = sizeof(**shared);
	void *memory = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, 0);
	int err;

	if (memory == MAP_FAILED)
		return last_error();
	munlock(memory, size);
	madvise(memory, size, MADV_NOHUGEPAGE);
	/* A forked child may become another user, and has no business with the connection. */
	madvise(memory, size, MADV_DONTFORK);
	if (mprotect(memory, size, PROT_READ | PROT_WRITE)) {
		err = last_error();
		munmap(memory, size);
		return err;
	}
	*shared = memory;
	return 0;
}

int shared_map(int fd, struct shared **shared)
{
	int err;

	if (!is_safe(fd))
		return EPERM;
	err = mappings++ < MAX_MAPPINGS ? map(fd, shared) : ENOSPC;
	if (err)
		mappings--;
	return err;
}

void shared_unmap(struct shared *shared)
{
	munmap(shared, sizeof(*shared));
	mappings--;
}

void shared_trim(struct shared *shared, enum ring_side writer)
{
	madvise(writer == SIDE_SERVER ? shared->server_blocks : shared->client_blocks, RING_SIZE,
		MADV_REMOVE);
}

static void forget_after_fork(void)
{
	mappings = 0;
}

static __attribute__((constructor)) void memory_init(void)
{
	pthread_atfork(NULL, NULL, forget_after_fork);
}
