/* SPDX-License-Identifier: MIT */
/* The address that a client is to call from. */
#ifndef VAHANA_CORE_SOURCE_H
#define VAHANA_CORE_SOURCE_H

#include "provider/link.h"

#define SOURCE_PHRASE_SIZE (sizeof(" from ") + ADDRESS_TEXT_SIZE)

/*
 * Read @text into *@source, which is AF_UNSPEC for a blank text or a wildcard. Returns NULL, or a
 * static phrase that says what is wrong with the text.
 */
const char *source_parse(const char *text, struct sockaddr_storage *source);
/* Return " from ADDRESS" for a sentence, or "" if the link may call from any address. */
const char *source_phrase(const struct link *link, char phrase[SOURCE_PHRASE_SIZE]);

#endif
