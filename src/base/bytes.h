/* SPDX-License-Identifier: MIT */
/* get16(), get32(), get64() and their put counterparts access big-endian numbers at any address. */
#ifndef VAHANA_BASE_BYTES_H
#define VAHANA_BASE_BYTES_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

#define ACCESSORS(bits)                                                    \
	static inline uint##bits##_t get##bits(const uint8_t *bytes)       \
	{                                                                  \
		uint##bits##_t value;                                      \
                                                                           \
		memcpy(&value, bytes, sizeof(value));                      \
		return be##bits##toh(value);                               \
	}                                                                  \
	static inline void put##bits(uint8_t *bytes, uint##bits##_t value) \
	{                                                                  \
		value = htobe##bits(value);                                \
		memcpy(bytes, &value, sizeof(value));                      \
	}

ACCESSORS(16)
ACCESSORS(32)
ACCESSORS(64)

#endif
