/* SPDX-License-Identifier: MIT */
/* A client with several providers, towards servers that answer. */
#include <glob.h>
#include <sys/un.h>

#include "fleet.h"

TEST(a_client_gets_its_first_provider_if_that_works)
{
	struct end *listener;
	struct pair p;

	need_two_port_spaces();
	listener = listener_at("any", NULL);
	p = meet(listener, resolved("any", listener, NULL));
	assert_on(&p, VERBS, 0);
	p = meet(listener, resolved("tcp,verbs", listener, NULL));
	assert_on(&p, TCP, 0);
	assert_no_request(listener);
	assert_false(logged("falling back"));
}

TEST(an_address_that_no_device_serves_leads_to_tcp_and_its_own_domain)
{
	struct end *listener, *client;
	struct pair p;

	need_device();
	listener = listener_at("tcp", "127.0.0.1");
	client = resolved("any", listener, "127.0.0.1");
	assert_int_equal(option_of(client, MSK_OPT_PROVIDER), TCP);
	assert_null(client->t->pd->pd);
	p = meet(listener, client);
	assert_on(&p, TCP, 1);
	assert_true(logged("falling back from verbs to tcp: "));
}

TEST(a_clone_begins_the_list_again_and_keeps_a_given_domain)
{
	struct end *listener, *first, *client, *clone;
	struct pair p;

	need_roce();
	listener = listener_at("tcp", NULL);
	first = resolved("any", listener, NULL);
	client = end_new(&(msk_trans_attr_t){ .pd = first->t->pd }, 0, listener->port);
	for (int i = 0; i < 2; i++, client = clone) {
		clone = adopt(msk_clone(client->t));
		assert_ok(msk_connect(clone->t));
		p = meet(listener, clone);
		assert_on(&p, TCP, 1);
		assert_ptr_equal(clone->t->pd, first->t->pd);
	}
}

TEST(a_device_that_cannot_make_the_queues_leads_to_tcp)
{
	struct end *listener, *client;
	struct pair p;

	need_device();
	listener = listener_at("tcp", NULL);
	client = new_client("any", listener, &(msk_trans_attr_t){ .max_send_sge = 100 });
	assert_ok(msk_connect(client->t));
	assert_null(client->t->pd->pd);
	p = meet(listener, client);
	assert_on(&p, TCP, 1);
	assert_works(p.server, p.client);
	assert_true(logged("to tcp: an SGE limit is higher than the device allows"));
}

TEST(a_refusal_by_the_program_is_final_whatever_the_retry_count)
{
	struct end *listener;

	need_two_port_spaces();
	listener = listener_at("any", NULL);
	for (int i = 0; i < 8; i++) {
		char *node = i & 4 ? name_for(test_address(), "203.0.113.1") : NULL;
		struct end *client = resolved("any", listener, node);
		struct step *step;

		assert_ok(msk_set_option(client->t, MSK_OPT_RETRY_COUNT, i & 1 ? 3 : 6));
		step = start_finalize(client);
		assert_ok(msk_reject(accept_child(listener)->t, "no", i & 2));
		eventually(step->calls || fallbacks_of(client));
		assert_int_equal(fallbacks_of(client), 0);
		assert_int_equal(step->err, ECONNREFUSED);
	}
	assert_no_request(listener);
}

TEST(a_refusal_on_tcp_after_a_fallback_brings_its_data_and_fails_the_receives)
{
	struct end *listener, *client;
	struct step *step;
	struct op *in;
	size_t size;

	need_roce();
	listener = listener_at("tcp", NULL);
	client = resolved("any", listener, NULL);
	in = ops_new(client, 3, 8);
	post_all(post_recv, in, 3);
	step = start_finalize(client);
	assert_ok(msk_reject(accept_child(listener)->t, "no", 2));
	eventually(step->calls);
	assert_int_equal(step->err, ECONNREFUSED);
	assert_int_equal(count_failed(in, 3), 3);
	assert_memory_equal(msk_get_private_data(client->t, &size), "no", 2);
	assert_int_equal(size, 2);
}

TEST(if_all_fail_the_error_names_each_and_is_the_one_that_says_most)
{
	struct end *listener = listener_at("tcp", "127.0.0.1"), *client;

	destroy(listener);
	for (int i = 0; i < 2; i++) {
		client = new_client(i ? "tcp,verbs" : "any", listener,
				    &(msk_trans_attr_t){ .node = "127.0.0.1" });
		assert_int_equal(msk_connect(client->t) ?: msk_finalize_connect(client->t),
				 ECONNREFUSED);
		assert_contains(reason_of(client), "with verbs, ");
		assert_contains(reason_of(client), "with tcp, Connection refused");
		assert_contains(reason_of(client), i ? "(providers tcp,verbs;" : "verbs,tcp;");
		assert_null(strstr(reason_of(client), "\"any\""));
	}
}

TEST(with_tcp_first_a_closed_port_leads_to_verbs_before_any_region_is_made)
{
	struct end *listener, *client;
	struct pair p;

	need_two_port_spaces();
	listener = listener_at("verbs", NULL);
	client = resolved("tcp,verbs", listener, NULL);
	assert_non_null(client->t->pd->pd);
	p = meet(listener, client);
	assert_on(&p, VERBS, 1);
	assert_true(logged("falling back from tcp to verbs: Connection refused"));
}

TEST(with_tcp_first_a_port_that_closes_after_resolving_is_final)
{
	struct end *tcp, *verbs, *client;

	need_two_port_spaces();
	tcp = listener_at("tcp", NULL);
	verbs = bind_listener(unbound_listener("verbs", &(msk_trans_attr_t){ .port = tcp->port }));
	client = resolved("tcp,verbs", tcp, NULL);
	assert_no_request(tcp);
	destroy(tcp);
	assert_int_equal(msk_finalize_connect(client->t), ECONNREFUSED);
	assert_contains(reason_of(client), "with verbs, not tried");
	assert_no_request(verbs);
}

TEST(every_address_is_tried_with_each_provider)
{
	struct end *listener;
	struct pair p;

	need_roce();
	need(in_guest() || on_model_card(), "the addresses of this network are not known");
	listener = listener_at("tcp", second_address());
	p = meet(listener, resolved("any", listener, name_for(test_address(), second_address())));
	assert_on(&p, TCP, 1);
	assert_works(p.server, p.client);
}

TEST(a_promised_or_privileged_port_stays_through_a_fallback)
{
	struct end *listener;

	need_roce();
	listener = listener_at("tcp", NULL);
	for (int i = 0; i < (geteuid() ? 1 : 3); i++) {
		struct end *client =
			new_client("any", listener, &(msk_trans_attr_t){ .privport = i });
		uint16_t promised, used;
		struct pair p;

		assert_ok(msk_connect(client->t));
		promised = i < 2 ? msk_get_src_port(client->t) : 0;
		p = meet(listener, client);
		assert_on(&p, TCP, 1);
		used = msk_get_dst_port(p.server->t);
		assert_int_equal(used, promised ?: msk_get_src_port(client->t));
		assert_int_equal(ntohs(used) < IPPORT_RESERVED, i > 0);
	}
}

static int accept_and_finalize(void *listener)
{
	msk_trans_t *child = msk_accept_one(listener);

	return child ? msk_finalize_accept(adopt(child)->t) : errno;
}

TEST(a_client_in_a_loop_falls_back)
{
	struct end *listener, *client;
	struct step *step;
	struct job *accepting;
	msk_loop_t *loop;

	need_roce();
	listener = listener_at("tcp", NULL);
	client = new_client("any", listener, NULL);
	loop = msk_loop_new(client->t);
	step = start_connect(client);
	run_until(loop, step->calls);
	step = start_finalize(client);
	accepting = job_start(accept_and_finalize, listener->t);
	run_until(loop, step->calls);
	assert_ok(job_result(accepting));
	assert_ok(step->err);
	assert_int_equal(option_of(client, MSK_OPT_PROVIDER), TCP);
	destroy(client);
	assert_ok(msk_loop_destroy(&loop));
}

TEST(the_stats_socket_counts_the_fallback)
{
	char dir[] = "/tmp/vahana-XXXXXX", pattern[32], text[512] = "";
	int fd = owned_descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
	struct end *listener = listener_at("tcp", "127.0.0.1"), *client;
	struct sockaddr_un addr = { .sun_family = AF_UNIX };
	glob_t found;

	snprintf(pattern, sizeof(pattern), "%s/", mkdtemp(dir));
	client = new_client("any", listener,
			    &(msk_trans_attr_t){ .node = "127.0.0.1", .stats_prefix = pattern });
	assert_ok(msk_connect(client->t));
	snprintf(pattern, sizeof(pattern), "%s/*", dir);
	assert_ok(glob(pattern, 0, NULL, &found));
	snprintf(addr.sun_path, sizeof(addr.sun_path), "%s", found.gl_pathv[0]);
	globfree(&found);
	assert_ok(connect(fd, (struct sockaddr *)&addr, sizeof(addr)));
	assert_true(recv(fd, text, sizeof(text) - 1, MSG_WAITALL) > 0);
	destroy(client);
	assert_ok(rmdir(dir));
	assert_contains(text, "\nfallbacks 1\n");
}
