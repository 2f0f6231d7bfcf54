/* SPDX-License-Identifier: MIT */
#include "chaos.h"

#define ACCESS (ALL_ACCESS | IBV_ACCESS_REMOTE_ATOMIC)
#define FEED_GAP_US 1000

enum kind {
	SEND,
	WRITE,
	READ,
	FETCH_ADD
};

struct header {
	uint32_t poster, number, size, seed;
};

static void fill(uint8_t *bytes, uint32_t size, uint32_t seed)
{
	for (uint32_t i = 0; i < size; i++)
		bytes[i] = (uint8_t)(seed + i + (i >> 8));
}

static bool holds(const uint8_t *bytes, uint32_t size, uint32_t seed)
{
	for (uint32_t i = 0; i < size; i++)
		if (bytes[i] != (uint8_t)(seed + i + (i >> 8)))
			return false;
	return true;
}

static bool connected(const struct side *side)
{
	return __atomic_load_n(&side->t->state, __ATOMIC_ACQUIRE) == MSK_CONNECTED;
}

static void enter(struct side *side, const msk_data_t *data)
{
	expect(!side->inside++ && !side->ended);
	/* Failures come after all successes, and after the state has changed. */
	if (data && data->status) {
		expect(!connected(side));
		side->failed = true;
	} else if (data) {
		expect(!side->failed);
	}
}

static void leave(struct side *side)
{
	uint32_t choice = roll(&side->dice, 4000);

	if (choice < 1200)
		traffic_post(side, FROM_CALLBACK, &side->dice);
	else if (choice == 1200)
		wreck_from_callback(side);
	side->inside--;
}

/* Each poster's messages come whole, in order, and with none left out. */
static void check_message(struct side *side, const msk_data_t *data)
{
	struct header h;

	expect(data->size >= sizeof(h));
	memcpy(&h, data->data, sizeof(h));
	expect(h.poster < POSTERS && h.number == side->heard[h.poster]++ && h.size == data->size);
	expect(holds(data->data + sizeof(h), h.size - sizeof(h), h.seed));
	side->in->arrived++;
}

static void on_receive(msk_trans_t *t, msk_data_t *data, void *arg);

static void post_receive(struct side *side, msk_data_t *data)
{
	side->open++;
	if (msk_post_recv(side->t, data, on_receive, on_receive, side))
		side->open--;
}

static void park(struct side *side, msk_data_t *data)
{
	for (int i = 0; i < RECEIVES; i++)
		if (side->receives[i] == data)
			side->parked[i] = data;
}

/* Once the sender has gone, only the order of what is left matters, and not the pace. */
int traffic_feed(void *arg)
{
	struct side *side = arg;

	for (int i = 0; !side->ended; i = (i + 1) % RECEIVES) {
		msk_data_t *data = atomic_exchange(&side->parked[i], NULL);

		if (data)
			post_receive(side, data);
		if (!i || (data && !side->in->sender_ended))
			usleep(FEED_GAP_US);
	}
	return 0;
}

static void on_receive(msk_trans_t *t, msk_data_t *data, void *arg)
{
	struct side *side = arg;

	enter(side, data);
	expect(side->open-- > 0);
	if (!data->status) {
		check_message(side, data);
		(side->slow ? park : post_receive)(side, data);
	}
	leave(side);
}

static void put_back(msk_trans_t *t, msk_data_t *data, void *pool)
{
	expect(!msk_pool_put(pool, data));
}

static void on_shared(msk_trans_t *t, msk_data_t *data, void *pool)
{
	struct side *side = t->private_data;

	enter(side, data);
	check_message(side, data);
	expect(!msk_post_recv(t, data, on_shared, put_back, pool));
	leave(side);
}

msk_pool_t *traffic_share(msk_trans_t *child)
{
	msk_pool_t *pool = msk_pool_new(child, (size_t)child->rq_depth, SMALL_MESSAGE, ACCESS);
	msk_data_t *data;

	expect(pool);
	while ((data = msk_pool_get(pool)))
		expect(!msk_post_recv(child, data, on_shared, put_back, pool));
	return pool;
}

static void finish(struct task *task, bool succeeded)
{
	const msk_data_t *data = task->data;

	if (succeeded && task->kind == READ)
		expect(holds(data->data, task->cell_size, task->cell_seed));
	if (succeeded && task->kind == FETCH_ADD)
		expect(*(uint64_t *)data->data == task->side->tickets++);
	task->side->out->succeeded += succeeded && task->kind == SEND;
	operations += succeeded;
	task->busy = false;
}

static void on_done(msk_trans_t *t, msk_data_t *data, void *arg)
{
	struct task *task = arg;
	struct side *side = task->side;

	enter(side, data);
	expect(side->open-- > 0 && task->busy && task->turn == side->called[task->poster]++);
	finish(task, !data->status);
	leave(side);
}

void traffic_on_disconnect(msk_trans_t *t)
{
	struct side *side = t->private_data;

	enter(side, NULL);
	expect(msk_get_reason(t, NULL));
	side->in->reader_quit = side->quitting;
	side->out->sender_ended = true;
	leave(side);
	side->ended = true;
	side_disown(side);
}

/* The cells lie behind one word, which is for atomics. */
static msk_rloc_t place_of(const struct task *task)
{
	const struct side *side = task->side;
	msk_rloc_t rloc = side->peer_cells;

	if (task->kind != FETCH_ADD)
		rloc.raddr += sizeof(uint64_t) + (uint64_t)(task - side->tasks) * side->size;
	return rloc;
}

static void prepare(struct task *task, uint64_t *dice)
{
	struct side *side = task->side;
	uint32_t most = side->size - sizeof(struct header);
	uint32_t size =
		task->poster == FROM_CHURN ? most : roll(dice, roll(dice, 16) ? 64 : most + 1);
	struct header h = { task->poster, side->sent[task->poster], sizeof(h) + size,
			    roll(dice, 256) };
	msk_data_t *data = task->data;

	if (task->kind == SEND) {
		fill(mempcpy(data->data, &h, sizeof(h)), size, h.seed);
		data->size = h.size;
	} else if (task->kind == WRITE) {
		fill(data->data, size, h.seed);
		data->size = task->cell_size = size;
		task->cell_seed = h.seed;
	} else {
		data->size = task->kind == READ ? task->cell_size : sizeof(uint64_t);
		memset(data->data, 0xee, data->size);
	}
}

static int post(struct task *task)
{
	msk_trans_t *t = task->side->t;
	msk_rloc_t rloc = place_of(task);

	if (task->kind == SEND)
		return msk_post_send(t, task->data, on_done, on_done, task);
	if (task->kind == FETCH_ADD)
		return msk_post_fetch_add(t, task->data, &rloc, 1, on_done, on_done, task);
	return (task->kind == READ ? msk_post_read : msk_post_write)(t, task->data, &rloc, on_done,
								     on_done, task);
}

static int wait(struct task *task)
{
	msk_rloc_t rloc = place_of(task);

	if (task->kind == SEND)
		return msk_wait_send(task->side->t, task->data);
	return (task->kind == READ ? msk_wait_read : msk_wait_write)(task->side->t, task->data,
								     &rloc);
}

static bool post_task(struct side *side, int poster, int kind, bool waits, uint64_t *dice)
{
	struct task *task = &side->tasks[roll(dice, TASKS)];
	int err;

	if (atomic_exchange(&task->busy, true))
		return false;
	task->kind = kind;
	task->poster = poster;
	task->turn = side->posted[poster];
	prepare(task, dice);
	side->open += !waits;
	err = waits ? wait(task) : post(task);
	/* Nothing fails while the state says connected. */
	expect(!err || (!connected(side) && (waits || err == EINVAL)));
	if (waits || err)
		finish(task, !err);
	side->open -= !waits && err;
	side->posted[poster] += !waits && !err;
	/* A wait that has failed may have gone out all the same, and nothing can follow it. */
	side->sent[poster] += kind == SEND && !err;
	return !err;
}

bool traffic_post(struct side *side, int poster, uint64_t *dice)
{
	int kind = side->flooding || roll(dice, 2) ? SEND : (int)roll(dice, FETCH_ADD + 1);
	bool waits;

	if (kind == FETCH_ADD && on_an_iwarp_device)
		kind = READ;
	waits = kind != FETCH_ADD && !roll(dice, poster == FROM_CALLBACK ? 300 : 12);

	return post_task(side, poster, kind, waits, dice);
}

void traffic_flood(struct side *side, int count, uint64_t *dice)
{
	side->flooding = true;
	for (int tries = 0; count && tries < 100; tries++) {
		if (post_task(side, FROM_CHURN, SEND, false, dice)) {
			count--;
			tries = 0;
		} else if (tries > TASKS) {
			usleep(100);
		}
	}
}

void traffic_equip(struct side *side)
{
	uint32_t cells_size = sizeof(uint64_t) + TASKS * side->size;
	uint8_t where[MSK_RLOC_SIZE];

	side->pool = msk_pool_new(side->t, TASKS + RECEIVES, side->size, ACCESS);
	side->cells = calloc(1, sizeof(*side->cells) + cells_size);
	expect(side->pool && side->cells);
	side->cells->mr = msk_reg_mr(side->t, side->cells + 1, cells_size, ACCESS);
	expect(side->cells->mr);
	for (int i = 0; i < TASKS; i++)
		side->tasks[i] = (struct task){ .side = side, .data = msk_pool_get(side->pool) };
	for (int i = 0; i < RECEIVES; i++) {
		side->receives[i] = msk_pool_get(side->pool);
		if (!side->t->srq)
			post_receive(side, side->receives[i]);
	}
	msk_rloc_encode(
		&(msk_rloc_t){ (uintptr_t)(side->cells + 1), side->cells->mr->rkey, side->size },
		where);
	expect(!msk_set_private_data(side->t, where, sizeof(where)));
}

void traffic_meet_peer(struct side *side)
{
	size_t size;
	const void *where = msk_get_private_data(side->t, &size);

	expect(size >= MSK_RLOC_SIZE);
	msk_rloc_decode(&side->peer_cells, where);
}

/*
 * A message may arrive though its send has failed, but never the other way round. Only on an iWARP
 * device does a send succeed before it is known that the peer has a receive for it.
 */
static void tally_put(struct tally *tally)
{
	if (--tally->sides)
		return;
	expect(tally->reader_quit || on_an_iwarp_device || tally->arrived >= tally->succeeded);
	balanced_tallies += !tally->reader_quit && tally->arrived >= tally->succeeded;
	free(tally);
}

void traffic_free(struct side *side)
{
	expect(side->open == 0);
	tally_put(side->in);
	tally_put(side->out);
	for (int i = 0; i < TASKS; i++)
		expect(!side->tasks[i].busy && !msk_pool_put(side->pool, side->tasks[i].data));
	for (int i = 0; i < RECEIVES; i++)
		expect(!msk_pool_put(side->pool, side->receives[i]));
	expect(!msk_pool_destroy(&side->pool) && !msk_dereg_mr(side->cells->mr));
	free(side->cells);
}
