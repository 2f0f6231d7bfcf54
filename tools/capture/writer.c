/* SPDX-License-Identifier: MIT */
/* The writer's entry points: its lock, the rotation of its file, and the choice of a format. */
#include "writer.h"
#include "common/message.h"
#include "frames.h"
#include "segments.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/time.h>

/* A full disk takes the file back to its last commit, so a batch has about this size at most. */
#define MAX_BATCH (1 << 20)

/*
 * Write the conversation's handshake, unless the current file has it. Repeating it after a rotation
 * lets each file be read alone.
 */
static void write_handshake(struct writer *w, struct recording *r)
{
	if (r->file == w->file)
		return;
	segments_connect(w, r, true);
	if (w->options.format == FORMAT_IWARP)
		frames_start(w, r);
	r->file = w->file;
}

static void forget(struct writer *w, struct recording *r)
{
	*r->link = r->next;
	if (r->next)
		r->next->link = r->link;
	r->link = NULL;
	frames_forget(w, r);
}

static void finish(struct writer *w, struct recording *r, enum side first)
{
	forget(w, r);
	if (r->file == w->file)
		segments_close(w, r, first);
}

/* This is called only before a call's first packet, so no message is split between files. */
static void rotate_at(struct writer *w, uint64_t size)
{
	if (size && w->sink.size >= size) {
		w->file++;
		sink_rotate(&w->sink);
	}
}

/*
 * Take the lock, and return whether writing is still possible. Call commit_and_unlock() whatever
 * the result.
 */
static bool lock_and_prepare(struct writer *w, bool may_rotate)
{
	pthread_mutex_lock(&w->lock);
	if (w->closed || w->sink.error)
		return false;
	if (!w->options.batched)
		gettimeofday(&w->sink.time, NULL);
	if (may_rotate)
		rotate_at(w, w->options.rotate);
	return true;
}

static int commit_and_unlock(struct writer *w)
{
	bool due = !w->options.batched || w->sink.size - w->sink.committed >= MAX_BATCH;
	int err = w->closed ? 0 : due ? sink_commit(&w->sink) : w->sink.error;

	pthread_mutex_unlock(&w->lock);
	return err;
}

int writer_begin(struct writer *w, struct recording *r)
{
	if (lock_and_prepare(w, true)) {
		r->next = w->open;
		if (r->next)
			r->next->link = &r->next;
		r->link = &w->open;
		w->open = r;
		write_handshake(w, r);
	}
	return commit_and_unlock(w);
}

static bool is_sequel(const struct recording *r, const struct operation *op)
{
	return op->type == OPERATION_RESPONSE ||
	       (op->type == OPERATION_WRITE && r->sides[op->from].writing);
}

/* A response, or the rest of a write, stays in the file of its start, up to twice the size. */
int writer_operation(struct writer *w, struct recording *r, const struct operation *op)
{
	if (lock_and_prepare(w, false)) {
		rotate_at(w, is_sequel(r, op) ? 2 * w->options.rotate : w->options.rotate);
		write_handshake(w, r);
		if (w->options.format == FORMAT_IWARP)
			frames_write(w, r, op);
		else if (op->type == OPERATION_SEND)
			segments_write(w, r, op->from, op->data, op->stored, op->size);
	}
	return commit_and_unlock(w);
}

int writer_message(struct writer *w, struct recording *r, enum side from, const uint8_t *data,
		   uint32_t size)
{
	const struct operation op = { .type = OPERATION_SEND,
				      .from = from,
				      .size = size,
				      .stored = MIN(size, w->options.truncate ?: size),
				      .data = data };

	return writer_operation(w, r, &op);
}

int writer_hole(struct writer *w, struct recording *r, const uint64_t missing[SIDES])
{
	if (lock_and_prepare(w, true)) {
		write_handshake(w, r);
		for (enum side side = 0; side < SIDES; side++)
			if (missing[side])
				segments_skip(w, r, side,
					      (uint32_t)MIN(missing[side], HOLE_MAX_GAP));
	}
	return commit_and_unlock(w);
}

void writer_leave(struct writer *w, struct recording *r)
{
	pthread_mutex_lock(&w->lock);
	if (r->link)
		forget(w, r);
	pthread_mutex_unlock(&w->lock);
}

int writer_end(struct writer *w, struct recording *r, enum side first)
{
	lock_and_prepare(w, false);
	if (r->link)
		finish(w, r, first);
	return commit_and_unlock(w);
}

int writer_refusal(struct writer *w, struct recording *r)
{
	if (lock_and_prepare(w, true))
		segments_connect(w, r, false);
	return commit_and_unlock(w);
}

void writer_set_time(struct writer *w, uint64_t realtime_ns)
{
	w->sink.time.tv_sec = (time_t)(realtime_ns / 1000000000);
	w->sink.time.tv_usec = (suseconds_t)(realtime_ns % 1000000000 / 1000);
}

int writer_flush(struct writer *w)
{
	return sink_commit(&w->sink);
}

int writer_open(struct writer *w, const struct writer_options *options)
{
	int err;

	w->options = *options;
	w->file = 1;
	pthread_mutex_init(&w->lock, NULL);
	err = sink_open(&w->sink, options->path);
	if (!err && options->rotate && !w->sink.regular)
		return tool_error(EINVAL, "only a regular file can be rotated");
	return err;
}

int writer_close(struct writer *w)
{
	int err;

	lock_and_prepare(w, false);
	for (struct recording *r = w->open; r; r = r->next)
		finish(w, r, SIDE_CLIENT);
	err = sink_close(&w->sink);
	w->closed = true;
	commit_and_unlock(w);
	return err;
}
