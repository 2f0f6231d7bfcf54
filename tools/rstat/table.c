/* SPDX-License-Identifier: MIT */
/* Aligning cells in columns, and keeping a page within the terminal. */
#include "table.h"

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#define DETAIL_WIDTH 80

static struct {
	int width;
	size_t room;
	bool redraws;
} page;

bool page_begin(bool redraw, size_t spare)
{
	struct winsize size = { 0 };
	bool terminal = !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	size_t height = size.ws_row ?: 24;

	page.redraws = redraw && terminal && strcmp(getenv("TERM") ?: "", "dumb") != 0;
	page.width = terminal ? size.ws_col ?: 80 : INT_MAX;
	/* The cursor needs a line too, or the first would scroll away. */
	page.room = page.redraws ? height - 1 - MIN(spare, height / 2) : SIZE_MAX;
	if (page.redraws)
		fputs("\033[H\033[J", stdout);
	return page.redraws;
}

void page_line(const char *text)
{
	if (!page.room)
		return;
	page.room--;
	printf("%.*s\n", page.redraws ? page.width : INT_MAX, text);
}

size_t page_room(void)
{
	return page.room;
}

static bool is_dropped(const struct table *table, int column)
{
	return table->columns[column].drop && table->columns[column].drop <= table->dropped;
}

bool table_dropped_last(const struct table *table)
{
	return is_dropped(table, table->column - 1);
}

static bool must_drop(const struct table *table)
{
	bool can = false;
	int width = -1;

	for (int i = 0; table->columns[i].title; i++) {
		width += is_dropped(table, i) ? 0 : table->widths[i] + 1;
		can |= table->columns[i].drop > table->dropped;
	}
	return can && width > page.width;
}

bool table_pass(struct table *table)
{
	if (table->stage == TABLE_PRINTING)
		return false;
	if (table->stage == TABLE_NEW)
		table->stage = TABLE_MEASURING;
	else if (must_drop(table))
		table->dropped++;
	else
		table->stage = TABLE_PRINTING;
	for (int i = 0; table->columns[i].title; i++)
		table_cell(table, table->columns[i].title);
	return true;
}

/* A negative @width aligns to the left. */
static void append(struct table *table, const char *gap, int width, const char *text)
{
	size_t room = sizeof(table->line) - table->length;
	size_t size =
		(size_t)snprintf(table->line + table->length, room, "%s%*s", gap, width, text);

	table->length += MIN(size, room - 1);
}

static void end_line(struct table *table)
{
	if (table->length)
		page_line(table->line);
	table->length = 0;
}

void table_cell(struct table *table, const char *text)
{
	const struct column *column = &table->columns[table->column];
	int *width = &table->widths[table->column];
	bool last = !column[1].title;

	text = *text ? text : "-";
	*width = MAX(*width, (int)strlen(text));
	if (table->stage == TABLE_PRINTING && !is_dropped(table, table->column))
		append(table, table->length ? " " : "",
		       !column->left ? *width
		       : last	     ? 0
				     : -*width,
		       text);
	table->column = last ? 0 : table->column + 1;
	if (last)
		end_line(table);
}

void table_detail(struct table *table, const char *text)
{
	if (table->stage != TABLE_PRINTING)
		return;
	if (!text || table->length + 1 + strlen(text) > (size_t)MIN(page.width, DETAIL_WIDTH))
		end_line(table);
	if (text)
		append(table, table->length ? " " : "    ", 0, text);
}
