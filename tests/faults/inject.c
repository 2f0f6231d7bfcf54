/* SPDX-License-Identifier: MIT */
/* Which call is to fail, and the wrappers for memory, threads and descriptors. */
#include <netdb.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "inject.h"

struct call *all_calls;
atomic_int live_objects;

static _Atomic(struct call *) target;
static atomic_int target_nth;
static atomic_bool fired;

void inject_arm(struct call *call, int nth)
{
	for (struct call *each = all_calls; each; each = each->next)
		each->made = 0;
	fired = false;
	target_nth = nth;
	target = call;
}

bool inject_disarm(void)
{
	target = NULL;
	return fired;
}

bool inject_fails(struct call *call, int err)
{
	int nth = ++call->made;

	if (call != target || nth != target_nth)
		return false;
	fired = true;
	errno = err;
	return true;
}

bool inject_failed(const struct call *call)
{
	return call == target && fired;
}

/* clang-format off */
MAKER(malloc, (size_t size), (size))
MAKER(calloc, (size_t count, size_t size), (count, size))
MAKER(aligned_alloc, (size_t alignment, size_t size), (alignment, size))
RELEASER(free)
FALLIBLE(void *, tsearch, (const void *key, void **root, void *compare), (key, root, compare),
	 NULL, ENOMEM)
FALLIBLE(int, getaddrinfo, (const char *node, const char *port, const void *hints, void *found),
	 (node, port, hints, found), EAI_MEMORY, ENOMEM)
FALLIBLE(int, socket, (int family, int type, int protocol), (family, type, protocol), -1, EMFILE)
FALLIBLE(int, accept4, (int fd, void *addr, void *size, int flags), (fd, addr, size, flags),
	 -1, EMFILE)
FALLIBLE(int, listen, (int fd, int backlog), (fd, backlog), -1, EADDRINUSE)
FALLIBLE(int, epoll_create1, (int flags), (flags), -1, EMFILE)
FALLIBLE(int, memfd_create, (const char *name, unsigned int flags), (name, flags), -1, EMFILE)
FALLIBLE(int, mprotect, (void *addr, size_t size, int protection), (addr, size, protection),
	 -1, ENOMEM)
FALLIBLE(int, eventfd, (unsigned int value, int flags), (value, flags), -1, EMFILE)
FALLIBLE(int, timerfd_create, (int clock, int flags), (clock, flags), -1, EMFILE)
CALL(epoll_ctl)
CALL(mmap)
CALL(pthread_create)

/* Only adding takes memory. */
WRAP(int, epoll_ctl, (int epoll, int op, int fd, struct epoll_event *event))
{
	if (op == EPOLL_CTL_ADD && inject_fails(&call_epoll_ctl, ENOSPC))
		return -1;
	return __real_epoll_ctl(epoll, op, fd, event);
}

/* With large files, the C library's header gives mmap() another name. */
#ifdef __USE_FILE_OFFSET64
#define real_mmap __real_mmap64
WRAP(void *, mmap64, (void *addr, size_t size, int protection, int flags, int fd, off_t offset))
#else
#define real_mmap __real_mmap
WRAP(void *, mmap, (void *addr, size_t size, int protection, int flags, int fd, off_t offset))
#endif
{
	if (inject_fails(&call_mmap, ENOMEM))
		return MAP_FAILED;
	live_objects++;
	return real_mmap(addr, size, protection, flags, fd, offset);
}

WRAP(int, munmap, (void *addr, size_t size))
{
	live_objects--;
	return __real_munmap(addr, size);
}

WRAP(int, pthread_create,
     (pthread_t *thread, const pthread_attr_t *attr, void *(*run)(void *), void *arg))
{
	if (inject_fails(&call_pthread_create, EAGAIN))
		return EAGAIN;
	live_objects++;
	return __real_pthread_create(thread, attr, run, arg);
}

WRAP(int, pthread_join, (pthread_t thread, void **result))
{
	live_objects--;
	return __real_pthread_join(thread, result);
}

WRAP(int, pthread_detach, (pthread_t thread))
{
	live_objects--;
	return __real_pthread_detach(thread);
}
/* clang-format on */
