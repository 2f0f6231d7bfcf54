/* SPDX-License-Identifier: MIT */
/* Reading a session's input and writing its output, whatever kind of file they are. */
#include "stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

/* The default of fs.pipe-max-size, the largest pipe that an ordinary user may ask for. */
#define MAX_PIPE_SIZE (1U << 20)

void stream_init(struct stream *stream, enum stream_kind kind)
{
	*stream = (struct stream){
		.kind = kind,
		.input = kind == STREAM_STDIO ? STDIN_FILENO : -1,
		.output = kind == STREAM_STDIO ? STDOUT_FILENO : -1,
		.input_name = "standard input",
		.output_name = "standard output",
		.reset_lock = PTHREAD_MUTEX_INITIALIZER,
	};
}

void stream_attach(struct stream *stream, int input, int output, const char *name)
{
	stream->input = input;
	stream->output = output;
	snprintf(stream->input_name, sizeof(stream->input_name), "from %s", name);
	snprintf(stream->output_name, sizeof(stream->output_name), "%s", name);
}

void stream_fini(struct stream *stream)
{
	if (stream->kind != STREAM_STDIO && stream->input >= 0)
		close(stream->input);
	if (stream->kind == STREAM_PIPES && stream->output >= 0)
		close(stream->output);
}

static bool is_null_device(const struct stat *file)
{
	struct stat null;

	return S_ISCHR(file->st_mode) && !stat("/dev/null", &null) && file->st_rdev == null.st_rdev;
}

bool input_is_empty(const struct stream *stream)
{
	struct stat file;
	off_t offset;
	char byte;

	if (stream->kind != STREAM_STDIO || fstat(stream->input, &file))
		return false;
	if (!S_ISREG(file.st_mode))
		return is_null_device(&file);
	offset = lseek(stream->input, 0, SEEK_CUR);
	/* The size alone is not enough, because files in /proc report a size of 0. */
	return offset >= file.st_size && pread(stream->input, &byte, 1, offset) == 0;
}

void input_grow_pipe(const struct stream *stream, size_t size)
{
	int wanted = MIN(size, MAX_PIPE_SIZE), present = fcntl(stream->input, F_GETPIPE_SZ);

	if (present > 0 && present < wanted)
		fcntl(stream->input, F_SETPIPE_SZ, wanted);
}

size_t input_waiting(const struct stream *stream)
{
	int count;

	return ioctl(stream->input, FIONREAD, &count) || count < 0 ? 0 : count;
}

static bool was_reset(struct stream *stream)
{
	bool reset;

	pthread_mutex_lock(&stream->reset_lock);
	reset = stream->reset;
	pthread_mutex_unlock(&stream->reset_lock);
	return reset;
}

ssize_t input_read(struct stream *stream, void *buffer, size_t size, int wake_fd)
{
	struct pollfd fds[] = { { stream->input, POLLIN, 0 }, { wake_fd, POLLIN, 0 } };
	ssize_t count;

	do {
		if (poll(fds, 2, -1) < 0)
			count = -1;
		else if (fds[0].revents)
			count = read(stream->input, buffer, size);
		else
			return -EAGAIN;
	} while (count < 0 && (errno == EINTR || errno == EAGAIN));
	if (count < 0)
		return -errno;
	return !count && was_reset(stream) ? -ECONNRESET : count;
}

bool output_may_stall(const struct stream *stream)
{
	struct stat file;

	return stream->kind != STREAM_STDIO || fstat(stream->output, &file) ||
	       !(S_ISREG(file.st_mode) || S_ISBLK(file.st_mode) || is_null_device(&file));
}

/* Like write(). After a reset has been reported here, a read sees only an end of file. */
static ssize_t write_some(struct stream *stream, const char *bytes, size_t size)
{
	ssize_t count;

	if (stream->kind != STREAM_SOCKET)
		return write(stream->output, bytes, size);
	pthread_mutex_lock(&stream->reset_lock);
	count = write(stream->output, bytes, size);
	stream->reset |= count < 0 && errno == ECONNRESET;
	pthread_mutex_unlock(&stream->reset_lock);
	return count;
}

static int write_all(struct stream *stream, const char *bytes, size_t size, int wake_fd)
{
	struct pollfd fds[] = { { stream->output, POLLOUT, 0 }, { wake_fd, POLLIN, 0 } };

	while (size) {
		ssize_t count = write_some(stream, bytes, size);

		if (count >= 0) {
			bytes += count;
			size -= count;
		} else if (errno == EAGAIN) {
			if (poll(fds, 2, -1) > 0 && !fds[0].revents)
				return ECANCELED;
		} else if (errno != EINTR) {
			return errno;
		}
	}
	return 0;
}

int output_write(struct stream *stream, const void *buffer, size_t size, int wake_fd)
{
	static pthread_mutex_t stdout_lock = PTHREAD_MUTEX_INITIALIZER;
	int err;

	if (stream->kind != STREAM_STDIO)
		return write_all(stream, buffer, size, wake_fd);
	pthread_mutex_lock(&stdout_lock);
	err = write_all(stream, buffer, size, -1);
	pthread_mutex_unlock(&stdout_lock);
	return err;
}

/*
 * rsync, socat and inetd give a program one socket as both its input and its output, so closing the
 * output tells them nothing. They might then wait for rcat, while rcat waits for their input to
 * end. If it has ended, rcat will exit anyway, so the socket stays usable for whoever shares it.
 */
static void half_close_shared_socket(void)
{
	struct pollfd input = { STDIN_FILENO, POLLRDHUP, 0 };
	struct stat in, out;

	if (!fstat(STDIN_FILENO, &in) && !fstat(STDOUT_FILENO, &out) && S_ISSOCK(out.st_mode) &&
	    in.st_dev == out.st_dev && in.st_ino == out.st_ino && !poll(&input, 1, 0))
		shutdown(STDOUT_FILENO, SHUT_WR);
}

/*
 * Replace standard output with /dev/null, so that its descriptor number cannot be reused. dup2()
 * would hide a write error that the file system reports only at close, so close a duplicate first.
 */
static int close_stdout(void)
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

int output_close(struct stream *stream, bool awaits_input)
{
	if (stream->kind == STREAM_STDIO && awaits_input)
		half_close_shared_socket();
	if (stream->kind == STREAM_STDIO)
		return close_stdout();
	if (stream->kind == STREAM_SOCKET)
		return shutdown(stream->output, SHUT_WR) ? errno : 0;
	close(stream->output);
	stream->output = -1;
	return 0;
}
