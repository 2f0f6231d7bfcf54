/* SPDX-License-Identifier: MIT */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fork.h"

/* Each mapping begins with a line "START-END ...", and ends with a line of flags. */
bool fork_omits_page(const void *addr)
{
	FILE *file = fopen("/proc/self/smaps", "re");
	bool reached = false, omitted = false;
	char *line = NULL, *rest;
	size_t size = 0;

	if (!file)
		return false;
	while (getline(&line, &size, file) > 0) {
		if (reached && !strncmp(line, "VmFlags:", strlen("VmFlags:"))) {
			omitted = strstr(line, " dc");
			break;
		}
		if (strtoull(line, &rest, 16) <= (uintptr_t)addr && *rest == '-')
			reached = (uintptr_t)addr < strtoull(rest + 1, NULL, 16);
	}
	free(line);
	fclose(file);
	return omitted;
}
