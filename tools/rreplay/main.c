/* SPDX-License-Identifier: MIT */
#include "common/message.h"
#include "common/transport.h"
#include "play.h"
#include "survey.h"

#include <errno.h>
#include <sys/param.h>

/* For each direction; both fit an ordinary user's memlock limit of 8 MiB. */
#define BUFFER_BUDGET (7 << 19)
#define MOST_BUFFERS 128

static unsigned int buffers_of(uint32_t size)
{
	return MAX(1, MIN(BUFFER_BUDGET / size, MOST_BUFFERS));
}

/* An answer that is too long should still arrive, to be shown. */
static uint32_t room_for_answers(const struct options *o, uint32_t largest)
{
	return o->check ? MIN(2 * largest, largest + (1 << 20)) + 16384
			: MAX(largest, TOOL_BLOCK_SIZE);
}

static int plan(const struct options *o, struct geometry *g)
{
	uint32_t largest[SIDES];
	int err;

	g->send_size = g->receive_size = o->block_size ?: TOOL_BLOCK_SIZE;
	if (survey_possible(o)) {
		err = survey_check(o, largest);
		if (err)
			return err;
		g->send_size = MAX(largest[o->side], 1);
		g->receive_size = o->block_size ?: room_for_answers(o, largest[!o->side]);
	} else if (o->loops > 1) {
		return tool_error(EINVAL, "--loop needs a file that can be read again");
	}
	g->sends = buffers_of(g->send_size);
	g->receives = o->receives ?: buffers_of(g->receive_size);
	return 0;
}

static int replay(const struct options *o)
{
	msk_trans_t *listener = NULL;
	struct geometry geometry;
	msk_trans_attr_t attr;
	int err = plan(o, &geometry);

	if (!err && o->side == SIDE_SERVER) {
		attr = link_attributes(o, &geometry);
		err = tool_listen(&listener, &attr);
	}
	for (unsigned int loop = 0; !err && loop < o->loops; loop++)
		err = play(o, &geometry, listener);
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
