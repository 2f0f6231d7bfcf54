/* SPDX-License-Identifier: MIT */
/*
 * Each error event of the connection manager arrives in each state, twice. As in the kernel, an id
 * that has been destroyed gets no more: so where the first is fatal to it, there is no second.
 */
#include "additions/steps.h"
#include "addresses/resolver.h"
#include "bystander.h"
#include "inject.h"

enum stage {
	LISTENING,
	RESOLVING_ADDRESS,
	RESOLVING_ROUTE,
	CLIENT_READY,
	CHILD_QUEUED,
	CHILD_READY,
	CLIENT_HANDSHAKE,
	CHILD_HANDSHAKE,
	CLIENT_CONNECTED,
	CHILD_CONNECTED,
	DRAINING,
	CLOSED,
	STAGES
};

/* The real event that sets off the forged ones. */
static struct {
	atomic_bool set;
	enum rdma_cm_event_type type;
	struct rdma_cm_id *from; /* or NULL for any */
	struct rdma_cm_id *to; /* or NULL for that of the real event */
} trap;

static struct rdma_cm_event forged;
static _Atomic(struct rdma_cm_id *) victim;
static atomic_int copies_left, copies_taken;

int __real_rdma_ack_cm_event(struct rdma_cm_event *event);

void events_forget(struct rdma_cm_id *id)
{
	if (id == victim)
		copies_left = 0;
}

static bool springs_trap(const struct rdma_cm_event *event)
{
	if (!trap.set || event->event != trap.type || (trap.from && event->id != trap.from))
		return false;
	victim = forged.id = trap.to ?: event->id;
	copies_left = 2;
	trap.set = false;
	return true;
}

/* clang-format off */
CALL(rdma_get_cm_event)

WRAP(int, rdma_get_cm_event, (struct rdma_event_channel *channel, struct rdma_cm_event **event))
/* clang-format on */
{
	static __thread bool forging;

	if (!forging || !copies_left) {
		forging = false;
		if (inject_fails(&call_rdma_get_cm_event, ENOMEM) ||
		    __real_rdma_get_cm_event(channel, event))
			return -1;
		/* A request brings an id with it. */
		live_objects += (*event)->event == RDMA_CM_EVENT_CONNECT_REQUEST;
		forging = springs_trap(*event);
		/* Without the request there would be no child to get them. */
		if (!forging || (*event)->event == RDMA_CM_EVENT_CONNECT_REQUEST)
			return 0;
		__real_rdma_ack_cm_event(*event);
	}
	*event = &forged;
	return 0;
}

WRAP(int, rdma_ack_cm_event, (struct rdma_cm_event * event))
{
	if (event != &forged)
		return __real_rdma_ack_cm_event(event);
	copies_taken++;
	copies_left--;
	return 0;
}

static void set_trap(enum rdma_cm_event_type type, struct rdma_cm_id *from, struct rdma_cm_id *to)
{
	trap.type = type;
	trap.from = from;
	trap.to = to;
	trap.set = true;
}

static void await_delivery(void)
{
	eventually(copies_taken && !copies_left);
}

/* Where no real event is due, an id of the test's own makes the channel readable. */
static void deliver_to(struct end *end)
{
	struct rdma_cm_id *id = end->t->cm_id, *carrier;
	sockaddr_union_t addr = { .sa_in = *(struct sockaddr_in *)msk_get_src_addr(end->t) };

	assert_ok(rdma_create_id(id->channel, &carrier, NULL, RDMA_PS_TCP));
	set_trap(RDMA_CM_EVENT_ADDR_RESOLVED, carrier, id);
	assert_ok(rdma_resolve_addr(carrier, NULL, &addr.sa, 30000));
	await_delivery();
	assert_ok(rdma_destroy_id(carrier));
}

struct cast {
	msk_trans_attr_t attr;
	struct end *listener, *client, *child;
	struct step *steps[3]; /* connecting, and the finalizing of each */
	struct op *client_in, *child_in;
};

static void assert_failed(struct end *end, struct step *step)
{
	eventually(step->calls);
	assert_int_not_equal(step->err, 0);
	assert_int_equal(msk_get_reason(end->t, NULL), step->err);
	assert_int_equal(state_of(end), MSK_ERROR);
}

static struct op *with_receive(struct end *end)
{
	struct op *in = ops_new(end, 1, 8);

	assert_ok(post_recv(in));
	return in;
}

static void hit_listener(struct cast *cast)
{
	struct end *listener = end_new(&cast->attr, 4, "0");
	struct requests *requests = listen_by_callback(listener);

	deliver_to(listener);
	eventually(requests->ends);
	assert_int_not_equal(msk_get_reason(listener->t, NULL), 0);
	destroy(listener);
	assert_int_equal(requests->ends, 1);
}

/* Each of these three returns true once the events have come. */
static bool find_the_way(struct cast *cast, enum stage stage)
{
	cast->client = end_new(&cast->attr, 0, cast->listener->port);
	if (stage == RESOLVING_ADDRESS)
		set_trap(RDMA_CM_EVENT_ADDR_RESOLVED, NULL, NULL);
	if (stage == RESOLVING_ROUTE)
		set_trap(RDMA_CM_EVENT_ROUTE_RESOLVED, NULL, NULL);
	cast->steps[0] = start_connect(cast->client);
	if (stage < CLIENT_READY) {
		assert_failed(cast->client, cast->steps[0]);
		return true;
	}
	eventually(cast->steps[0]->calls);
	cast->client_in = with_receive(cast->client);
	assert_ok(msk_set_option(cast->client->t, MSK_OPT_LINGER_MS, 100000));
	if (stage > CLIENT_READY)
		return false;
	deliver_to(cast->client);
	eventually(cast->client_in->failed);
	assert_int_not_equal(msk_finalize_connect(cast->client->t), 0);
	return true;
}

static bool request(struct cast *cast, enum stage stage)
{
	if (stage == CHILD_QUEUED)
		set_trap(RDMA_CM_EVENT_CONNECT_REQUEST, NULL, NULL);
	cast->steps[1] = start_finalize(cast->client);
	if (stage > CHILD_QUEUED) {
		cast->child = accept_child(cast->listener);
		cast->child_in = with_receive(cast->child);
	}
	if (stage > CHILD_READY)
		return false;
	if (stage == CHILD_READY) {
		deliver_to(cast->child);
		eventually(cast->child_in->failed);
		assert_int_not_equal(msk_finalize_accept(cast->child->t), 0);
	}
	assert_failed(cast->client, cast->steps[1]);
	assert_null(msk_accept_one_wait(cast->listener->t, 1));
	return true;
}

static bool answer(struct cast *cast, enum stage stage)
{
	struct end *end = stage == CLIENT_HANDSHAKE ? cast->client : cast->child;

	if (stage <= CHILD_HANDSHAKE)
		set_trap(RDMA_CM_EVENT_ESTABLISHED, end->t->cm_id, NULL);
	cast->steps[2] = start_finalize(cast->child);
	eventually(cast->steps[1]->calls && cast->steps[2]->calls);
	if (stage <= CHILD_HANDSHAKE)
		assert_failed(end, cast->steps[stage == CLIENT_HANDSHAKE ? 1 : 2]);
	else
		assert_ok(cast->steps[1]->err || cast->steps[2]->err);
	return stage <= CHILD_HANDSHAKE;
}

static void hit_connection(struct cast *cast, enum stage stage)
{
	struct end *end = stage == CHILD_CONNECTED ? cast->child : cast->client;

	/* The second finds no receive, and only the event can end the wait for it. */
	if (stage == DRAINING)
		post_all(post_send, ops_new(end, 2, 8), 2);
	if (stage >= DRAINING)
		assert_ok(msk_disconnect(end->t));
	if (stage == CLOSED)
		eventually(end->disconnects);
	deliver_to(end);
	assert_int_equal(copies_taken, 2);
	eventually(cast->client->disconnects && cast->child->disconnects);
	assert_int_not_equal(msk_get_reason(end->t, NULL), 0);
}

static void assert_ends_once(struct end *end, const struct step *finalized, const struct op *in)
{
	if (!end)
		return;
	destroy(end);
	assert_int_equal(end->disconnects, finalized && !finalized->err);
	assert_true(!finalized || finalized->calls == 1);
	assert_true(!in || in->ok + in->failed == 1);
}

static void play(struct cast cast, enum stage stage)
{
	copies_taken = 0;
	if (stage == LISTENING)
		hit_listener(&cast);
	else if (!find_the_way(&cast, stage) && !request(&cast, stage) && !answer(&cast, stage))
		hit_connection(&cast, stage);
	await_delivery();
	assert_ends_once(cast.client, cast.steps[1], cast.client_in);
	assert_ends_once(cast.child, cast.steps[2], cast.child_in);
	assert_true(!cast.steps[0] || cast.steps[0]->calls == 1);
}

static void play_all(enum rdma_cm_event_type type, int status)
{
	int objects = live_objects;
	struct bystander *bystander;
	struct cast cast = { 0 };

	if (!on_verbs())
		skip_because("only verbs have CM events");
	bystander = bystander_new();
	cast.attr = (msk_trans_attr_t){ .pd = bystander->pd, .timeout = 100000 };
	cast.listener = bystander->pair.listener;
	forged = (struct rdma_cm_event){ .event = type, .status = status };
	for (enum stage stage = 0; stage < STAGES; stage++) {
		play(cast, stage);
		assert_true(bystander_works(bystander));
	}
	assert_ok(ledger_close(NULL));
	eventually(live_objects == objects);
}

TEST(a_route_error_leads_to_the_next_address)
{
	msk_trans_attr_t attr = { 0 };
	struct end *listener;
	struct pair p;

	if (!on_verbs())
		skip_because("only verbs have CM events");
	need_two_addresses();
	listener = listen_with(&(msk_trans_attr_t){ .node = "::" });
	attr.node = name_for(test_address(), second_address());
	forged = (struct rdma_cm_event){ .event = RDMA_CM_EVENT_ROUTE_ERROR, .status = -ETIMEDOUT };
	set_trap(RDMA_CM_EVENT_ROUTE_RESOLVED, NULL, NULL);
	p = pair_on(listener, &attr);
	assert_int_equal(msk_get_dst_addr(p.client->t)->sa_family, AF_INET6);
	assert_works(p.client, p.server);
}

#define EVENT_TEST(name, type, status)                  \
	TEST(name##_arrives_twice_in_each_state)        \
	{                                               \
		play_all(RDMA_CM_EVENT_##type, status); \
	}

/* clang-format off */
EVENT_TEST(addr_error, ADDR_ERROR, -EHOSTUNREACH)
EVENT_TEST(route_error, ROUTE_ERROR, -ETIMEDOUT)
EVENT_TEST(connect_error, CONNECT_ERROR, -EPROTO)
EVENT_TEST(unreachable, UNREACHABLE, -ETIMEDOUT)
EVENT_TEST(rejected, REJECTED, 28)
EVENT_TEST(disconnected, DISCONNECTED, 0)
EVENT_TEST(device_removal, DEVICE_REMOVAL, 0)
/* clang-format on */
