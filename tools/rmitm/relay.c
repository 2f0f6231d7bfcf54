/* SPDX-License-Identifier: MIT */
/*
 * Setting up a relay and tearing it down. Each relay does so on its own thread, so that a slow
 * target delays no other client.
 */
#include "relay.h"
#include "common/clock.h"
#include "common/message.h"
#include "common/transport.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/*
 * How long relay_stop_all() waits, which is longer than a close normally takes. A relay that is
 * still waiting for the target to accept its connection is abandoned.
 */
#define STOP_SECONDS 5

static const char *const side_names[SIDES] = { "the client", "the target" };

msk_trans_attr_t relay_attributes(const struct options *o)
{
	return (msk_trans_attr_t){
		.disconnect_callback = forward_on_disconnect,
		.debug = tool_debug_bits(o->verbosity),
		.sq_depth = (int)o->receives,
		.rq_depth = (int)o->receives,
	};
}

int relay_open(msk_trans_t **trans, msk_trans_attr_t *attr, const struct options *o)
{
	long linger_ms = (long)((DRAIN_TIMEOUT_SECONDS + o->delay) * 1000);

	return tool_open(trans, attr)
		       ?: tool_library_error(msk_set_option(*trans, MSK_OPT_LINGER_MS, linger_ms));
}

static int register_memory(struct relay *r, size_t size)
{
	struct end *client = &r->ends[SIDE_CLIENT], *target = &r->ends[SIDE_SERVER];
	int err =
		tool_register(client->trans, r->memory, size, IBV_ACCESS_LOCAL_WRITE, &client->mr);

	if (err)
		return err;
	target->mr = client->mr;
	if (msk_getpd(client->trans) == msk_getpd(target->trans))
		return 0;
	return tool_register(target->trans, r->memory, size, IBV_ACCESS_LOCAL_WRITE, &target->mr);
}

static int post_receives(struct relay *r)
{
	const struct options *o = r->proxy->options;
	size_t count = SIDES * (size_t)o->receives;
	int err;

	r->blocks = calloc(count, sizeof(*r->blocks));
	r->memory = malloc(count * o->block_size);
	if (!r->blocks || !r->memory)
		return tool_error(ENOMEM, "client %u: no memory for its buffers", r->number);
	err = register_memory(r, count * o->block_size);
	for (size_t i = 0; !err && i < count; i++) {
		r->blocks[i] = (struct block){
			.relay = r,
			.side = i % SIDES,
			.data = { .data = r->memory + i * o->block_size,
				  .max_size = o->block_size },
		};
		forward_post_receive(&r->blocks[i]);
	}
	return err;
}

static int pass_private_data(struct relay *r, enum side from, bool refuse)
{
	struct recorded_side *side = &r->recording.sides[from];

	side->private_data = msk_get_private_data(r->ends[from].trans, &side->private_size);
	side->endpoint = endpoint_of(msk_get_dst_addr(r->ends[from].trans));
	return tool_pass_private_data(r->ends[!from].trans, side->private_data, side->private_size,
				      refuse);
}

static int setup_failed(struct relay *r, int err)
{
	return tool_error(err, "client %u: %s", r->number, msk_last_error());
}

/* Tell the accept loop to stop if @err, the result of a writer call, is not 0. */
static void check_write(struct relay *r, int err)
{
	if (err)
		r->proxy->failed = true;
}

/*
 * Connect to the target with the client's private data, and prepare the target's private data for
 * the client. If the target refuses, refuse the client too.
 */
static int connect_target(struct relay *r)
{
	const struct options *o = r->proxy->options;
	msk_trans_attr_t attr = relay_attributes(o);
	msk_trans_t **target = &r->ends[SIDE_SERVER].trans;
	int err;

	attr.node = o->target.node;
	attr.port = o->target.port;
	attr.pd = r->proxy->target_pd;
	err = relay_open(target, &attr, o);
	if (err)
		return err;
	(*target)->private_data = r;
	err = msk_connect(*target);
	if (err)
		return setup_failed(r, err);
	err = post_receives(r) ?: pass_private_data(r, SIDE_CLIENT, false);
	if (err)
		return err;

	err = msk_finalize_connect(*target);
	if (!err)
		return pass_private_data(r, SIDE_SERVER, false);
	setup_failed(r, err);
	if (err == ECONNREFUSED) {
		pass_private_data(r, SIDE_SERVER, true);
		check_write(r, writer_refusal(&r->proxy->writer, &r->recording));
	}
	return err;
}

static void report_end(struct relay *r)
{
	const char *why;
	int reason = msk_get_reason(r->ends[r->first_closed].trans, &why);

	if (reason == EMSGSIZE)
		tool_error(reason,
			   "client %u: %s sent a message larger than --block-size, %u bytes",
			   r->number, side_names[r->first_closed], r->proxy->options->block_size);
	else if (reason && reason != ECONNRESET)
		tool_error(reason, "client %u: lost %s: %s", r->number, side_names[r->first_closed],
			   why);
	else if (reason)
		tool_note("client %u: from %s: %s", r->number, side_names[r->first_closed], why);
}

/*
 * Not every device reports an illegal access as one. siw calls it an invalid request. Soft-RoCE
 * only stops the queue pair, which nothing but the library's sentence sets apart from a close; on
 * iWARP devices, though, every close has that sentence.
 */
static bool has_refused_access(msk_trans_t *trans)
{
	const char *why;

	if (msk_get_reason(trans, &why) == EACCES)
		return true;
	if (tool_option(trans, MSK_OPT_PATH) != MSK_PATH_VERBS)
		return false;
	return strstr(why, trans->pd->context->device->transport_type == IBV_TRANSPORT_IB
				   ? "broke its rules"
				   : "invalid request");
}

/*
 * The keys that the two sides tell each other are valid only at the far end, so any use of one
 * fails at rmitm. The other side may be seen to close before that failure is.
 */
static void report_access(struct relay *r)
{
	for (enum side side = 0; side < SIDES; side++)
		if (has_refused_access(r->ends[side].trans))
			tool_error(EACCES,
				   "client %u: the likely cause is an RDMA read or write by %s, "
				   "which rmitm cannot relay; capture such traffic with tcpdump, "
				   "and rreplay can play it",
				   r->number, side_names[side]);
}

static void serve(struct relay *r)
{
	msk_trans_t *client = r->ends[SIDE_CLIENT].trans;
	int err = msk_finalize_accept(client);

	if (err) {
		setup_failed(r, err);
		return;
	}
	tool_note("client %u: %s", r->number, tool_format_address(msk_get_dst_addr(client)).text);
	check_write(r, writer_begin(&r->proxy->writer, &r->recording));
	pthread_mutex_lock(&r->lock);
	r->started = true;
	forward_until_closed(r);
	r->started = false;
	check_write(r, writer_end(&r->proxy->writer, &r->recording, r->first_closed));
	report_end(r);
	report_access(r);
	pthread_mutex_unlock(&r->lock);
}

/* Destroy both transports and deregister the memory. This refuses a client not yet accepted. */
static void close_ends(struct relay *r)
{
	struct end *ends = r->ends;

	for (enum side side = 0; side < SIDES; side++) {
		msk_trans_t *trans;

		pthread_mutex_lock(&r->lock);
		trans = ends[side].trans;
		ends[side].trans = NULL;
		pthread_mutex_unlock(&r->lock);
		msk_destroy_trans(&trans);
	}
	if (ends[SIDE_SERVER].mr && ends[SIDE_SERVER].mr != ends[SIDE_CLIENT].mr)
		msk_dereg_mr(ends[SIDE_SERVER].mr);
	if (ends[SIDE_CLIENT].mr)
		msk_dereg_mr(ends[SIDE_CLIENT].mr);
}

static void relay_free(struct relay *r)
{
	struct proxy *proxy = r->proxy;
	struct relay **link = &proxy->relays;

	close_ends(r);
	free(r->blocks);
	free(r->memory);
	pthread_mutex_lock(&proxy->lock);
	while (*link != r)
		link = &(*link)->next;
	*link = r->next;
	free(r);
	pthread_cond_signal(&proxy->emptied);
	pthread_mutex_unlock(&proxy->lock);
}

static void *relay_run_and_free(void *arg)
{
	struct relay *r = arg;

	if (!connect_target(r))
		serve(r);
	relay_free(r);
	return NULL;
}

static void relay_init(struct relay *r, struct proxy *proxy, msk_trans_t *client)
{
	const struct options *o = proxy->options;

	*r = (struct relay){
		.proxy = proxy,
		.number = ++proxy->clients,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.ends[SIDE_CLIENT].trans = client,
		.queue_tail = &r->queue,
	};
	tool_cond_init(&r->changed);
	client->private_data = r;
	for (enum side side = 0; side < SIDES; side++) {
		struct fault *faults = r->ends[side].faults;
		uint64_t stream = (uint64_t)r->number * SIDES + side;

		fault_init(&faults[FAULT_RAND_BYTE], FAULT_RAND_BYTE, o->rand_byte, o->seed,
			   stream);
		fault_init(&faults[FAULT_FLIP_BIT], FAULT_FLIP_BIT, o->flip_bit, o->seed, stream);
	}
}

void relay_start_or_destroy(struct proxy *proxy, msk_trans_t *client)
{
	struct relay *r = malloc(sizeof(*r));
	pthread_t thread;
	int err;

	if (!r) {
		tool_perror(ENOMEM, "cannot serve a client");
		msk_destroy_trans(&client);
		return;
	}
	relay_init(r, proxy, client);
	pthread_mutex_lock(&proxy->lock);
	r->next = proxy->relays;
	proxy->relays = r;
	pthread_mutex_unlock(&proxy->lock);
	err = pthread_create(&thread, NULL, relay_run_and_free, r);
	if (err) {
		tool_perror(err, "cannot serve a client");
		relay_free(r);
	} else {
		pthread_detach(thread);
	}
}

bool relay_stop_all(struct proxy *proxy)
{
	double deadline = tool_now() + STOP_SECONDS;
	bool stopped;

	pthread_mutex_lock(&proxy->lock);
	for (struct relay *r = proxy->relays; r; r = r->next) {
		pthread_mutex_lock(&r->lock);
		r->stopping = true;
		pthread_cond_signal(&r->changed);
		pthread_mutex_unlock(&r->lock);
	}
	while (proxy->relays && tool_wait_until(&proxy->emptied, &proxy->lock, deadline))
		;
	stopped = !proxy->relays;
	pthread_mutex_unlock(&proxy->lock);
	return stopped;
}
