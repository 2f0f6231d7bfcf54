/* SPDX-License-Identifier: MIT */
#include "base/bytes.h"
#include "base/util.h"
#include "greeting.h"

#define MAGIC 0x5643414c /* "VCAL" */
#define HEADER_SIZE 12
#define MAX_SENTENCE (MSK_MAX_REJECT_DATA - HEADER_SIZE)

static size_t encode(uint8_t bytes[MSK_MAX_REJECT_DATA], const struct greeting *greeting,
		     const char *sentence)
{
	size_t length = strnlen(sentence, MAX_SENTENCE);

	put32(bytes, MAGIC);
	bytes[4] = PROTOCOL_VERSION;
	bytes[5] = greeting->refusal;
	put16(bytes + 6, greeting->receives);
	put16(bytes + 8, greeting->window);
	put16(bytes + 10, length);
	memcpy(bytes + HEADER_SIZE, sentence, length);
	return HEADER_SIZE + length;
}

int greeting_offer(msk_trans_t *trans, unsigned int receives, unsigned int window)
{
	uint8_t bytes[MSK_MAX_REJECT_DATA];
	size_t size =
		encode(bytes, &(struct greeting){ .receives = receives, .window = window }, "");

	return msk_set_private_data(trans, bytes, size);
}

void greeting_refuse(msk_trans_t *child, enum refusal refusal, const char *sentence)
{
	uint8_t bytes[MSK_MAX_REJECT_DATA];
	size_t size = encode(bytes, &(struct greeting){ .refusal = refusal }, sentence);

	msk_reject(child, bytes, size);
}

/* What follows the greeting is ignored: InfiniBand pads it, and later versions may add to it. */
bool greeting_read(msk_trans_t *trans, struct greeting *greeting)
{
	size_t size, length;
	const uint8_t *bytes = msk_get_private_data(trans, &size);

	if (size < HEADER_SIZE || get32(bytes) != MAGIC)
		return false;
	*greeting = (struct greeting){ bytes[4], bytes[5], get16(bytes + 6), get16(bytes + 8), "" };
	length = min(get16(bytes + 10), size - HEADER_SIZE);
	memcpy(greeting->sentence, bytes + HEADER_SIZE, min(length, MAX_SENTENCE));
	return true;
}
