/* SPDX-License-Identifier: MIT */
/* rreplay: play one side of a capture against a live peer. This file sizes the buffers. */
#include "common/message.h"
#include "common/transport.h"
#include "play.h"
#include "survey.h"

#include <errno.h>
#include <sys/param.h>

/*
 * The buffer memory for each direction. Both together fit under the usual memlock limit of 8 MiB.
 */
#define BUFFER_BUDGET (7 << 19)
#define MAX_BUFFERS 128

static unsigned int buffer_count(uint32_t size)
{
	return MAX(1, MIN(BUFFER_BUDGET / size, MAX_BUFFERS));
}

/*
 * Return the size of a receive buffer, given the peer's @largest message in the file. There is room
 * to spare, so that an answer that is too long still arrives and can be shown.
 */
static uint32_t room_for_answers(const struct options *o, uint32_t largest)
{
	return o->check ? MIN(2 * largest, largest + (1 << 20)) + 16384
			: MAX(largest, TOOL_BLOCK_SIZE);
}

static int plan_buffers(const struct options *o, struct buffer_plan *plan)
{
	uint32_t largest[SIDES];
	int err;

	plan->send_size = plan->receive_size = o->block_size ?: TOOL_BLOCK_SIZE;
	if (survey_possible(o)) {
		err = survey_check(o, largest);
		if (err)
			return err;
		plan->send_size = MAX(largest[o->side], 1);
		plan->receive_size = o->block_size ?: room_for_answers(o, largest[!o->side]);
	} else if (o->loops > 1) {
		return tool_error(EINVAL, "--loop needs a file that can be read again");
	}
	plan->sends = buffer_count(plan->send_size);
	plan->receives = o->receives ?: buffer_count(plan->receive_size);
	return 0;
}

static int replay(const struct options *o)
{
	msk_trans_t *listener = NULL;
	struct buffer_plan plan;
	msk_trans_attr_t attr;
	int err = plan_buffers(o, &plan);

	if (!err && o->side == SIDE_SERVER) {
		attr = link_attributes(o, &plan);
		err = tool_listen(&listener, &attr);
	}
	for (unsigned int loop = 0; !err && loop < o->loops; loop++)
		err = play(o, &plan, listener);
	msk_destroy_trans(&listener);
	return err;
}

int main(int argc, char **argv)
{
	struct options options;

	tool_init("rreplay");
	options_parse(&options, argc, argv);
	return options.list ? survey_list(&options) : replay(&options);
}
