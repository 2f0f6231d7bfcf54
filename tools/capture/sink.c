/* SPDX-License-Identifier: MIT */
/* Writing pcap records so that the file stays valid even after a write error. */
#include "sink.h"
#include "common/message.h"
#include "libpcap.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SNAPSHOT_LENGTH 262144
#define FILE_HEADER_SIZE 24
#define RECORD_HEADER_SIZE 16

static int fail(struct sink *sink, int err, const char *what)
{
	if (!sink->error)
		sink->error = tool_perror(err ?: EIO, "cannot %s %s", what,
					  strcmp(sink->path, "-") ? sink->path : "standard output");
	return sink->error;
}

/*
 * Recorded traffic, such as that to a storage server, is private. So give the file mode 0600, even
 * if it existed before.
 */
static int open_private(struct sink *sink)
{
	int fd = open(sink->path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	struct stat st;

	sink->regular = fd >= 0 && !fstat(fd, &st) && S_ISREG(st.st_mode);
	if (sink->regular && (st.st_mode & 077) && fchmod(fd, 0600))
		tool_note("%s stays readable by others: %s", sink->path, strerror(errno));
	return fd;
}

static int start_file(struct sink *sink)
{
	int fd = strcmp(sink->path, "-") ? open_private(sink) : dup(STDOUT_FILENO);
	FILE *file = fd < 0 ? NULL : fdopen(fd, "w");

	if (!file) {
		fail(sink, errno, "create");
		if (fd >= 0)
			close(fd);
		return sink->error;
	}
	setvbuf(file, sink->buffer, _IOFBF, sizeof(sink->buffer));
	sink->dumper = pcap_dump_fopen(sink->pcap, file);
	if (!sink->dumper)
		return fail(sink, errno, "write to");
	sink->committed = 0;
	sink->size = FILE_HEADER_SIZE;
	return sink_commit(sink);
}

int sink_open(struct sink *sink, const char *path)
{
	*sink = (struct sink){ .path = path, .pcap = pcap_open_dead(DLT_RAW, SNAPSHOT_LENGTH) };
	if (!sink->pcap)
		return fail(sink, ENOMEM, "create");
	sink->error = check_libpcap();
	return sink->error ?: start_file(sink);
}

static void write_failed(struct sink *sink)
{
	FILE *file = pcap_dump_file(sink->dumper);

	fail(sink, errno, "write to");
	__fpurge(file);
	if (sink->regular && ftruncate(fileno(file), (off_t)sink->committed))
		tool_perror(errno, "its last record may be incomplete");
}

void sink_record(struct sink *sink, const uint8_t *bytes, size_t stored, size_t size)
{
	struct pcap_pkthdr header = { .ts = sink->time, .caplen = stored, .len = size };

	if (sink->error)
		return;
	pcap_dump((u_char *)sink->dumper, &header, bytes);
	sink->size += RECORD_HEADER_SIZE + stored;
	if (ferror(pcap_dump_file(sink->dumper)))
		write_failed(sink);
}

int sink_commit(struct sink *sink)
{
	if (!sink->error && pcap_dump_flush(sink->dumper))
		write_failed(sink);
	sink->committed = sink->size;
	return sink->error;
}

/*
 * pcap_dump_close() does not report errors, and some file systems report a failed write only at
 * close. They do that for a copy of the descriptor too.
 */
static int flush_as_close_would(int fd)
{
	int copy = dup(fd);

	return copy < 0 ? fsync(fd) : close(copy);
}

/* Only the @last file is synced, since traffic is held up or lost meanwhile. */
static int end_file(struct sink *sink, bool last)
{
	int fd;

	if (!sink->dumper)
		return sink->error;
	fd = fileno(pcap_dump_file(sink->dumper));
	if (!sink_commit(sink) && sink->regular && (last ? fsync(fd) : flush_as_close_would(fd)))
		fail(sink, errno, "write to");
	pcap_dump_close(sink->dumper);
	sink->dumper = NULL;
	return sink->error;
}

int sink_rotate(struct sink *sink)
{
	char old[PATH_MAX + sizeof(".1")];

	if (end_file(sink, false))
		return sink->error;
	snprintf(old, sizeof(old), "%s.1", sink->path);
	return rename(sink->path, old) ? fail(sink, errno, "rotate") : start_file(sink);
}

int sink_close(struct sink *sink)
{
	end_file(sink, true);
	if (sink->pcap)
		pcap_close(sink->pcap);
	sink->pcap = NULL;
	return sink->error;
}
