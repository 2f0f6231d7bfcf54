/* SPDX-License-Identifier: MIT */
/* Lines and tables on stdout, fitted to the terminal if there is one. */
#ifndef RSTAT_TABLE_H
#define RSTAT_TABLE_H

#include <stdbool.h>
#include <stddef.h>

#define MAX_COLUMNS 16

/*
 * Begin a page. With @redraw, a terminal is cleared, and what would not leave it @spare lines is
 * cut off. Returns whether that is so.
 */
bool page_begin(bool redraw, size_t spare);
void page_line(const char *text);
/* The lines that may still be printed. */
size_t page_room(void);

struct column {
	const char *title; /* NULL after the last */
	bool left; /* it is aligned to the left */
	int drop; /* if the terminal is too narrow, column 1 is left out first, then 2, and so on */
};

/*
 * No cell is stored. Instead, the caller sets the columns, and gives all the rows again for as long
 * as table_pass() returns true. The last pass prints them, and those before it measure them.
 */
struct table {
	const struct column *columns;
	enum {
		TABLE_NEW,
		TABLE_MEASURING,
		TABLE_PRINTING
	} stage;
	int dropped;
	int widths[MAX_COLUMNS];
	int column;
	size_t length;
	char line[4096];
};

bool table_pass(struct table *table);
/* Add the next cell; "" is shown as "-". The last column's ends the row. */
void table_cell(struct table *table, const char *text);
/* Tell whether the column of the cell that was added last is left out. */
bool table_dropped_last(const struct table *table);

/* Add an item to the indented lines below a row, or with NULL end such a line. */
void table_detail(struct table *table, const char *text);

#endif /* RSTAT_TABLE_H */
