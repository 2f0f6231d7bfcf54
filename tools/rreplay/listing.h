/* SPDX-License-Identifier: MIT */
/* Showing what the reader has found in a capture. */
#ifndef RREPLAY_LISTING_H
#define RREPLAY_LISTING_H

#include <stdio.h>

#include "capture/reader.h"

/* Print a heading, and a row for each conversation so far. */
void listing_table(FILE *out, const struct reader *reader);
/*
 * Tell on stderr what has no place in the table, whose rows scripts rely on: reads and writes,
 * lesser notes on conversations, refused connections, and the packets that were skipped.
 */
void listing_remarks(const struct reader *reader);
/* Print all of that on stdout as one JSON object. */
void listing_json(const struct reader *reader);

#endif /* RREPLAY_LISTING_H */
