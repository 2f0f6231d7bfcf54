/* SPDX-License-Identifier: MIT */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#include "bystander.h"

#define MESSAGE_SIZE 200
#define ROUND_LIMIT_S 120

struct bystander *bystander_on(struct end *listener)
{
	struct bystander *bystander = scratch(sizeof(*bystander));

	bystander->pair = pair_on(listener, NULL);
	bystander->out = ops_new(bystander->pair.client, 1, MESSAGE_SIZE);
	bystander->in = ops_new(bystander->pair.server, 1, MESSAGE_SIZE);
	bystander->pd = msk_getpd(bystander->pair.server->t);
	assert_true(bystander_works(bystander));
	return bystander;
}

struct bystander *bystander_new(void)
{
	return bystander_on(listen_with(NULL));
}

bool bystander_works(struct bystander *bystander)
{
	struct op *in = bystander->in, *out = bystander->out;
	int turn = in->ok + 1;

	op_fill(out, turn);
	return !post_recv(in) && !post_send(out) && wait_for(in->ok == turn && out->ok == turn) &&
	       op_holds(in, MESSAGE_SIZE, turn) && !msk_get_reason(in->end->t, NULL) &&
	       !msk_get_reason(out->end->t, NULL);
}

bool full_run(void)
{
	return !strcmp(getenv("VAHANA_FULL") ?: "", "1");
}

void next_round(void)
{
	alarm(ROUND_LIMIT_S);
}

static void post_again(struct op *op)
{
	int (**post)(struct op * op) = op->context;

	if (!op->d.status)
		(*post)(op);
}

int stream(int (*post)(struct op *op), struct op *ops, int count)
{
	int (**kept)(struct op * op) = scratch(sizeof(*kept));
	int err = 0;

	*kept = post;
	for (int i = 0; i < count; i++) {
		ops[i].context = kept;
		ops[i].hook = post_again;
	}
	for (int i = 0; i < count && !err; i++)
		err = post(&ops[i]);
	return err;
}

int spawn_with_socket(const char *role, pid_t *pid)
{
	char number[16];
	int fds[2];

	assert_ok(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fds));
	assert_ok(fcntl(fds[1], F_SETFD, 0));
	snprintf(number, sizeof(number), "%d", fds[1]);
	*pid = spawn(role, number);
	close(fds[1]);
	return owned_descriptor(fds[0]);
}

int role_begin(const char *argument)
{
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	next_round();
	return (int)strtol(argument, NULL, 10);
}

void tell(int fd, const void *bytes, size_t size)
{
	assert_int_equal(send(fd, bytes, size, MSG_NOSIGNAL), size);
}

void hear(int fd, void *bytes, size_t size)
{
	assert_int_equal(recv(fd, bytes, size, 0), size);
}
