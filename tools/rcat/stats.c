/* SPDX-License-Identifier: MIT */
/*
 * The library removes a stats socket when its transport is destroyed. A destroy may have to wait
 * for the peer or for a blocked callback, which a process that has been told to stop must not. So
 * the sockets are found by their names, which are the prefix followed by PID.SERIAL.
 */
#include "stats.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

static const char *path_prefix, *name_prefix;
/* The directory is opened early, because a busy server may have no descriptor left at its end. */
static DIR *directory;

void stats_init(const char *prefix)
{
	const char *slash = strrchr(prefix, '/');
	char path[PATH_MAX];

	path_prefix = prefix;
	name_prefix = slash ? slash + 1 : prefix;
	snprintf(path, sizeof(path), "%.*s.", (int)(name_prefix - prefix), prefix);
	directory = opendir(path);
}

/* A process in another PID namespace may have the same id, and use the same prefix. */
static bool is_served_by_another(const char *suffix)
{
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct ucred peer;
	socklen_t size = sizeof(peer);
	bool another;

	if (fd < 0)
		return false;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s%s", path_prefix, suffix);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)))
		another = errno != ECONNREFUSED;
	else
		another = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
			  peer.pid != getpid();
	close(fd);
	return another;
}

static bool is_own_socket(const char *name)
{
	char start[PATH_MAX];
	int length = snprintf(start, sizeof(start), "%s%d.", name_prefix, getpid());
	struct stat file;

	if (strncmp(name, start, length) != 0 || name[length + strspn(name + length, "0123456789")])
		return false;
	return !fstatat(dirfd(directory), name, &file, AT_SYMLINK_NOFOLLOW) &&
	       S_ISSOCK(file.st_mode) && !is_served_by_another(name + strlen(name_prefix));
}

void stats_remove_sockets(void)
{
	const struct dirent *entry;

	if (!directory)
		return;
	rewinddir(directory);
	while ((entry = readdir(directory)))
		if (is_own_socket(entry->d_name))
			unlinkat(dirfd(directory), entry->d_name, 0);
}
