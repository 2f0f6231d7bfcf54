/* SPDX-License-Identifier: MIT */
/* rdump: record the connections of a running process. This file drains its ring. */
#include "attach.h"
#include "capture/controls.h"
#include "common/clock.h"
#include "common/message.h"
#include "scribe.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

/* The process never wakes rdump. The pause doubles up to this, for as long as nothing comes. */
#define MAX_PAUSE_MS 8
/* A process that is asked to stop recording has this long, since it may itself be stopped. */
#define STOP_SECONDS 3

struct dump {
	struct admin_socket process;
	struct ring ring;
	struct scribe scribe;
	double deadline; /* once the process has been asked to stop */
	bool closed; /* it has closed the socket, and so adds nothing to the ring */
};

static void stop_if_signalled(struct dump *d)
{
	if (d->deadline > 0 || !controls_signalled())
		return;
	shutdown(d->process.fd, SHUT_WR);
	d->deadline = tool_now() + STOP_SECONDS;
}

/* Write the events that the ring has now, but none that come meanwhile. */
static int drain(struct dump *d, bool last)
{
	struct event event;
	int err = ring_look(&d->ring);

	while (!err && !(err = ring_next(&d->ring, last, &event))) {
		int status = scribe_take(&d->scribe, &event);

		if (status)
			return status;
		stop_if_signalled(d);
	}
	return err == EAGAIN ? 0 : tool_error(err, "the buffer of the process is corrupt");
}

/* The process sends nothing after its answer, so whatever makes the socket readable is the end. */
static bool has_closed(const struct dump *d, int pause_ms)
{
	return poll(&(struct pollfd){ .fd = d->process.fd, .events = POLLIN }, 1, pause_ms) > 0;
}

static int follow(struct dump *d)
{
	int pause_ms = 0, err = 0;

	while (!err) {
		uint64_t before = d->ring.position;

		stop_if_signalled(d);
		d->closed = has_closed(d, pause_ms);
		if (d->closed || (d->deadline > 0 && tool_now() > d->deadline))
			return drain(d, true);
		err = drain(d, false);
		pause_ms = d->ring.position != before ? 0 : MIN(2 * pause_ms ?: 1, MAX_PAUSE_MS);
		if (!err && pause_ms)
			err = writer_flush(&d->scribe.writer);
	}
	return err;
}

static int record(struct dump *d, const char *path)
{
	int err;

	controls_catch_signals();
	tool_note("recording process %d to %s", d->process.pid,
		  strcmp(path, "-") ? path : "standard output");
	err = follow(d);
	/* A process that dies cannot say which connections have lost their latest events. */
	if (err || ring_loss(&d->ring).events > d->scribe.told)
		scribe_doubt_all(&d->scribe);
	if (!err && !d->closed)
		tool_note("process %d does not answer; is it stopped?", d->process.pid);
	else if (!err && d->deadline <= 0)
		tool_note("process %d has ended, or has closed its admin socket", d->process.pid);
	return err;
}

/* The process is not to fill its ring for nobody. The descriptor stays open until the exit. */
static int await_reader(const struct writer_options *file)
{
	struct stat st;

	if (!strcmp(file->path, "-") || stat(file->path, &st) || !S_ISFIFO(st.st_mode))
		return 0;
	if (file->rotate)
		return tool_error(EINVAL, "only a regular file can be rotated");
	if (open(file->path, O_WRONLY | O_NONBLOCK | O_CLOEXEC) >= 0)
		return 0;
	if (errno == ENXIO)
		tool_note("waiting for a reader of %s", file->path);
	if (open(file->path, O_WRONLY | O_CLOEXEC) < 0)
		return tool_perror(errno, "cannot open %s", file->path);
	return 0;
}

int main(int argc, char **argv)
{
	static struct options o;
	static struct dump d;
	int err;

	tool_init("rdump");
	options_parse(&o, argc, argv);
	/* The file is made after attaching, so that a wrong PID costs no earlier recording. */
	err = await_reader(&o.file) ?: attach(&o, &d.process, &d.ring);
	if (err)
		return err;
	err = scribe_open(&d.scribe, &o) ?: record(&d, o.file.path);
	close(d.process.fd);
	err = scribe_close(&d.scribe, d.closed) ?: err;
	if (!err)
		scribe_report(&d.scribe, ring_loss(&d.ring));
	ring_close(&d.ring);
	return err;
}
