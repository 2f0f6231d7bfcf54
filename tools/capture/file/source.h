/* SPDX-License-Identifier: MIT */
/*
 * The records of a set of capture files, as if they were one file. An int result is 0, or the exit
 * status of a failure that has been printed.
 */
#ifndef CAPTURE_SOURCE_H
#define CAPTURE_SOURCE_H

#include "format.h"

struct source {
	const char *const *paths;
	unsigned int count, opened;
	struct input input;
	struct parser parser;
	/* How to parse the current member, or NULL between members. */
	enum parsed (*parse)(struct parser *p, const uint8_t *first, struct record *record);
	unsigned int captures; /* the members so far that were captures, in all the files */
	unsigned int captures_before; /* the same, in the earlier files */
	uint64_t records; /* of the current member */
	double member_time; /* the first timestamp of the latest member that has had a date */
	bool member_dated; /* that member is the current one */
	char cut[256]; /* a phrase that says how a file was cut off, or "" */
};

/* @paths must stay valid until source_close(). */
void source_open(struct source *source, const char *const *paths, unsigned int count);
void source_close(struct source *source);

/* Read the next record. After the last, record->bytes.data is NULL. */
int source_next(struct source *source, struct record *record);

/* Return whether all the files can be read twice, which a pipe or standard input cannot. */
bool source_can_repeat(const char *const *paths, unsigned int count);

/*
 * Put @paths in the order of their first timestamps, unless one of them is a pipe. A shell lists a
 * rotated set by name, which puts "talk.1" after "talk" and "talk10" before "talk2".
 */
int source_sort(const char **paths, unsigned int count);

#endif /* CAPTURE_SOURCE_H */
