/* SPDX-License-Identifier: MIT */
/*
 * The life of a TCP connection: its handshake, with what rmitm and rdump add to that, and its
 * reset.
 */
#include "tcp.h"
#include "stream.h"

#include <errno.h>
#include <netinet/tcp.h>

static struct stream *find_stream(struct tracker *t, const struct packet *p, int *end)
{
	struct flow *flow = flow_by_ports(t, &stream_ops, p, end);

	if (flow && !stream_of(flow)->framer.opening.next)
		framer_init(&stream_of(flow)->framer);
	return flow ? stream_of(flow) : NULL;
}

static bool has_magic(const struct packet *p, const char *magic)
{
	return p->trailer.stored >= sizeof(struct capture_trailer) &&
	       !memcmp(p->trailer.data, magic, strlen(magic));
}

static const struct capture_trailer *trailer_of(const struct packet *p)
{
	if (!has_magic(p, TRAILER_MAGIC) && !has_magic(p, TRAILER_MAGIC_IWARP))
		return NULL;
	return (const struct capture_trailer *)p->trailer.data;
}

static enum kind kind_of_trailer(const struct packet *p)
{
	return has_magic(p, TRAILER_MAGIC) ? KIND_RMITM : KIND_IWARP;
}

static bool is_continued(const struct packet *p)
{
	const struct capture_trailer *trailer = trailer_of(p);

	return trailer && trailer->flags & TRAILER_CONTINUED;
}

static void read_trailer(struct stream *s, int end, const struct packet *p)
{
	const struct capture_trailer *trailer = trailer_of(p);
	struct span rest = p->trailer;

	if (!trailer)
		return;
	if (trailer->version != TRAILER_VERSION) {
		s->flow.tracker->error = tool_error(
			EINVAL,
			"the file has version %u of rmitm's layout, and only version %u is known",
			trailer->version, TRAILER_VERSION);
		return;
	}
	if (s->flow.kind == KIND_UNDECIDED && !s->framer.opening_size)
		s->flow.kind = kind_of_trailer(p);
	s->flow.recorded = true;
	if (is_continued(p))
		conversation_note(&s->flow, NOTE_MID_STREAM);
	span_take(&rest, sizeof(*trailer));
	add_private_data(&s->flow, end, span_take(&rest, get_be16(trailer->size)));
}

/* Every file of rmitm's begins with a SYN, and each SYN's number follows from the one before. */
static void watch_rotation(struct rotation *rotation, const struct packet *p)
{
	if (rotation->file && rotation->file != p->file && p->seq != rotation->seq + SEQ_STEP)
		rotation->lost_files++;
	rotation->file = p->file;
	rotation->seq = p->seq;
}

/*
 * After a rotation, rmitm goes on with a new handshake, in which both sides have the same number.
 */
static void resume(struct stream *s, const struct rotation *rotation, const struct packet *p)
{
	stream_check_gaps(s);
	if (s->lost_files != rotation->lost_files)
		conversation_flaw(&s->flow, "a hole: a file of the rotated set is missing");
	if (s->framer.ends[0].message.open || s->framer.ends[1].message.open)
		conversation_flaw(&s->flow, "a hole: a file of the set ends inside a message");
	if (s->flow.kind == KIND_IWARP)
		iwarp_resume(&s->flow, &s->framer.iwarp);
	stream_start_at_syn(s, 0, p->seq + 1);
	stream_start_at_syn(s, 1, p->seq + 1);
}

static void synchronise(struct stream *s, int end, const struct packet *p)
{
	bool answer = p->flags & TH_ACK;

	if (s->ends[end].started)
		return;
	stream_start_at_syn(s, end, p->seq + 1);
	if (answer && !s->ends[!end].started)
		stream_start_at_syn(s, !end, p->ack);
	if (s->flow.client < 0)
		s->flow.client = answer ? !end : end;
	read_trailer(s, end, p);
}

/* Return whether @p belongs to a later connection between the same ports. */
static bool is_new_connection(const struct stream *s, int end, const struct packet *p)
{
	const struct stream_end *e = &s->ends[end];

	if (!(p->flags & TH_SYN))
		return s->flow.closed && e->started && p->payload.size && !(p->flags & TH_RST) &&
		       p->seq - e->next + PLAUSIBLE_WINDOW > 2 * PLAUSIBLE_WINDOW;
	if (!e->started)
		return s->flow.closed ||
		       (e->reorder && e->reorder->piece.seq - p->seq > PLAUSIBLE_WINDOW);
	return s->flow.closed || e->first != p->seq + 1;
}

static void reset(struct stream *s, int end)
{
	if (s->flow.client == !end && !s->ends[end].started && !s->flow.held_bytes)
		conversation_refused(&s->flow);
	s->flow.closed = true;
}

static struct stream *stream_for(struct tracker *t, struct rotation *rotation,
				 const struct packet *p, int *end)
{
	bool calls = (p->flags & (TH_SYN | TH_ACK)) == TH_SYN;
	struct stream *s = find_stream(t, p, end);

	if (calls && trailer_of(p))
		watch_rotation(rotation, p);
	if (s && is_new_connection(s, *end, p)) {
		if (calls && is_continued(p) && s->flow.kind == kind_of_trailer(p) &&
		    s->flow.recorded && !s->flow.closed) {
			resume(s, rotation, p);
		} else {
			flow_retire(&s->flow);
			s = find_stream(t, p, end);
		}
	}
	if (s && calls)
		s->lost_files = rotation->lost_files;
	return s;
}

void tcp_input(struct tracker *t, struct rotation *rotation, const struct packet *p)
{
	bool syn = p->flags & TH_SYN;
	int end;
	struct stream *s = stream_for(t, rotation, p, &end);

	if (!s)
		return;
	s->flow.records += p->records;
	if (p->flags & TH_RST) {
		reset(s, end);
	} else {
		if (syn)
			synchronise(s, end, p);
		stream_add(s, &(struct piece){ p->payload, end, p->seq + syn, p->ack, p->flags,
					       p->records, p->number, p->time });
	}
	flow_touch(&s->flow);
}

void tcp_empty_message(struct tracker *t, const struct packet *p)
{
	struct key key = key_forward(p, KEY_TCP, id_of_ports(p->from_port, p->to_port));
	int end;
	struct flow *flow = flow_find(t, key, &end);
	struct assembly *message = flow ? &stream_of(flow)->framer.ends[end].message : NULL;

	if (!flow || flow->kind != KIND_RMITM || flow->closed || message->open) {
		t->census.skipped[SKIP_UDP] += p->records;
		return;
	}
	/*
	 * A datagram has no sequence number, so it cannot be queued. rmitm writes nothing out of
	 * order, so any segment that is still queued means a hole.
	 */
	if (flow->held_bytes)
		conversation_flaw(flow, "a hole: segments are missing before an empty message");
	assembly_begin(flow, message, end, EVENT_SEND);
	assembly_finish(flow, message, p->time);
	flow_touch(flow);
}
