/* SPDX-License-Identifier: MIT */
/*
 * Write each FILE into DIRECTORY, and read it back into FILE.back.
 *
 * usage: round-trip [-o OPTIONS] DIRECTORY FILE...
 *   -o  first mount 9P from $VAHANA_TEST_ADDR there, and in the end unmount it
 *
 * One process does it all, since a busy guest takes about half a second to start another. After a
 * pause of that length Soft-RoCE can end a mount by itself: see docs/ganesha.md.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#include "support/peer.h"

static ssize_t check(ssize_t result, const char *what)
{
	peer_check(result < 0 ? errno : 0, what);
	return result;
}

/* The buffer takes a whole file, so that the kernel makes its messages as long as it can. */
static void copy(const char *from, const char *to)
{
	static char buffer[8 << 20];
	int in = check(open(from, O_RDONLY), from);
	int out = check(open(to, O_WRONLY | O_CREAT | O_TRUNC, 0600), to);
	ssize_t size;

	while ((size = check(read(in, buffer, sizeof(buffer)), from)))
		for (ssize_t done = 0; done < size;)
			done += check(write(out, buffer + done, size - done), to);
	check(close(out), to);
	check(close(in), from);
}

static void round_trip(const char *directory, const char *name)
{
	char there[PATH_MAX], back[PATH_MAX];

	snprintf(there, sizeof(there), "%s/%s", directory, name);
	snprintf(back, sizeof(back), "%s.back", name);
	copy(name, there);
	copy(there, back);
}

int main(int argc, char **argv)
{
	bool mounts = argc > 1 && strcmp(argv[1], "-o") == 0;
	int first = mounts ? 3 : 1;

	tool_init("round-trip");
	if (argc < first + 2)
		tool_usage_error("expected [-o OPTIONS] DIRECTORY FILE...");
	if (mounts)
		check(mount(getenv("VAHANA_TEST_ADDR"), argv[first], "9p", 0, argv[2]), "mount");
	for (int i = first + 1; i < argc; i++)
		round_trip(argv[first], argv[i]);
	if (mounts)
		check(umount(argv[first]), "unmount");
	return 0;
}
