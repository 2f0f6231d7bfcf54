/* SPDX-License-Identifier: MIT */
/*
 * On InfiniBand and RoCE, a host whose listener is on another of its addresses rejects a request
 * just as a program does that gives no private data. A client with more addresses to try must tell
 * the two apart. So it asks the server to put a mark in place of empty data. It asks with the
 * request's flow control bit, which Linux passes on and otherwise ignores. Other clients get no
 * mark, and the empty refusal of a server that knows nothing of this is taken for its kernel's.
 *
 * That guess is good enough for trying another address, but not for trying another provider, which
 * would often lead to the very program that has refused.
 */
#include <string.h>

#include "verbs.h"

/* The kernel's other reasons to reject have codes of their own. */
#define REJECT_BY_CONSUMER 28

static const char mark[] = "Vahana: refused";

static bool all_zero(const uint8_t *data, size_t size)
{
	while (size && !data[size - 1])
		size--;
	return !size;
}

/* Programs that set the bit for its own sake hardly ever choose this retry count. */
bool verbs_asks_for_mark(const struct rdma_conn_param *request)
{
	return request->flow_control && request->retry_count == RETRY_COUNT;
}

void verbs_refuse(struct rdma_cm_id *id, bool wants_mark, const void *data, size_t size)
{
	if (wants_mark && all_zero(data, size))
		rdma_reject(id, mark, sizeof(mark));
	else
		rdma_reject(id, data, (uint8_t)size);
}

/* iWARP has no codes, so there any rejection is taken for a program's. */
bool verbs_program_refused(const struct verbs_link *vl, const struct rdma_cm_event *event)
{
	const struct rdma_conn_param *reply = &event->param.conn;

	return is_iwarp(vl->id->verbs) || (event->status == REJECT_BY_CONSUMER &&
					   !all_zero(reply->private_data, reply->private_data_len));
}

bool verbs_program_may_have_refused(const struct verbs_link *vl, const struct rdma_cm_event *event)
{
	return is_iwarp(vl->id->verbs) || event->status == REJECT_BY_CONSUMER;
}

void verbs_erase_mark(struct link *link)
{
	if (link->several_addresses && link->peer_data_size >= sizeof(mark) &&
	    !memcmp(link->peer_data, mark, sizeof(mark)))
		memset(link->peer_data, 0, sizeof(mark));
}
