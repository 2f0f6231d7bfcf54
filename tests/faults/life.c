/* SPDX-License-Identifier: MIT */
#include "life.h"
#include "addresses/resolver.h"
#include "inject.h"

#define SIZE 512
/* One more than is needed: a shared receive that the device refuses waits for the next post. */
#define RECEIVES 2
#define OUT RECEIVES
#define BUFFERS (RECEIVES + 1)

struct tally {
	atomic_int due, calls, err;
};

struct party {
	msk_trans_t *t;
	msk_data_t *data[BUFFERS];
	struct tally connect, finalize, receives, sends, notices;
	atomic_bool established;
	atomic_int disconnects;
};

static struct life {
	struct style style;
	struct party listener, client, child;
	_Atomic(msk_trans_t *) offered;
	atomic_int trouble; /* the first error that a callback has heard of */
	_Atomic(const char *) breach;
	msk_loop_t *loop;
	msk_pool_t *pool;
	struct ibv_mr *mr;
	msk_data_t data[BUFFERS];
	uint8_t memory[BUFFERS][SIZE];
} life;

static void expect(bool holds, const char *otherwise)
{
	if (!holds)
		life.breach = otherwise;
}

static void note_trouble(int err)
{
	atomic_compare_exchange_strong(&life.trouble, &(int){ 0 }, err);
}

static void run_loop(void)
{
	if (life.loop)
		expect(!msk_loop_run(life.loop), "the loop would not run");
}

#define await(condition)                                                    \
	({                                                                  \
		expect(wait_for((run_loop(), life.trouble || (condition))), \
		       "no news of " #condition);                           \
		life.breach ? ETIMEDOUT : life.trouble;                     \
	})

static int await_tally(struct tally *tally)
{
	return await(tally->calls == tally->due) ?: tally->err;
}

static int owe(struct tally *tally, int result)
{
	tally->due += !result;
	return result;
}

static void disconnected(msk_trans_t *t)
{
	struct party *party = t->private_data;
	int reason = msk_get_reason(t, NULL);

	expect(reason, "a disconnect without a reason");
	party->disconnects++;
	note_trouble(reason);
}

static void step_over(msk_trans_t *t, int err, void *arg)
{
	struct party *party = t->private_data;
	struct tally *tally = arg;

	expect(!err || err == msk_get_reason(t, NULL), "a step's error is not the reason");
	if (tally == &party->finalize)
		party->established = !err;
	tally->err = err;
	note_trouble(err);
	tally->calls++;
}

static void succeeded(msk_trans_t *t, msk_data_t *data, void *tally)
{
	struct party *party = t->private_data;

	expect(!party->disconnects || t->srq, "a callback after the last");
	((struct tally *)tally)->calls++;
}

static void failed(msk_trans_t *t, msk_data_t *data, void *tally)
{
	expect(data->status, "an error callback without a status");
	note_trouble(EIO);
	succeeded(t, data, tally);
}

static void requested(msk_trans_t *listener, msk_trans_t *child, void *arg)
{
	if (child)
		expect(!atomic_exchange(&life.offered, child), "a second child");
	else
		life.listener.finalize.calls++;
}

static int init(struct party *party, msk_trans_attr_t attr)
{
	int err;

	attr.node = life.style.second_address ?: test_address();
	if (life.style.second_address && !attr.server)
		attr.node = name_for(test_address(), life.style.second_address);
	attr.disconnect_callback = disconnected;
	/* Longer than any wait here, so that it cannot stand in for news that never came. */
	attr.timeout = 100000;
	attr.stats_prefix = life.style.stats ? P_tmpdir "/vahana-faults." : NULL;
	err = msk_init(&party->t, &attr);
	if (err)
		return err;
	party->t->private_data = party;
	if (life.style.watch)
		expect(!msk_watch_device(party->t, NULL, NULL), "the device cannot be watched");
	return msk_set_option(party->t, MSK_OPT_KEEPALIVE_MS, life.style.keepalive ? 100000 : 0);
}

static int checked_errno(int err)
{
	expect(err >= 0, "NULL without errno");
	return err >= 0 ? err : EIO;
}

/* The result of a call that gives a pointer, which must set errno if that is NULL. */
#define result_of(call) checked_errno(errno_of(call))

static int start_listening(void)
{
	struct party *listener = &life.listener;
	int err = init(listener, (msk_trans_attr_t){ .server = 4,
						     .port = life.style.port ?: "0",
						     .use_srq = life.style.shared,
						     .worker_count = life.style.shared ? 2 : 1,
						     .pd = life.style.pd });

	if (err)
		return err;
	if (life.style.loop && (err = result_of(life.loop = msk_loop_new(listener->t))))
		return err;
	if (life.style.blocking)
		return msk_bind_server(listener->t);
	return msk_set_request_callback(listener->t, requested, NULL)
		       ?: owe(&listener->finalize, msk_bind_server(listener->t));
}

static int post_receives(struct party *party)
{
	int err = msk_set_private_data(party->t, "hello", 5);

	for (int i = 0; i < RECEIVES && !err; i++)
		err = owe(&party->receives, msk_post_recv(party->t, party->data[i], succeeded,
							  failed, &party->receives));
	return err;
}

static void noticed(msk_trans_t *t, void *tally)
{
	((struct tally *)tally)->calls++;
}

static int replace_by_clone(struct party *party)
{
	msk_trans_t *original = party->t;
	struct tally *tally = &party->notices;
	int err = result_of(party->t = msk_clone(original));

	msk_destroy_trans(&original);
	if (!err)
		err = owe(tally, msk_set_timer(party->t, 0, noticed, tally)) ?: await_tally(tally);
	return err ?: owe(tally, msk_set_gone_callback(party->t, noticed, tally));
}

static int start_client(void)
{
	struct msk_pd *pd = life.loop ? msk_getpd(life.listener.t) : life.style.pd;
	struct party *client = &life.client;
	struct tally *tally = &client->connect;
	char port[8];
	int err;

	snprintf(port, sizeof(port), "%u", ntohs(msk_get_src_port(life.listener.t)));
	err = init(client, (msk_trans_attr_t){ .port = port, .pd = pd });
	if (!err && life.style.layered)
		err = replace_by_clone(client);
	if (!err && life.style.blocking)
		err = msk_connect(client->t);
	else if (!err)
		err = owe(tally, msk_start_connect(client->t, step_over, tally))
			      ?: await_tally(tally);
	if (err)
		return err;
	err = result_of(life.pool = msk_pool_new(client->t, BUFFERS, SIZE, ALL_ACCESS));
	if (err)
		return err;
	for (int i = 0; i < BUFFERS; i++)
		client->data[i] = msk_pool_get(life.pool);
	return post_receives(client);
}

static int equip_child(msk_trans_t *t)
{
	int err;

	life.child.t = t;
	t->private_data = &life.child;
	err = result_of(life.mr = msk_reg_mr(t, life.memory, sizeof(life.memory), ALL_ACCESS));
	if (err)
		return err;
	for (int i = 0; i < BUFFERS; i++) {
		life.data[i] =
			(msk_data_t){ .max_size = SIZE, .data = life.memory[i], .mr = life.mr };
		life.child.data[i] = &life.data[i];
	}
	return post_receives(&life.child);
}

static void *finalize_client(void *unused)
{
	int err = msk_finalize_connect(life.client.t);

	life.client.established = !err;
	note_trouble(err);
	/* Its request may never have come. */
	if (err)
		msk_disconnect(life.listener.t);
	return NULL;
}

static int meet_blocking(void)
{
	msk_trans_t *child;
	pthread_t thread;
	int err;

	if (__real_pthread_create(&thread, NULL, finalize_client, NULL))
		abort();
	err = result_of(child = msk_accept_one(life.listener.t));
	err = err ?: equip_child(child) ?: msk_finalize_accept(child);
	life.child.established = !err;
	if (err && child)
		msk_disconnect(child);
	__real_pthread_join(thread, NULL);
	return err ?: life.trouble;
}

static int start_finalizing(struct party *party)
{
	return owe(&party->finalize, msk_start_finalize(party->t, step_over, &party->finalize));
}

static int meet_by_callback(void)
{
	int err = start_finalizing(&life.client) ?: await(life.offered);

	if (!err)
		err = equip_child(life.offered) ?: start_finalizing(&life.child);
	return err ?: await_tally(&life.child.finalize) ?: await_tally(&life.client.finalize);
}

static int send_message(struct party *from, struct party *to)
{
	msk_data_t *out = from->data[OUT];
	struct tally *tally = &from->sends;
	int err;

	out->size = SIZE;
	memset(out->data, from == &life.client ? 'c' : 's', SIZE);
	if (life.style.blocking)
		err = msk_wait_send(from->t, out);
	else
		err = owe(tally, msk_post_send(from->t, out, succeeded, failed, tally));
	err = err ?: await_tally(tally) ?: await(to->receives.calls);
	expect(err || !memcmp(out->data, to->data[0]->data, SIZE), "a message is damaged");
	return err;
}

static int write_and_read(void)
{
	msk_rloc_t rloc = { (uintptr_t)life.memory[OUT], life.mr->rkey, SIZE };
	struct tally *tally = &life.client.sends;
	msk_data_t *data = life.client.data[OUT];
	msk_trans_t *t = life.client.t;
	int err;

	if (life.style.blocking)
		err = msk_wait_write(t, data, &rloc) ?: msk_wait_read(t, data, &rloc);
	else
		err = owe(tally, msk_post_write(t, data, &rloc, succeeded, failed, tally))
			      ?: owe(tally,
				     msk_post_read(t, data, &rloc, succeeded, failed, tally));
	err = err ?: await_tally(tally);
	expect(err || data->data[SIZE - 1] == 'c', "a read missed the write before it");
	return err;
}

static int time_out_and_abort(void)
{
	msk_trans_t *t = life.client.t;
	int err = msk_set_option(t, MSK_OPT_RECV_TIMEOUT_MS, 1)
			  ?: msk_wait_recv(t, life.client.data[OUT]);

	expect(err, "a message from nowhere");
	return err == ETIMEDOUT ? msk_abort(t, ETIME, "no answer") : err;
}

static void tear_down(void)
{
	msk_destroy_trans(&life.client.t);
	if (life.child.established)
		expect(wait_for((run_loop(), life.child.disconnects)), "the child was not told");
	msk_destroy_trans(&life.listener.t);
	/* One may have been offered after the client had failed. */
	if (!life.child.t && life.offered) {
		life.child.t = life.offered;
		life.child.t->private_data = &life.child;
	}
	msk_destroy_trans(&life.child.t);
	expect(!msk_loop_destroy(&life.loop), "the loop would not go");
	for (int i = 0; life.pool && i < BUFFERS; i++)
		msk_pool_put(life.pool, life.client.data[i]);
	expect(!msk_pool_destroy(&life.pool), "the pool would not go");
	if (life.mr)
		msk_dereg_mr(life.mr);
}

static void audit(const struct party *party)
{
	expect(party->connect.calls == party->connect.due, "not one callback for a connect");
	expect(party->finalize.calls == party->finalize.due, "not one callback for a last step");
	expect(party->receives.calls == party->receives.due, "not one callback for each receive");
	expect(party->sends.calls == party->sends.due, "not one callback for each send");
	expect(party->notices.calls == party->notices.due, "not one timer and gone callback");
	expect(party->disconnects == party->established, "not one disconnect for a connection");
}

int live(const struct style *style, const char **breach)
{
	int err;

	memset(&life, 0, sizeof(life));
	life.style = *style;
	err = start_listening() ?: start_client();
	if (!err)
		err = style->blocking ? meet_blocking() : meet_by_callback();
	if (!err)
		err = send_message(&life.client, &life.child);
	if (!err)
		err = send_message(&life.child, &life.client) ?: write_and_read();
	if (!err && style->layered)
		err = time_out_and_abort();
	tear_down();
	audit(&life.listener);
	audit(&life.client);
	audit(&life.child);
	*breach = life.breach;
	return err;
}
