/* SPDX-License-Identifier: MIT */
/* Printing nested records and lists on stdout, as indented text or as JSON. */
#ifndef TOOLS_OUTPUT_H
#define TOOLS_OUTPUT_H

#include <stdbool.h>
#include <stdint.h>

struct output {
	bool json;
	int depth; /* the number of records that are open */
	bool empty; /* nothing has been put in the innermost record or list yet */
};

/* @key is NULL for the outermost list, and for the items of a list. */
void output_open_list(struct output *out, const char *key);
void output_close_list(struct output *out);
void output_open_record(struct output *out, const char *key);
void output_close_record(struct output *out);

/*
 * Print one value, under @key in JSON and under @label in text. Pass "" for a value that is absent
 * or unknown.
 */
void output_string(struct output *out, const char *key, const char *label, const char *value);
void output_number(struct output *out, const char *key, uint64_t value);
/* Print @text as it is, such as true or 1.5. */
void output_literal(struct output *out, const char *key, const char *text);

#endif /* TOOLS_OUTPUT_H */
