/* SPDX-License-Identifier: MIT */
/* What the two ends tell each other in the private data of a request, and of its answer. */
#ifndef VAHANA_CALLS_GREETING_H
#define VAHANA_CALLS_GREETING_H

#include <stdbool.h>
#include <vahana.h>

#define PROTOCOL_VERSION 1
/* With fewer receives, messages that only return credits would answer each other for ever. */
#define MIN_RECEIVES 4
#define MAX_WINDOW 1024

enum refusal {
	REFUSAL_NONE,
	REFUSAL_PROTOCOL, /* trying again will not help */
	REFUSAL_BUSY
};

struct greeting {
	unsigned int version;
	unsigned int refusal;
	unsigned int receives; /* that the sender keeps posted */
	unsigned int window; /* from a server: how many requests may be unanswered */
	char sentence[MSK_MAX_REJECT_DATA]; /* why it refuses; it is the peer's text */
};

int greeting_offer(msk_trans_t *trans, unsigned int receives, unsigned int window);
void greeting_refuse(msk_trans_t *child, enum refusal refusal, const char *sentence);
/* Returns false if the peer has sent no greeting. The numbers are the caller's to check. */
bool greeting_read(msk_trans_t *trans, struct greeting *greeting);

#endif
