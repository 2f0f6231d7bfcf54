/* SPDX-License-Identifier: MIT */
/* Nested records on stdout, as indented text or as JSON. */
#ifndef RLINK_OUTPUT_H
#define RLINK_OUTPUT_H

#include <stdbool.h>
#include <stdint.h>

struct output {
	bool json;
	int depth; /* of records */
	bool fresh; /* nothing has been put in the innermost record or list yet */
};

/* @key is NULL for the outermost list, and for the items of a list. */
void output_open_list(struct output *out, const char *key);
void output_close_list(struct output *out);
void output_open_record(struct output *out, const char *key);
void output_close_record(struct output *out);

/* "" is for a value that is absent or unknown. Text shows @label, and JSON @key. */
void output_string(struct output *out, const char *key, const char *label, const char *value);
void output_number(struct output *out, const char *key, uint64_t value);

#endif /* RLINK_OUTPUT_H */
