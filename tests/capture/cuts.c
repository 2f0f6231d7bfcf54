/* SPDX-License-Identifier: MIT */
/*
 * A property of the reader, on real captures: without its first frames, or its last, or any one, a
 * capture gives a part of what it gives whole. Where it gives less than its frames hold, or is not
 * sure, it says so.
 */
#include <endian.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cmocka.h>

#include "capture/reader.h"
#include "iwarp/codec.h"

#define MAX_FRAMES 700
#define MAX_STREAMS 16
#define MAX_EVENTS 160
#define FILE_HEADER_SIZE 24
#define RECORD_HEADER_SIZE 16

struct fingerprint {
	uint32_t type, size, crc, key;
	uint64_t address;
};

struct side_answer {
	struct fingerprint events[MAX_EVENTS];
	unsigned int count;
};

struct stream_answer {
	struct conversation conversation;
	struct side_answer sides[SIDES];
};

struct answer {
	struct stream_answer streams[MAX_STREAMS];
	unsigned int count;
};

static struct {
	uint8_t bytes[1 << 18];
	size_t starts[MAX_FRAMES + 1];
	unsigned int frames;
	struct answer whole;
} sample;

static struct answer part;

static void add_event(struct answer *answer, const struct capture_event *e)
{
	struct side_answer *side;

	assert_in_range(e->conversation->number, 1, MAX_STREAMS);
	side = &answer->streams[e->conversation->number - 1].sides[e->from];
	assert_true(side->count < MAX_EVENTS);
	/* A read whose response is absent is reported as truncated, and has nothing to compare. */
	if (e->stored == e->size)
		side->events[side->count++] =
			(struct fingerprint){ e->type, e->size, crc32c(0, e->data, e->size), e->key,
					      e->address };
}

/* Read the sample without the frames from @first up to @end. */
static void read_without(unsigned int first, unsigned int end, struct answer *answer)
{
	const struct reader_options options = { .selection = SELECT_ALL };
	size_t rest = sample.starts[sample.frames] - sample.starts[end];
	int fd = memfd_create("capture", 0);
	char name[32];
	const char *path = name;
	struct capture_event e;
	struct reader *reader;

	assert_int_equal(write(fd, sample.bytes, sample.starts[first]), sample.starts[first]);
	assert_int_equal(write(fd, sample.bytes + sample.starts[end], rest), rest);
	snprintf(name, sizeof(name), "/proc/self/fd/%d", fd);
	memset(answer, 0, sizeof(*answer));
	assert_int_equal(reader_open(&reader, &path, 1, &options), 0);
	while (!reader_next(reader, &e) && e.conversation)
		add_event(answer, &e);
	assert_int_equal(reader_census(reader)->packets, sample.frames - (end - first));
	answer->count = reader_census(reader)->conversations;
	assert_true(answer->count <= MAX_STREAMS);
	for (unsigned int i = 0; i < answer->count; i++)
		answer->streams[i].conversation = *reader_conversation(reader, i + 1);
	reader_close(reader);
	close(fd);
}

static void load(const char *name)
{
	char path[4096];
	size_t size, at = FILE_HEADER_SIZE;
	FILE *file;

	snprintf(path, sizeof(path), "%s/tests/capture/samples/%s.pcap", getenv("VAHANA_SRCDIR"),
		 name);
	file = fopen(path, "r");
	assert_non_null(file);
	size = fread(sample.bytes, 1, sizeof(sample.bytes), file);
	fclose(file);
	for (sample.frames = 0; at < size; sample.frames++) {
		uint32_t stored;

		assert_true(sample.frames < MAX_FRAMES);
		sample.starts[sample.frames] = at;
		memcpy(&stored, sample.bytes + at + 8, sizeof(stored));
		at += RECORD_HEADER_SIZE + le32toh(stored);
	}
	sample.starts[sample.frames] = size;
	read_without(0, 0, &sample.whole);
	assert_true(sample.whole.count > 0);
}

/* Where the events of a part must lie among those of the whole. */
enum place {
	AT_START,
	AT_END,
	ALL
};

static bool side_fits(const struct side_answer *some, const struct side_answer *all,
		      enum place place)
{
	unsigned int skip = place == AT_END ? all->count - some->count : 0;

	return some->count <= all->count && (place != ALL || some->count == all->count) &&
	       !memcmp(some->events, all->events + skip, some->count * sizeof(*some->events));
}

static bool same_party(const struct party *some, const struct party *all)
{
	return !strcmp(some->address.host, all->address.host) &&
	       (!some->address.port || some->address.port == all->address.port) &&
	       (!some->queue_pair || some->queue_pair == all->queue_pair);
}

static bool stream_fits(const struct stream_answer *some, const struct stream_answer *all,
			enum place place, bool swapped)
{
	for (enum side side = 0; side < SIDES; side++)
		if (!same_party(&some->conversation.parties[side],
				&all->conversation.parties[side ^ swapped]) ||
		    !side_fits(&some->sides[side], &all->sides[side ^ swapped], place))
			return false;
	return true;
}

static bool is_part_of_whole(const struct stream_answer *some, enum place place)
{
	bool may_swap = some->conversation.notes & 1U << NOTE_ROLES_GUESSED;

	for (unsigned int i = 0; i < sample.whole.count; i++)
		if (stream_fits(some, &sample.whole.streams[i], place, false) ||
		    (may_swap && stream_fits(some, &sample.whole.streams[i], place, true)))
			return true;
	return false;
}

#define expect(condition, frame)                                        \
	do {                                                            \
		if (!(condition))                                       \
			fail_msg("at frame %u: %s", frame, #condition); \
	} while (0)

static unsigned int count_events(const struct answer *answer)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < answer->count; i++)
		count += answer->streams[i].sides[0].count + answer->streams[i].sides[1].count;
	return count;
}

/* No frame ends more than this many events, so a cut that loses more has lost what it had. */
#define MOST_PER_FRAME 4

static void without_the_first_frames(void **state)
{
	unsigned int before;

	load(*state);
	before = count_events(&sample.whole);
	for (unsigned int cut = 1; cut <= sample.frames; cut++) {
		read_without(0, cut, &part);
		for (unsigned int i = 0; i < part.count; i++) {
			const struct conversation *c = &part.streams[i].conversation;

			expect(c->ending == ENDING_CLEAN, cut);
			expect(is_part_of_whole(&part.streams[i], AT_END), cut);
			expect(c->notes & 1U << NOTE_MID_STREAM ||
				       is_part_of_whole(&part.streams[i], ALL),
			       cut);
		}
		expect(count_events(&part) + MOST_PER_FRAME >= before, cut);
		before = count_events(&part);
	}
}

static void without_the_last_frames(void **state)
{
	unsigned int before = 0;

	load(*state);
	for (unsigned int kept = 0; kept <= sample.frames; kept++) {
		read_without(kept, sample.frames, &part);
		for (unsigned int i = 0; i < part.count; i++) {
			expect(part.streams[i].conversation.ending != ENDING_FLAWED, kept);
			expect(is_part_of_whole(&part.streams[i], AT_START), kept);
		}
		expect(count_events(&part) >= before, kept);
		before = count_events(&part);
	}
}

static void without_any_one_frame(void **state)
{
	load(*state);
	for (unsigned int lost = 0; lost < sample.frames; lost++) {
		read_without(lost, lost + 1, &part);
		for (unsigned int i = 0; i < part.count; i++) {
			const struct stream_answer *s = &part.streams[i];

			if (s->conversation.ending != ENDING_CLEAN)
				expect(is_part_of_whole(s, AT_START), lost);
			else if (!s->conversation.notes)
				expect(is_part_of_whole(s, ALL) ||
					       s->conversation.parties[SIDE_CLIENT].truncated ||
					       s->conversation.parties[SIDE_SERVER].truncated,
				       lost);
		}
	}
}

#define CASE(function, name)                                   \
	{                                                      \
		name " " #function, function, NULL, NULL, name \
	}
#define CASES(name)                                                                \
	CASE(without_the_first_frames, name), CASE(without_the_last_frames, name), \
		CASE(without_any_one_frame, name)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASES("9p-ethernet"),	  CASES("9p-lossy"),   CASES("roce-rcat"),
		CASES("roce-four-pairs"), CASES("roce-rping"), CASES("roce-read-write"),
		CASES("roce-nvme"),	  CASES("siw-rping"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
