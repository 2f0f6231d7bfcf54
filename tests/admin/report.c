/* SPDX-License-Identifier: MIT */
/* What a report says of listeners, connections and their ends. */
#include <netinet/in.h>

#include "reader.h"

static void assert_address(struct admin_address is, struct sockaddr *address)
{
	const struct sockaddr_in *v4 = (struct sockaddr_in *)address;

	assert_int_equal(is.port, v4->sin_port);
	assert_memory_equal(is.host, "\0\0\0\0\0\0\0\0\0\0\xff\xff", 12);
	assert_memory_equal(is.host + 12, &v4->sin_addr, 4);
}

TEST(a_report_lists_listeners_and_connections)
{
	struct pair p = pair_new(&(msk_trans_attr_t){ .sq_depth = 7, .rq_depth = 9 });
	char *directory = admin_start();
	const struct report *report;
	struct row child, listener;

	post_all(post_recv, ops_new(p.server, 2, 8), 2);
	assert_works(p.server, p.client);
	pass_time(5000);
	report = report_of(directory, 0);
	assert_true(report->row_count == 3 && report->process.pid == (uint32_t)getpid());
	assert_string_equal(report->process.name, program_invocation_short_name);
	listener = report->rows[0];
	assert_true(listener.is.role == ADMIN_LISTENER && listener.is.state == ADMIN_LISTENING);
	assert_int_equal(listener.is.providers,
			 1 << (on_verbs() ? MSK_PROVIDER_VERBS : MSK_PROVIDER_TCP));
	assert_true(report->process.providers & listener.is.providers);
	assert_address(listener.is.local, msk_get_src_addr(p.listener->t));
	assert_int_equal(report->rows[1].is.role, ADMIN_CLIENT);

	child = report->rows[2];
	assert_true(child.is.serial == serial_of(p.server) && child.is.role == ADMIN_CHILD);
	assert_true(child.is.listener == serial_of(p.listener) && child.is.age_ms >= 5000);
	assert_true(child.is.state == ADMIN_CONNECTED && child.is.path == path_of(p.server));
	assert_address(child.is.peer, msk_get_dst_addr(p.server->t));
	assert_address(child.is.local, msk_get_src_addr(p.server->t));
	assert_true(child.is.sq_depth == 7 && child.is.rq_depth == 9 && child.is.rq_used == 2);
	assert_string_equal(child.is.device,
			    on_verbs() ? ibv_get_device_name(p.server->t->pd->context->device)
				       : "");
	assert_int_equal(report_of(directory, ADMIN_TOTALS_ONLY)->row_count, 1);
}

TEST(a_report_has_the_totals_of_the_api)
{
	struct pair p = pair_new(NULL), gone = pair_on(p.listener, NULL);
	const struct end *ends[] = { p.listener, p.client, p.server };
	char *directory = admin_start();
	struct msk_totals api;

	assert_works(p.client, p.server);
	assert_works(gone.client, gone.server);
	destroy(gone.server);
	destroy(gone.client);
	await_rest();
	for (int i = 0; i < 3; i++) {
		api = totals_of(ends[i]->t);
		assert_memory_equal(&row_of(directory, serial_of(ends[i]))->totals, &api,
				    sizeof(api));
	}
	api = totals_of(NULL);
	assert_memory_equal(&report_of(directory, 0)->totals, &api, sizeof(api));
	assert_int_equal(totals_of(p.listener->t).receives.operations, 2);
}

TEST(a_report_follows_a_connection_through_its_states)
{
	char *directory = admin_start();
	struct pair p = pair_begin(listen_with(NULL), NULL);
	uint64_t serial = serial_of(p.server);
	struct gate *gate;

	assert_int_equal(row_of(directory, serial)->is.state, ADMIN_CONNECTING);
	assert_int_equal(row_of(directory, serial)->is.path, MSK_PATH_NONE);
	pair_finish(&p);
	gate = block_worker(p.client, p.server);
	assert_ok(msk_disconnect(p.server->t));
	assert_int_equal(row_of(directory, serial)->is.state, ADMIN_CLOSING);
	open_gate(gate);
	eventually(p.server->disconnects);
	assert_int_equal(row_of(directory, serial)->is.state, ADMIN_CLOSED);
	destroy(p.server);
	assert_null(row_of(directory, serial));
}

TEST(a_message_that_waits_for_a_receive_is_shown_and_counted)
{
	char *directory = admin_start();

	skip_on_iwarp(NO_WAITING);
	for (int shared = 0; shared < 2; shared++) {
		struct pair p = pair_new(&(msk_trans_attr_t){ .use_srq = shared });
		struct op *in = ops_new(p.server, 2, 8), *out = ops_new(p.client, 2, 8);
		uint64_t serial = serial_of(p.server);

		assert_ok(post_recv(&in[0]) ?: post_send(&out[0]));
		eventually(in[0].ok);
		assert_int_equal(totals_of(p.server->t).receive_waits, 0);
		/*
		 * A device keeps it to itself, unless the library stands in for its shared queue.
		 */
		if (!(row_of(directory, serial)->is.flags & ADMIN_SEES_WAITS)) {
			assert_true(on_verbs());
			continue;
		}
		assert_ok(post_send(&out[1]));
		eventually(row_of(directory, serial)->is.flags & ADMIN_WAITING);
		pass_time(3000);
		assert_true(row_of(directory, serial)->is.waiting_ms >= 3000);
		assert_ok(post_recv(&in[1]));
		eventually(in[1].ok);
		assert_false(row_of(directory, serial)->is.flags & ADMIN_WAITING);
		assert_int_equal(totals_of(p.server->t).receive_waits, 1);
	}
}

TEST(a_report_has_the_age_of_the_oldest_operation_and_shows_a_blocked_callback)
{
	char *directory = admin_start();
	struct pair p = pair_new(NULL);
	struct op *out = ops_new(p.client, 2, 8), *remote = ops_new(p.server, 1, 8);
	uint64_t serial = serial_of(p.client);
	struct admin_transport now;
	struct gate *gate;

	pass_time(20000);
	gate = block_worker(p.server, p.client);
	assert_false(row_of(directory, serial)->is.flags & ADMIN_PENDING);
	assert_ok(post_write(&out[0], remote));
	pass_time(4000);
	assert_ok(post_write(&out[1], remote));
	pass_time(2000);
	now = row_of(directory, serial)->is;
	assert_true((now.flags & ADMIN_PENDING) && now.sq_used == 2);
	assert_true(now.pending_ms >= 5900 && now.pending_ms + 19000 < now.age_ms);
	assert_true(now.flags & ADMIN_CALLBACKS_DUE);
	open_gate(gate);
	eventually(out[1].ok);
	await_rest();
	now = row_of(directory, serial)->is;
	assert_true(!(now.flags & (ADMIN_PENDING | ADMIN_CALLBACKS_DUE)) && !now.sq_used);
}

TEST(a_report_says_why_the_last_connections_ended)
{
	struct end *listener = listen_with(NULL);
	char *directory = admin_start();
	const struct report *report;
	struct admin_end last;
	struct pair p;

	for (int i = 0; i < 9; i++) {
		p = pair_on(listener, NULL);
		assert_ok(msk_abort(p.server->t, EPROTO, "bad \033[2J news"));
		eventually(p.server->disconnects && p.client->disconnects);
	}
	pass_time(2000);
	report = report_of(directory, 0);
	assert_int_equal(report->end_count, 16);
	last = report->ends[14 + (report->ends[15].role == ADMIN_CHILD)];
	assert_true(last.serial == serial_of(p.server) && last.err == EPROTO);
	assert_true(last.ago_ms >= 2000 && last.path == path_of(p.server));
	assert_string_equal(last.sentence, "bad \\x1b[2J news");
	assert_address(last.peer, msk_get_dst_addr(p.server->t));

	p.client = dial(listener, NULL);
	destroy(listener);
	assert_int_equal(msk_finalize_connect(p.client->t), ECONNREFUSED);
	last = report_of(directory, 0)->ends[15];
	assert_true(last.err == ECONNREFUSED && last.path == MSK_PATH_NONE);
	assert_string_equal(last.sentence, msk_last_error());
}

static int accept_one_more(void *listener)
{
	msk_trans_t *child = msk_accept_one(listener);

	msk_destroy_trans(&child);
	return 0;
}

TEST(a_report_does_not_wait_for_a_slow_card)
{
	char *directory = admin_start();
	struct end *listener;
	struct job *job;

	if (!on_model_card())
		skip_because("it needs the model card");
	listener = listen_with(NULL);
	finalize_in_background(dial(listener, NULL));
	card_hold(CARD_CREATE_QP);
	job = job_start(accept_one_more, listener->t);
	eventually(card_commands_held());
	assert_int_equal(report_of(directory, 0)->row_count, 2);
	card_hold(0);
	assert_ok(job_result(job));
}
