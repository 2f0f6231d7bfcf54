/* SPDX-License-Identifier: MIT */
/* rreplay: play one side of a capture against a live peer. This file runs the players. */
#include "capture/file/source.h"
#include "common/transport.h"
#include "play.h"
#include "survey.h"

struct replay {
	const struct options *options;
	struct cast cast;
	msk_trans_t *listener;
	struct tally total;
};

/* A player with a thread of its own. */
struct performer {
	struct player player;
	pthread_t thread;
	bool running;
	int result;
};

/* A regular file is read again for each round, and a pipe from where cast_prepare() has left it. */
static int play_as_read(struct replay *r)
{
	struct player p = { .options = r->options, .part = r->cast.parts };
	struct reader *reader = r->cast.from_pipe ? r->cast.reader : NULL;
	struct capture_event event = r->cast.first;
	int err = 0;

	if (!reader)
		err = survey_open(r->options, SELECT_ONE, &reader)
			      ?: next_event(r->options, reader, &event);
	if (!err && !event.conversation)
		err = refuse_absent(r->options, reader);
	err = err ?: play_connect(&p, event.conversation, r->listener) ?:
		     play_stream(&p, reader, &event);
	play_close(&p);
	p.judge.tally.failures = err && err != ENODATA;
	tally_add(&r->total, &p.judge.tally);
	if (!r->cast.from_pipe)
		reader_close(reader);
	return err;
}

static void *perform(void *arg)
{
	struct performer *performer = arg;

	performer->result = play_script(&performer->player);
	play_close(&performer->player);
	return NULL;
}

static void name_player(struct player *p, unsigned int copy)
{
	const struct options *o = p->options;
	char *who = p->judge.who;
	unsigned int stream = p->part->conversation->number;

	if (o->all && o->copies > 1)
		snprintf(who, sizeof(p->judge.who), "stream %u, copy %u: ", stream, copy + 1);
	else if (o->all || o->copies > 1)
		snprintf(who, sizeof(p->judge.who),
			 o->all ? "stream %u: " : "copy %u: ", o->all ? stream : copy + 1);
}

static int launch(struct replay *r, struct performer *performer, const struct part *part,
		  unsigned int copy)
{
	struct player *p = &performer->player;
	int err;

	p->options = r->options;
	p->part = part;
	name_player(p, copy);
	err = play_connect(p, part->conversation, r->listener);
	if (!err) {
		err = pthread_create(&performer->thread, NULL, perform, performer);
		if (err)
			tool_perror(err, "cannot start a thread");
	}
	performer->running = !err;
	if (err) {
		play_close(p);
		performer->result = err;
	}
	return err;
}

/*
 * Connections are made one after the other, in the order of the streams, and each begins to play at
 * once. So an rreplay at the other end gives each its right stream. Returns how many were tried.
 */
static unsigned int launch_all(struct replay *r, struct performer *performers)
{
	const struct options *o = r->options;
	unsigned int count = 0;
	struct pace pace = { 0 };

	for (unsigned int i = 0; i < r->cast.count; i++) {
		const struct part *part = &r->cast.parts[i];

		if (part->script.count <= FIRST_EVENT)
			continue;
		if (!count && !r->listener)
			pace = pace_start(o->speed, part->script.steps[FIRST_EVENT].event.time);
		pace_keep(&pace, part->script.steps[FIRST_EVENT].event.time);
		for (unsigned int copy = 0; copy < o->copies; copy++)
			if (launch(r, &performers[count++], part, copy))
				return count;
	}
	return count;
}

static int play_scripts(struct replay *r)
{
	struct performer *performers =
		calloc((size_t)r->cast.count * r->options->copies, sizeof(*performers));
	unsigned int count;
	int err = 0;

	if (!performers)
		return tool_perror(ENOMEM, "cannot start the replay");
	count = launch_all(r, performers);
	for (unsigned int i = 0; i < count; i++) {
		if (performers[i].running)
			pthread_join(performers[i].thread, NULL);
		performers[i].player.judge.tally.failures = performers[i].result != 0;
		tally_add(&r->total, &performers[i].player.judge.tally);
		err = err ?: performers[i].result;
	}
	free(performers);
	for (unsigned int i = 0; !err && i < r->cast.count; i++)
		if (!r->cast.parts[i].shortened)
			err = report_ending(r->options, r->cast.reader,
					    r->cast.parts[i].conversation);
	return err;
}

/* A listener's children all get the same depths, so those must do for every part. */
static int listen_for_parts(struct replay *r)
{
	struct buffer_plan deepest = { 0 };
	msk_trans_attr_t attr;

	for (unsigned int i = 0; i < r->cast.count; i++) {
		deepest.sends = MAX(deepest.sends, r->cast.parts[i].buffers.sends);
		deepest.receives = MAX(deepest.receives, r->cast.parts[i].buffers.receives);
	}
	attr = link_attributes(r->options, &deepest);
	return tool_listen(&r->listener, &attr);
}

static int conclude(const struct replay *r, int err)
{
	tally_print(&r->total);
	if (r->options->json) {
		tally_print_json(&r->total);
		if (fflush(stdout) && !err)
			err = tool_perror(errno, "cannot write to standard output");
	}
	return tally_differences(&r->total) && (!err || err == ENODATA) ? EBADMSG : err;
}

static int replay(const struct options *o)
{
	static struct replay r;
	int err;

	r.options = o;
	tool_allow_many_files();
	err = cast_prepare(&r.cast, o);
	if (!err && o->side == SIDE_SERVER)
		err = listen_for_parts(&r);
	if (!err) {
		for (unsigned int loop = 0; !err && loop < o->loops; loop++)
			err = r.cast.spool.file ? play_scripts(&r) : play_as_read(&r);
		err = conclude(&r, err);
	}
	msk_destroy_trans(&r.listener);
	cast_free(&r.cast);
	return err;
}

int main(int argc, char **argv)
{
	static struct options options;
	int err;

	tool_init("rreplay");
	options_parse(&options, argc, argv);
	err = source_sort(options.paths, options.path_count);
	err = err ?: options.list ? survey_list(&options) : replay(&options);
	options_free(&options);
	return err;
}
