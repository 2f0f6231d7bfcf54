/* SPDX-License-Identifier: MIT */
/* Reading standard input and writing standard output, whatever kind of file they are. */
#include "stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* The default of fs.pipe-max-size, the largest pipe that an ordinary user may ask for. */
#define MAX_PIPE_SIZE (1U << 20)

static bool is_null_device(const struct stat *file)
{
	struct stat null;

	return S_ISCHR(file->st_mode) && !stat("/dev/null", &null) && file->st_rdev == null.st_rdev;
}

bool input_is_empty(void)
{
	off_t offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
	struct stat file;
	char byte;

	if (fstat(STDIN_FILENO, &file))
		return false;
	if (!S_ISREG(file.st_mode))
		return is_null_device(&file);
	/* The size alone is not enough, because files in /proc report a size of 0. */
	return offset >= file.st_size && pread(STDIN_FILENO, &byte, 1, offset) == 0;
}

void input_grow_pipe(size_t size)
{
	int wanted = MIN(size, MAX_PIPE_SIZE), present = fcntl(STDIN_FILENO, F_GETPIPE_SZ);

	if (present > 0 && present < wanted)
		fcntl(STDIN_FILENO, F_SETPIPE_SZ, wanted);
}

size_t input_waiting(void)
{
	int count;

	return ioctl(STDIN_FILENO, FIONREAD, &count) || count < 0 ? 0 : count;
}

ssize_t input_read(void *buffer, size_t size, int wake_fd)
{
	struct pollfd fds[] = { { STDIN_FILENO, POLLIN, 0 }, { wake_fd, POLLIN, 0 } };
	ssize_t count;

	do {
		if (poll(fds, 2, -1) < 0)
			count = -1;
		else if (fds[0].revents)
			count = read(STDIN_FILENO, buffer, size);
		else
			return -EAGAIN;
	} while (count < 0 && (errno == EINTR || errno == EAGAIN));
	return count < 0 ? -errno : count;
}

bool output_may_stall(void)
{
	struct stat file;

	return fstat(STDOUT_FILENO, &file) ||
	       !(S_ISREG(file.st_mode) || S_ISBLK(file.st_mode) || is_null_device(&file));
}

static int write_all(const char *bytes, size_t size)
{
	struct pollfd out = { STDOUT_FILENO, POLLOUT, 0 };

	while (size) {
		ssize_t count = write(STDOUT_FILENO, bytes, size);

		if (count >= 0) {
			bytes += count;
			size -= count;
		} else if (errno == EAGAIN) {
			poll(&out, 1, -1);
		} else if (errno != EINTR) {
			return errno;
		}
	}
	return 0;
}

int output_write(const void *buffer, size_t size)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	int err;

	pthread_mutex_lock(&lock);
	err = write_all(buffer, size);
	pthread_mutex_unlock(&lock);
	return err;
}

/*
 * Replace standard output with /dev/null, so that its descriptor number cannot be reused. dup2()
 * would hide a write error that the file system reports only at close, so close a duplicate first.
 */
int output_close(void)
{
	int copy = dup(STDOUT_FILENO), null, err;

	if (copy < 0 || close(copy))
		return errno;
	null = open("/dev/null", O_RDONLY);
	if (null < 0)
		return errno;
	err = dup2(null, STDOUT_FILENO) < 0 ? errno : 0;
	close(null);
	return err;
}
