/* SPDX-License-Identifier: MIT */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "defaults.h"
#include "keepalive.h"
#include "source.h"

/* To Soft-RoCE, 7 means for ever. */
#define DEFAULT_RETRY_COUNT 6
#define DEFAULT_INLINE_SIZE 128
#define DEFAULT_FALLBACK_MS 2000
#define BLANKS " \t\n\v\f\r"

/* There is no transport to show yet, so init_with_hooks() logs the sentence. */
#define refuse(...) (error_format("msk_init: " __VA_ARGS__), EINVAL)

static int read_keepalive(struct link_options *options)
{
	const char *text = secure_getenv("VAHANA_KEEPALIVE_MS") ?: "";
	char *end;
	long ms = strtol(text, &end, 10);

	if (*end || !keepalive_valid(ms))
		return refuse(
			"VAHANA_KEEPALIVE_MS is neither 0 nor a number from 2000 to 86400000, "
			"but \"%.40s\"",
			text);
	options->keepalive_ms = (int)ms;
	return 0;
}

/* A variable that is unset or blank leaves *@value as it is. */
static int read_switch(const char *name, bool *value)
{
	const char *text = secure_getenv(name) ?: "", *start = text + strspn(text, BLANKS);

	if (!*start)
		return 0;
	if (!strchr("01", *start) || start[1 + strspn(start + 1, BLANKS)])
		return refuse("%s is neither 0 nor 1, but \"%.40s\"", name, text);
	*value = *start == '1';
	return 0;
}

/* Nobody writes a type of service in octal, so a leading zero changes nothing. */
static int read_tos(struct link_options *options)
{
	const char *text = secure_getenv("VAHANA_TOS") ?: "", *start = text + strspn(text, BLANKS);
	char *end;
	long tos = strtol(start, &end, strncasecmp(start, "0x", 2) ? 10 : 16);

	if (end[strspn(end, BLANKS)] || tos < 0 || tos > UINT8_MAX)
		return refuse("VAHANA_TOS is not a number from 0 to 255 (0xff), but \"%.40s\"",
			      text);
	options->tos = *start ? (int)tos : -1;
	return 0;
}

/* A listener has no use for it, so a proxy's environment can name its clients' source. */
static int read_source(struct link *link)
{
	const char *text = link_is_client(link) ? secure_getenv("VAHANA_SOURCE") : NULL;
	const char *why = source_parse(text ?: "", &link->wanted_src);

	return why ? refuse("VAHANA_SOURCE cannot be \"%.64s\": %s", text ?: "", why) : 0;
}

int defaults_apply(struct link *link)
{
	struct link_options *options = &link->options;
	int err;

	options->ack_timeout = -1;
	options->retry_count = DEFAULT_RETRY_COUNT;
	options->read_depth = -1;
	options->inline_size = DEFAULT_INLINE_SIZE;
	/* If all processes began at 0, one CPU would take the interrupts of every first worker. */
	options->comp_vector = getpid() % (MAX_COMP_VECTOR + 1);
	options->shm = true;
	options->fallback_ms = DEFAULT_FALLBACK_MS;
	err = read_switch("VAHANA_CRC", &options->crc) ?: read_switch("VAHANA_SHM", &options->shm);
	return err ?: read_keepalive(options) ?: read_tos(options) ?: read_source(link);
}
