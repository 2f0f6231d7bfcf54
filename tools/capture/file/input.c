/* SPDX-License-Identifier: MIT */
/* Reading a file through libarchive, which works out by itself how the file is packed. */
#include "input.h"
#include "common/message.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_SIZE (256 << 10)

static const char *complaint(struct input *in)
{
	return archive_error_string(in->archive) ?: "its compressed data are damaged";
}

static int unreadable(struct input *in)
{
	return tool_error(EINVAL, "cannot read %s: %s", in->name, complaint(in));
}

static void allow_formats(struct archive *archive, bool regular)
{
	archive_read_support_filter_all(archive);
	archive_read_support_format_raw(archive);
	archive_read_support_format_empty(archive);
	/* The other reader of zip looks at a file's end, where a capture may hold someone's zip. */
	archive_read_support_format_zip_streamable(archive);
	/* To recognise these takes more bytes than a pipe from a live capture may have so far. */
	if (regular) {
		archive_read_support_format_tar(archive);
		archive_read_support_format_7zip(archive);
	}
}

int input_open(struct input *in, const char *path)
{
	bool standard = !strcmp(path, "-");
	struct stat st;

	*in = (struct input){ .name = standard ? "standard input" : path };
	in->fd = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
			  : open(path, O_RDONLY | O_CLOEXEC);
	if (in->fd < 0 || fstat(in->fd, &st))
		return tool_perror(errno, "cannot open %s", in->name);
	if (S_ISDIR(st.st_mode))
		return tool_perror(EISDIR, "cannot read %s", in->name);
	in->archive = archive_read_new();
	if (!in->archive)
		return tool_perror(ENOMEM, "cannot read %s", in->name);
	allow_formats(in->archive, S_ISREG(st.st_mode));
	return archive_read_open_fd(in->archive, in->fd, BLOCK_SIZE) ? unreadable(in) : 0;
}

void input_close(struct input *in)
{
	archive_read_free(in->archive);
	if (in->name && in->fd >= 0)
		close(in->fd);
	*in = (struct input){ 0 };
}

int input_next_member(struct input *in, bool *found)
{
	struct archive_entry *entry;
	int result;

	*found = false;
	if (in->damage)
		return 0;
	do
		result = archive_read_next_header(in->archive, &entry);
	while ((result == ARCHIVE_OK || result == ARCHIVE_WARN) &&
	       archive_entry_filetype(entry) != AE_IFREG);
	if (result == ARCHIVE_EOF)
		return 0;
	if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
		return unreadable(in);
	*found = true;
	if (archive_format(in->archive) != ARCHIVE_FORMAT_RAW)
		in->member = archive_entry_pathname(entry) ?: "a member";
	return 0;
}

size_t input_read(struct input *in, void *to, size_t size)
{
	la_ssize_t got = size && !in->damage ? archive_read_data(in->archive, to, size) : 0;

	if (got >= 0)
		return (size_t)got;
	in->damage = complaint(in);
	return 0;
}
