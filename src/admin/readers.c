/* SPDX-License-Identifier: MIT */
/*
 * No call here waits for a reader, and none is made with a lock that traffic needs. A reader can
 * only make the process keep one report, or one ring, and the readers are few.
 *
 * fork() waits for the loop's lock, so that is dropped for all that takes a while. No other thread
 * changes the readers meanwhile.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "readers.h"
#include "recording.h"
#include "report.h"

#define MAX_READERS 32
/* Each has a ring, and makes a copy of every message. */
#define MAX_RECORDINGS 4
/* A reader has this long to send its request and to take its report. */
#define PATIENCE (30 * SEC)

struct reader {
	struct readers *readers;
	struct list node;
	struct watch watch;
	struct timer deadline;
	struct admin_request request;
	size_t done; /* the bytes of the request so far, and later those of the report */
	char *report;
	size_t report_size;
	struct recording *recording;
	int ring; /* its descriptor, until that has been sent; or -1 */
};

static void close_and_free(struct reader *reader)
{
	close(reader->watch.fd);
	if (reader->ring >= 0)
		close(reader->ring);
	list_remove(&reader->node);
	reader->readers->count--;
	free(reader->report);
	free(reader);
}

static void drop_and_free(struct reader *reader)
{
	struct loop *loop = reader->readers->loop;

	if (reader->recording) {
		loop_unlock(loop);
		recording_stop_and_free(reader->recording);
		loop_lock(loop);
	}
	timer_stop(&reader->deadline);
	loop_remove(loop, &reader->watch);
	close_and_free(reader);
}

static void deadline_expired_and_free(struct timer *timer)
{
	drop_and_free(container_of(timer, struct reader, deadline));
}

/* An answer fits in a new socket's buffer. @fd goes with it, unless that is -1. */
static bool send_answer(const struct reader *reader, const struct admin_answer *answer, int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(fd))] = { 0 };
	struct iovec bytes = { (void *)answer, sizeof(*answer) };
	struct msghdr message = { .msg_iov = &bytes, .msg_iovlen = 1 };
	struct cmsghdr *header = (struct cmsghdr *)control;

	if (fd >= 0) {
		header->cmsg_len = CMSG_LEN(sizeof(fd));
		header->cmsg_level = SOL_SOCKET;
		header->cmsg_type = SCM_RIGHTS;
		memcpy(CMSG_DATA(header), &fd, sizeof(fd));
		message.msg_control = control;
		message.msg_controllen = sizeof(control);
	}
	return sendmsg(reader->watch.fd, &message, MSG_NOSIGNAL) == (ssize_t)sizeof(*answer);
}

/* The functions from here to serve() return false once the reader is to be dropped. */

static PRINTF(3, 4) bool refuse(const struct reader *reader, int err, const char *fmt, ...)
{
	struct admin_answer answer = { .magic = ADMIN_MAGIC, .err = err };
	va_list args;

	va_start(args, fmt);
	vsnprintf(answer.sentence, sizeof(answer.sentence), fmt, args);
	va_end(args);
	send_answer(reader, &answer, -1);
	return false;
}

static bool send_report(struct reader *reader)
{
	ssize_t sent = send(reader->watch.fd, reader->report + reader->done,
			    reader->report_size - reader->done, MSG_NOSIGNAL);

	if (sent < 0)
		return errno == EAGAIN;
	reader->done += (size_t)sent;
	return reader->done < reader->report_size;
}

static unsigned int count_recordings(struct readers *readers)
{
	const struct reader *reader;
	unsigned int count = 0;

	list_for_each(reader, &readers->all, node)
		count += reader->recording != NULL;
	return count;
}

static bool start_report(struct reader *reader)
{
	unsigned int recordings = count_recordings(reader->readers);
	char *report;

	loop_unlock(reader->readers->loop);
	report = report_make(&reader->request, recordings, &reader->report_size);
	loop_lock(reader->readers->loop);
	reader->report = report;
	if (!report)
		return refuse(reader, ENOMEM, "it has no memory for a report");
	reader->done = 0;
	loop_modify(reader->readers->loop, &reader->watch, EPOLLOUT);
	return send_report(reader);
}

static bool refuse_ring(const struct reader *reader, int err)
{
	return refuse(reader, err, "it cannot make a buffer of %u bytes: %s",
		      reader->request.ring_size, strerror(err));
}

/* The socket is always writable, so each round of the loop comes here until the ring is whole. */
static bool continue_recording(struct reader *reader)
{
	struct loop *loop = reader->readers->loop;
	bool sent;
	int err;

	loop_unlock(loop);
	err = recording_start(reader->recording, reader->ring);
	loop_lock(loop);
	if (err)
		return err == EAGAIN || refuse_ring(reader, err);
	sent = send_answer(reader, &(struct admin_answer){ .magic = ADMIN_MAGIC }, reader->ring);
	close(reader->ring);
	reader->ring = -1;
	/* The request of a later version may be longer, so more input does not mean the end. */
	loop_modify(loop, &reader->watch, EPOLLRDHUP);
	return sent;
}

static bool start_recording(struct reader *reader)
{
	uint32_t size = reader->request.ring_size;
	int ring, err;

	if (size < ADMIN_MIN_RING || size > ADMIN_MAX_RING)
		return refuse(reader, EINVAL, "a buffer has from 64 KiB to 1 GiB, not %u bytes",
			      size);
	if (count_recordings(reader->readers) == MAX_RECORDINGS)
		return refuse(reader, EBUSY, "it is being recorded %d times already",
			      MAX_RECORDINGS);
	err = recording_new(&reader->request, &reader->recording, &ring);
	if (err)
		return refuse_ring(reader, err);
	reader->ring = ring;
	timer_stop(&reader->deadline);
	loop_modify(reader->readers->loop, &reader->watch, EPOLLOUT);
	return continue_recording(reader);
}

/* Input that is left unread would turn the close into a reset. */
static void discard_rest_of_request(const struct reader *reader)
{
	char rest[1024];

	recv(reader->watch.fd, rest, sizeof(rest), 0);
}

static bool take_request(struct reader *reader)
{
	struct admin_request *request = &reader->request;
	ssize_t got = recv(reader->watch.fd, (char *)request + reader->done,
			   sizeof(*request) - reader->done, 0);

	if (got <= 0)
		return got < 0 && errno == EAGAIN;
	reader->done += (size_t)got;
	if (reader->done < sizeof(*request))
		return true;
	discard_rest_of_request(reader);
	if (request->magic != ADMIN_MAGIC)
		return refuse(reader, EPROTO, "this socket is for rstat and rdump");
	if (request->command == ADMIN_REPORT)
		return start_report(reader);
	if (request->command == ADMIN_RECORD)
		return start_recording(reader);
	return refuse(reader, ENOTSUP, "its library is too old for request %u", request->command);
}

static bool serve(struct reader *reader, uint32_t events)
{
	/* Once a recording runs, the only news is that its reader wants it stopped. */
	if (reader->recording)
		return reader->ring >= 0 && !(events & EPOLLHUP) && continue_recording(reader);
	return reader->report ? send_report(reader) : take_request(reader);
}

static void reader_ready_may_free(struct watch *watch, uint32_t events)
{
	struct reader *reader = container_of(watch, struct reader, watch);

	if (!serve(reader, events))
		drop_and_free(reader);
}

/* The socket's mode says the same, but its owner can change that, and may since have changed ID. */
static bool is_allowed(int fd)
{
	struct ucred user;

	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &user, &(socklen_t){ sizeof(user) }) &&
	       (user.uid == 0 || user.uid == geteuid());
}

/* Readers that say nothing must not keep others out, so the oldest makes way. */
static void make_room(struct readers *readers)
{
	struct reader *reader;

	if (readers->count < MAX_READERS)
		return;
	list_for_each(reader, &readers->all, node) {
		if (!reader->recording) {
			drop_and_free(reader);
			return;
		}
	}
}

void readers_add(struct readers *readers, int fd)
{
	struct reader *reader = is_allowed(fd) ? calloc(1, sizeof(*reader)) : NULL;

	if (reader)
		reader->watch = (struct watch){ fd, reader_ready_may_free };
	if (!reader || loop_add(readers->loop, &reader->watch, EPOLLIN)) {
		free(reader);
		close(fd);
		return;
	}
	make_room(readers);
	reader->readers = readers;
	reader->ring = -1;
	list_append(&readers->all, &reader->node);
	readers->count++;
	timer_start(readers->loop, &reader->deadline, PATIENCE, deadline_expired_and_free);
}

void readers_init(struct readers *readers, struct loop *loop)
{
	*readers = (struct readers){ .loop = loop };
	list_init(&readers->all);
}

/* A reader may leave the list early here, since no fork() can come while the socket stops. */
void readers_drop_all(struct readers *readers)
{
	while (!list_empty(&readers->all))
		drop_and_free(list_pop(&readers->all, struct reader, node));
}

void readers_forget_all(struct readers *readers)
{
	recordings_forget();
	while (!list_empty(&readers->all))
		close_and_free(list_pop(&readers->all, struct reader, node));
}
