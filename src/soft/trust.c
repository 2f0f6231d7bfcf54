/* SPDX-License-Identifier: MIT */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "trust.h"

/* Looking the mapping up costs about as much as this many copies, so few regions need it. */
#define COPIES_BEFORE_LOOKUP 64
#define TRUST_TIME (100 * MSEC)
/* The kernel writes a newline in a path as four characters. */
#define MAX_LINE (4 * PATH_MAX + 128)

/* A line of /proc/self/maps. */
struct mapping {
	uintptr_t start, end;
	const char *rights;
	uint64_t inode;
	const char *name;
};

static char *skip_field(char *at)
{
	at += strspn(at, " ");
	return at + strcspn(at, " ");
}

static struct mapping parse_mapping(char *line)
{
	struct mapping mapping;
	char *at;

	mapping.start = (uintptr_t)strtoumax(line, &at, 16);
	mapping.end = (uintptr_t)strtoumax(at + 1, &at, 16);
	mapping.rights = at + 1;
	/* An offset and a device come between the rights and the inode. */
	mapping.inode = strtoumax(skip_field(skip_field(skip_field(at))), &at, 10);
	mapping.name = at + strspn(at, " ");
	return mapping;
}

/*
 * Any other file can be cut short, or run out of space. The kernel gives these two names to
 * anonymous memory that is shared or huge, and the program's own file holds its static data.
 */
static bool has_no_file_to_lose(const struct mapping *mapping)
{
	struct stat program;

	return !mapping->inode || !strcmp(mapping->name, "/dev/zero (deleted)\n") ||
	       !strcmp(mapping->name, "/anon_hugepage (deleted)\n") ||
	       (mapping->rights[3] == 'p' && !stat("/proc/self/exe", &program) &&
		program.st_ino == mapping->inode);
}

static bool maps_cover(FILE *maps, char *line, const struct ibv_mr *mr, const char *rights)
{
	uintptr_t at = (uintptr_t)mr->addr, end = at + mr->length;

	while (at < end && fgets(line, MAX_LINE, maps)) {
		struct mapping mapping = parse_mapping(line);

		if (mapping.end <= at)
			continue;
		if (mapping.start > at || strncmp(mapping.rights, rights, strlen(rights)) != 0 ||
		    !has_no_file_to_lose(&mapping))
			break;
		at = mapping.end;
	}
	return at >= end;
}

static bool is_ordinary(const struct ibv_mr *mr, int access)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char *line = malloc(MAX_LINE);
	bool ordinary = maps && line &&
			maps_cover(maps, line, mr, access & IBV_ACCESS_LOCAL_WRITE ? "rw" : "r");

	free(line);
	if (maps)
		fclose(maps);
	return ordinary;
}

void trust_confirm(struct trust *trust, const struct ibv_mr *mr, int access)
{
	if (trust->copies < COPIES_BEFORE_LOOKUP && ++trust->copies == COPIES_BEFORE_LOOKUP)
		trust->ordinary = is_ordinary(mr, access);
	if (trust->ordinary)
		trust->until = trust_clock() + TRUST_TIME;
}

void trust_withdraw(struct trust *trust)
{
	trust->copies = COPIES_BEFORE_LOOKUP;
	trust->ordinary = false;
	trust->until = 0;
}
