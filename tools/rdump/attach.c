/* SPDX-License-Identifier: MIT */
#include "attach.h"
#include "common/clock.h"
#include "common/message.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The process has this long to answer, and a second more for so many bytes of its buffer. */
#define ANSWER_SECONDS 5
#define BYTES_PER_SECOND 32e6

/* What a look at each socket of the directory has found. */
struct search {
	char choices[TOOL_MAX_LINE / 2]; /* the living processes */
	unsigned int matches;
	struct admin_socket match; /* the first */
	int err; /* of connecting to that */
};

static void add_choice(struct search *search, pid_t pid)
{
	size_t used = strlen(search->choices), room = sizeof(search->choices) - used;
	char path[sizeof("/proc/-2147483648/comm")], name[16] = "?";
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%d/comm", pid);
	file = fopen(path, "re");
	if (file) {
		if (fgets(name, sizeof(name), file))
			name[strcspn(name, "\n")] = '\0';
		fclose(file);
	}
	if (room > sizeof(", 2147483647 (), ...") + sizeof(name))
		snprintf(search->choices + used, room, "%s%d (%s)", used ? ", " : "", pid, name);
	else if (search->choices[used - 1] != '.')
		snprintf(search->choices + used, room, ", ...");
}

/* Only a connection tells whether a process lives, and what its ID is in this PID namespace. */
static void consider(struct search *search, struct admin_socket *socket, pid_t wanted)
{
	int err = admin_connect(socket);

	/* Another user's socket is no choice, and may even be stale. */
	if (err == ESRCH || (err == EACCES && socket->pid != wanted))
		return;
	add_choice(search, socket->pid);
	if ((!wanted || socket->pid == wanted) && !search->matches++) {
		search->match = *socket;
		search->err = err;
	} else if (!err) {
		close(socket->fd);
	}
}

static int judge(const struct options *o, const struct search *search)
{
	if (!*search->choices)
		return tool_error(
			ESRCH,
			"no process has an admin socket in %s that this user may use; start it with VAHANA_ADMIN "
			"set to that, and let it listen or connect",
			o->directory);
	if (!search->matches)
		return tool_error(ESRCH, "process %d has no admin socket in %s; these have: %s",
				  o->pid, o->directory, search->choices);
	if (search->matches > 1 && o->pid)
		return tool_error(EINVAL, "several sockets in %s belong to a process %d",
				  o->directory, o->pid);
	if (search->matches > 1)
		return tool_error(EINVAL, "choose a process with -p: %s", search->choices);
	if (search->err)
		return tool_perror(search->err, "cannot connect to process %d", search->match.pid);
	return 0;
}

static int find_process(const struct options *o, struct admin_socket *process)
{
	struct search search = { .match.fd = -1 };
	struct admin_socket *sockets;
	size_t count;
	int err = admin_list(o->directory, false, &sockets, &count);

	*process = search.match;
	if (err)
		return err;
	for (size_t i = 0; i < count; i++)
		consider(&search, &sockets[i], o->pid);
	free(sockets);
	*process = search.match;
	return judge(o, &search);
}

/* The process can match one host only. For a name with several, it sends all, and rdump chooses. */
static struct admin_request request_of(const struct options *o)
{
	struct admin_request request = {
		.command = ADMIN_RECORD,
		.flags = o->file.format == FORMAT_IWARP ? ADMIN_WITH_MEMORY : 0,
		.ring_size = o->buffer,
		.truncate = o->file.truncate,
		.peer.port = o->peers[0].port,
	};

	if (o->peer_count == 1)
		memcpy(request.peer.host, &o->peers[0].address, sizeof(request.peer.host));
	return request;
}

static int ask(const struct options *o, const struct admin_socket *process, int *fd)
{
	struct admin_answer answer = { 0 };
	int err =
		admin_send(process, request_of(o))
			?: admin_await(process, &answer, fd,
				       tool_now() + ANSWER_SECONDS + o->buffer / BYTES_PER_SECOND);

	if (*answer.sentence)
		return tool_error(err, "process %d refuses: %s", process->pid, answer.sentence);
	if (err == ETIMEDOUT)
		return tool_error(err, "process %d does not answer; is it stopped?", process->pid);
	if (err == ECONNRESET)
		return tool_error(
			err, "process %d has hung up; only its own user and root may record it",
			process->pid);
	return err ? tool_perror(err, "cannot record process %d", process->pid) : 0;
}

int attach(const struct options *o, struct admin_socket *process, struct ring *ring)
{
	int fd = -1, err = find_process(o, process) ?: ask(o, process, &fd);

	if (!err) {
		err = ring_open(ring, fd);
		close(fd);
		if (err)
			tool_perror(err, "cannot use the buffer of process %d", process->pid);
	}
	if (err && process->fd >= 0)
		close(process->fd);
	return err;
}
