/* SPDX-License-Identifier: MIT */
#include <dirent.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "reader.h"

#define LARGE_RING (4 * MIB)

static void remove_directory(void *path)
{
	DIR *listing = opendir(path);
	const struct dirent *file;

	msk_set_admin(NULL);
	while (listing && (file = readdir(listing)))
		unlinkat(dirfd(listing), file->d_name, 0);
	if (listing)
		closedir(listing);
	rmdir(path);
}

char *directory_new(void)
{
	static const char pattern[] = "/tmp/vahana-admin.XXXXXX";
	char *path = mkdtemp(memcpy(scratch(sizeof(pattern)), pattern, sizeof(pattern)));

	assert_non_null(path);
	defer(remove_directory, path);
	return path;
}

char *admin_start(void)
{
	char *directory = directory_new();

	assert_ok(msk_set_admin(directory));
	return directory;
}

char *socket_path(const char *directory, pid_t pid)
{
	static char path[100];

	snprintf(path, sizeof(path), "%s/vahana.%d", directory, pid);
	return path;
}

int connect_to_path(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (!connect(fd, (struct sockaddr *)&address, sizeof(address)))
		return fd;
	close(fd);
	return -1;
}

int ask(const char *directory, struct admin_request request)
{
	int fd = connect_to_path(socket_path(directory, getpid()));

	request.magic = ADMIN_MAGIC;
	assert_int_equal(send(fd, &request, sizeof(request), MSG_NOSIGNAL), sizeof(request));
	return fd;
}

static bool read_whole(int fd, void *bytes, size_t size)
{
	return !size || recv(fd, bytes, size, MSG_WAITALL) == (ssize_t)size;
}

bool read_answer(int fd, struct admin_answer *answer)
{
	return read_whole(fd, answer, sizeof(*answer)) && answer->magic == ADMIN_MAGIC;
}

static void read_body(int fd, struct admin_item item, void *body, size_t size)
{
	assert_true(item.size == size && size % 8 == 0 && read_whole(fd, body, size));
}

/* Returns false after the last. */
static bool read_item(int fd, struct report *report)
{
	struct row *row = &report->rows[report->row_count];
	struct admin_item item = { 0 };

	assert_true(read_whole(fd, &item, sizeof(item)));
	assert_true(report->row_count < MAX_ROWS && report->end_count < MAX_ENDS);
	if (item.type == ADMIN_PROCESS)
		read_body(fd, item, &report->process, sizeof(report->process));
	else if (item.type == ADMIN_TRANSPORT)
		read_body(fd, item, &report->rows[report->row_count++].is, sizeof(row->is));
	else if (item.type == ADMIN_TOTALS)
		read_body(fd, item, report->row_count ? &row[-1].totals : &report->totals,
			  sizeof(report->totals));
	else if (item.type == ADMIN_END)
		read_body(fd, item, &report->ends[report->end_count++], sizeof(report->ends[0]));
	else
		assert_int_equal(item.type, ADMIN_LAST);
	return item.type != ADMIN_LAST;
}

const struct report *report_of(const char *directory, unsigned int flags)
{
	static struct report report;
	int fd = ask(directory, (struct admin_request){ .command = ADMIN_REPORT, .flags = flags });
	struct admin_answer answer;

	memset(&report, 0, sizeof(report));
	assert_true(read_answer(fd, &answer) && !answer.err);
	while (read_item(fd, &report))
		;
	assert_int_equal(read(fd, &answer, 1), 0);
	close(fd);
	return &report;
}

const struct row *row_of(const char *directory, uint64_t serial)
{
	const struct report *report = report_of(directory, 0);

	for (int i = 0; i < report->row_count; i++)
		if (report->rows[i].is.serial == serial)
			return &report->rows[i];
	return NULL;
}

uint64_t serial_of(const struct end *end)
{
	long serial = 0;

	assert_ok(msk_get_option(end->t, MSK_OPT_SERIAL, &serial));
	return (uint64_t)serial;
}

struct msk_totals totals_of(msk_trans_t *trans)
{
	struct msk_totals totals;

	assert_ok(msk_get_totals(trans, &totals, sizeof(totals)));
	return totals;
}

static int receive_ring(int fd)
{
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = { 0 };
	struct admin_answer answer = { .err = -1 };
	struct msghdr message = { .msg_iov = &(struct iovec){ &answer, sizeof(answer) },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	int ring;

	assert_int_equal(recvmsg(fd, &message, MSG_CMSG_CLOEXEC), sizeof(answer));
	assert_ok(answer.err);
	memcpy(&ring, CMSG_DATA((struct cmsghdr *)control), sizeof(ring));
	return ring;
}

static void unmap(void *arg)
{
	struct admin_ring *ring = arg;

	munmap(ring, (size_t)ring->start + ring->capacity);
}

struct recorder *record(const char *directory, struct admin_request request)
{
	struct recorder *recorder = scratch(sizeof(*recorder));
	struct stat file;
	int ring;

	request.command = ADMIN_RECORD;
	request.ring_size = request.ring_size ?: LARGE_RING;
	recorder->fd = owned_descriptor(ask(directory, request));
	ring = receive_ring(recorder->fd);
	assert_ok(fstat(ring, &file));
	assert_int_equal(ftruncate(ring, 0), -1);
	recorder->ring =
		mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0);
	close(ring);
	assert_int_equal(recorder->ring->start + recorder->ring->capacity, file.st_size);
	recorder->events = (uint8_t *)recorder->ring + recorder->ring->start;
	defer(unmap, recorder->ring);
	return recorder;
}

void recorder_stop(struct recorder *recorder)
{
	char byte;

	assert_ok(shutdown(recorder->fd, SHUT_WR));
	assert_int_equal(read(recorder->fd, &byte, 1), 0);
}

bool has_event(const struct recorder *recorder)
{
	const struct admin_ring *ring = recorder->ring;
	const uint32_t *type = (void *)(recorder->events + ring->tail % ring->capacity);

	return __atomic_load_n(&ring->head, __ATOMIC_ACQUIRE) != ring->tail &&
	       __atomic_load_n(type, __ATOMIC_ACQUIRE) != ADMIN_UNFINISHED;
}

static void copy_out(const struct recorder *recorder, void *to, size_t offset, size_t size)
{
	const struct admin_ring *ring = recorder->ring;

	for (size_t i = 0; i < size; i++)
		((uint8_t *)to)[i] = recorder->events[(ring->tail + offset + i) % ring->capacity];
}

struct event next_event(struct recorder *recorder)
{
	struct event event = { 0 };
	size_t stored;

	eventually(has_event(recorder));
	copy_out(recorder, &event.is, 0, sizeof(event.is));
	stored = event.is.stored;
	assert_true(event.is.size % 8 == 0 && event.is.offset + stored <= event.is.size);
	copy_out(recorder, event.bytes, event.is.offset,
		 stored < sizeof(event.bytes) ? stored : sizeof(event.bytes));
	__atomic_store_n(&recorder->ring->tail, recorder->ring->tail + event.is.size,
			 __ATOMIC_RELEASE);
	return event;
}

struct event expect(struct recorder *recorder, enum admin_event_type type, unsigned int flags)
{
	struct event event = next_event(recorder);

	assert_int_equal(event.is.type, type);
	assert_int_equal(event.is.flags, flags);
	return event;
}

struct recorder *record_end(const char *directory, const struct end *end,
			    struct admin_request request)
{
	unsigned int side = end->t->server == MSK_CLIENT ? ADMIN_CLIENT_SIDE : 0;
	struct recorder *recorder;

	request.peer = row_of(directory, serial_of(end))->is.peer;
	recorder = record(directory, request);
	assert_int_equal(expect(recorder, ADMIN_BEGIN, ADMIN_MIDWAY | side).is.serial,
			 serial_of(end));
	return recorder;
}
