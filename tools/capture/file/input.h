/* SPDX-License-Identifier: MIT */
/*
 * The bytes of a file, unpacked by libarchive if it is compressed. An archive such as a zip has
 * several members; any other file counts as having one. An int result is 0, or the exit status of a
 * failure that has been printed.
 */
#ifndef CAPTURE_INPUT_H
#define CAPTURE_INPUT_H

#include <stdbool.h>
#include <stddef.h>

struct input {
	const char *name; /* for messages */
	int fd;
	struct archive *archive;
	/* The name of the current member, or NULL if the file is not an archive. */
	const char *member;
	/* Why the bytes ended early, in libarchive's words; or NULL. Valid until input_close(). */
	const char *damage;
};

/* Open @path, where "-" is standard input. Call input_close() whatever the result. */
int input_open(struct input *input, const char *path);
void input_close(struct input *input);

/* Go to the first member, or to the next one. *@found is false if there is none. */
int input_next_member(struct input *input, bool *found);

/* Read @size bytes, or fewer at the end of the member. Returns how many. */
size_t input_read(struct input *input, void *to, size_t size);

#endif /* CAPTURE_INPUT_H */
