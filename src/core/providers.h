/* SPDX-License-Identifier: MIT */
/* The table of providers, and lists of them. */
#ifndef VAHANA_CORE_PROVIDERS_H
#define VAHANA_CORE_PROVIDERS_H

#include "provider/provider.h"

#define PROVIDER_LIMIT (MSK_PROVIDER_TCP + 1)
#define PROVIDER_COUNT (PROVIDER_LIMIT - 1)
#define PROVIDERS_TEXT_SIZE 32
#define PROVIDERS_WHY_SIZE 128

/* Distinct providers, in order of preference. */
struct provider_list {
	bool automatic; /* it stands for "auto", and is empty until providers_decide() */
	int count;
	enum msk_provider at[PROVIDER_COUNT];
};

/* Return the operations of a provider, with their defaults. @id must not be MSK_PROVIDER_AUTO. */
struct provider_ops providers_get(enum msk_provider id);

/* Read a list as a user writes it. Returns false if it is none, with the cause in @why. */
bool providers_parse(const char *text, struct provider_list *list, char why[PROVIDERS_WHY_SIZE]);
/* Append a provider, unless it is there already. */
void providers_add(struct provider_list *list, enum msk_provider id);
/* Give an empty list the provider that "auto" stands for on this host. */
void providers_decide(struct provider_list *list);
/* Return the first provider of the list that this host can use, or else its last. */
enum msk_provider providers_first_usable(const struct provider_list *list);
/* Write the names, with commas between them. */
const char *providers_text(const struct provider_list *list, char text[PROVIDERS_TEXT_SIZE]);

#endif
