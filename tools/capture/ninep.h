/* SPDX-License-Identifier: MIT */
/* The messages of 9P2000, 9P2000.u and 9P2000.L, as far as telling them apart needs. */
#ifndef CAPTURE_NINEP_H
#define CAPTURE_NINEP_H

#include "span.h"

/* A header is size[4] type[1] tag[2], little-endian. The size counts the header too. */
#define NINEP_SIZE_FIELD 4
#define NINEP_HEADER 7
#define NINEP_PORT 564
#define NINEP_NO_TAG 0xffff

/* A request has an even type, and its reply the next one. */
enum ninep_type {
	NINEP_RLERROR = 7,
	NINEP_TVERSION = 100,
	NINEP_RERROR = 107,
	NINEP_TFLUSH = 108,
	NINEP_RFLUSH = 109
};

enum ninep_verdict {
	NINEP_NO,
	NINEP_MAYBE, /* the bytes end before anything is proved */
	NINEP_YES
};

static inline uint8_t ninep_type(const uint8_t header[NINEP_HEADER])
{
	return header[NINEP_SIZE_FIELD];
}

static inline uint16_t ninep_tag(const uint8_t header[NINEP_HEADER])
{
	return get_le16(header + NINEP_SIZE_FIELD + 1);
}

static inline bool ninep_is_reply(uint8_t type)
{
	return type & 1;
}

/* Return a name such as "Twalk", or NULL if no message has this @type. */
const char *ninep_name(uint8_t type);

/* Return whether @message has a known type, and a size field that is right. */
bool ninep_is_message(struct span message);

/*
 * Tell whether @bytes begin with a message whose fields add up to its size, and go on with nothing
 * but such messages. A header alone proves little: that of a TLS record can pass for one.
 */
enum ninep_verdict ninep_check(struct span bytes);

#endif /* CAPTURE_NINEP_H */
