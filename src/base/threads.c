/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "threads.h"

/*
 * The main thread stays listed, as a zombie, until the process ends. The directory has two links
 * and one for each thread. In the status line, the state follows a name in brackets.
 */
bool only_thread_left(void)
{
	char line[64] = "", *name_end;
	struct stat tasks;
	int fd;

	if (stat("/proc/self/task", &tasks) || tasks.st_nlink != 2 + 2)
		return false;
	fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	name_end = read(fd, line, sizeof(line) - 1) > 0 ? strrchr(line, ')') : NULL;
	close(fd);
	/* The main thread may have started another just before it ended. */
	return name_end && !strncmp(name_end, ") Z", 3) && !stat("/proc/self/task", &tasks) &&
	       tasks.st_nlink == 2 + 2;
}
