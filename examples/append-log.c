/* SPDX-License-Identifier: MIT */
/*
 * An append-only log in a file, which the server maps and lets one client write by RDMA. For each
 * line of its input, the client
 *
 *  1. writes a record beyond the tail, where it is not yet part of the log;
 *  2. flushes, so that the record is in the server's memory before the tail covers it;
 *  3. advances the tail by compare-and-swap;
 *  4. sends an empty message, which the server answers once it has called msync().
 *
 * If the connection drops, the client cannot tell which steps took effect. But line N is always
 * record N, and the tail counts records. So the tail that the server sends when it accepts the next
 * connection says where to resume. For the same reason, a client that has died can be run again on
 * the same input.
 */
#include "common.h"

#include <endian.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC UINT64_C(0x31676f6c2d6b736d)
#define MAX_LINE 4096
#define PREFIX sizeof(uint32_t) /* a record is a big-endian length, and that many bytes */
#define ATTEMPTS 600 /* the most attempts to reconnect for one record */
#define PAUSE_US 100000 /* the pause between two attempts */

/*
 * A tail has the number of records in its high half and their total size in its low half, so that
 * one atomic operation updates both.
 */
#define ONE_RECORD (UINT64_C(1) << 32)
#define BYTES(tail) ((uint32_t)(tail))

struct log {
	uint64_t magic;
	/*
	 * The tail at the last msync(). The kernel may write pages out in any order, so after a
	 * crash only this tail can be trusted.
	 */
	_Atomic uint64_t synced;
	/* The client has remote access to the remaining members. */
	_Atomic uint64_t tail;
	uint8_t records[];
};

/* The private data that the server sends when it accepts a client. */
struct greeting {
	uint64_t magic, tail; /* big-endian */
	uint8_t tail_at[MSK_RLOC_SIZE], records_at[MSK_RLOC_SIZE];
};

/* The server, and the dump command. */

static struct log *the_log;
static uint32_t capacity;

/* Map the log; a file of zeros is an empty one. The descriptor stays open, to keep its lock. */
static void map_log(const char *path, bool writable)
{
	int fd = open(path, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC);
	struct stat st;

	if (fd < 0 || fstat(fd, &st))
		err(1, "%s", path);
	if (writable && flock(fd, LOCK_EX | LOCK_NB))
		err(1, "cannot lock %s", path);
	if (st.st_size <= (off_t)sizeof(*the_log) || st.st_size > INT32_MAX)
		errx(1, "%s is too small or too large for a log", path);
	capacity = st.st_size - sizeof(*the_log);
	the_log =
		mmap(NULL, st.st_size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
	if (the_log == MAP_FAILED)
		err(1, "%s", path);
	if ((the_log->magic != MAGIC && (the_log->magic || the_log->synced)) ||
	    BYTES(the_log->synced) > capacity)
		errx(1, "%s is not a log", path);
}

/*
 * Write the new records to disk, and only then the synced tail that declares them valid. Returns
 * false if the client has set an impossible tail.
 */
static bool sync_log(void)
{
	uint64_t tail = the_log->tail, synced = the_log->synced;

	if (tail == synced)
		return true;
	if (tail < synced || BYTES(tail) < BYTES(synced) || BYTES(tail) > capacity)
		return false;
	if (msync(the_log, sizeof(*the_log) + BYTES(tail), MS_SYNC))
		err(1, "msync");
	the_log->synced = tail;
	if (msync(the_log, sizeof(*the_log), MS_SYNC))
		err(1, "msync");
	return true;
}

/* msync() blocks the worker. That is harmless here: the only client is waiting for it anyway. */
static void sync_requested(msk_trans_t *trans, msk_data_t *request, void *arg)
{
	static msk_data_t answer;

	if (!sync_log() || msk_post_recv(trans, request, sync_requested, NULL, NULL) ||
	    msk_post_send(trans, &answer, NULL, NULL, NULL))
		msk_disconnect(trans);
}

static int greet(msk_trans_t *child, const struct ibv_mr *mr)
{
	struct greeting greeting = { .magic = htobe64(MAGIC), .tail = htobe64(the_log->synced) };
	msk_rloc_t tail = { (uintptr_t)&the_log->tail, mr->rkey, sizeof(uint64_t) };
	msk_rloc_t records = { (uintptr_t)the_log->records, mr->rkey, capacity };
	static msk_data_t request;
	int error;

	msk_rloc_encode(&tail, greeting.tail_at);
	msk_rloc_encode(&records, greeting.records_at);
	error = msk_set_private_data(child, &greeting, sizeof(greeting));
	if (!error)
		error = msk_post_recv(child, &request, sync_requested, NULL, NULL);
	return error ? error : msk_finalize_accept(child);
}

static _Noreturn void serve(msk_trans_attr_t *attr)
{
	const int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			   IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
	msk_trans_t *listener, *child, *writer = NULL;
	struct ibv_mr *mr = NULL;

	the_log->magic = MAGIC;
	the_log->tail = the_log->synced;
	/*
	 * A server that was killed may not have written the synced tail to disk. Do so before
	 * telling it to a client.
	 */
	if (msync(the_log, sizeof(*the_log), MS_SYNC))
		err(1, "msync");
	attr->server = 8;
	check(NULL, msk_init(&listener, attr), "init");
	start_listening(listener);
	while ((child = msk_accept_one(listener))) {
		/*
		 * The old connection may still look alive. End it, so that no late operation on it
		 * can move the tail.
		 */
		msk_destroy_trans(&writer);
		if (mr)
			msk_dereg_mr(mr);
		if (!sync_log())
			the_log->tail = the_log->synced;
		writer = child;
		mr = msk_reg_mr(writer, &the_log->tail, sizeof(uint64_t) + capacity, access);
		if (!mr)
			errx(1, "%s", msk_last_error());
		if (greet(writer, mr))
			msk_destroy_trans(&writer);
	}
	errx(1, "%s", msk_last_error());
}

static void dump(void)
{
	uint32_t end = BYTES(the_log->synced), length;

	for (uint32_t at = 0; at < end; at += PREFIX + length) {
		if (end - at < PREFIX)
			errx(1, "the log is damaged at byte %u", at);
		memcpy(&length, the_log->records + at, PREFIX);
		length = be32toh(length);
		if (length > end - at - PREFIX)
			errx(1, "the log is damaged at byte %u", at);
		print_escaped(the_log->records + at + PREFIX, length);
	}
}

/* The client. */

struct writer {
	msk_trans_attr_t *attr;
	msk_trans_t *trans;
	struct ibv_mr *mr;
	msk_rloc_t tail_at, records_at;
	uint64_t tail; /* everything before this tail is known to be on disk */
	/* These are not on the stack, because a step that fails may leave them posted. */
	msk_data_t record, flush, swap, request, answer;
	sem_t done, answered;
	struct {
		uint64_t old_tail;
		uint32_t length;
		uint8_t line[MAX_LINE];
	} memory;
};

static void read_greeting(struct writer *w)
{
	struct greeting greeting = { 0 };
	size_t size;
	const void *bytes = msk_get_private_data(w->trans, &size);

	if (size >= sizeof(greeting))
		memcpy(&greeting, bytes, sizeof(greeting));
	if (be64toh(greeting.magic) != MAGIC)
		errx(1, "the server keeps no log");
	if (!(msk_get_capabilities(w->trans) & MSK_CAP_ATOMIC))
		errx(1, "the device has no atomic operations");
	w->tail = be64toh(greeting.tail);
	msk_rloc_decode(&w->tail_at, greeting.tail_at);
	msk_rloc_decode(&w->records_at, greeting.records_at);
}

static int open_connection(struct writer *w)
{
	int error;

	sem_init(&w->done, 0, 0);
	sem_init(&w->answered, 0, 0);
	check(NULL, msk_init(&w->trans, w->attr), "init");
	/* Without keepalive, we would wait for ever for an answer from a host that has died. */
	check(w->trans, msk_set_option(w->trans, MSK_OPT_KEEPALIVE_MS, 30000), "keepalive");
	error = msk_connect(w->trans);
	if (error)
		return error;
	w->mr = msk_reg_mr(w->trans, &w->memory, sizeof(w->memory), IBV_ACCESS_LOCAL_WRITE);
	if (!w->mr)
		errx(1, "%s", msk_last_error());
	error = msk_finalize_connect(w->trans);
	if (!error)
		read_greeting(w);
	return error;
}

static void close_connection(struct writer *w)
{
	msk_destroy_trans(&w->trans);
	if (w->mr)
		msk_dereg_mr(w->mr);
	w->mr = NULL;
	sem_destroy(&w->done);
	sem_destroy(&w->answered);
}

static int write_record(struct writer *w, uint32_t size)
{
	msk_rloc_t at = { w->records_at.raddr + BYTES(w->tail), w->records_at.rkey, size };
	int error;

	if ((uint64_t)BYTES(w->tail) + size > w->records_at.size)
		errx(1, "the log is full");
	w->record = (msk_data_t){ .data = (uint8_t *)&w->memory.length, .size = size, .mr = w->mr };
	error = msk_post_write(w->trans, &w->record, &at, NULL, NULL, NULL);
	if (!error)
		error = msk_post_flush(w->trans, &w->flush, &at, wake, wake, &w->done);
	return error ? error : await(&w->done, &w->flush);
}

static int advance_tail(struct writer *w, uint64_t tail)
{
	int error;

	w->swap = (msk_data_t){ .data = (uint8_t *)&w->memory.old_tail, .size = 8, .mr = w->mr };
	error = msk_post_compare_swap(w->trans, &w->swap, &w->tail_at, w->tail, tail, wake, wake,
				      &w->done);
	if (!error)
		error = await(&w->done, &w->swap);
	if (!error && w->memory.old_tail != w->tail)
		errx(1, "someone else has moved the tail");
	return error;
}

static int request_sync(struct writer *w)
{
	int error = msk_post_recv(w->trans, &w->answer, wake, wake, &w->answered);

	if (!error)
		error = msk_wait_send(w->trans, &w->request);
	return error ? error : await(&w->answered, &w->answer);
}

static int try_append(struct writer *w, uint64_t before, uint64_t after)
{
	int error;

	/* An earlier connection, or an earlier run, has already appended this record. */
	if (w->tail >= after)
		return 0;
	if (w->tail != before)
		errx(1, "the log holds other records");
	error = write_record(w, BYTES(after - before));
	if (!error)
		error = advance_tail(w, after);
	if (!error)
		error = request_sync(w);
	if (!error)
		w->tail = after;
	return error;
}

static void append(struct writer *w, uint64_t before, uint64_t after)
{
	int error = try_append(w, before, after);

	if (error)
		warnx("lost the connection at record %u", (unsigned int)(after / ONE_RECORD));
	for (int attempt = 0; error && attempt < ATTEMPTS; attempt++) {
		close_connection(w);
		if (attempt)
			usleep(PAUSE_US);
		error = open_connection(w);
		if (error)
			continue;
		warnx("resuming after record %u", (unsigned int)(w->tail / ONE_RECORD));
		error = try_append(w, before, after);
	}
	check(w->trans, error, "giving up");
}

static void run_client(msk_trans_attr_t *attr)
{
	struct writer w = { .attr = attr };
	msk_data_t line = { .data = w.memory.line, .max_size = MAX_LINE };
	int error = open_connection(&w);
	uint64_t tail = 0;

	check(w.trans, error, "connect");
	while (read_line(&line)) {
		uint64_t next = tail + ONE_RECORD + PREFIX + line.size;

		w.memory.length = htobe32(line.size);
		append(&w, tail, next);
		tail = next;
	}
	if (w.tail != tail)
		errx(1, "the log holds other records");
	close_connection(&w);
}

int main(int argc, char **argv)
{
	if (argc == 5 && strcmp(argv[1], "server") == 0) {
		map_log(argv[4], true);
		serve(&(msk_trans_attr_t){ .node = argv[2], .port = argv[3] });
	} else if (argc == 4 && strcmp(argv[1], "client") == 0) {
		run_client(&(msk_trans_attr_t){ .node = argv[2], .port = argv[3] });
	} else if (argc == 3 && strcmp(argv[1], "dump") == 0) {
		map_log(argv[2], false);
		dump();
	} else {
		errx(2, "usage: server ADDRESS PORT FILE | client ADDRESS PORT | dump FILE");
	}
	return 0;
}
