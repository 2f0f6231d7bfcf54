/* SPDX-License-Identifier: MIT */
/*
 * Finding the admin sockets of running processes, and asking them; for rstat and rdump. A process
 * may belong to another user and may be stopped, so nothing that it sends is trusted, and no wait
 * for it is endless.
 */
#ifndef TOOLS_ADMIN_CLIENT_H
#define TOOLS_ADMIN_CLIENT_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>
#include <sys/un.h>

#include "admin/wire.h"

struct admin_socket {
	struct sockaddr_un address;
	pid_t pid; /* from its name, and after admin_connect() as this PID namespace knows it */
	int fd; /* after admin_connect() */
};

/* Return @option, or else $VAHANA_ADMIN. With neither, exit with a usage error. */
const char *admin_directory(const char *option);

/*
 * List the sockets in @directory by rising process ID, in a block for free(). Returns 0, or the
 * errno value of a failure that has been printed. A directory that @may_be_absent counts as empty.
 */
int admin_list(const char *directory, bool may_be_absent, struct admin_socket **sockets,
	       size_t *count);

/* Tell whether this is an answer at all, with an error that can serve as an exit status. */
bool admin_answer_is_sound(const struct admin_answer *answer);

/* The rest return 0 or an errno value, and print nothing. A @deadline is a value of tool_now(). */

/*
 * This never waits. ESRCH means that the process is gone, and its socket has been removed if that
 * was allowed. After a success, the caller closes admin.fd.
 */
int admin_connect(struct admin_socket *admin);
/* Send @request, with its magic number filled in. */
int admin_send(const struct admin_socket *socket, struct admin_request request);
/*
 * Read the answer, and with @ring the descriptor that comes with it. If the process has refused,
 * the result is answer.err, and answer.sentence is a string that says why; else that is empty.
 */
int admin_await(const struct admin_socket *socket, struct admin_answer *answer, int *ring,
		double deadline);
/* Read exactly @size bytes. ECONNRESET means that the process has closed the socket sooner. */
int admin_read(const struct admin_socket *socket, void *bytes, size_t size, double deadline);

#endif /* TOOLS_ADMIN_CLIENT_H */
