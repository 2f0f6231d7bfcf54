/* SPDX-License-Identifier: MIT */
#include <string.h>

#include "base/error.h"
#include "providers.h"

extern const struct provider_ops verbs_ops, soft_tcp_ops;

#define SEPARATORS ", \t\n\v\f\r"

/* This is the order of "any", and "auto" takes the first provider that is available. */
static const struct provider_ops *const table[PROVIDER_LIMIT] = {
	[MSK_PROVIDER_VERBS] = &verbs_ops,
	[MSK_PROVIDER_TCP] = &soft_tcp_ops,
};

PUBLIC const char *msk_provider_name(enum msk_provider provider)
{
	if (provider == MSK_PROVIDER_AUTO)
		return "auto";
	if ((size_t)provider < ARRAY_SIZE(table))
		return table[provider]->name;
	/* Programs list the providers by counting up to this answer, so it is not logged. */
	error_format("cannot name provider %d: there is no such provider", provider);
	return NULL;
}

struct provider_ops providers_get(enum msk_provider id)
{
	return provider_ops_with_defaults(table[id]);
}

void providers_add(struct provider_list *list, enum msk_provider id)
{
	for (int i = 0; i < list->count; i++)
		if (list->at[i] == id)
			return;
	list->at[list->count++] = id;
}

static void add_all(struct provider_list *list)
{
	for (enum msk_provider id = MSK_PROVIDER_AUTO + 1; id < PROVIDER_LIMIT; id++)
		providers_add(list, id);
}

static bool is_word(const char *word, size_t length, const char *name)
{
	return length == strlen(name) && !strncasecmp(word, name, length);
}

/* Returns false if @word names nothing. */
static bool add_word(struct provider_list *list, const char *word, size_t length)
{
	enum msk_provider id = MSK_PROVIDER_AUTO;

	while (id < PROVIDER_LIMIT && !is_word(word, length, msk_provider_name(id)))
		id++;
	if (id == MSK_PROVIDER_AUTO)
		list->automatic = true;
	else if (id < PROVIDER_LIMIT)
		providers_add(list, id);
	else if (is_word(word, length, "any"))
		add_all(list);
	else
		return false;
	return true;
}

static void explain_word(char why[PROVIDERS_WHY_SIZE], const char *word, size_t length)
{
	snprintf(why, PROVIDERS_WHY_SIZE, "\"%.*s\" is %s", (int)min(length, (size_t)40), word,
		 is_word(word, length, "shm") ? "no provider: tcp takes shared memory by itself"
					      : "none of auto, any, verbs and tcp");
}

bool providers_parse(const char *text, struct provider_list *list, char why[PROVIDERS_WHY_SIZE])
{
	size_t length;

	*list = (struct provider_list){ 0 };
	for (; *(text += strspn(text, SEPARATORS)); text += length) {
		length = strcspn(text, SEPARATORS);
		if (!add_word(list, text, length)) {
			explain_word(why, text, length);
			return false;
		}
	}
	if (list->automatic && list->count) {
		snprintf(why, PROVIDERS_WHY_SIZE, "auto chooses one provider, so it stands alone");
		return false;
	}
	list->automatic = !list->count;
	return true;
}

enum msk_provider providers_first_usable(const struct provider_list *list)
{
	int i = 0;

	while (i < list->count - 1 && !providers_get(list->at[i]).available())
		i++;
	return list->at[i];
}

void providers_decide(struct provider_list *list)
{
	struct provider_list all = { 0 };

	if (list->count)
		return;
	add_all(&all);
	providers_add(list, providers_first_usable(&all));
}

const char *providers_text(const struct provider_list *list, char text[PROVIDERS_TEXT_SIZE])
{
	char *end = text;

	*end = '\0';
	for (int i = 0; i < list->count; i++)
		end = stpcpy(stpcpy(end, i ? "," : ""), table[list->at[i]]->name);
	return text;
}
