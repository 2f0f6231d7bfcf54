/* SPDX-License-Identifier: MIT */
/* The words for what a report holds. All of them are printable ASCII. */
#ifndef RSTAT_WORDS_H
#define RSTAT_WORDS_H

#include "admin/wire.h"
#include "common/message.h"

/* Text that is returned by value, so f().text lasts until the end of the caller's statement. */
struct word {
	char text[64];
};

struct phrase {
	char text[4 * ADMIN_SENTENCE_SIZE + 64];
};

struct word word(const char *format, ...) TOOL_PRINTF(1);
struct phrase phrase(const char *format, ...) TOOL_PRINTF(1);

/* A process's string, which ends at a 0 or at the end of its array. */
struct phrase escaped(const char *bytes, size_t room);
#define ESCAPED(array) (escaped(array, sizeof(array)).text)

/* A value of a later version is "unknown". */
const char *role_name(uint32_t role);
const char *state_name(uint32_t state);
const char *path_name(uint32_t path);
struct word providers_word(uint32_t providers);
struct word version_word(uint32_t version);
/* HOST:PORT, with * for any host; or "" if it is unknown. */
struct word address_word(const struct admin_address *address);

/* These round, for a narrow column: 950ms, 12s or 3h; and 999, 1.2k or 34M, in powers of 1000. */
struct word time_word(uint64_t ms);
struct word amount_word(double amount);

#endif /* RSTAT_WORDS_H */
