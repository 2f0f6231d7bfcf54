/* SPDX-License-Identifier: MIT */
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "directory.h"
#include "wire.h"

/* Processes in different PID namespaces may share the directory, and an ID. */
#define NAME_TRIES 1000
#define LONGEST_NAME "/" ADMIN_NAME_PREFIX "4194304.999~"

#define refuse(err, directory, fmt, ...)                                                         \
	(error_format("cannot serve an admin socket in %.128s: " fmt, directory, ##__VA_ARGS__), \
	 (err))

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

/* A file that is no socket refuses connections too, and is not the library's to remove. */
static void remove_if_stale(const char *directory, const char *name)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct stat file;
	int fd;

	if (!admin_is_socket_name(name) ||
	    snprintf(address.sun_path, SOCKET_PATH_SIZE, "%s/%s", directory, name) >=
		    (int)SOCKET_PATH_SIZE ||
	    lstat(address.sun_path, &file) || !S_ISSOCK(file.st_mode))
		return;
	fd = new_socket();
	if (fd < 0)
		return;
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) && errno == ECONNREFUSED)
		unlink(address.sun_path);
	close(fd);
}

static void remove_stale_sockets(const char *directory)
{
	DIR *listing = opendir(directory);
	const struct dirent *file;

	if (!listing)
		return;
	while ((file = readdir(listing)))
		remove_if_stale(directory, file->d_name);
	closedir(listing);
}

int directory_prepare(const char *given, char real[SOCKET_PATH_SIZE])
{
	const size_t most = SOCKET_PATH_SIZE - sizeof(LONGEST_NAME);
	char *path = !mkdir(given, 0700) || errno == EEXIST ? realpath(given, NULL) : NULL;
	int err = path ? 0 : last_error();
	size_t length;

	if (!path)
		return refuse(err, given, "%s", strerror(err));
	length = (size_t)snprintf(real, SOCKET_PATH_SIZE, "%s", path);
	free(path);
	if (length > most)
		return refuse(ENAMETOOLONG, given, "its full path has %zu bytes, and may have %zu",
			      length, most);
	remove_stale_sockets(real);
	return 0;
}

/*
 * A socket that is bound but does not listen yet would be taken for a stale one. So it is bound to
 * a draft of its name, and gets that itself only afterwards.
 */
static int listen_as(int fd, const struct sockaddr_un *address)
{
	struct sockaddr_un draft = *address;
	int err = 0;

	draft.sun_path[strlen(draft.sun_path)] = '~';
	/* The file takes its mode from the socket, so it is never open to others. */
	if (fchmod(fd, 0600) || bind(fd, (struct sockaddr *)&draft, sizeof(draft)))
		return last_error();
	if (listen(fd, SOMAXCONN) || link(draft.sun_path, address->sun_path))
		err = last_error();
	unlink(draft.sun_path);
	return err;
}

static int try_name(const char *real, int number, struct sockaddr_un *address, int *fd)
{
	int err;

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	/* With a precision of 0, the number 0 is written as nothing. */
	snprintf(address->sun_path, SOCKET_PATH_SIZE, "%s/" ADMIN_NAME_PREFIX "%d%s%.0d", real,
		 getpid(), number ? "." : "", number);
	*fd = new_socket();
	if (*fd < 0)
		return last_error();
	err = listen_as(*fd, address);
	if (err)
		close(*fd);
	return err;
}

int directory_listen(const char *real, struct sockaddr_un *address, int *fd)
{
	int err = EEXIST;

	for (int number = 0; number < NAME_TRIES && (err == EEXIST || err == EADDRINUSE); number++)
		err = try_name(real, number, address, fd);
	return err ? refuse(err, real, "%s", strerror(err)) : 0;
}
