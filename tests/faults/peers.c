/* SPDX-License-Identifier: MIT */
/* The peer's process is killed or stopped at each step of a connection's life. */
#include <signal.h>
#include <sys/wait.h>

#include "additions/steps.h"
#include "bystander.h"

#define DEPTH 2
#define SHORT_LINGER_MS 50
#define LONG_LINGER_MS 100000

/* Where the signal comes. All those after ANSWERING begin from an idle connection. */
enum moment {
	BEFORE_REQUEST,
	REQUESTED,
	ANSWERING,
	IDLE,
	PEER_SENDS,
	PEER_RECEIVES,
	PEER_READS,
	PEER_WRITES,
	WE_READ,
	WE_WRITE,
	PEER_CLOSES,
	WE_CLOSE,
	MOMENTS
};

/* What either side can be told to do. None of them waits for the other side to do more. */
enum action {
	LISTEN,
	DIAL,
	ACCEPT,
	FINALIZE,
	AWAIT_CONNECTION,
	SEND,
	RECEIVE,
	READ,
	WRITE,
	AWAIT_TRAFFIC,
	DISCONNECT
};

/* An order to the peer, and its answer. */
struct note {
	enum action action;
	char port[8];
	msk_rloc_t rloc;
};

struct side {
	struct msk_pd *pd;
	long linger_ms;
	struct end *listener, *end;
	struct step *finalized;
	struct op *ops, *target;
	struct note own, other;
};

struct scene {
	struct side us;
	pid_t pid;
	int socket;
	bool we_serve;
	struct job *waiting;
};

static void equip(struct side *side, struct end *end)
{
	/* Many packets, or more than a socket takes at once. */
	size_t size = on_verbs() ? 64 * KIB : MIB;

	side->end = end;
	assert_ok(msk_set_option(end->t, MSK_OPT_LINGER_MS, side->linger_ms));
	side->ops = ops_new(end, DEPTH + 1, size);
	side->target = &side->ops[DEPTH];
	side->own.rloc = op_rloc(side->target);
	end->context = &side->other.rloc;
}

static int read_peer(struct op *op)
{
	return op_posted(op, msk_post_read(op->end->t, &op->d, op->end->context, op_succeeded,
					   op_failed, op));
}

static int write_peer(struct op *op)
{
	return op_posted(op, msk_post_write(op->end->t, &op->d, op->end->context, op_succeeded,
					    op_failed, op));
}

static void act(struct side *side, enum action action)
{
	static int (*const posts[])(struct op * op) = {
		[SEND] = post_send, [RECEIVE] = post_recv, [READ] = read_peer, [WRITE] = write_peer
	};
	msk_trans_attr_t attr = { .pd = side->pd, .port = action == DIAL ? side->other.port : "0" };
	int err;

	switch (action) {
	case LISTEN:
		side->listener = listen_with(&attr);
		memcpy(side->own.port, side->listener->port, sizeof(side->own.port));
		break;
	case DIAL:
		equip(side, dial(&(struct end){ 0 }, &attr));
		break;
	case ACCEPT:
		equip(side, accept_child(side->listener));
		break;
	case FINALIZE:
		side->finalized = scratch(sizeof(*side->finalized));
		/* A child whose client is known to have gone fails within the call. */
		if (msk_start_finalize(side->end->t, step_ended, side->finalized))
			side->finalized = NULL;
		break;
	case AWAIT_CONNECTION:
		eventually(side->finalized->calls);
		assert_ok(side->finalized->err);
		break;
	case AWAIT_TRAFFIC:
		eventually(side->ops->ok);
		break;
	case DISCONNECT:
		assert_ok(msk_disconnect(side->end->t));
		break;
	default:
		err = stream(posts[action], side->ops, DEPTH);
		/* On iWARP the first send may find no receive, and end the connection at once. */
		if (!(err == EINVAL && action == SEND && on_iwarp_device()))
			assert_ok(err);
	}
}

ROLE(puppet, argument)
{
	struct side side = { .linger_ms = LONG_LINGER_MS };
	int fd = role_begin(argument);
	struct note note;

	while (recv(fd, &note, sizeof(note), 0) == sizeof(note)) {
		if (!side.finalized || note.action == AWAIT_CONNECTION)
			side.other = note;
		act(&side, note.action);
		tell(fd, &side.own, sizeof(side.own));
	}
	_exit(1);
}

static void order(struct scene *scene, enum action action)
{
	struct note answer;

	scene->us.own.action = action;
	tell(scene->socket, &scene->us.own, sizeof(answer));
	hear(scene->socket, &answer, sizeof(answer));
	/* Once there is traffic, a worker reads it. */
	if (action <= AWAIT_CONNECTION)
		scene->us.other = answer;
}

static void have(struct scene *scene, bool us, enum action action)
{
	if (us)
		act(&scene->us, action);
	else
		order(scene, action);
}

static void connect_until(struct scene *scene, enum moment moment)
{
	bool server = scene->we_serve, client = !server;

	have(scene, server, LISTEN);
	have(scene, client, DIAL);
	if (moment == BEFORE_REQUEST)
		return;
	have(scene, client, FINALIZE);
	have(scene, server, ACCEPT);
	if (moment == REQUESTED)
		return;
	have(scene, server, FINALIZE);
	if (moment == ANSWERING)
		return;
	have(scene, client, AWAIT_CONNECTION);
	have(scene, server, AWAIT_CONNECTION);
}

static void carry_on_until(struct scene *scene, enum moment moment)
{
	bool us = moment == PEER_RECEIVES || moment == WE_READ || moment == WE_WRITE ||
		  moment == WE_CLOSE;

	if (moment == IDLE) {
		scene->waiting = job_start(run_wait_recv, scene->us.target);
		job_await_sleep(scene->waiting);
	} else if (moment >= PEER_CLOSES) {
		/* With no receive for them, these keep the close from finishing. */
		have(scene, us, SEND);
		have(scene, us, DISCONNECT);
	} else if (moment <= PEER_RECEIVES) {
		have(scene, !us, RECEIVE);
		have(scene, us, SEND);
		have(scene, !us, AWAIT_TRAFFIC);
	} else {
		have(scene, us, moment == PEER_READS || moment == WE_READ ? READ : WRITE);
		have(scene, us, AWAIT_TRAFFIC);
	}
}

static void strike(pid_t pid, int signal)
{
	int status;

	assert_ok(kill(pid, signal));
	assert_int_equal(waitpid(pid, &status, WUNTRACED), pid);
	assert_int_equal(WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status), signal);
}

static bool was_told(const struct side *us)
{
	return !us->finalized || (us->finalized->calls && us->finalized->err) ||
	       us->end->disconnects;
}

static void assert_ended_once(const struct side *us)
{
	if (us->finalized)
		assert_int_equal(us->finalized->calls, 1);
	assert_int_equal(us->end->disconnects, us->finalized && !us->finalized->err);
	assert_int_equal(us->ops[0].posts + us->ops[1].posts,
			 count_ok(us->ops, DEPTH) + count_failed(us->ops, DEPTH));
}

static void play(struct bystander *bystander, bool we_serve, enum moment moment, int signal)
{
	struct scene *scene = scratch(sizeof(*scene));
	struct side *us = &scene->us;

	*us = (struct side){ .pd = bystander->pd, .linger_ms = SHORT_LINGER_MS };
	scene->we_serve = we_serve;
	scene->socket = spawn_with_socket("puppet", &scene->pid);
	connect_until(scene, moment);
	if (moment >= IDLE)
		carry_on_until(scene, moment);
	strike(scene->pid, signal);

	if (moment == (we_serve ? REQUESTED : BEFORE_REQUEST))
		act(us, FINALIZE);
	if (signal == SIGKILL) {
		/* A dead peer's kernel keeps the FIN behind messages that we have no room for. */
		if (moment == PEER_CLOSES && !on_verbs())
			stream(post_recv, us->ops, DEPTH);
		eventually(was_told(us));
		assert_int_not_equal(msk_get_reason(us->end->t, NULL), 0);
	}
	assert_true(bystander_works(bystander));
	destroy(us->end);
	assert_ended_once(us);
	if (scene->waiting)
		assert_int_equal(job_result(scene->waiting),
				 signal == SIGKILL ? ECONNRESET : ECANCELED);
	if (signal == SIGSTOP)
		strike(scene->pid, SIGKILL);
	assert_true(bystander_works(bystander));
}

/* Processes start slowly in the guest, so there a later moment gets just one of the four. */
static void play_all(bool we_serve, int signal)
{
	struct bystander *bystander = bystander_new();
	bool all = full_run() || !on_verbs();

	/* A server knows nothing of a client before its request. */
	for (enum moment moment = we_serve ? REQUESTED : BEFORE_REQUEST; moment < MOMENTS;
	     moment++) {
		if (!all && moment >= IDLE && (moment + we_serve + 2 * (signal == SIGKILL)) % 4)
			continue;
		next_round();
		play(bystander, we_serve, moment, signal);
	}
}

TEST(a_client_is_killed_at_each_step)
{
	play_all(true, SIGKILL);
}

TEST(a_server_is_killed_at_each_step)
{
	play_all(false, SIGKILL);
}

TEST(a_client_is_stopped_at_each_step)
{
	play_all(true, SIGSTOP);
}

TEST(a_server_is_stopped_at_each_step)
{
	play_all(false, SIGSTOP);
}

static int destroy_with_the_other(void *arg)
{
	struct end *end = arg;

	pthread_barrier_wait(end->context);
	destroy(end);
	return 0;
}

/* On iWARP a send that finds no receive ends the connection at once. */
static void post_sends_while_connected(struct op *ops, int count)
{
	for (int i = 0; i < count; i++) {
		int err = post_send(&ops[i]);

		assert_true(!err || (err == EINVAL && on_iwarp_device()));
	}
}

/* Idle, with sends that find no receive, or in full flow. */
static void close_both(struct end *listener, int load)
{
	struct pair pair = { .client = dial(listener, NULL) };
	pthread_barrier_t barrier;
	struct end *ends[2];
	struct job *other;

	assert_ok(msk_set_option(pair.client->t, MSK_OPT_LINGER_MS, SHORT_LINGER_MS));
	pair.connecting = finalize_in_background(pair.client);
	pair.server = accept_child(listener);
	pair_finish(&pair);
	ends[0] = pair.client;
	ends[1] = pair.server;
	assert_ok(pthread_barrier_init(&barrier, NULL, 2));
	for (int i = 0; i < 2; i++) {
		ends[i]->context = &barrier;
		if (load > 1)
			assert_ok(stream(post_recv, ops_new(ends[i], DEPTH, 16 * KIB), DEPTH));
	}
	for (int i = 0; i < 2 && load > 0; i++)
		post_sends_while_connected(ops_new(ends[i], 8, 16 * KIB), 8);
	other = job_start(destroy_with_the_other, pair.client);
	destroy_with_the_other(pair.server);
	job_result(other);
	pthread_barrier_destroy(&barrier);
	assert_true(pair.client->disconnects == 1 && pair.server->disconnects == 1);
}

TEST(both_sides_close_at_once)
{
	struct bystander *bystander = bystander_new();
	struct end *listener = listen_with(&(msk_trans_attr_t){ .pd = bystander->pd });
	int rounds = full_run() ? 90 : 9;

	assert_ok(msk_set_option(listener->t, MSK_OPT_LINGER_MS, SHORT_LINGER_MS));
	for (int i = 0; i < rounds; i++) {
		next_round();
		close_both(listener, i % 3);
		assert_true(bystander_works(bystander));
	}
}
