/* SPDX-License-Identifier: MIT */
/* Parsing masks, such as "16-23", "5:8+4" or "Rgetattr:0x50-", and applying them. */
#include "mask.h"
#include "capture/ninep.h"
#include "common/message.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

/* A leading zero does not make a number octal, since people copy offsets from dumps. */
static bool parse_offset(char **text, uint64_t *value)
{
	char *start = *text + strspn(*text, BLANKS);

	if (!isdigit((unsigned char)*start))
		return false;
	*value = strtoull(start, text, strncasecmp(start, "0x", 2) ? 10 : 16);
	*text += strspn(*text, BLANKS);
	return *value <= UINT32_MAX;
}

static bool parse_range(struct mask *mask, char *text)
{
	uint64_t first, last, size;

	if (!parse_offset(&text, &first))
		return false;
	last = first;
	if (*text == '+') {
		text++;
		if (!parse_offset(&text, &size) || !size)
			return false;
		last = MIN(first + size - 1, UINT32_MAX);
	} else if (*text == '-' || !strncmp(text, "..", 2)) {
		text += *text == '-' ? 1 : 2;
		text += strspn(text, BLANKS);
		last = UINT32_MAX;
		if (*text && !parse_offset(&text, &last))
			return false;
	}
	mask->first = (uint32_t)first;
	mask->last = (uint32_t)last;
	return !*text && first <= last;
}

static bool parse_selector(struct mask *mask, char *text)
{
	char *rest = text, *word;

	if (parse_offset(&rest, &mask->number))
		return !*rest && mask->number;
	word = strtok_r(text, BLANKS, &rest);
	if (!word || strtok_r(NULL, BLANKS, &rest))
		return false;
	for (enum event_type type = EVENT_WRITE; type <= EVENT_READ; type++)
		if (!strcasecmp(word, event_name(type)))
			mask->type = type;
	for (unsigned int type = 0; type <= UINT8_MAX; type++)
		if (ninep_name(type) && !strcasecmp(word, ninep_name(type)))
			mask->ninep_type = type;
	return mask->type || mask->ninep_type;
}

/* In a list, a selector holds for the ranges after it too. */
static void parse_item(struct mask *mask, char *item, const char *text)
{
	char *colon = strchr(item, ':');

	if (colon) {
		*colon = '\0';
		*mask = (struct mask){ 0 };
		if (!parse_selector(mask, item))
			tool_usage_error("--mask '%s': before the colon comes a message's number "
					 "from 1, a 9P name such as Rgetattr, 'read' or 'write'",
					 text);
	}
	if (!parse_range(mask, colon ? colon + 1 : item))
		tool_usage_error("--mask '%s': a range is FIRST-LAST, FIRST+SIZE, FIRST- or one "
				 "offset, counted from 0",
				 text);
}

void masks_parse(struct masks *masks, const char *text)
{
	char *copy = strdup(text), *rest = copy, *item;
	struct mask mask = { 0 };

	if (!copy)
		exit(tool_perror(ENOMEM, "cannot parse --mask"));
	while ((item = strsep(&rest, ","))) {
		parse_item(&mask, item, text);
		masks->items = reallocarray(masks->items, masks->count + 1, sizeof(mask));
		if (!masks->items)
			exit(tool_perror(ENOMEM, "cannot parse --mask"));
		masks->items[masks->count++] = mask;
	}
	free(copy);
}

static bool applies(const struct mask *mask, const struct capture_event *event, uint64_t number)
{
	struct span bytes = { event->data, event->stored, event->size };

	return mask->type == event->type && (!mask->number || mask->number == number) &&
	       (!mask->ninep_type ||
		(ninep_is_message(bytes) && ninep_type(bytes.data) == mask->ninep_type));
}

uint64_t masks_skip(const struct masks *masks, const struct capture_event *event, uint64_t number,
		    uint64_t offset)
{
	uint64_t before;

	do {
		before = offset;
		for (size_t i = 0; i < masks->count; i++) {
			const struct mask *mask = &masks->items[i];

			if (offset >= mask->first && offset <= mask->last &&
			    applies(mask, event, number))
				offset = (uint64_t)mask->last + 1;
		}
	} while (offset != before);
	return offset;
}
