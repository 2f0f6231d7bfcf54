/* SPDX-License-Identifier: MIT */
/* Parsing of a report, which may be of another version, or not be a report at all. */
#include "report.h"
#include "admin/client.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A report weighs its bytes and the memory that it takes. Half a million connections fit. */
#define MAX_WEIGHT (UINT64_C(512) << 20)

/* Return @array with a zeroed element after the first @count, or NULL if there is no memory. */
static void *extended(void *array, size_t count, size_t size)
{
	if (powerof2(count))
		array = realloc(array, (2 * count + 1) * size);
	if (array)
		memset((char *)array + count * size, 0, size);
	return array;
}

static int expect_body(struct report *report, void *body, size_t size, struct account *subject)
{
	report->body = body;
	report->body_size = size;
	report->subject = subject;
	return 0;
}

static int begin_transport(struct report *report)
{
	struct transport *new = extended(report->transports, report->transport_count, sizeof(*new));

	if (!new)
		return ENOMEM;
	report->transports = new;
	report->weight += sizeof(*new);
	new += report->transport_count++;
	return expect_body(report, &new->is, sizeof(new->is), &new->account);
}

static int begin_end(struct report *report)
{
	struct admin_end *ends = extended(report->ends, report->end_count, sizeof(*ends));

	if (!ends)
		return ENOMEM;
	report->ends = ends;
	report->weight += sizeof(*ends);
	return expect_body(report, &ends[report->end_count++], sizeof(*ends), NULL);
}

static int begin_item(struct report *report)
{
	struct account *subject = report->subject;

	report->weight += sizeof(report->item) + (uint64_t)report->item.size;
	if (report->item.size % 8)
		return EPROTO;
	if (report->weight > MAX_WEIGHT)
		return EMSGSIZE;
	switch (report->item.type) {
	case ADMIN_PROCESS:
		if (report->has_process)
			return EPROTO;
		report->has_process = true;
		return expect_body(report, &report->process, sizeof(report->process),
				   &report->account);
	case ADMIN_TRANSPORT:
		return begin_transport(report);
	case ADMIN_END:
		return begin_end(report);
	case ADMIN_TOTALS:
		/* Totals that have no subject left are those of an unknown item. */
		if (!subject)
			return expect_body(report, NULL, 0, NULL);
		return expect_body(report, &subject->totals, sizeof(subject->totals), NULL);
	default:
		return expect_body(report, NULL, 0, subject);
	}
}

static unsigned int sight_of(const struct admin_transport *transport)
{
	bool tcp = transport->providers & 1U << MSK_PROVIDER_TCP;
	bool waits =
		transport->flags & ADMIN_SEES_WAITS || (tcp && transport->role == ADMIN_LISTENER);

	return (waits ? SEES_WAITS : 0) | (tcp ? SEES_PEERS : 0);
}

/* The views rely on the order: rates pair transports by it, and metrics need distinct serials. */
static int finish(struct report *report)
{
	for (size_t i = 0; i < report->transport_count; i++) {
		struct transport *transport = &report->transports[i];

		if (i && transport->is.serial <= transport[-1].is.serial)
			return EPROTO;
		transport->account.sight = sight_of(&transport->is);
		report->account.sight |= transport->account.sight;
	}
	if (report->process.providers & 1U << MSK_PROVIDER_TCP)
		report->account.sight |= SEES_WAITS | SEES_PEERS;
	return report->has_process ? 0 : EPROTO;
}

struct input {
	const char *bytes;
	size_t size;
};

/* Take what has come of a part of @size bytes, and keep its first @room. Is the part whole now? */
static bool take(struct report *report, struct input *input, void *to, size_t room, size_t size)
{
	size_t taken = MIN(input->size, size - report->done);

	if (report->done < room)
		memcpy((char *)to + report->done, input->bytes, MIN(taken, room - report->done));
	input->bytes += taken;
	input->size -= taken;
	report->done += taken;
	if (report->done < size)
		return false;
	report->done = 0;
	return true;
}

static int step(struct report *report, struct input *input)
{
	const size_t answer_size = sizeof(report->answer), header_size = sizeof(report->item);

	if (report->stage == AT_ANSWER) {
		if (!take(report, input, &report->answer, answer_size, answer_size))
			return EAGAIN;
		report->stage = AT_HEADER;
		if (!admin_answer_is_sound(&report->answer))
			return EPROTO;
		report->refused = report->answer.err;
		return report->answer.err;
	}
	if (report->stage == AT_HEADER) {
		if (!take(report, input, &report->item, header_size, header_size))
			return EAGAIN;
		report->stage = report->item.type == ADMIN_LAST ? AT_END : AT_BODY;
		return report->stage == AT_END ? finish(report) : begin_item(report);
	}
	if (!take(report, input, report->body, report->body_size, report->item.size))
		return EAGAIN;
	report->stage = AT_HEADER;
	return 0;
}

int report_feed(struct report *report, const char *bytes, size_t size)
{
	struct input input = { bytes, size };
	int err = 0;

	while (!err && report->stage != AT_END)
		err = step(report, &input);
	return err;
}

void report_free(struct report *report)
{
	free(report->transports);
	free(report->ends);
	report->transports = NULL;
	report->ends = NULL;
	report->transport_count = report->end_count = 0;
}
