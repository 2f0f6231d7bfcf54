/* SPDX-License-Identifier: MIT */
/* Checking and carrying out the peer's reads and atomic operations, and queueing the responses. */
#include "base/copy.h"
#include "soft.h"

/* Returns ENOBUFS if the peer has asked for more at once than the read depth allows. */
static int queue_response(struct soft_tx *tx, const struct response *response)
{
	if (unlikely(tx->refused))
		return 0;
	if (tx->response_count - tx->responses_in_write >= READ_DEPTH ||
	    tx->response_count == RESPONSE_RING)
		return ENOBUFS;
	if (!tx->responses)
		tx->responses = malloc(RESPONSE_RING * sizeof(*response));
	if (!tx->responses)
		return ENOMEM;
	tx->responses[(tx->response_head + tx->response_count++) % RESPONSE_RING] = *response;
	return 0;
}

static bool respond(struct soft_link *sl, const struct response *response)
{
	int err;

	lock(&sl->link->lock);
	err = queue_response(&sl->tx, response);
	unlock(&sl->link->lock);
	if (unlikely(err == ENOBUFS))
		return soft_rx_fault(sl, FAULT_NO_BUFFER);
	if (unlikely(err))
		soft_rx_stop(sl, err, "out of memory");
	sl->rx.owes_output = true;
	return !err;
}

static void count_access(struct link_traffic *traffic, uint32_t size)
{
	link_count(&traffic->operations, 1);
	link_count(&traffic->bytes, size);
}

static COLD void tap_read(struct link *link, const struct ibv_sge *range)
{
	if (range->length)
		link_tap_access(link, &(struct peer_access){ .op = OP_READ, .range = *range });
}

static COLD void tap_atomic(struct soft_link *sl, const struct atomic_request *atomic,
			    uint64_t earlier)
{
	const struct peer_access access = { .op = atomic->swap ? OP_COMPARE_SWAP : OP_FETCH_ADD,
					    .range = sl->rx.target,
					    .operand =
						    atomic->swap ? atomic->compare : atomic->value,
					    .swap = atomic->swap ? atomic->value : 0,
					    .earlier = earlier };

	link_tap_access(sl->link, &access);
}

bool soft_serve_read(struct soft_link *sl)
{
	struct read_request read;
	struct response response;

	read_request_decode(sl->rx.control, &read);
	response = (struct response){
		.source = { .addr = read.source_offset,
			    .length = read.size,
			    .lkey = read.source_stag },
		.msn = sl->rx.seg.msn,
		.tag = read.sink_stag,
		.sink_offset = read.sink_offset,
	};
	if (!soft_check_remote(sl, &response.source, IBV_ACCESS_REMOTE_READ))
		return false;
	/* An empty read is a probe or a greeting, as an empty write is. */
	if (likely(read.size))
		count_access(&sl->link->counts.peer_reads, read.size);
	if (link_is_tapped(sl->link))
		tap_read(sl->link, &response.source);
	return respond(sl, &response);
}

/* The CPU's own atomics make this atomic towards all links, and towards the program too. */
bool soft_serve_atomic(struct soft_link *sl)
{
	struct response response = { .atomic = true };
	struct atomic_request atomic;
	_Atomic uint64_t *word;
	struct ibv_sge *range = &sl->rx.target;

	if (!atomic_request_decode(sl->rx.control, &atomic) || atomic.offset % sizeof(*word))
		return soft_rx_fault(sl, FAULT_STREAM);
	*range = (struct ibv_sge){ atomic.offset, sizeof(*word), atomic.stag };
	if (!soft_check_remote(sl, range, IBV_ACCESS_REMOTE_ATOMIC))
		return false;
	word = (_Atomic uint64_t *)(uintptr_t)atomic.offset;
	if (!word_is_writable((void *)word))
		return soft_sink_faulted(sl, RDMAP_ATOMIC_REQUEST, EFAULT);
	response.tag = atomic.id;
	response.earlier = *word;
	while (!atomic_compare_exchange_weak(word, &response.earlier,
					     atomic_result(&atomic, response.earlier)))
		;
	count_access(&sl->link->counts.peer_atomics, sizeof(*word));
	if (link_is_tapped(sl->link))
		tap_atomic(sl, &atomic, response.earlier);
	return respond(sl, &response);
}
