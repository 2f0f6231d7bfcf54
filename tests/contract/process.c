/* SPDX-License-Identifier: MIT */
/* What this process holds. */
#include <fcntl.h>
#include <glob.h>
#include <malloc.h>

#include "harness.h"

unsigned long long task_field(const char *task, const char *key, int base)
{
	char path[128], line[256];
	unsigned long long value = 0;
	FILE *file;

	snprintf(path, sizeof(path), "%s/status", task);
	file = fopen(path, "re");
	while (file && fgets(line, sizeof(line), file))
		if (!strncmp(line, key, strlen(key)))
			value = strtoull(line + strlen(key), NULL, base) + !base;
	if (file)
		fclose(file);
	return value;
}

int each_thread(void (*visit)(const char *task, void *arg), void *arg)
{
	glob_t tasks;
	int count = 0;

	assert_ok(glob("/proc/self/task/*", 0, NULL, &tasks));
	for (size_t i = 0; i < tasks.gl_pathc; i++) {
		if (!task_field(tasks.gl_pathv[i], "Name:\tvahana-", 0))
			continue;
		if (visit)
			visit(tasks.gl_pathv[i], arg);
		count++;
	}
	globfree(&tasks);
	return count;
}

int count_descriptors(void)
{
	int count = 0;

	for (int fd = 0; fd < MAX_FD; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

int descriptors_at_rest(void)
{
	await_rest();
	return count_descriptors();
}

/* A sanitizer has a heap of its own, and leaves that of the C library empty. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));

size_t heap_in_use(void)
{
	struct mallinfo2 info;

	if (__sanitizer_get_current_allocated_bytes)
		return __sanitizer_get_current_allocated_bytes();
	/* Large blocks are mapped one by one, and counted apart. */
	info = mallinfo2();
	return info.uordblks + info.hblkhd;
}
