/* SPDX-License-Identifier: MIT */
/* Starting, stopping and reaping the command of --exec. */
#include "command.h"
#include "common/message.h"
#include "thread.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* An address and a port, for each end of the connection. */
#define VARIABLE_COUNT 4
#define VARIABLE_SIZE 128

static void describe(char (*variables)[VARIABLE_SIZE], const char *end,
		     const struct sockaddr *address)
{
	char host[INET6_ADDRSTRLEN + IF_NAMESIZE] = "", port[sizeof("65535")] = "";

	getnameinfo(address, sizeof(struct sockaddr_storage), host, sizeof(host), port,
		    sizeof(port), NI_NUMERICHOST | NI_NUMERICSERV);
	snprintf(variables[0], VARIABLE_SIZE, "RCAT_%s_ADDR=%s", end, host);
	snprintf(variables[1], VARIABLE_SIZE, "RCAT_%s_PORT=%s", end, port);
}

static bool is_replaced(const char *entry, char (*variables)[VARIABLE_SIZE])
{
	for (int i = 0; i < VARIABLE_COUNT; i++)
		if (!strncmp(entry, variables[i], strcspn(variables[i], "=") + 1))
			return true;
	return false;
}

/* Return rcat's own environment plus @variables, as an array that the caller frees, or NULL. */
static char **make_environment(char (*variables)[VARIABLE_SIZE])
{
	size_t count = 0, used = 0;
	char **entries;

	while (environ[count])
		count++;
	entries = (char **)calloc(count + VARIABLE_COUNT + 1, sizeof(*entries));
	if (!entries)
		return NULL;
	for (size_t i = 0; i < count; i++)
		if (!is_replaced(environ[i], variables))
			entries[used++] = environ[i];
	for (int i = 0; i < VARIABLE_COUNT; i++)
		entries[used++] = variables[i];
	return entries;
}

/*
 * The command must not inherit the signals that rcat blocks or ignores. It gets a session, and so a
 * process group, of its own, so that one signal stops a whole pipeline.
 */
static void init_attributes(posix_spawnattr_t *attr)
{
	sigset_t signals;

	posix_spawnattr_init(attr);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(attr, &signals);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGTERM);
	posix_spawnattr_setsigdefault(attr, &signals);
	posix_spawnattr_setflags(attr, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
					       POSIX_SPAWN_SETSID);
}

/* Unlike fork(), posix_spawn() does not copy the memory that a device has pinned. */
static int spawn_shell(pid_t *pid, const char *text, char **environment, int input, int output)
{
	char *argv[] = { "sh", "-c", (char *)text, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attr;
	int err;

	init_attributes(&attr);
	posix_spawn_file_actions_init(&actions);
	err = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
	if (!err)
		err = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
	if (!err)
		err = posix_spawn(pid, "/bin/sh", &actions, &attr, argv, environment);
	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attr);
	return err;
}

/* Call this with the cleanup lock held. */
static void terminate_locked(void *arg)
{
	struct command *command = arg;

	if (command->exited)
		return;
	command->terminated = true;
	kill(-command->pid, SIGTERM);
}

void command_terminate(struct command *command)
{
	cleanup_lock();
	terminate_locked(command);
	cleanup_unlock();
}

static void *reap(void *arg)
{
	struct command *command = arg;
	siginfo_t info;

	/* The process keeps its id until it is reaped, so first see that nobody signals it. */
	while (waitid(P_PID, command->pid, &info, WEXITED | WNOWAIT) && errno == EINTR)
		;
	cleanup_lock();
	command->exited = true;
	cleanup_unlock();
	waitpid(command->pid, &command->status, 0);
	cleanup_remove(&command->cleanup);
	return NULL;
}

static int start_process(struct command *command, const char *text, msk_trans_t *trans, int input,
			 int output)
{
	char variables[VARIABLE_COUNT][VARIABLE_SIZE], **environment;
	int err;

	describe(variables, "PEER", msk_get_dst_addr(trans));
	describe(variables + 2, "LOCAL", msk_get_src_addr(trans));
	environment = make_environment(variables);
	if (!environment)
		return ENOMEM;
	cleanup_lock();
	err = spawn_shell(&command->pid, text, environment, input, output);
	if (!err)
		cleanup_add_locked(&command->cleanup, terminate_locked, command);
	cleanup_unlock();
	free((void *)environment);
	if (err)
		return err;
	err = thread_start(&command->reaper, reap, command);
	if (err) {
		kill(-command->pid, SIGKILL);
		reap(command);
	}
	return err;
}

/*
 * Two pipes, unlike one socket, let the command end either direction by closing a descriptor.
 * They are close-on-exec from the start, so that the commands of other connections never get them.
 */
static int make_pipes(int to_command[2], int from_command[2])
{
	int err;

	if (pipe2(to_command, O_CLOEXEC))
		return errno;
	if (pipe2(from_command, O_CLOEXEC)) {
		err = errno;
		close(to_command[0]);
		close(to_command[1]);
		return err;
	}
	fcntl(to_command[1], F_SETFL, O_NONBLOCK);
	fcntl(from_command[0], F_SETFL, O_NONBLOCK);
	return 0;
}

int command_start(struct command *command, const char *text, msk_trans_t *trans,
		  struct stream *stream)
{
	int to_command[2] = { -1, -1 }, from_command[2] = { -1, -1 };
	char name[STREAM_NAME_SIZE];
	int err = make_pipes(to_command, from_command);

	*command = (struct command){ .peer = tool_format_address(msk_get_dst_addr(trans)) };
	snprintf(name, sizeof(name), "the command for %s", command->peer.text);
	if (!err) {
		stream_attach(stream, from_command[0], to_command[1], name);
		err = start_process(command, text, trans, to_command[0], from_command[1]);
		close(to_command[0]);
		close(from_command[1]);
	}
	return err ? tool_perror(err, "cannot start %s", name) : 0;
}

int command_wait(struct command *command)
{
	pthread_join(command->reaper, NULL);
	if (!command->status || command->terminated)
		return 0;
	if (WIFEXITED(command->status))
		return tool_error(ECHILD, "the command for %s exited with status %d",
				  command->peer.text, WEXITSTATUS(command->status));
	return tool_error(ECHILD, "the command for %s died of signal %d", command->peer.text,
			  WTERMSIG(command->status));
}
