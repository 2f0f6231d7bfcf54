/* SPDX-License-Identifier: MIT */
/* Loading the events of a conversation into a script, and their bytes into the spool. */
#include "script.h"
#include "common/message.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MAX_STEPS (1U << 28)
#define RESIDENT_BYTES (16 << 20)

struct step_name step_name(const struct step *step)
{
	struct step_name name = { "the private data" };

	if (step->number)
		snprintf(name.text, sizeof(name.text), "%s %" PRIu64, event_name(step->event.type),
			 step->number);
	return name;
}

void step_clear_plan(struct step *step)
{
	step->first_field = step->region = step->next_access = step->previous_access = NONE;
	step->first_refill = step->next_refill = step->first_opening = NONE;
	step->opens = step->overwritten = step->primed = step->repeats = false;
}

static struct step unlinked(const struct capture_event *event, uint64_t number)
{
	struct step step = { .event = *event, .number = number };

	step_clear_plan(&step);
	return step;
}

struct step step_of(const struct capture_event *event, uint64_t numbers[EVENT_TYPES])
{
	return unlinked(event, ++numbers[event->type]);
}

struct step step_of_private_data(const struct conversation *c, enum side side)
{
	const struct party *party = &c->parties[side];

	return unlinked(&(struct capture_event){ .conversation = c,
						 .from = side,
						 .size = party->private_size,
						 .stored = party->private_size,
						 .data = party->private_data },
			0);
}

static const char *spool_directory(void)
{
	const char *directory = secure_getenv("TMPDIR");

	return directory && *directory ? directory : "/tmp";
}

static int spool_failed(int err)
{
	return tool_perror(err, "cannot keep the conversation in %s (TMPDIR chooses another place)",
			   spool_directory());
}

static int spool_open(struct spool *spool)
{
	char path[PATH_MAX];
	int fd, err;

	snprintf(path, sizeof(path), "%s/rreplay.XXXXXX", spool_directory());
	fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0)
		return spool_failed(errno);
	unlink(path);
	spool->file = fdopen(fd, "w");
	if (spool->file)
		return 0;
	err = errno;
	close(fd);
	return spool_failed(err);
}

static int spool_add(struct spool *spool, const struct capture_event *event)
{
	int err = spool->file ? 0 : spool_open(spool);

	if (!err && fwrite(event->data, 1, event->stored, spool->file) != event->stored)
		return spool_failed(errno);
	spool->size += event->stored;
	return err;
}

int spool_map(struct spool *spool)
{
	void *mapping;

	if (!spool->size)
		return 0;
	if (spool->size > SIZE_MAX / 2)
		return spool_failed(EFBIG);
	if (fflush(spool->file))
		return spool_failed(errno);
	mapping = mmap(NULL, (size_t)spool->size, PROT_READ, MAP_SHARED, fileno(spool->file), 0);
	if (mapping == MAP_FAILED)
		return spool_failed(errno);
	spool->mapping = mapping;
	return 0;
}

void spool_close(struct spool *spool)
{
	if (spool->mapping)
		munmap(spool->mapping, (size_t)spool->size);
	if (spool->file)
		fclose(spool->file);
}

static int make_room(struct script *script)
{
	uint32_t room = script->room ? 2 * script->room : 16;
	struct step *grown;

	if (script->count < script->room)
		return 0;
	if (room > MAX_STEPS)
		return tool_error(EINVAL, "the conversation has more than %u operations",
				  MAX_STEPS);
	grown = reallocarray(script->steps, room, sizeof(*grown));
	if (!grown)
		return tool_perror(ENOMEM, "cannot load the conversation");
	script->steps = grown;
	script->room = room;
	script->count = script->count ?: FIRST_EVENT;
	return 0;
}

/* iWARP sends a write with immediate data as two messages, which were posted as one. */
static bool merge_immediate(struct script *script, const struct capture_event *event)
{
	struct capture_event *last =
		script->count > FIRST_EVENT ? &script->steps[script->count - 1].event : NULL;

	if (!last || event->conversation->kind != KIND_IWARP || !event->has_immediate ||
	    last->type != EVENT_WRITE || last->from != event->from || last->has_immediate)
		return false;
	last->has_immediate = true;
	last->immediate = event->immediate;
	return true;
}

int script_add(struct script *script, struct spool *spool, const struct capture_event *event)
{
	int err;

	script->conversation = event->conversation;
	if (merge_immediate(script, event))
		return 0;
	err = make_room(script);
	if (err)
		return err;
	script->steps[script->count] = step_of(event, script->numbers);
	script->steps[script->count++].spooled_at = spool->size;
	return spool_add(spool, event);
}

void script_attach(struct script *script, const struct spool *spool)
{
	script->spool = spool;
	for (uint32_t i = 0; i < script->count; i++) {
		struct step *step = &script->steps[i];

		if (i < FIRST_EVENT)
			*step = step_of_private_data(script->conversation, (enum side)i);
		else if (spool->mapping)
			step->event.data = (const uint8_t *)spool->mapping + step->spooled_at;
		else
			step->event.data = (const uint8_t *)"";
	}
}

/* The pages stay in the file, and come back if another walk needs them. */
void script_release(const struct script *script)
{
	if (script->spool->mapping)
		madvise(script->spool->mapping, (size_t)script->spool->size, MADV_DONTNEED);
}

void script_pass(const struct script *script, uint32_t index)
{
	const struct step *step = &script->steps[index];

	if (index > FIRST_EVENT &&
	    step->spooled_at / RESIDENT_BYTES != step[-1].spooled_at / RESIDENT_BYTES)
		script_release(script);
}

void script_free(struct script *script)
{
	free(script->steps);
}
