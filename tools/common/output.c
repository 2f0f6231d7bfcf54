/* SPDX-License-Identifier: MIT */
/* Formatting nested records as indented text or as JSON. */
#include "output.h"
#include "message.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define VALUE_COLUMN 22

static void put_json_string(const char *text)
{
	putchar('"');
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		bool literal = *c >= ' ' && *c <= '~' && *c != '"' && *c != '\\';

		printf(literal ? "%c" : "\\u%04x", *c);
	}
	putchar('"');
}

static void begin_json(struct output *out, const char *key)
{
	if (!out->empty)
		putchar(',');
	if (key)
		printf("\"%s\":", key);
	out->empty = false;
}

static void begin_line(const struct output *out, const char *label)
{
	int indent = 2 * (out->depth - 1);

	printf("%*s%-*s", indent, "", VALUE_COLUMN - indent, label);
}

static void open_bracket(struct output *out, const char *key, char bracket)
{
	if (out->json) {
		begin_json(out, key);
		putchar(bracket);
	}
	out->empty = true;
}

static void close_bracket(struct output *out, char bracket)
{
	if (out->json)
		printf(out->depth || bracket == '}' ? "%c" : "%c\n", bracket);
	out->empty = false;
}

void output_open_list(struct output *out, const char *key)
{
	open_bracket(out, key, '[');
}

void output_close_list(struct output *out)
{
	close_bracket(out, ']');
}

void output_open_record(struct output *out, const char *key)
{
	if (!out->json && key)
		printf("%s\n", key);
	else if (!out->json && !out->depth && !out->empty)
		putchar('\n');
	out->depth++;
	open_bracket(out, key, '{');
}

void output_close_record(struct output *out)
{
	out->depth--;
	close_bracket(out, '}');
}

void output_string(struct output *out, const char *key, const char *label, const char *value)
{
	char escaped[512];

	if (!out->json) {
		begin_line(out, label);
		puts(*value ? tool_escape(escaped, sizeof(escaped), value, strlen(value)) : "-");
		return;
	}
	begin_json(out, key);
	if (*value)
		put_json_string(value);
	else
		fputs("null", stdout);
}

void output_literal(struct output *out, const char *key, const char *text)
{
	if (out->json)
		begin_json(out, key);
	else
		begin_line(out, key);
	printf(out->json ? "%s" : "%s\n", text);
}

void output_number(struct output *out, const char *key, uint64_t value)
{
	char digits[24];

	snprintf(digits, sizeof(digits), "%" PRIu64, value);
	output_literal(out, key, digits);
}
