/* SPDX-License-Identifier: MIT */
/* The reader's main loop: opening the file, dispatching its records, and retiring flows. */
#include "libpcap.h"
#include "reading.h"

#include <errno.h>
#include <inttypes.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/*
 * The most memory for the reorder queues of all flows together. For comparison, Linux lets one
 * receive window grow to 6 MiB by default.
 */
#define MAX_REORDER_BYTES (24 << 20)

void reader_out_of_memory(struct reader *r)
{
	if (!r->error)
		r->error = tool_perror(ENOMEM, "cannot read %s", r->name);
}

void reader_replace(struct reader *r, struct flow *flow)
{
	flow->ending = true;
	r->busy = flow;
	r->redispatch = true;
}

static void free_flow(struct reader *r, struct flow *flow)
{
	stream_discard(r, flow);
	conversation_put(r, flow);
	flow_destroy(&r->flows, flow);
}

static void check_end(struct reader *r, struct flow *flow)
{
	if (flow->kind == KIND_ROCE)
		roce_check_end(r, flow);
	else if (flow->kind != KIND_MOOSHIKA)
		stream_check_end(r, flow);
	if (!r->chosen || flow->conversation != r->chosen || is_flawed(flow) || r->cut)
		return;
	for (int end = 0; end < 2; end++)
		if (flow->ends[end].open || flow->ends[end].header_size)
			r->cut = end == flow->client ? "it ends inside a message of the client"
						     : "it ends inside a message of the server";
}

static enum rank rank_of(const struct reader *r, const struct flow *flow)
{
	if (flow->conversation && flow->conversation == r->chosen)
		return RANK_CHOSEN;
	return flow->conversation && !flow->closed ? RANK_ACTIVE : RANK_IDLE;
}

static void step(struct reader *r, struct flow *flow)
{
	if (stream_step(r, flow))
		return;
	r->busy = NULL;
	if (flow->ending) {
		check_end(r, flow);
		free_flow(r, flow);
	} else {
		flow_touch(&r->flows, flow, rank_of(r, flow));
	}
}

/*
 * The reorder queues are over their limit, and @flow has waited longest. If it only waits to learn
 * where its stream starts, start it. Otherwise report its gap as a hole. The flow then stays in the
 * table, so that its later packets are not mistaken for a new conversation.
 */
static void give_up_waiting(struct reader *r, struct flow *flow)
{
	r->busy = flow;
	if (stream_start(flow))
		return;
	stream_check_end(r, flow);
	conversation_flaw(r, flow, "a hole: too many segments wait for an earlier one");
	stream_discard(r, flow);
}

static void dispatch(struct reader *r)
{
	const struct packet *p = &r->packet;

	r->redispatch = false;
	if (p->mooshika)
		mooshika_input(r, p, r->fills_snapshot);
	else if (p->protocol == IPPROTO_TCP)
		stream_input(r, p);
	else if (!p->payload.size)
		stream_empty_message(r, p);
	else if (p->to_port == ROCE_PORT)
		roce_input(r, p);
}

/*
 * libpcap gives the same result for an I/O error, a file that is cut off and a bad record, so ask
 * the FILE which it was.
 */
static void read_failed(struct reader *r)
{
	FILE *file = pcap_file(r->pcap);

	if (ferror(file)) {
		r->error = tool_error(EIO, "cannot read %s: %s", r->name, pcap_geterr(r->pcap));
	} else if (feof(file)) {
		r->cut = "it ends inside a record";
		r->cut_in_record = true;
	} else {
		r->error = tool_error(EINVAL, "cannot read record %" PRIu64 " of %s: %s",
				      r->records + 1, r->name, pcap_geterr(r->pcap));
	}
}

static void read_record(struct reader *r)
{
	struct pcap_pkthdr *header;
	const uint8_t *data;
	int result = pcap_next_ex(r->pcap, &header, &data);

	if (result != 1) {
		r->ended = true;
		if (result != PCAP_ERROR_BREAK)
			read_failed(r);
		return;
	}
	r->records++;
	if (!packet_decode(&r->packet, r->link_type,
			   (struct span){ data, header->caplen, MAX(header->len, header->caplen) }))
		return;
	r->packet.time = (double)header->ts.tv_sec + (double)header->ts.tv_usec / 1e6;
	r->fills_snapshot = header->caplen == (uint32_t)pcap_snapshot(r->pcap);
	dispatch(r);
}

/* Take one step, which yields at most one message. Returns false when nothing is left to do. */
static bool advance(struct reader *r)
{
	if (r->busy)
		step(r, r->busy);
	else if (r->redispatch)
		dispatch(r);
	else if (r->reorder_bytes > MAX_REORDER_BYTES)
		give_up_waiting(r, list_first(&r->waiting, struct flow, by_wait));
	else if ((r->busy = flows_next_to_evict(&r->flows, r->ended)))
		r->busy->ending = true;
	else if (!r->ended)
		read_record(r);
	else
		return false;
	return true;
}

int reader_next(struct reader *r, struct capture_message *message)
{
	r->ready = (struct capture_message){ 0 };
	while (!r->error && !r->ready.conversation && advance(r))
		continue;
	*message = r->ready;
	return r->error;
}

const struct conversation *reader_conversation(const struct reader *r, unsigned int number)
{
	if (number == r->options.stream)
		return r->chosen;
	return number && number <= MIN(r->count, CAPTURE_MAX_LISTED) ? r->listed[number - 1] : NULL;
}

const char *reader_cut(const struct reader *r)
{
	return r->cut;
}

/*
 * The header is pushed back later, since a pipe cannot be rewound. glibc takes back any number of
 * bytes, but musl only those that came through the stream's buffer, which fread() would bypass.
 */
static size_t read_header(FILE *file, uint8_t *header, size_t room)
{
	size_t size = 0;
	int byte;

	while (size < room && (byte = getc(file)) != EOF)
		header[size++] = (uint8_t)byte;
	return size;
}

static int open_pcap(struct reader *r, FILE *file)
{
	char why[PCAP_ERRBUF_SIZE];
	uint8_t header[sizeof(struct pcap_file_header)];
	size_t size = read_header(file, header, sizeof(header));
	bool disguised = size == sizeof(header) && mooshika_allow_long_records(header);

	if (ferror(file))
		return tool_perror(errno ?: EIO, "cannot read %s", r->name);
	if (!size)
		return tool_error(EINVAL, "%s is empty", r->name);
	while (size)
		if (ungetc(header[--size], file) == EOF)
			return tool_perror(ENOMEM, "cannot read %s", r->name);
	r->pcap = pcap_fopen_offline(file, why);
	if (!r->pcap)
		return tool_error(EINVAL, "%s is not a capture: %s", r->name, why);
	r->link_type = disguised ? DLT_RAW : pcap_datalink(r->pcap);
	if (!packet_link_known(r->link_type))
		return tool_error(EINVAL, "%s has the unknown link type %d (%s)", r->name,
				  r->link_type,
				  pcap_datalink_val_to_name(r->link_type) ?: "no name");
	return 0;
}

/* Close @file unless it is stdin, as pcap_close() does. */
static void close_file(FILE *file)
{
	if (file != stdin)
		fclose(file);
}

int reader_open_stream(struct reader **reader, FILE *file, const char *name,
		       const struct reader_options *options)
{
	struct reader *r = calloc(1, sizeof(*r));
	int err;

	*reader = NULL;
	if (!r) {
		close_file(file);
		return tool_perror(ENOMEM, "cannot read %s", name);
	}
	r->name = name;
	r->options = *options;
	r->options.stream = options->stream ?: 1;
	flows_init(&r->flows);
	list_init(&r->waiting);
	err = check_libpcap() ?: open_pcap(r, file);
	if (!r->pcap)
		close_file(file);
	if (err)
		reader_close(r);
	else
		*reader = r;
	return err;
}

int reader_open(struct reader **reader, const char *path, const struct reader_options *options)
{
	FILE *file;

	if (!strcmp(path, "-"))
		return reader_open_stream(reader, stdin, "standard input", options);
	*reader = NULL;
	file = fopen(path, "re");
	if (!file)
		return tool_perror(errno, "cannot open %s", path);
	return reader_open_stream(reader, file, path, options);
}

void reader_close(struct reader *r)
{
	struct flow *flow;

	if (!r)
		return;
	while ((flow = flows_next_to_evict(&r->flows, true)))
		free_flow(r, flow);
	conversations_free(r);
	if (r->pcap)
		pcap_close(r->pcap);
	free(r);
}
