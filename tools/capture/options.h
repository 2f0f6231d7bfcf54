/* SPDX-License-Identifier: MIT */
/* What the caller of the reader may choose. */
#ifndef CAPTURE_OPTIONS_H
#define CAPTURE_OPTIONS_H

#include <stdbool.h>

/* How plain TCP is cut into messages. */
enum framing {
	FRAMING_AUTO,
	FRAMING_9P,
	FRAMING_PUSH,
	FRAMING_SEGMENT
};

/* Whose events the reader returns. */
enum selection {
	SELECT_ONE,
	SELECT_ALL,
	SELECT_NONE /* a survey, which only counts them */
};

struct reader_options {
	enum framing framing;
	bool banner; /* if the file does not show the roles, the server spoke first */
	enum selection selection;
	unsigned int stream; /* the number of the chosen conversation; 0 means the first */
};

#endif /* CAPTURE_OPTIONS_H */
