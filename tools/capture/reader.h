/* SPDX-License-Identifier: MIT */
/*
 * The reader turns capture files into conversations of events, in one pass and in bounded memory.
 * An int result is 0, or the exit status of a failure that the reader has printed.
 */
#ifndef CAPTURE_READER_H
#define CAPTURE_READER_H

#include "findings.h"
#include "options.h"

struct reader;

/*
 * Prepare to read @count files, one after the other, as one capture. "-" is standard input. @paths
 * must stay valid until reader_close().
 */
int reader_open(struct reader **reader, const char *const *paths, unsigned int count,
		const struct reader_options *options);
void reader_close(struct reader *reader);

/*
 * Get the next event. Its data are valid until the next call. Those of one conversation come in an
 * order in which a replay can have them. At the end, event->conversation is NULL. With SELECT_ONE,
 * a flaw in the chosen conversation is the end too, so look at its ending then.
 *
 * Returns EINVAL for a file that is empty, is not a capture, has a bad record, or has nothing but
 * unknown link types.
 */
int reader_next(struct reader *reader, struct capture_event *event);

/*
 * Return conversation @number, counted from 1, whether it is chosen or not. Returns NULL if it has
 * not been seen so far.
 */
const struct conversation *reader_conversation(const struct reader *reader, unsigned int number);
/* The counts of skipped packets are complete only at the end. */
const struct census *reader_census(const struct reader *reader);

/* If a file was cut off inside a record, return a phrase that says so. Otherwise return NULL. */
const char *reader_cut(const struct reader *reader);

#endif /* CAPTURE_READER_H */
