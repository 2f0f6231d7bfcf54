/* SPDX-License-Identifier: MIT */
/* What the parts of a plan have in common. */
#include "plan.h"

#include <inttypes.h>
#include <stdlib.h>

void plan_obstruct(struct plan *plan, const struct script *script, uint32_t index, const char *why)
{
	const struct step *step = &script->steps[index];
	const struct capture_event *event = &step->event;

	if (index >= plan->obstacle)
		return;
	plan->obstacle = index;
	if (event->type == EVENT_SEND)
		snprintf(plan->why, sizeof(plan->why), "%s, of the %s, %s", step_name(step).text,
			 side_name(event->from), why);
	else
		snprintf(plan->why, sizeof(plan->why),
			 "%s, of the %s (%u bytes at %#" PRIx64 ", key %#x), %s",
			 step_name(step).text, side_name(event->from), event->size, event->address,
			 event->key, why);
}

void plan_clear(struct plan *plan, struct script *script)
{
	free(plan->regions);
	free(plan->fields);
	*plan = (struct plan){ .obstacle = NONE };
	for (uint32_t i = 0; i < script->count; i++)
		step_clear_plan(&script->steps[i]);
}

/* The room doubles whenever the count reaches a power of two, so it need not be remembered. */
void *plan_grow(void *array, uint32_t count, size_t size)
{
	if (count & (count - 1))
		return array;
	return count < NONE / 2 ? reallocarray(array, count ? 2 * (size_t)count : 1, size) : NULL;
}
