/* SPDX-License-Identifier: MIT */
/* Parsing of the values that have units: sizes and times. */
#include "parse.h"
#include "message.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"
#define DIGITS "0123456789"
/* Twice the numerator of a fraction with so many digits still fits in 64 bits. */
#define MAX_DECIMALS 18

struct unit {
	const char *names; /* the spellings, with a space after each */
	double value;
};

/* The value is the power of two. k, M and G have always been binary here, so KB and MB are too. */
static const struct unit size_units[] = {
	{ " b byte bytes ", 0 }, { "k kb ki kib ", 10 }, { "m mb mi mib ", 20 },
	{ "g gb gi gib ", 30 },	 { "t tb ti tib ", 40 }, { 0 },
};

static const struct unit time_units[] = {
	{ "ns nsec ", 1e-9 },
	{ "us usec \xc2\xb5s \xce\xbcs ", 1e-6 },
	{ "ms msec ", 1e-3 },
	{ "s sec secs second seconds ", 1 },
	{ "m min mins minute minutes ", 60 },
	{ "h hr hour hours ", 3600 },
	{ 0 },
};

/* Return the one of @units that @text names, in either case and between any blanks, or NULL. */
static const struct unit *find_unit(const struct unit *units, const char *text)
{
	const char *word = text + strspn(text, BLANKS);
	size_t length = strcspn(word, BLANKS);

	if (word[length + strspn(word + length, BLANKS)])
		return NULL;
	for (; units->names; units++)
		for (const char *name = units->names; *name; name += strcspn(name, " ") + 1)
			if (!strncasecmp(name, word, length) && name[length] == ' ')
				return units;
	return NULL;
}

/* A number is kept as integers, because a double cannot hold every size exactly. */
struct decimal {
	uint64_t whole; /* UINT64_MAX if it is too large */
	uint64_t numerator, denominator;
};

/* Parse digits with an optional point. Returns the text after them, or NULL if there are none. */
static const char *parse_decimal(const char *text, struct decimal *number)
{
	size_t digits = strspn(text, DIGITS);

	*number = (struct decimal){ digits ? strtoull(text, NULL, 10) : 0, 0, 1 };
	text += digits;
	if (*text != '.' || !isdigit((unsigned char)text[1]))
		return digits ? text : NULL;
	text++;
	for (int i = 0; i < MAX_DECIMALS && isdigit((unsigned char)*text); i++) {
		number->numerator = number->numerator * 10 + (*text++ - '0');
		number->denominator *= 10;
	}
	return text;
}

static void double_decimal(struct decimal *number)
{
	uint64_t twice = 2 * number->numerator;

	number->numerator = twice % number->denominator;
	if (number->whole > UINT64_MAX / 2)
		number->whole = UINT64_MAX;
	else
		number->whole = 2 * number->whole + twice / number->denominator;
}

uint64_t tool_parse_size(const char *what, const char *text, uint64_t min, uint64_t max)
{
	struct decimal size;
	const char *rest = parse_decimal(text + strspn(text, BLANKS), &size);
	const struct unit *unit = rest ? find_unit(size_units, rest) : NULL;

	if (!unit)
		tool_usage_error(
			"%s must be a number of bytes, such as 4096, 64KB or 1.5M, not '%s'", what,
			text);
	for (int i = 0; i < (int)unit->value; i++)
		double_decimal(&size);
	if (size.whole < min || size.whole > max || size.whole == UINT64_MAX)
		tool_usage_error("%s must be from %" PRIu64 " to %" PRIu64 " bytes, not '%s'", what,
				 min, max, text);
	if (size.numerator)
		tool_usage_error("%s must be a whole number of bytes, but '%s' is between %" PRIu64
				 " and %" PRIu64,
				 what, text, size.whole, size.whole + 1);
	return size.whole;
}

double tool_parse_seconds(const char *what, const char *text, double bare_unit, double min,
			  double max)
{
	/* A limit that is typed in another unit must not be refused for an error of rounding. */
	const double slack = 1 + 1e-12;
	char *rest;
	double seconds = strtod(text, &rest);
	const struct unit *unit = find_unit(time_units, rest);

	if (rest == text || (!unit && rest[strspn(rest, BLANKS)]))
		tool_usage_error("%s must be a time, such as 10s, 250ms or 2min, not '%s'", what,
				 text);
	seconds *= unit ? unit->value : bare_unit;
	if (!(seconds * slack >= min && seconds <= max * slack))
		tool_usage_error("%s must be from %.10gs to %.10gs, not '%s'", what, min, max,
				 text);
	return seconds;
}
