/* SPDX-License-Identifier: MIT */
/* The server's half of the randomised test. */
#include "ledger.h"

#define SHELF_SIZE 4096
#define ARENAS 4

struct work {
	msk_request_t *request;
	struct label label;
	size_t size, offset, length;
	uint8_t *bytes; /* freed in the callback, so that the sanitizers see any later touch */
	int arena; /* which has the bytes, or -1 */
	void (*next)(struct work *work);
};

static atomic_int live_work;
static uint8_t *arenas;
static atomic_bool arena_taken[ARENAS];

/* Work that waits for the helper thread, which takes it in no order. */
static struct {
	pthread_mutex_t lock;
	sem_t filled;
	int count;
	struct work *at[SHELF_SIZE];
	struct job *helper;
} shelf = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void now_or_later(struct work *work, void (*next)(struct work *work))
{
	bool later = !roll(3);

	work->next = next;
	pthread_mutex_lock(&shelf.lock);
	later &= shelf.count < SHELF_SIZE;
	if (later)
		shelf.at[shelf.count++] = work;
	pthread_mutex_unlock(&shelf.lock);
	if (later)
		sem_post(&shelf.filled);
	else
		next(work);
}

static int help(void *arg)
{
	for (;;) {
		struct work *work = NULL;

		while (sem_wait(&shelf.filled))
			;
		pthread_mutex_lock(&shelf.lock);
		if (shelf.count) {
			uint32_t place = roll(shelf.count);

			work = shelf.at[place];
			shelf.at[place] = shelf.at[--shelf.count];
		}
		pthread_mutex_unlock(&shelf.lock);
		if (!work)
			return 0;
		work->next(work);
	}
}

static struct iovec bytes_get(struct work *work, size_t length)
{
	work->arena = (int)roll(ARENAS);
	if (atomic_exchange(&arena_taken[work->arena], true))
		work->arena = -1;
	work->bytes = work->arena < 0 ? malloc(length + 1) : arenas + work->arena * MAX_PAYLOAD;
	work->length = length;
	require(work->bytes, work->label.number);
	return (struct iovec){ work->bytes, length };
}

static void bytes_put(struct work *work)
{
	memset(work->bytes, 0, work->length);
	if (work->arena < 0)
		free(work->bytes);
	else
		arena_taken[work->arena] = false;
}

static void replied(int err, void *arg)
{
	struct work *work = arg;

	require(!err || err == ECANCELED || err == ECONNRESET || err == EMSGSIZE,
		work->label.number);
	bytes_put(work);
	free(work);
	live_work--;
}

static void reply(struct work *work)
{
	struct iovec iov = bytes_get(work, work->label.reply_size);
	msk_transfer_callback_t callback = roll(2) ? replied : NULL;
	int err;

	pattern_fill(iov.iov_base, iov.iov_len, REPLY_SEED(work->label.number), 0);
	err = msk_request_reply(work->request, (int)work->label.number, &iov, 1, callback, work);
	if (err || !callback)
		replied(err, work);
}

static void go_on(struct work *work);

static void taken(int err, void *arg)
{
	struct work *work = arg;

	require(!err || err == ECANCELED || err == ECONNRESET, work->label.number);
	require(err || pattern_holds(work->bytes, work->length, work->label.number, work->offset),
		work->label.number);
	bytes_put(work);
	now_or_later(work, err ? reply : go_on);
}

static void go_on(struct work *work)
{
	size_t rest = work->size - sizeof(struct label), skipped = roll(2) * roll(rest + 1);
	struct iovec iov;
	int err;

	if (roll(2)) {
		reply(work);
		return;
	}
	work->offset = sizeof(struct label) + skipped;
	iov = bytes_get(work, roll(2) ? rest - skipped : roll(rest - skipped + 1));
	err = msk_request_take(work->request, work->offset, &iov, 1, taken, work);
	if (err)
		taken(err, work);
}

static void handle(msk_request_t *request, const void *head, size_t size, void *arg)
{
	const struct label *label = head;
	size_t near = (size < MSK_CALL_INLINE ? size : MSK_CALL_INLINE) - sizeof(*label);
	struct work *work = malloc(sizeof(*work));

	require(work && size >= sizeof(*label), 0);
	require(pattern_holds(label + 1, near, label->number, sizeof(*label)), label->number);
	entries[label->number].runs++;
	*work = (struct work){ .request = request, .label = *label, .size = size };
	live_work++;
	now_or_later(work, go_on);
}

void backend_start(void)
{
	arenas = scratch(ARENAS * MAX_PAYLOAD);
	sem_init(&shelf.filled, 0, 0);
	shelf.helper = job_start(help, NULL);
}

msk_endpoint_t *backend_serve(msk_trans_t *listener)
{
	msk_endpoint_t *server = msk_server_new(listener, handle, NULL);

	if (!server)
		breach(msk_last_error(), 0);
	require(!msk_endpoint_register(server, arenas, ARENAS * MAX_PAYLOAD), 0);
	return server;
}

void backend_stop(void)
{
	require(wait_for(!live_work), 0);
	sem_post(&shelf.filled);
	job_result(shelf.helper);
}
