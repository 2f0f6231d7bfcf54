/* SPDX-License-Identifier: MIT */
/* msk_watch_device(). Each listener and each client here has an engine of its own. */
#include <fcntl.h>
#include <poll.h>

#include "additions/steps.h"

#define KEPT_EVENTS 16

struct heard {
	atomic_int count;
	enum ibv_event_type last;
	char sentence[256];
	msk_trans_t *via;
	pthread_t thread;
	int order;
	struct op *to_send;
	struct op *to_await;
	struct end *to_destroy;
};

struct watched {
	struct end *listener, *client, *server;
	struct heard at_client, at_server;
};

static void need_model(void)
{
	if (!on_model_card())
		skip_because("only the model card raises events at will");
}

static void hear(msk_trans_t *t, enum ibv_event_type event, const char *sentence, void *arg)
{
	struct heard *heard = arg;

	heard->last = event;
	snprintf(heard->sentence, sizeof(heard->sentence), "%s", sentence);
	heard->via = t;
	heard->thread = pthread_self();
	heard->order = next_callback_order();
	if (heard->to_send)
		heard->to_send->result = post_send(heard->to_send);
	if (heard->to_await && !heard->count)
		run_wait_recv(heard->to_await);
	if (heard->to_destroy)
		msk_destroy_trans(&heard->to_destroy->t);
	heard->count++;
}

static struct end *watching(struct end *end, struct heard *heard)
{
	assert_ok(msk_watch_device(end->t, heard ? hear : NULL, heard));
	return end;
}

static struct watched *watched_new(const msk_trans_attr_t *attr)
{
	struct watched *w = scratch(sizeof(*w));
	struct job *connecting;

	w->listener = bind_listener(watching(end_new(attr, 4, "0"), &w->at_server));
	w->client = watching(end_new(NULL, 0, w->listener->port), &w->at_client);
	assert_ok(msk_connect(w->client->t));
	connecting = finalize_in_background(w->client);
	w->server = accept_child(w->listener);
	assert_ok(msk_finalize_accept(w->server->t));
	assert_ok(job_result(connecting));
	return w;
}

static void assert_has(const char *sentence, const char *word)
{
	if (!strstr(sentence, word))
		fail_msg("'%s' lacks '%s'", sentence, word);
}

static void assert_reason(struct end *end, int err, const char *word)
{
	const char *sentence;

	assert_int_equal(msk_get_reason(end->t, &sentence), err);
	assert_has(sentence, word);
	assert_has(sentence, ibv_get_device_name(end->t->pd->context->device));
}

static void assert_ends(struct end *end, int err, const char *word)
{
	eventually(end->disconnects);
	assert_reason(end, err, word);
}

static bool is_readable(int fd, int ms)
{
	return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, ms) == 1;
}

TEST(watching_must_come_before_binding_or_connecting)
{
	struct pair p = pair_new(NULL);

	assert_int_equal(msk_watch_device(NULL, NULL, NULL), EINVAL);
	assert_int_equal(msk_watch_device(p.listener->t, NULL, NULL), EBUSY);
	assert_int_equal(msk_watch_device(p.client->t, NULL, NULL), EBUSY);
	assert_int_equal(msk_watch_device(p.server->t, NULL, NULL), EBUSY);
	assert_has(msk_last_error(), "before binding or connecting");
}

/* With shared receives, closing raises an event that would block the queue pair's destroy. */
TEST(a_healthy_connection_has_no_events_and_watching_leaves_nothing)
{
	struct pair first = pair_new(NULL); /* librdmacm keeps the device's descriptors for good */
	int fd = on_verbs() ? first.client->t->pd->context->async_fd : -1, descriptors;
	struct watched *w;
	struct op *in, *out;

	destroy(first.client);
	destroy(first.server);
	destroy(first.listener);
	eventually(!each_thread(NULL, NULL));
	descriptors = count_descriptors();
	w = watched_new(&(msk_trans_attr_t){ .use_srq = 1 });
	in = ops_new(w->server, 1, 8);
	out = ops_new(w->client, 1, 8);
	assert_ok(post_recv(in) ?: post_send(out));
	eventually(in->ok && out->ok);
	assert_ok(ops_dereg(in) ?: ops_dereg(out));
	destroy(w->client);
	eventually(w->server->disconnects);
	if (on_verbs()) {
		assert_true(fcntl(fd, F_GETFL) & O_NONBLOCK);
		eventually(!is_readable(fd, 0));
	}
	destroy(w->server);
	destroy(w->listener);
	assert_int_equal(w->at_client.count + w->at_server.count, 0);
	eventually(!each_thread(NULL, NULL) && count_descriptors() <= descriptors);
	assert_false(on_verbs() && fcntl(fd, F_GETFL) & O_NONBLOCK);
}

/* The wait takes the connection most of the way to its end, with the second event still due. */
TEST(a_fatal_event_follows_a_callback_that_waits)
{
	struct watched *w;

	need_model();
	w = watched_new(NULL);
	w->at_client.to_await = ops_new(w->client, 1, 8);
	card_raise(IBV_EVENT_PORT_ERR, NULL);
	await_rest();
	card_raise(IBV_EVENT_QP_FATAL, w->client->t->qp);
	eventually(w->client->disconnects);
	assert_int_equal(w->at_client.count, 2);
	assert_int_equal(w->at_client.last, IBV_EVENT_QP_FATAL);
}

TEST(by_default_the_events_are_left_to_the_program)
{
	struct pair p;
	int fd;

	need_model();
	p = pair_new(NULL);
	fd = p.client->t->pd->context->async_fd;
	card_raise(IBV_EVENT_PORT_ERR, NULL);
	await_rest();
	assert_true(is_readable(fd, 0));
	assert_false(fcntl(fd, F_GETFL) & O_NONBLOCK);
}

TEST(events_from_before_the_watching_are_dropped)
{
	struct watched *w;

	need_model();
	pair_new(NULL);
	card_raise(IBV_EVENT_DEVICE_FATAL, NULL);
	w = watched_new(NULL);
	assert_works(w->client, w->server);
}

TEST(a_fatal_event_ends_the_watching_connections_of_every_engine)
{
	struct watched *all[2];
	struct pair unwatched;
	struct op *in;

	need_model();
	all[0] = watched_new(NULL);
	all[1] = watched_new(&(msk_trans_attr_t){ .use_srq = 1 });
	unwatched = pair_new(NULL);
	in = ops_new(all[0]->client, 1, 8);
	assert_ok(post_recv(in));
	card_crash();
	for (int i = 0; i < 2; i++) {
		assert_ends(all[i]->client, ENODEV, "has failed");
		assert_ends(all[i]->server, ENODEV, "has failed");
		assert_int_equal(all[i]->at_server.count, 1);
		assert_int_equal(all[i]->at_server.last, IBV_EVENT_DEVICE_FATAL);
		assert_ptr_equal(all[i]->at_server.via, all[i]->server->t);
	}
	assert_true(in->failed && all[0]->at_client.order < in->order);
	assert_int_equal(state_of(unwatched.client), MSK_CONNECTED);
}

TEST(a_fatal_event_ends_a_handshake)
{
	struct end *client;
	struct job *job;

	need_model();
	client = end_new(&(msk_trans_attr_t){ .timeout = FAR_OFF_MS }, 0, listen_with(NULL)->port);
	assert_ok(msk_connect(watching(client, NULL)->t));
	job = finalize_in_background(client);
	job_await_sleep(job);
	card_crash();
	assert_int_equal(job_result(job), ENODEV);
	assert_reason(client, ENODEV, "has failed");
}

/* Flushed receives would blame the peer, and with none nothing else would tell. */
TEST(a_queue_pairs_fatal_error_ends_only_its_connection)
{
	need_model();
	for (int receives = 0; receives < 2; receives++) {
		struct watched *w = watched_new(NULL), *other = watched_new(NULL);

		post_all(post_recv, ops_new(w->server, 1, 8), receives);
		card_raise(IBV_EVENT_QP_FATAL, w->server->t->qp);
		assert_ends(w->server, EIO, "fatal error");
		assert_int_equal(w->at_server.count, 1);
		assert_works(other->client, other->server);
		assert_int_equal(w->at_client.count + other->at_server.count, 0);
	}
}

TEST(an_illegal_access_is_named_at_its_target)
{
	if (!on_model_card() && !on_iwarp_device())
		skip_because("tcp and Soft-RoCE raise no event for it");
	for (int receives = 0; receives < 2; receives++) {
		struct watched *w = watched_new(NULL);
		struct op *closed = ops_with_access(w->server, 1, 8, IBV_ACCESS_LOCAL_WRITE);

		post_all(post_recv, closed, receives);
		assert_ok(post_write(ops_new(w->client, 1, 8), closed));
		assert_ends(w->server, EACCES, "access to memory");
		assert_int_equal(w->at_server.last, IBV_EVENT_QP_ACCESS_ERR);
	}
}

TEST(a_message_that_is_too_large_keeps_its_own_reason)
{
	struct watched *w = watched_new(NULL);

	assert_ok(post_recv(ops_new(w->server, 1, 8)));
	assert_ok(post_send(ops_new(w->client, 1, 64)));
	eventually(w->server->disconnects);
	assert_int_equal(msk_get_reason(w->server->t, NULL), EMSGSIZE);
}

TEST(the_loss_of_a_queue_ends_the_connections_on_it)
{
	struct watched *w, *shared;

	need_model();
	w = watched_new(NULL);
	shared = watched_new(&(msk_trans_attr_t){ .use_srq = 1 });
	card_raise(IBV_EVENT_CQ_ERR, w->server->t->qp->send_cq);
	assert_ends(w->server, EIO, "completion queue");
	assert_works(shared->client, shared->server);
	if (!shared->server->t->qp->srq)
		return;
	card_raise(IBV_EVENT_SRQ_ERR, shared->server->t->qp->srq);
	assert_ends(shared->server, EIO, "shared receive queue");
}

static void count_down_ports(int bit, const char *line, void *count)
{
	*(atomic_int *)count += bit == MSK_DEBUG_EVENT && strstr(line, "is down");
}

TEST(a_port_that_goes_down_is_named_and_ends_nothing)
{
	static atomic_int logged;
	struct watched *w;

	need_model();
	msk_set_log_callback(count_down_ports, &logged);
	w = watched_new(&(msk_trans_attr_t){ .debug = MSK_DEBUG_EVENT });
	card_raise(IBV_EVENT_PORT_ERR, NULL);
	eventually(w->at_client.count && w->at_server.count);
	msk_set_log_callback(NULL, NULL);
	assert_int_equal(logged, 1);
	assert_has(w->at_client.sentence, "port 1 of this host's ");
	assert_has(w->at_client.sentence, "is down");
	card_raise(IBV_EVENT_PORT_ACTIVE, NULL);
	eventually(w->at_client.count == 2);
	assert_has(w->at_client.sentence, "is active");
	assert_works(w->client, w->server);
}

TEST(an_event_callback_may_post_and_destroy)
{
	struct watched *w;
	struct op *in;

	need_model();
	w = watched_new(NULL);
	in = ops_new(w->server, 1, 8);
	assert_ok(post_recv(in));
	w->at_client.to_send = ops_new(w->client, 1, 8);
	w->at_client.to_destroy = w->client;
	card_raise(IBV_EVENT_GID_CHANGE, NULL);
	eventually(in->ok && w->client->disconnects && w->server->disconnects);
}

TEST(a_blocked_worker_delays_no_acknowledgement_and_gets_the_latest_events)
{
	struct watched *w;
	struct gate *gate;

	need_model();
	w = watched_new(NULL);
	gate = block_worker(w->client, w->server);
	for (int i = 1; i <= 3 * KEPT_EVENTS; i++) {
		card_raise(i < 3 * KEPT_EVENTS ? IBV_EVENT_PORT_ERR : IBV_EVENT_PORT_ACTIVE, NULL);
		eventually(w->at_client.count == i);
	}
	await_rest();
	assert_int_equal(w->at_server.count, 0);
	open_gate(gate);
	await_rest();
	assert_int_equal(w->at_server.count, KEPT_EVENTS);
	assert_int_equal(w->at_server.last, IBV_EVENT_PORT_ACTIVE);
}

TEST(the_event_of_a_queue_pair_that_has_outlasted_its_link_is_acknowledged)
{
	struct watched *w;
	struct ibv_qp *qp;

	need_model();
	w = watched_new(NULL);
	qp = w->server->t->qp;
	card_hold(CARD_DESTROY_QP);
	destroy(w->server);
	eventually(card_commands_held());
	card_raise(IBV_EVENT_QP_FATAL, qp);
	eventually(!is_readable(w->client->t->pd->context->async_fd, 0));
	card_hold(0);
	destroy(w->listener);
	assert_int_equal(w->at_server.count, 0);
}

/* The server's engine has threads, and so reads each event before the loop is run. */
TEST(a_loop_gets_the_events_that_another_engine_has_read)
{
	struct heard *heard = scratch(sizeof(*heard)), *at_server = scratch(sizeof(*heard));
	struct end *listener, *client;
	struct step *step;
	msk_loop_t *loop;

	need_model();
	listener = bind_listener(watching(end_new(NULL, 4, "0"), at_server));
	client = watching(end_new(NULL, 0, listener->port), heard);
	loop = msk_loop_new(client->t);
	step = start_connect(client);
	run_until(loop, step->calls);
	step = start_finalize(client);
	start_finalize(accept_child(listener));
	run_until(loop, step->calls);
	await_rest();
	card_raise(IBV_EVENT_PORT_ERR, NULL);
	eventually(at_server->count);
	assert_int_equal(heard->count, 0);
	run_until(loop, heard->count);
	assert_true(pthread_equal(heard->thread, pthread_self()));

	card_crash();
	run_until(loop, client->disconnects);
	assert_reason(client, ENODEV, "has failed");
	destroy(client);
	assert_ok(msk_loop_destroy(&loop));
}
