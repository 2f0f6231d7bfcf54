/* SPDX-License-Identifier: MIT */
/* rreplay: play one side of a capture against a live peer. This file runs the players. */
#include "capture/file/source.h"
#include "common/transport.h"
#include "play.h"
#include "survey.h"

struct replay {
	const struct options *options;
	struct workload workload;
	msk_trans_t *listener;
	struct tally total;
};

/* A player with a thread of its own. */
struct player_thread {
	struct player player;
	pthread_t thread;
	bool running;
	int result;
};

/* A regular file is read again for each round, and a pipe from where workload_prepare() has left
 * it. */
static int play_as_read(struct replay *r)
{
	struct player p = { .options = r->options, .part = r->workload.parts };
	struct reader *reader = r->workload.from_pipe ? r->workload.reader : NULL;
	struct capture_event event = r->workload.first;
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
	if (!r->workload.from_pipe)
		reader_close(reader);
	return err;
}

static void *run_player(void *arg)
{
	struct player_thread *t = arg;

	t->result = play_script(&t->player);
	play_close(&t->player);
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

static int launch(struct replay *r, struct player_thread *t, const struct part *part,
		  unsigned int copy)
{
	struct player *p = &t->player;
	int err;

	p->options = r->options;
	p->part = part;
	name_player(p, copy);
	err = play_connect(p, part->conversation, r->listener);
	if (!err) {
		err = pthread_create(&t->thread, NULL, run_player, t);
		if (err)
			tool_perror(err, "cannot start a thread");
	}
	t->running = !err;
	if (err) {
		play_close(p);
		t->result = err;
	}
	return err;
}

/*
 * Connections are made one after the other, in the order of the streams, and each begins to play at
 * once. So an rreplay at the other end gives each its right stream. Returns how many were tried.
 */
static unsigned int launch_all(struct replay *r, struct player_thread *threads)
{
	const struct options *o = r->options;
	unsigned int count = 0;
	struct pace pace = { 0 };

	for (unsigned int i = 0; i < r->workload.count; i++) {
		const struct part *part = &r->workload.parts[i];

		if (part->script.count <= FIRST_EVENT)
			continue;
		if (!count && !r->listener)
			pace = pace_start(o->speed, part->script.steps[FIRST_EVENT].event.time);
		pace_keep(&pace, part->script.steps[FIRST_EVENT].event.time);
		for (unsigned int copy = 0; copy < o->copies; copy++)
			if (launch(r, &threads[count++], part, copy))
				return count;
	}
	return count;
}

static int play_scripts(struct replay *r)
{
	struct player_thread *threads =
		calloc((size_t)r->workload.count * r->options->copies, sizeof(*threads));
	unsigned int count;
	int err = 0;

	if (!threads)
		return tool_perror(ENOMEM, "cannot start the replay");
	count = launch_all(r, threads);
	for (unsigned int i = 0; i < count; i++) {
		if (threads[i].running)
			pthread_join(threads[i].thread, NULL);
		threads[i].player.judge.tally.failures = threads[i].result != 0;
		tally_add(&r->total, &threads[i].player.judge.tally);
		err = err ?: threads[i].result;
	}
	free(threads);
	for (unsigned int i = 0; !err && i < r->workload.count; i++)
		if (!r->workload.parts[i].shortened)
			err = report_ending(r->options, r->workload.reader,
					    r->workload.parts[i].conversation);
	return err;
}

/* A listener's children all get the same depths, so those must do for every part. */
static int listen_for_parts(struct replay *r)
{
	struct buffer_plan deepest = { 0 };
	msk_trans_attr_t attr;

	for (unsigned int i = 0; i < r->workload.count; i++) {
		deepest.sends = MAX(deepest.sends, r->workload.parts[i].buffers.sends);
		deepest.receives = MAX(deepest.receives, r->workload.parts[i].buffers.receives);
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
	err = workload_prepare(&r.workload, o);
	if (!err && o->side == SIDE_SERVER)
		err = listen_for_parts(&r);
	if (!err) {
		for (unsigned int loop = 0; !err && loop < o->loops; loop++)
			err = r.workload.spool.file ? play_scripts(&r) : play_as_read(&r);
		err = conclude(&r, err);
	}
	msk_destroy_trans(&r.listener);
	workload_free(&r.workload);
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
