/* SPDX-License-Identifier: MIT */
/* rperf's server. It runs one test at a time, with a listener and workers made for that test. */
#include "buffers.h"
#include "common/message.h"
#include "common/transport.h"
#include "responder.h"
#include "roles.h"

#include <errno.h>
#include <stdlib.h>

#define LISTEN_BACKLOG 128
/* While it waits for data connections, the server checks this often that the client is there. */
#define ACCEPT_TIMEOUT_MS 100

/* The server's side of one data connection. */
struct peer {
	struct peer *next;
	const struct test *test;
	msk_trans_t *trans;
	struct buffers buffers;
	uint64_t received;
	uint8_t verdict;
	msk_data_t verdict_data;
	msk_data_t receives[];
};

struct session {
	struct test test;
	msk_trans_t *control, *listener;
	struct peer *peers;
	struct responder *responder; /* in a test of calls; it owns the listener */
};

static void on_message(msk_trans_t *trans, msk_data_t *data, void *arg);

/*
 * The results of posts are ignored: they fail only when the connection ends, which the client
 * reports.
 */
static void repost(msk_trans_t *trans, msk_data_t *data, void *peer)
{
	msk_post_recv(trans, data, on_message, NULL, peer);
}

static void on_message(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	struct peer *peer = arg;

	if (!data->size) {
		repost(trans, data, peer);
		msk_post_send(trans, &peer->verdict_data, NULL, NULL, NULL);
	} else if (peer->test->mode == MODE_LATENCY) {
		msk_post_send(trans, data, repost, NULL, peer);
	} else {
		if (peer->test->verify && !pattern_matches(data, peer->received++))
			peer->verdict = VERDICT_CORRUPT;
		repost(trans, data, peer);
	}
}

/* Allocate the buffers, post the receives, and put the memory's location into @answer. */
static int prepare_peer(struct peer *peer, uint32_t receives, struct answer *answer)
{
	const struct test *test = peer->test;
	uint32_t slots = test->op == OP_SEND ? 0 : test_slots(test);
	int err = buffers_init(&peer->buffers, peer->trans, test, slots + receives);

	if (!err)
		err = tool_register(peer->trans, &peer->verdict, 1, 0, &peer->verdict_data.mr);
	if (err)
		return err;
	peer->verdict_data.data = &peer->verdict;
	peer->verdict_data.size = 1;
	for (uint32_t i = 0; test->verify && i < slots; i++) {
		msk_data_t slot = buffers_at(&peer->buffers, i);

		pattern_fill(&slot, i);
	}
	for (uint32_t i = 0; i < receives; i++) {
		peer->receives[i] = buffers_at(&peer->buffers, slots + i);
		repost(peer->trans, &peer->receives[i], peer);
	}
	answer->memory =
		(msk_rloc_t){ (uintptr_t)peer->buffers.memory, peer->buffers.mr->rkey, test->size };
	return 0;
}

static int add_peer_or_destroy(struct session *s, msk_trans_t *trans, bool idle)
{
	uint32_t receives = idle ? 0 : s->test.op == OP_SEND ? s->test.receives : 1;
	struct peer *peer = calloc(1, sizeof(*peer) + receives * sizeof(msk_data_t));
	struct answer answer = { 0 };

	if (!peer) {
		msk_destroy_trans(&trans);
		return tool_perror(ENOMEM, "cannot take a connection");
	}
	peer->test = &s->test;
	peer->trans = trans;
	peer->next = s->peers;
	s->peers = peer;
	answer.error = idle ? 0 : prepare_peer(peer, receives, &answer);
	answer_to_peer(trans, &answer);
	if (answer.error)
		return answer.error;
	return tool_library_error(msk_finalize_accept(trans));
}

static int accept_peers(struct session *s)
{
	uint32_t total = s->test.idle + s->test.connections;
	int err = 0;

	for (uint32_t count = 0; count < total && !err && !msk_get_reason(s->control, NULL);) {
		msk_trans_t *trans = msk_accept_one_wait(s->listener, ACCEPT_TIMEOUT_MS);

		if (trans)
			err = add_peer_or_destroy(s, trans, count++ < s->test.idle);
		else if (errno != ETIMEDOUT)
			err = tool_library_error(errno);
	}
	return err;
}

static int open_listener(struct session *s, const struct options *o)
{
	msk_trans_attr_t attr = test_attributes(&s->test);
	int err;

	attr.server = LISTEN_BACKLOG;
	attr.node = o->place.node;
	attr.port = "0";
	attr.debug = tool_debug_bits(o->verbosity);
	err = tool_open(&s->listener, &attr);
	if (err)
		return err;
	msk_set_option(s->listener, MSK_OPT_SPIN_US, s->test.spin_us);
	if (is_call(s->test.op))
		return responder_open(&s->responder, s->listener, &s->test);
	return tool_library_error(msk_bind_server(s->listener));
}

static int run_session(struct session *s, const struct options *o)
{
	struct answer answer = { 0 };
	msk_data_t nothing = { 0 };
	int err;

	if (!test_from_peer(s->control, &s->test))
		return tool_error(EPROTO, "the peer at %s is no rperf of this version",
				  tool_format_address(msk_get_dst_addr(s->control)).text);
	answer.error = open_listener(s, o);
	answer.port = ntohs(msk_get_src_port(s->listener));
	answer.serves_calls = s->responder;
	answer_to_peer(s->control, &answer);
	if (answer.error)
		return answer.error;
	err = msk_finalize_accept(s->control);
	if (err)
		return tool_library_error(err);
	err = s->responder ? 0 : accept_peers(s);
	/* Nothing is ever sent on the control connection, so this waits until the client leaves. */
	if (!err)
		msk_wait_recv(s->control, &nothing);
	return err;
}

static void end_session(struct session *s)
{
	struct peer *peer;

	if (s->responder)
		responder_close(s->responder);
	else
		msk_destroy_trans(&s->listener);
	while ((peer = s->peers)) {
		s->peers = peer->next;
		msk_destroy_trans(&peer->trans);
		buffers_fini(&peer->buffers);
		if (peer->verdict_data.mr)
			msk_dereg_mr(peer->verdict_data.mr);
		free(peer);
	}
	msk_destroy_trans(&s->control);
}

int server_run(const struct options *o)
{
	msk_trans_attr_t attr = { .server = LISTEN_BACKLOG,
				  .node = o->place.node,
				  .port = o->place.port,
				  .debug = tool_debug_bits(o->verbosity) };
	msk_trans_t *listener;
	int err = tool_listen(&listener, &attr);

	if (err)
		return err;
	do {
		struct session session = { .control = msk_accept_one(listener) };

		if (!session.control) {
			err = tool_library_error(errno);
			break;
		}
		err = run_session(&session, o);
		end_session(&session);
	} while (!o->once);
	msk_destroy_trans(&listener);
	return err;
}
