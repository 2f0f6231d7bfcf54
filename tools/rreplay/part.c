/* SPDX-License-Identifier: MIT */
/* Getting the chosen conversations ready to be played, before any connection is made. */
#include "part.h"
#include "capture/file/source.h"
#include "common/message.h"
#include "common/transport.h"
#include "survey.h"

#include <errno.h>

/*
 * The buffer memory for each direction, of all connections. Both together fit under the usual
 * memlock limit of 8 MiB, if the buffers are not so large that the least number exceeds that.
 */
#define BUFFER_BUDGET (7 << 19)
#define MAX_BUFFERS 128

int next_event(const struct options *o, struct reader *reader, struct capture_event *event)
{
	int err;

	do
		err = reader_next(reader, event) ?: refuse_if_ambiguous(o, reader);
	while (!err && o->sends_only && event->conversation && event->type != EVENT_SEND);
	event->has_immediate &= !o->sends_only;
	return err;
}

static unsigned int buffer_count(uint32_t size, unsigned int connections, uint64_t needed)
{
	return (unsigned int)MAX(1,
				 MIN(MIN(BUFFER_BUDGET / connections / size, MAX_BUFFERS), needed));
}

/*
 * Return the size of a receive buffer. There is room to spare, so that an answer that is too long
 * still arrives and can be shown. Where answers may differ, there is room for any usual one.
 */
static uint32_t room_for_answers(const struct options *o, const struct party *peer)
{
	uint32_t room = MIN(2 * peer->largest, peer->largest + (1 << 20)) + 16384;

	/* mooshika's files do not always know how large a truncated message was. */
	if (o->comparison != COMPARE_EXACT || o->keep_going || o->masks.count ||
	    peer->first_truncated)
		return MAX(room, TOOL_BLOCK_SIZE);
	return room;
}

static void size_buffers(const struct options *o, struct part *part, unsigned int connections)
{
	const struct party *peer = &part->conversation->parties[!o->side];
	struct buffer_plan *b = &part->buffers;

	b->send_size = MAX(part->conversation->parties[o->side].largest, 1);
	for (uint32_t i = 0; i < part->script.count; i++) {
		const struct capture_event *event = &part->script.steps[i].event;

		if (event->from == o->side) {
			b->send_size = MAX(b->send_size, event->size);
			b->reads |= event->type == EVENT_READ;
		}
	}
	b->receive_size = o->block_size ?: room_for_answers(o, peer);
	b->sends = buffer_count(b->send_size, connections, MAX_BUFFERS);
	b->receives = o->receives
			      ?: buffer_count(b->receive_size, connections,
					      peer->counts[EVENT_SEND] + peer->immediates + 8);
}

static void size_buffers_for_pipe(const struct options *o, struct buffer_plan *b)
{
	b->send_size = b->receive_size = o->block_size ?: TOOL_BLOCK_SIZE;
	b->sends = buffer_count(b->send_size, 1, MAX_BUFFERS);
	b->receives = o->receives ?: b->sends;
}

/* The file must have all the bytes that come from our side: also those that the peer reads. */
static void find_unplayable_step(const struct options *o, struct part *part)
{
	for (uint32_t i = 0; i < part->script.count && part->plan.obstacle == NONE; i++) {
		const struct capture_event *event = &part->script.steps[i].event;
		bool our_bytes = (event->from == o->side) != (event->type == EVENT_READ);

		if (event->type == EVENT_ATOMIC)
			plan_obstruct(&part->plan, &part->script, i,
				      "is of a kind that cannot be replayed");
		else if (our_bytes && event->stored < event->size)
			plan_obstruct(&part->plan, &part->script, i,
				      "is truncated in the file, so its bytes cannot be given");
	}
}

static int make_plan(const struct options *o, struct part *part)
{
	int err;

	plan_clear(&part->plan, &part->script);
	find_unplayable_step(o, part);
	err = plan_regions(&part->plan, &part->script);
	if (!err && part->plan.obstacle == NONE)
		err = plan_stand_ins(&part->plan, &part->script, o->side);
	return err ? tool_perror(err, "cannot plan the reads and writes") : 0;
}

/*
 * With --until-hole, the script is cut at an obstacle. What is left may then have an earlier one.
 */
static int plan_part(const struct options *o, struct part *part)
{
	char why[sizeof(part->plan.why)];
	bool of_sends = false;
	int err;

	while (!(err = make_plan(o, part)) && part->plan.obstacle != NONE) {
		snprintf(why, sizeof(why), "%s", part->plan.why);
		of_sends = part->script.steps[part->plan.obstacle].event.type == EVENT_SEND;
		part->shortened = true;
		part->script.count = part->plan.obstacle;
		if (!o->until_hole)
			break;
	}
	if (!err && part->shortened) {
		err = report_obstacle(o, part->conversation, why);
		if (err && !of_sends)
			tool_note("--sends-only would leave out all reads, writes and atomics");
	}
	return err;
}

static int too_many_connections(void)
{
	return tool_error(EINVAL, "at most %u connections can be played at once", MAX_CONNECTIONS);
}

/* Load the rest of the reader's events, beginning with workload->first. */
static int load(struct workload *workload, const struct options *o)
{
	struct capture_event *event = &workload->first;
	int err = 0;

	while (!err && event->conversation) {
		unsigned int index = o->all ? event->conversation->number - 1 : 0;

		if (index >= MAX_CONNECTIONS / o->copies)
			return too_many_connections();
		workload->count = MAX(workload->count, index + 1);
		err = script_add(&workload->parts[index].script, &workload->spool, event)
			      ?: next_event(o, workload->reader, event);
	}
	return err ?: spool_map(&workload->spool);
}

static const struct conversation *chosen(const struct workload *workload, const struct options *o,
					 unsigned int index)
{
	if (o->all)
		return reader_conversation(workload->reader, index + 1);
	return index ? NULL : reader_conversation(workload->reader, o->reader.stream ?: 1);
}

/* Check all that can be told from the totals, now that the reader has been through the file. */
static int check_conversations(const struct workload *workload, const struct options *o)
{
	const struct conversation *c;
	int err = chosen(workload, o, 0) ? refuse_if_ambiguous(o, workload->reader)
					 : refuse_absent(o, workload->reader);

	if (!err && chosen(workload, o, MAX_CONNECTIONS / o->copies))
		return too_many_connections();
	for (unsigned int i = 0; !err && (c = chosen(workload, o, i)); i++)
		err = refuse_if_unplayable(o, c);
	return err;
}

/* Plan each loaded part, and keep those that have something to play. */
static int plan_parts(struct workload *workload, const struct options *o)
{
	const struct conversation *c;
	unsigned int playable = 0;
	int err = 0;

	for (unsigned int i = 0; !err && (c = chosen(workload, o, i)); i++) {
		struct part *part = &workload->parts[i];

		workload->count = MAX(workload->count, i + 1);
		part->conversation = c;
		script_attach(&part->script, &workload->spool);
		err = plan_part(o, part);
		if (part->script.count > FIRST_EVENT)
			playable++;
		else if (!err && o->all)
			tool_note("stream %u has nothing that can be played", c->number);
	}
	for (unsigned int i = 0; !err && playable && i < workload->count; i++)
		size_buffers(o, &workload->parts[i], playable * o->copies);
	return err ?: playable ? 0 : refuse_absent(o, workload->reader);
}

static int start_reading(struct workload *workload, const struct options *o)
{
	reader_close(workload->reader);
	return survey_open(o, o->all ? SELECT_ALL : SELECT_ONE, &workload->reader)
		       ?: next_event(o, workload->reader, &workload->first);
}

static bool has_more_than_sends(const struct conversation *c)
{
	for (enum side side = 0; side < SIDES; side++)
		for (enum event_type type = EVENT_WRITE; type < EVENT_TYPES; type++)
			if (c->parties[side].counts[type])
				return true;
	return false;
}

static int prepare_from_files(struct workload *workload, const struct options *o, bool several)
{
	const struct conversation *c;
	int err = survey_run(o, &workload->reader) ?: check_conversations(workload, o);

	if (err)
		return err;
	c = chosen(workload, o, 0);
	if (several || (has_more_than_sends(c) && !o->sends_only))
		return start_reading(workload, o) ?: load(workload, o) ?: plan_parts(workload, o);
	if (!c->parties[SIDE_CLIENT].counts[EVENT_SEND] &&
	    !c->parties[SIDE_SERVER].counts[EVENT_SEND])
		return refuse_absent(o, workload->reader);
	workload->count = 1;
	workload->parts->conversation = c;
	size_buffers(o, workload->parts, 1);
	return 0;
}

/* It cannot be known whether a pipe will have reads and writes, but only RDMA itself can. */
static int prepare_from_pipe(struct workload *workload, const struct options *o, bool several)
{
	int err = o->loops > 1 ? tool_error(EINVAL, "--loop needs a file that can be read again")
			       : start_reading(workload, o);

	if (err || !workload->first.conversation)
		return err ?: refuse_absent(o, workload->reader);
	if (several || (kind_is_rdma(workload->first.conversation->kind) && !o->sends_only))
		return load(workload, o) ?: check_conversations(workload, o) ?: plan_parts(workload, o);
	workload->from_pipe = true;
	workload->count = 1;
	workload->parts->conversation = workload->first.conversation;
	size_buffers_for_pipe(o, &workload->parts->buffers);
	return 0;
}

int workload_prepare(struct workload *workload, const struct options *o)
{
	bool several = o->all || o->copies > 1;
	int err;

	*workload = (struct workload){ .parts = calloc(o->all ? MAX_CONNECTIONS : 1,
						       sizeof(struct part)) };
	if (!workload->parts)
		return tool_perror(ENOMEM, "cannot prepare the replay");
	err = source_can_repeat(o->paths, o->path_count) ? prepare_from_files(workload, o, several)
							 : prepare_from_pipe(workload, o, several);
	for (unsigned int i = 0; !err && i < workload->count; i++)
		report_doubts(o, workload->parts[i].conversation);
	return err;
}

void workload_free(struct workload *workload)
{
	for (unsigned int i = 0; i < workload->count; i++) {
		plan_clear(&workload->parts[i].plan, &workload->parts[i].script);
		script_free(&workload->parts[i].script);
	}
	free(workload->parts);
	spool_close(&workload->spool);
	reader_close(workload->reader);
}
