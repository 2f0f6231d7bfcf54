/* SPDX-License-Identifier: MIT */
/* What both the sending and the receiving half of a player need. */
#include "player.h"

#include <stdlib.h>

int player_link_error(struct player *p, int err, const char *doing, const struct step *step)
{
	const char *who = p->judge.who, *why;
	struct step_name name = step_name(step);

	if (!msk_get_reason(p->link.trans, &why) && err == ETIMEDOUT)
		return tool_error(err, "%stimed out after %g s while %s %s", who,
				  p->options->timeout, doing, name.text);
	if (!*why)
		return tool_perror(err, "%sfailed while %s %s", who, doing, name.text);
	return tool_error(err, "%sthe connection ended while %s %s: %s", who, doing, name.text,
			  why);
}

uint8_t *player_scratch(struct player *p, size_t size)
{
	if (size >= p->scratch_size) {
		free(p->scratch);
		p->scratch = malloc(size + 1);
		p->scratch_size = p->scratch ? size + 1 : 0;
	}
	if (!p->scratch)
		tool_perror(ENOMEM, "%scannot go on", p->judge.who);
	return p->scratch;
}
