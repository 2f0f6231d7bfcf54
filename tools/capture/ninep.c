/* SPDX-License-Identifier: MIT */
/* The names and layouts of 9P's messages. */
#include "ninep.h"

/* No implementation negotiates larger messages than this. */
#define LIKELY_SIZE (16 << 20)
/* This many good messages in a row settle it. */
#define ENOUGH_MESSAGES 4
#define QID_SIZE 13

/*
 * A layout has a character for each field after the header. A digit is an integer of that size, q a
 * qid, s a string, d data with a count of 4 bytes, W a list of strings and Q a list of qids. The
 * fields after a bar are in some dialects only.
 */
#define PAIR(type, name, request, reply) \
	[type] = { "T" name, request }, [(type) + 1] = { "R" name, reply }

static const struct {
	const char *name, *layout;
} messages[UINT8_MAX + 1] = {
	[NINEP_RLERROR] = { "Rlerror", "4" },
	PAIR(8, "statfs", "4", "448888884"),
	PAIR(12, "lopen", "44", "q4"),
	PAIR(14, "lcreate", "4s444", "q4"),
	PAIR(16, "symlink", "4ss4", "q"),
	PAIR(18, "mknod", "4s4444", "q"),
	PAIR(20, "rename", "44s", ""),
	PAIR(22, "readlink", "4", "s"),
	PAIR(24, "getattr", "48", "8q444888888888888888"),
	PAIR(26, "setattr", "4444488888", ""),
	PAIR(30, "xattrwalk", "44s", "8"),
	PAIR(32, "xattrcreate", "4s84", ""),
	PAIR(40, "readdir", "484", "d"),
	PAIR(50, "fsync", "4|4", ""),
	PAIR(52, "lock", "414884s", "1"),
	PAIR(54, "getlock", "41884s", "1884s"),
	PAIR(70, "link", "44s", ""),
	PAIR(72, "mkdir", "4s44", "q"),
	PAIR(74, "renameat", "4s4s", ""),
	PAIR(76, "unlinkat", "4s4", ""),
	PAIR(NINEP_TVERSION, "version", "4s", "4s"),
	PAIR(102, "auth", "4ss|4", "q"),
	PAIR(104, "attach", "44ss|4", "q"),
	[NINEP_RERROR] = { "Rerror", "s|4" },
	PAIR(NINEP_TFLUSH, "flush", "2", ""),
	PAIR(110, "walk", "44W", "Q"),
	PAIR(112, "open", "41", "q4"),
	PAIR(114, "create", "4s41|s", "q4"),
	PAIR(116, "read", "484", "d"),
	PAIR(118, "write", "48d", "4"),
	PAIR(120, "clunk", "4", ""),
	PAIR(122, "remove", "4", ""),
	PAIR(124, "stat", "4", "s"),
	PAIR(126, "wstat", "4s", ""),
};

const char *ninep_name(uint8_t type)
{
	return messages[type].name;
}

bool ninep_is_message(struct span message)
{
	return message.stored >= NINEP_HEADER && get_le32(message.data) == message.size &&
	       ninep_name(ninep_type(message.data));
}

static enum ninep_verdict skip_bytes(struct span *body, uint32_t size)
{
	return span_take(body, size).size == size ? NINEP_YES : NINEP_NO;
}

static enum ninep_verdict read_count(struct span *body, uint32_t width, uint32_t *count)
{
	const uint8_t *field = span_pull(body, width);

	if (!field)
		return body->size < width ? NINEP_NO : NINEP_MAYBE;
	*count = (uint32_t)get_integer(field, width, false);
	return NINEP_YES;
}

/* Skip a count of @width bytes, and as many items of @unit bytes. */
static enum ninep_verdict skip_counted(struct span *body, uint32_t width, uint32_t unit)
{
	uint32_t count = 0;
	enum ninep_verdict verdict = read_count(body, width, &count);

	return verdict == NINEP_YES ? skip_bytes(body, count * unit) : verdict;
}

static enum ninep_verdict skip_strings(struct span *body)
{
	uint32_t count = 0;
	enum ninep_verdict verdict = read_count(body, 2, &count);

	while (verdict == NINEP_YES && count--)
		verdict = skip_counted(body, 2, 1);
	return verdict;
}

static enum ninep_verdict skip_field(struct span *body, char field)
{
	switch (field) {
	case 'q':
		return skip_bytes(body, QID_SIZE);
	case 's':
		return skip_counted(body, 2, 1);
	case 'd':
		return skip_counted(body, 4, 1);
	case 'Q':
		return skip_counted(body, 2, QID_SIZE);
	case 'W':
		return skip_strings(body);
	default:
		return skip_bytes(body, field - '0');
	}
}

/* Check the message at the front of @bytes, and remove it. */
static enum ninep_verdict check_one(struct span *bytes)
{
	const uint8_t *header = span_pull(bytes, NINEP_HEADER);
	enum ninep_verdict verdict = NINEP_YES;
	const char *layout;
	struct span body;
	uint32_t size;

	if (!header)
		return NINEP_MAYBE;
	size = get_le32(header);
	layout = messages[ninep_type(header)].layout;
	if (!layout || size < NINEP_HEADER || size > LIKELY_SIZE)
		return NINEP_NO;
	body = span_take(bytes, size - NINEP_HEADER);
	body.size = size - NINEP_HEADER;
	for (; verdict == NINEP_YES && *layout && (*layout != '|' || body.size); layout++)
		if (*layout != '|')
			verdict = skip_field(&body, *layout);
	return verdict == NINEP_YES && body.size ? NINEP_NO : verdict;
}

enum ninep_verdict ninep_check(struct span bytes)
{
	enum ninep_verdict first = check_one(&bytes), next = first;

	for (int i = 1; i < ENOUGH_MESSAGES && next == NINEP_YES; i++)
		next = check_one(&bytes);
	return next == NINEP_NO ? NINEP_NO : first;
}
