/* SPDX-License-Identifier: MIT */
#include <inttypes.h>

#include "fill.h"

uint32_t post_clock;

#define refuse(...) post_refuse(&conn->pub, post, __VA_ARGS__)

static COLD int refuse_element(const struct conn *conn, const struct post *post, int index,
			       const msk_data_t *data, enum element_fault fault)
{
	uint32_t size = size_of(data, post->op);
	const struct ibv_mr *mr = data->mr;
	const struct pool_region *pool;
	size_t offset;

	if (fault == ELEMENT_NO_REGION)
		return refuse(EINVAL, "element %d has %u bytes, but its mr is NULL", index, size);
	if (fault == ELEMENT_OTHER_DOMAIN)
		return refuse(EINVAL, "the mr of element %d belongs to another protection domain",
			      index);
	offset = (uintptr_t)data->data - (uintptr_t)mr->addr;
	pool = pool_region_of(mr);
	if (pool && offset < mr->length)
		return refuse(EINVAL,
			      "element %d, of %u bytes at offset %zu of a pool's buffer, goes past "
			      "its capacity of %u",
			      index, size, offset % pool->stride, pool->capacity);
	return refuse(EINVAL, "element %d, of %u bytes at %p, is outside its mr of %zu bytes at %p",
		      index, size, (void *)data->data, mr->length, mr->addr);
}

static COLD int refuse_size(const struct conn *conn, const struct post *post, uint64_t total)
{
	if (total > LINK_MAX_MESSAGE)
		return refuse(EMSGSIZE, "%" PRIu64 " bytes are more than 2 GiB", total);
	return refuse(EMSGSIZE, "%" PRIu64 " bytes are more than the device's limit of %u", total,
		      conn->link.max_message);
}

static int fill_elements(const struct conn *conn, struct request *req, const struct post *post)
{
	const msk_data_t *data = post->data;
	uint64_t total = 0;
	int count = 0;

	if (unlikely(!data))
		return refuse(EINVAL, "data is NULL");
	for (;;) {
		uint32_t size = size_of(data, post->op);
		enum element_fault fault = ELEMENT_OK;

		if (likely(size))
			fault = fill_sge(conn, &req->sge[count], data, post->op);
		else if (post->op == OP_RECV)
			req->sge[count] = (struct ibv_sge){ 0 };
		else
			break;
		if (unlikely(fault))
			return refuse_element(conn, post, count, data, fault);
		total += size;
		if (++count == post->count)
			break;
		data = data->next;
		if (unlikely(!data))
			return refuse(EINVAL, "num_sge is %d, but the chain ends after %d",
				      post->count, count);
	}
	if (post->op != OP_RECV && unlikely(total > conn->link.max_message))
		return refuse_size(conn, post, total);
	req->num_sge = (uint8_t)count;
	req->length = (uint32_t)min(total, UINT32_MAX);
	return 0;
}

static int check_remote(const struct conn *conn, const struct request *req, const struct post *post)
{
	static const unsigned int needs[] = {
		[OP_WRITE_IMM] = MSK_CAP_IMMEDIATE, [OP_READ] = MSK_CAP_READ,
		[OP_FLUSH] = MSK_CAP_READ,	    [OP_FETCH_ADD] = MSK_CAP_ATOMIC,
		[OP_COMPARE_SWAP] = MSK_CAP_ATOMIC,
	};
	uint32_t reach = post->op == OP_FLUSH ? 1 : req->length;

	if (!post->rloc)
		return refuse(EINVAL, "rloc is NULL");
	if (needs[post->op] & ~conn->link.capabilities)
		return refuse(ENOTSUP, "it needs capability %#x, and the connection has only %#x",
			      needs[post->op], conn->link.capabilities);
	if (post->op == OP_READ && req->num_sge > conn->link.max_read_sge)
		return refuse(EINVAL, "it has %d elements, and the device reads into at most %d",
			      req->num_sge, conn->link.max_read_sge);
	if (post->op >= OP_FETCH_ADD && req->length != sizeof(uint64_t))
		return refuse(EINVAL, "its size is %u, and must be 8", req->length);
	if (post->op >= OP_FETCH_ADD && post->rloc->raddr % sizeof(uint64_t))
		return refuse(EINVAL, "the remote address %#" PRIx64 " is not a multiple of 8",
			      post->rloc->raddr);
	if (reach > post->rloc->size)
		return refuse(EMSGSIZE, "it needs %u bytes, and the remote location has %u", reach,
			      post->rloc->size);
	return 0;
}

static int fill_remote(const struct conn *conn, struct request *req, const struct post *post)
{
	int err = check_remote(conn, req, post);

	if (unlikely(err))
		return err;
	req->remote.addr = post->rloc->raddr;
	req->remote.key = post->rloc->rkey;
	req->remote.operand = post->operands[0];
	req->remote.swap = post->operands[1];
	return 0;
}

static int fill_immediate(const struct conn *conn, struct request *req, const struct post *post)
{
	if (!conn->link.sends_immediates)
		return refuse(ENOTSUP, "only InfiniBand and RoCE have that; iWARP and tcp do not");
	req->remote.operand = post->operands[0];
	return 0;
}

int fill_request(const struct conn *conn, const struct queue *queue, struct request *req,
		 const struct post *post)
{
	int err;

	if (unlikely((unsigned int)post->count - 1 >= queue->max_sge))
		return refuse(EINVAL, "num_sge is %d, and must be from 1 to %s, which is %u",
			      post->count, post->op == OP_RECV ? "max_recv_sge" : "max_send_sge",
			      queue->max_sge);
	fill_header(req, post);
	err = fill_elements(conn, req, post);
	if (err || post->op <= OP_SEND)
		return err;
	return post->op == OP_SEND_IMM ? fill_immediate(conn, req, post)
				       : fill_remote(conn, req, post);
}
