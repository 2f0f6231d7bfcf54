/* SPDX-License-Identifier: MIT */
#include "client.h"
#include "common/clock.h"
#include "common/message.h"

#include <dirent.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *admin_directory(const char *option)
{
	const char *directory = option ?: getenv("VAHANA_ADMIN");

	if (!directory || !*directory)
		tool_usage_error("give --dir DIRECTORY or set VAHANA_ADMIN, to the directory that "
				 "the programs were started with in VAHANA_ADMIN");
	return directory;
}

static int has_socket_name(const struct dirent *entry)
{
	return admin_is_socket_name(entry->d_name);
}

/* Returns false if the entry is no socket, or its path is too long for one. */
static bool describe(struct admin_socket *socket, const char *directory, const char *name)
{
	char *path = socket->address.sun_path;
	size_t room = sizeof(socket->address.sun_path);
	struct stat st;

	socket->address.sun_family = AF_UNIX;
	socket->pid = (pid_t)strtol(name + strlen(ADMIN_NAME_PREFIX), NULL, 10);
	socket->fd = -1;
	return (size_t)snprintf(path, room, "%s/%s", directory, name) < room && !lstat(path, &st) &&
	       S_ISSOCK(st.st_mode);
}

/* A process binds to the directory's real path, so that one is known to be short enough. */
int admin_list(const char *directory, bool may_be_absent, struct admin_socket **sockets,
	       size_t *count)
{
	struct dirent **entries = NULL;
	char real[PATH_MAX];
	int found = realpath(directory, real)
			    ? scandir(real, &entries, has_socket_name, versionsort)
			    : -1;

	if (found < 0 && errno == ENOENT && may_be_absent)
		found = 0;
	if (found < 0)
		return tool_perror(errno, "cannot read the directory %s", directory);
	*sockets = calloc((size_t)found + 1, sizeof(**sockets));
	*count = 0;
	for (int i = 0; i < found; i++) {
		if (*sockets)
			*count += describe(&(*sockets)[*count], real, entries[i]->d_name);
		free(entries[i]);
	}
	free(entries);
	return *sockets ? 0 : tool_perror(ENOMEM, "cannot read the directory %s", directory);
}

int admin_connect(struct admin_socket *admin)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), err;
	struct ucred owner;

	if (fd < 0)
		return errno;
	if (connect(fd, (struct sockaddr *)&admin->address, sizeof(admin->address))) {
		err = errno;
		close(fd);
		/* A socket gets its name only once it listens, so this one's process has died. */
		if (err == ECONNREFUSED)
			unlink(admin->address.sun_path);
		return err == ECONNREFUSED || err == ENOENT ? ESRCH : err;
	}
	/* A process outside this PID namespace has the ID 0 here, and keeps that of its name. */
	if (!getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &owner, &(socklen_t){ sizeof(owner) }))
		admin->pid = owner.pid ?: admin->pid;
	admin->fd = fd;
	return 0;
}

/* A new socket always has room for a request. */
int admin_send(const struct admin_socket *socket, struct admin_request request)
{
	request.magic = ADMIN_MAGIC;
	if (send(socket->fd, &request, sizeof(request), MSG_NOSIGNAL) < 0)
		return errno == EPIPE ? ECONNRESET : errno;
	return 0;
}

/* What has come already is read even after the deadline, which may be shared by many sockets. */
static int receive(int fd, struct msghdr *message, double deadline, size_t *size)
{
	for (;;) {
		ssize_t got = recvmsg(fd, message, MSG_CMSG_CLOEXEC);
		double left = deadline - tool_now();

		*size = got > 0 ? (size_t)got : 0;
		if (got >= 0)
			return got ? 0 : ECONNRESET;
		if (errno != EAGAIN)
			return errno;
		if (left <= 0)
			return ETIMEDOUT;
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, (int)(left * 1000) + 1);
	}
}

int admin_read(const struct admin_socket *socket, void *bytes, size_t size, double deadline)
{
	for (size_t done = 0, got; done < size; done += got) {
		struct iovec rest = { (char *)bytes + done, size - done };
		struct msghdr message = { .msg_iov = &rest, .msg_iovlen = 1 };
		int err = receive(socket->fd, &message, deadline, &got);

		if (err)
			return err;
	}
	return 0;
}

/* A descriptor comes with the first byte. *@fd is -1 if there is none. */
static int read_first_byte(const struct admin_socket *socket, void *byte, int *fd, double deadline)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(*fd))];
	struct iovec first = { byte, 1 };
	struct msghdr message = { .msg_iov = &first,
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = CMSG_LEN(sizeof(*fd)) };
	size_t got;
	int err = receive(socket->fd, &message, deadline, &got);
	const struct cmsghdr *header = err ? NULL : CMSG_FIRSTHDR(&message);

	*fd = -1;
	if (header && header->cmsg_type == SCM_RIGHTS && header->cmsg_len == CMSG_LEN(sizeof(*fd)))
		memcpy(fd, CMSG_DATA(header), sizeof(*fd));
	return err;
}

bool admin_answer_is_sound(const struct admin_answer *answer)
{
	return answer->magic == ADMIN_MAGIC && answer->err >= 0 && answer->err <= UINT8_MAX;
}

int admin_await(const struct admin_socket *socket, struct admin_answer *answer, int *ring,
		double deadline)
{
	int fd, err = read_first_byte(socket, answer, &fd, deadline);

	err = err ?: admin_read(socket, (char *)answer + 1, sizeof(*answer) - 1, deadline);
	if (!err && (!admin_answer_is_sound(answer) || (!answer->err && ring && fd < 0)))
		err = EPROTO;
	answer->sentence[err || !answer->err ? 0 : sizeof(answer->sentence) - 1] = '\0';
	err = err ?: answer->err;
	if (!err && ring)
		*ring = fd;
	else if (fd >= 0)
		close(fd);
	return err;
}
