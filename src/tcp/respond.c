/* SPDX-License-Identifier: MIT */
/* The peer's reads and atomic operations, from a whole request to its place among the responses. */
#include "tcp.h"

/* conn. 0, or ENOBUFS if the peer has asked for too many at once. */
static int queue_response(struct tcp_tx *tx, const struct response *response)
{
	if (tx->response_count - tx->responses_in_hand >= READ_DEPTH ||
	    tx->response_count == RESPONSE_RING)
		return ENOBUFS;
	if (!tx->responses)
		tx->responses = malloc(RESPONSE_RING * sizeof(*response));
	if (!tx->responses)
		return ENOMEM;
	tx->responses[(tx->response_head + tx->response_count++) % RESPONSE_RING] = *response;
	return 0;
}

static bool respond(struct tcp_link *link, const struct response *response)
{
	int err;

	lock(&link->conn->lock);
	err = queue_response(&link->tx, response);
	unlock(&link->conn->lock);
	if (unlikely(err == ENOBUFS))
		return tcp_rx_fault(link, FAULT_NO_BUFFER);
	if (unlikely(err))
		tcp_rx_stop(link, err, "out of memory");
	link->rx.owes_output = true;
	return !err;
}

bool tcp_serve_read(struct tcp_link *link)
{
	struct read_request read;
	struct response response;

	read_request_decode(link->rx.control, &read);
	response = (struct response){
		.source = { .addr = read.source_offset,
			    .length = read.size,
			    .lkey = read.source_stag },
		.tag = read.sink_stag,
		.sink_offset = read.sink_offset,
	};
	return tcp_check_remote(link, &response.source, IBV_ACCESS_REMOTE_READ) &&
	       respond(link, &response);
}

/* It is atomic towards every connection, and towards the program's own atomics too. */
bool tcp_serve_atomic(struct tcp_link *link)
{
	struct response response = { .atomic = true };
	struct atomic_request atomic;
	_Atomic uint64_t *word;

	if (!atomic_request_decode(link->rx.control, &atomic) || atomic.offset % sizeof(*word))
		return tcp_rx_fault(link, FAULT_STREAM);
	if (!tcp_check_remote(link, &(struct ibv_sge){ atomic.offset, sizeof(*word), atomic.stag },
			      IBV_ACCESS_REMOTE_ATOMIC))
		return false;
	word = (_Atomic uint64_t *)(uintptr_t)atomic.offset;
	response.tag = atomic.id;
	response.earlier = *word;
	while (!atomic_compare_exchange_weak(word, &response.earlier,
					     atomic_result(&atomic, response.earlier)))
		;
	return respond(link, &response);
}
