/* SPDX-License-Identifier: MIT */
/* Stand-ins, and the exchange of captured keys and addresses for live ones. */
#include "live.h"
#include "capture/span.h"
#include "common/message.h"
#include "common/transport.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define for_each_field(field, live, step)                                    \
	for (uint32_t index_ = (step)->first_field;                          \
	     index_ != NONE && ((field) = &(live)->plan->fields[index_], 1); \
	     index_ = (field)->next)

static int make_arena(struct live *live, msk_trans_t *trans)
{
	const struct plan *plan = live->plan;
	int access = (plan->peer_reads ? IBV_ACCESS_REMOTE_READ : 0) | IBV_ACCESS_LOCAL_WRITE |
		     (plan->peer_writes ? IBV_ACCESS_REMOTE_WRITE : 0);
	void *arena = plan->arena_size > SIZE_MAX / 2
			      ? MAP_FAILED
			      : mmap(NULL, (size_t)plan->arena_size, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (arena == MAP_FAILED)
		return tool_error(ENOMEM, "cannot allocate %" PRIu64 " MiB for the peer to access",
				  plan->arena_size >> 20);
	live->arena = arena;
	return tool_register(trans, arena, (size_t)plan->arena_size, access, &live->mr);
}

int live_open(struct live *live, const struct script *script, const struct plan *plan,
	      enum side side, msk_trans_t *trans)
{
	int err;

	*live = (struct live){ .script = script, .plan = plan, .side = side };
	if (!plan->region_count)
		return 0;
	live->places = calloc(plan->region_count, sizeof(*live->places));
	if (!live->places)
		return tool_perror(ENOMEM, "cannot replay the reads and writes");
	err = plan->arena_size ? make_arena(live, trans) : 0;
	for (uint32_t i = 0; !err && live->mr && i < plan->region_count; i++) {
		const struct region *region = &plan->regions[i];

		/* A stand-in has only the part that is used, so its address may lie before it. */
		if (region->owner == side)
			live->places[i] = (msk_rloc_t){ .raddr = (uintptr_t)live->arena +
								 region->arena_offset - region->low,
							.rkey = live->mr->rkey };
	}
	return err;
}

void live_close(struct live *live)
{
	if (live->mr)
		msk_dereg_mr(live->mr);
	if (live->arena)
		munmap(live->arena, (size_t)live->plan->arena_size);
	free(live->places);
}

static uint8_t *stand_in(const struct live *live, const struct step *access)
{
	const struct region *region = &live->plan->regions[access->region];

	return live->arena + region->arena_offset +
	       (access->event.address - region->address - region->low);
}

/*
 * Before a write, every byte is made to differ from what is due, so that none is right by chance.
 * The difference varies, or a peer that wrote zeros for ones would seem to have written nothing.
 */
static uint8_t primer(uint8_t due, uint32_t offset)
{
	return due ^ (uint8_t)(0x5b + 0x9e * offset);
}

static void set_guard(struct live *live, const struct region *region)
{
	for (uint32_t i = 0; i < GUARD_SIZE; i++)
		live->arena[region->arena_offset + region->high - region->low + i] = primer(0, i);
}

static void set_for(struct live *live, const struct step *access)
{
	const struct capture_event *event = &access->event;
	uint8_t *to = stand_in(live, access);

	if (event->type == EVENT_READ)
		memcpy(to, event->data, event->stored);
	else
		for (uint32_t i = 0; i < event->stored; i++)
			to[i] = primer(event->data[i], i);
}

/*
 * Where accesses overlap, the first must find its bytes. So they are set from the last to the
 * first.
 */
static void open_region(struct live *live, const struct region *region)
{
	const struct step *steps = live->script->steps;

	for (uint32_t i = region->last_access; i != NONE; i = steps[i].previous_access)
		if (steps[i].opens)
			set_for(live, &steps[i]);
	if (region->written)
		set_guard(live, region);
}

void live_prepare(struct live *live, const struct step *message)
{
	for (uint32_t i = message->first_opening; i != NONE;
	     i = live->plan->regions[i].next_opening)
		open_region(live, &live->plan->regions[i]);
	for (uint32_t i = message->first_refill; i != NONE; i = live->script->steps[i].next_refill)
		set_for(live, &live->script->steps[i]);
}

bool live_learn(struct live *live, const struct step *message, const uint8_t *bytes, uint32_t size)
{
	const struct field *field;

	for_each_field(field, live, message) {
		msk_rloc_t *place = &live->places[field->region];

		if (!field->announces)
			continue;
		if (field->offset + field->size > size)
			return false;
		if (field->size == sizeof(place->raddr))
			place->raddr =
				get_integer(bytes + field->offset, field->size, field->big_endian);
		else
			place->rkey = (uint32_t)get_integer(bytes + field->offset, field->size,
							    field->big_endian);
	}
	return true;
}

static void put_field(const struct live *live, const struct field *field, uint8_t *bytes)
{
	const msk_rloc_t *place = &live->places[field->region];
	uint64_t value = field->size == sizeof(place->raddr) ? place->raddr : place->rkey;

	for (uint32_t i = 0; i < field->size; i++, value >>= 8)
		bytes[field->offset + (field->big_endian ? field->size - 1 - i : i)] =
			(uint8_t)value;
}

void live_patch(const struct live *live, const struct step *message, uint8_t *bytes)
{
	const struct field *field;

	for_each_field(field, live, message)
		put_field(live, field, bytes);
}

void live_expect(const struct live *live, const struct step *message, uint8_t *expected,
		 const uint8_t *received, uint32_t size)
{
	const struct field *field;

	for_each_field(field, live, message) {
		if (live->plan->regions[field->region].owner == live->side)
			put_field(live, field, expected);
		else if (field->offset + field->size <= size)
			memcpy(expected + field->offset, received + field->offset, field->size);
	}
}

msk_rloc_t live_target(const struct live *live, const struct step *access)
{
	msk_rloc_t target = { .size = access->event.size };

	if (access->region != NONE) {
		target.rkey = live->places[access->region].rkey;
		target.raddr =
			live->places[access->region].raddr +
			(access->event.address - live->plan->regions[access->region].address);
	}
	return target;
}

/*
 * A device may write to a stand-in at any moment, and on tcp so may the library's worker. That is
 * the nature of RDMA, so the two functions that look at one are hidden from the race detector.
 */
#define WATCHES_REMOTE_WRITES __attribute__((no_sanitize("thread")))

WATCHES_REMOTE_WRITES uint32_t live_fetch(const struct live *live, const struct step *write,
					  uint8_t *to)
{
	const volatile uint8_t *bytes = stand_in(live, write);
	uint32_t changed = 0;

	for (uint32_t i = 0; i < write->event.stored; i++) {
		to[i] = bytes[i];
		changed += to[i] != primer(write->event.data[i], i);
	}
	return changed;
}

WATCHES_REMOTE_WRITES bool live_take_overrun(struct live *live, const struct step *write)
{
	const struct region *region = &live->plan->regions[write->region];
	const volatile uint8_t *guard = stand_in(live, write) + write->event.size;
	bool overrun = false;

	if (write->event.address + write->event.size != region->address + region->high)
		return false;
	for (uint32_t i = 0; i < GUARD_SIZE; i++)
		overrun |= guard[i] != primer(0, i);
	if (overrun)
		set_guard(live, region);
	return overrun;
}
