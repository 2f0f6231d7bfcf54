/* SPDX-License-Identifier: MIT */
/* Turning each request and each response into the iWARP messages that stand for it. */
#include "batch.h"

/* A control message fits one frame and is copied into the batch, so @bytes need not last. */
static enum batch_result add_control(struct batch *batch, enum opcode opcode, const uint8_t *bytes,
				     uint32_t size, uint32_t msn[QUEUE_COUNT])
{
	const struct message message = {
		.first = { .opcode = opcode, .msn = msn[queue_of(opcode)]++ },
		.length = size,
		.control = bytes,
	};

	return batch_add(batch, &message, 0);
}

enum batch_result batch_add_response(struct batch *batch, const struct response *response,
				     uint32_t offset, uint32_t msn[QUEUE_COUNT])
{
	const struct message message = {
		.first = { .opcode = RDMAP_READ_RESPONSE,
			   .stag = response->tag,
			   .offset = response->sink_offset },
		.length = response->source.length,
		.sge = &response->source,
		.access = IBV_ACCESS_REMOTE_READ,
	};
	uint8_t bytes[ATOMIC_RESPONSE_SIZE];

	if (!response->atomic)
		return batch_add(batch, &message, offset);
	put32(bytes, response->tag);
	put64(bytes + 4, response->earlier);
	return add_control(batch, RDMAP_ATOMIC_RESPONSE, bytes, sizeof(bytes), msn);
}

static enum batch_result add_send(struct batch *batch, const struct request *req, uint32_t offset,
				  uint32_t msn[QUEUE_COUNT])
{
	const struct message message = {
		.first = { .opcode = RDMAP_SEND, .msn = msn[QUEUE_SEND]++ },
		.length = req->length,
		.sge = req->sge,
	};

	return batch_add(batch, &message, offset);
}

static enum batch_result add_write(struct batch *batch, const struct request *req, uint32_t offset)
{
	const struct message message = {
		.first = { .opcode = RDMAP_WRITE,
			   .stag = req->remote.key,
			   .offset = req->remote.addr },
		.length = req->length,
		.sge = req->sge,
		.has_sequel = req->op == OP_WRITE_IMM,
	};

	return batch_add(batch, &message, offset);
}

/* Immediate data is a message of its own, after the write. An empty write is left out. */
static enum batch_result add_write_imm(struct batch *batch, const struct request *req,
				       uint32_t offset, uint32_t msn[QUEUE_COUNT])
{
	enum batch_result result =
		offset < req->length ? add_write(batch, req, offset) : BATCH_ADDED;
	uint8_t bytes[IMMEDIATE_SIZE] = { 0 };

	if (result != BATCH_ADDED)
		return result;
	put32(bytes, (uint32_t)req->remote.operand);
	return add_control(batch, RDMAP_IMMEDIATE, bytes, sizeof(bytes), msn);
}

static enum batch_result add_read(struct batch *batch, const struct request *req,
				  uint32_t msn[QUEUE_COUNT])
{
	const struct read_request read = {
		.sink_stag = SINK_STAG,
		.size = read_size(req),
		.source_stag = req->remote.key,
		.source_offset = req->remote.addr,
	};
	uint8_t bytes[READ_REQUEST_SIZE];

	read_request_encode(bytes, &read);
	return add_control(batch, RDMAP_READ_REQUEST, bytes, sizeof(bytes), msn);
}

static enum batch_result add_atomic(struct batch *batch, const struct request *req,
				    uint32_t msn[QUEUE_COUNT])
{
	bool swap = req->op == OP_COMPARE_SWAP;
	const struct atomic_request atomic = {
		.swap = swap,
		.id = msn[QUEUE_READ],
		.stag = req->remote.key,
		.offset = req->remote.addr,
		.value = swap ? req->remote.swap : req->remote.operand,
		.mask = swap ? UINT64_MAX : 0,
		.compare = swap ? req->remote.operand : 0,
		.compare_mask = UINT64_MAX,
	};
	uint8_t bytes[ATOMIC_REQUEST_SIZE];

	atomic_request_encode(bytes, &atomic);
	return add_control(batch, RDMAP_ATOMIC_REQUEST, bytes, sizeof(bytes), msn);
}

enum batch_result batch_add_request(struct batch *batch, const struct request *req, uint32_t offset,
				    uint32_t msn[QUEUE_COUNT])
{
	if (likely(req->op == OP_SEND))
		return add_send(batch, req, offset, msn);
	if (req->op == OP_WRITE)
		return add_write(batch, req, offset);
	if (req->op == OP_WRITE_IMM)
		return add_write_imm(batch, req, offset, msn);
	return req->op < OP_FETCH_ADD ? add_read(batch, req, msn) : add_atomic(batch, req, msn);
}
