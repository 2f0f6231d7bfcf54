/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "copy.h"

/* getpid() would be one more system call for each copy. */
static pid_t own_pid;

static void learn_pid(void)
{
	own_pid = getpid();
}

static __attribute__((constructor)) void copy_init(void)
{
	learn_pid();
	pthread_atfork(NULL, NULL, learn_pid);
}

/* An empty pipe always has room for PIPE_BUF bytes. */
static int pass_through(const int pipe[2], char *to, const char *from, size_t size)
{
	for (size_t done = 0; done < size; done += PIPE_BUF) {
		ssize_t part = (ssize_t)min(size - done, PIPE_BUF);

		if (write(pipe[1], from + done, (size_t)part) != part ||
		    read(pipe[0], to + done, (size_t)part) != part)
			return EFAULT;
	}
	return 0;
}

/* Many sandboxes forbid process_vm_readv(), even within one process. A pipe is only slower. */
static COLD int copy_by_pipe(const struct iovec *iov, int count, char *own, bool to_program)
{
	int fds[2], err = 0;

	if (pipe2(fds, O_CLOEXEC | O_NONBLOCK))
		return last_error();
	for (; count-- && !err; own += iov++->iov_len)
		err = to_program ? pass_through(fds, iov->iov_base, own, iov->iov_len)
				 : pass_through(fds, own, iov->iov_base, iov->iov_len);
	close(fds[0]);
	close(fds[1]);
	return err;
}

/* The program's memory is the "local" side, since the kernel pins each page of the other. */
static int copy(const struct iovec *iov, int count, struct iovec own, bool to_program)
{
	ssize_t copied = (to_program ? process_vm_readv : process_vm_writev)(
		own_pid, iov, (unsigned long)count, &own, 1, 0);

	if (copied < 0 && errno != EFAULT)
		return copy_by_pipe(iov, count, own.iov_base, to_program);
	return copied == (ssize_t)own.iov_len ? 0 : EFAULT;
}

int copy_to_program(const struct iovec *to, int count, const void *from, size_t size)
{
	return copy(to, count, (struct iovec){ (void *)from, size }, true);
}

int copy_from_program(void *to, const struct iovec *from, int count, size_t size)
{
	return copy(from, count, (struct iovec){ to, size }, false);
}

/* This futex operation has the kernel add 0 to the word atomically. Nobody waits to be woken. */
bool word_is_writable(void *word)
{
	uint32_t unused = 0;

	return syscall(SYS_futex, &unused, FUTEX_WAKE_OP_PRIVATE, 0, NULL, word,
		       FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0x7ff)) >= 0 ||
	       errno != EFAULT;
}
