/* SPDX-License-Identifier: MIT */
/*
 * A script is a whole conversation, loaded so that it can be looked through and played many times.
 * Its steps are in memory, and their bytes in a temporary file, the spool. An int result is 0, or
 * the exit status of a failure that has been printed.
 */
#ifndef RREPLAY_SCRIPT_H
#define RREPLAY_SCRIPT_H

#include <stdio.h>

#include "../capture/findings.h"

/* A script begins with the two sides' private data, whose indexes are those of the sides. */
#define FIRST_EVENT SIDES
/* Links between steps, regions and fields are indexes, and this one stands for none. */
#define NONE UINT32_MAX

struct step {
	struct capture_event event;
	/* From 1, among both sides' events of its type. Private data is a Send with number 0. */
	uint64_t number;
	uint64_t spooled_at;

	/* memory/plan.h explains the rest, and fills it in. */
	uint32_t first_field;
	uint32_t region, next_access, previous_access;
	uint32_t first_refill, next_refill;
	uint32_t first_opening;
	bool opens; /* it touches bytes that no earlier access to its region has touched */
	/* For a write of the peer's: */
	bool overwritten; /* another changes its bytes before they can be checked */
	bool primed; /* all its bytes are set to something else beforehand */
	bool repeats; /* its bytes are there already, so nothing shows whether it has come */
};

struct script {
	const struct conversation *conversation;
	const struct spool *spool;
	struct step *steps;
	uint32_t count, room;
	uint64_t numbers[EVENT_TYPES];
};

struct spool {
	FILE *file;
	uint64_t size;
	void *mapping;
};

/* Return whether @step makes one of the other side's receives complete. */
static inline bool is_message(const struct step *step)
{
	return step->event.type == EVENT_SEND || step->event.has_immediate;
}

/* Return whether @step reads or writes the other side's memory. */
static inline bool is_access(const struct step *step)
{
	return step->event.type != EVENT_SEND && step->event.size;
}

struct step_name {
	char text[64];
};

/* Name @step for the user, as in "message 5", "read 2" or "the private data". */
struct step_name step_name(const struct step *step);
/* Make a step of @event, and count it in @numbers. */
struct step step_of(const struct capture_event *event, uint64_t numbers[EVENT_TYPES]);
struct step step_of_private_data(const struct conversation *c, enum side side);
/* Reset the members of @step that a plan fills in. */
void step_clear_plan(struct step *step);

/* Append @event to @script, which may be all zeros. */
int script_add(struct script *script, struct spool *spool, const struct capture_event *event);
/* Call this once all is added. */
int spool_map(struct spool *spool);
/* After that, make the steps' data readable. */
void script_attach(struct script *script, const struct spool *spool);
/*
 * Call this for each step of a walk through @script, so that the pages of the spool that the walk
 * has passed do not add up in the process's memory.
 */
void script_pass(const struct script *script, uint32_t index);
/* Let go of all those pages now, as a walk in no order must do from time to time. */
void script_release(const struct script *script);
void script_free(struct script *script);
void spool_close(struct spool *spool);

#endif /* RREPLAY_SCRIPT_H */
