/* SPDX-License-Identifier: MIT */
/*
 * RDMA reads and writes. The server lends each client a page of memory, and sends its location as
 * private data when it accepts the client. The client writes each line of its input there twice:
 *
 *  - First with a plain write, which it reads back. The server does not notice either operation.
 *  - Then with the length as immediate data. That makes the server print the line, turn it into
 *    capitals and send an empty message. The client then reads and prints the result.
 */
#include "common.h"

#include <ctype.h>

#define PAGE 4096
/*
 * On iWARP cards the target of a read needs remote write access, since the card places the response
 * as it would a peer's write.
 */
#define READ_INTO (IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE)

struct loan {
	struct ibv_mr *mr;
	msk_data_t bell, answer; /* a receive and a send; both are empty, so they need no memory */
	uint8_t page[PAGE];
};

/*
 * The callback for a write with immediate data. The write's data has gone to the page; the receive
 * that it consumed delivers only the immediate value.
 */
static void rung(msk_trans_t *trans, msk_data_t *bell, void *arg)
{
	struct loan *loan = arg;
	uint32_t length;

	if (msk_get_imm(trans, &length) || length > PAGE) {
		warnx("dropping a client that gave no valid length");
		msk_disconnect(trans);
		return;
	}
	print_escaped(loan->page, length);
	for (uint32_t i = 0; i < length; i++)
		loan->page[i] = toupper(loan->page[i]);
	if (msk_post_recv(trans, bell, rung, NULL, loan) ||
	    msk_post_send(trans, &loan->answer, NULL, NULL, NULL))
		msk_disconnect(trans);
}

/* Deregister the page before freeing it, because peers can access it until then. */
static void end_loan(msk_trans_t *trans)
{
	struct loan *loan = trans->private_data;

	msk_destroy_trans(&trans);
	if (loan && loan->mr)
		msk_dereg_mr(loan->mr);
	free(loan);
}

static int lend(msk_trans_t *child)
{
	struct loan *loan = calloc(1, sizeof(*loan));
	uint8_t encoded[MSK_RLOC_SIZE];
	int error;

	child->private_data = loan;
	if (!loan)
		return ENOMEM;
	loan->mr = msk_reg_mr(child, loan->page, PAGE,
			      IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
				      IBV_ACCESS_REMOTE_READ);
	if (!loan->mr)
		return errno;
	msk_rloc_encode(&(msk_rloc_t){ (uintptr_t)loan->page, loan->mr->rkey, PAGE }, encoded);
	error = msk_set_private_data(child, encoded, sizeof(encoded));
	if (!error)
		error = msk_post_recv(child, &loan->bell, rung, NULL, loan);
	return error ? error : msk_finalize_accept(child);
}

static _Noreturn void serve(msk_trans_attr_t *attr)
{
	msk_trans_t *listener, *child;

	attr->server = 64;
	attr->disconnect_callback = end_loan;
	check(NULL, msk_init(&listener, attr), "init");
	start_listening(listener);
	while ((child = msk_accept_one(listener))) {
		int error = lend(child);

		if (error) {
			warnx("cannot accept a client: %s", strerror(error));
			end_loan(child);
		}
	}
	errx(1, "%s", msk_last_error());
}

static void write_and_read_back(msk_trans_t *trans, msk_rloc_t *page, msk_data_t *line,
				msk_data_t *copy)
{
	/*
	 * There is no need to wait for the write: a read sees the writes that were posted before
	 * it.
	 */
	check(trans, msk_post_write(trans, line, page, NULL, NULL, NULL), "write");
	copy->size = line->size;
	check(trans, msk_wait_read(trans, copy, page), "read");
	if (memcmp(copy->data, line->data, line->size) != 0)
		errx(1, "the page does not hold what was written");
}

static void write_and_ring(msk_trans_t *trans, msk_rloc_t *page, msk_data_t *line, msk_data_t *copy)
{
	msk_data_t answer = { 0 };
	sem_t answered;

	sem_init(&answered, 0, 0);
	check(trans, msk_post_recv(trans, &answer, wake, wake, &answered), "receive");
	check(trans, msk_post_write_imm(trans, line, 1, page, line->size, NULL, NULL, NULL),
	      "write with immediate data");
	check(trans, await(&answered, &answer), "receive");
	sem_destroy(&answered);
	/* Operations complete in order, so after this read the write is done with @line too. */
	copy->size = line->size;
	check(trans, msk_wait_read(trans, copy, page), "read");
	print_escaped(copy->data, copy->size);
}

static msk_rloc_t borrow(msk_trans_t *trans)
{
	const uint8_t *encoded;
	msk_rloc_t page;
	size_t size;

	check(trans, msk_finalize_connect(trans), "connect");
	encoded = msk_get_private_data(trans, &size);
	/* RoCE and InfiniBand pad private data with zeros, even if there was none. */
	if (size >= MSK_RLOC_SIZE)
		msk_rloc_decode(&page, encoded);
	if (size < MSK_RLOC_SIZE || !page.size)
		errx(1, "the server lends no memory");
	return page;
}

static void run_client(msk_trans_attr_t *attr)
{
	static uint8_t bytes[2][PAGE];
	msk_data_t line = { .data = bytes[0], .max_size = PAGE }, copy = { .data = bytes[1] };
	msk_trans_t *trans;
	msk_rloc_t page;

	check(NULL, msk_init(&trans, attr), "init");
	check(trans, msk_connect(trans), "connect");
	line.mr = copy.mr = msk_reg_mr(trans, bytes, sizeof(bytes), READ_INTO);
	if (!line.mr)
		errx(1, "%s", msk_last_error());
	page = borrow(trans);
	while (read_line(&line)) {
		write_and_read_back(trans, &page, &line, &copy);
		write_and_ring(trans, &page, &line, &copy);
	}
	msk_destroy_trans(&trans);
	msk_dereg_mr(line.mr);
}

int main(int argc, char **argv)
{
	if (argc == 4 && strcmp(argv[1], "server") == 0)
		serve(&(msk_trans_attr_t){ .node = argv[2], .port = argv[3] });
	else if (argc == 4 && strcmp(argv[1], "client") == 0)
		run_client(&(msk_trans_attr_t){ .node = argv[2], .port = argv[3] });
	else
		errx(2, "usage: server|client ADDRESS PORT");
	return 0;
}
