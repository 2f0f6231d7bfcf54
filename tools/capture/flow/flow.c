/* SPDX-License-Identifier: MIT */
/* The table of flows: a hash table to find them, and LRU lists to bound their number. */
#include "flow.h"
#include "common/message.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define MAX_FLOWS_PER_RANK 8192
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

void tracker_init(struct tracker *t, const struct reader_options *options)
{
	t->options = *options;
	t->options.stream = options->stream ?: 1;
	/* The seed is random, or a crafted file could put all its flows in one bucket. */
	if (getrandom(&t->seed, sizeof(t->seed), GRND_NONBLOCK) < 0)
		t->seed = (uintptr_t)t;
	for (enum rank rank = 0; rank < RANKS; rank++)
		list_init(&t->ranks[rank]);
	list_init(&t->waiting);
}

void tracker_out_of_memory(struct tracker *t)
{
	if (!t->error)
		t->error = tool_perror(ENOMEM, "cannot read the capture");
}

uint64_t key_hash(const struct tracker *t, const struct key *key)
{
	uint64_t words[sizeof(*key) / sizeof(uint64_t)], hash = t->seed;

	memcpy(words, key, sizeof(words));
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		hash = (hash ^ words[i]) * HASH_MULTIPLIER;
		hash ^= hash >> 32;
	}
	return hash * HASH_MULTIPLIER >> 32;
}

static struct alias **bucket_of(struct tracker *t, const struct key *key)
{
	return &t->buckets[key_hash(t, key) % FLOW_BUCKETS];
}

struct flow *flow_find(struct tracker *t, struct key key, int *alias)
{
	for (struct alias *a = *bucket_of(t, &key); a; a = a->next) {
		if (!memcmp(&a->key, &key, sizeof(key))) {
			*alias = a - a->flow->aliases;
			return a->flow;
		}
	}
	return NULL;
}

static void clear_key(struct flow *flow, int alias)
{
	struct alias *a = &flow->aliases[alias];

	if (!a->link)
		return;
	*a->link = a->next;
	if (a->next)
		a->next->link = a->link;
	a->link = NULL;
}

void flow_set_key(struct flow *flow, int alias, struct key key)
{
	struct alias *a = &flow->aliases[alias], **bucket = bucket_of(flow->tracker, &key);
	int taken;
	struct flow *owner = flow_find(flow->tracker, key, &taken);

	if (owner)
		clear_key(owner, taken);
	clear_key(flow, alias);
	*a = (struct alias){ key, *bucket, bucket, flow };
	if (a->next)
		a->next->link = &a->next;
	*bucket = a;
}

static enum rank rank_of(const struct flow *flow)
{
	if (flow->conversation && flow->conversation == flow->tracker->chosen)
		return RANK_CHOSEN;
	return flow->conversation && !flow->closed ? RANK_ACTIVE : RANK_IDLE;
}

static void lru_add(struct flow *flow)
{
	flow->rank = rank_of(flow);
	list_append(&flow->tracker->ranks[flow->rank], &flow->by_use);
	flow->tracker->counts[flow->rank]++;
}

static void lru_remove(struct flow *flow)
{
	list_remove(&flow->by_use);
	flow->tracker->counts[flow->rank]--;
}

void flow_touch(struct flow *flow)
{
	lru_remove(flow);
	lru_add(flow);
}

struct flow *flow_create(struct tracker *t, const struct flow_ops *ops, enum kind kind,
			 const struct packet *p)
{
	struct flow *flow = calloc(1, ops->size);

	if (!flow) {
		tracker_out_of_memory(t);
		return NULL;
	}
	flow->tracker = t;
	flow->ops = ops;
	flow->kind = kind;
	flow->client = -1;
	flow->why_silent = SKIP_NO_DATA;
	flow->ends[0].address = p->from;
	flow->ends[1].address = p->to;
	flow->ends[0].is_lid = flow->ends[1].is_lid = kind == KIND_INFINIBAND;
	lru_add(flow);
	return flow;
}

struct flow *flow_by_ports(struct tracker *t, const struct flow_ops *ops, const struct packet *p,
			   int *end)
{
	bool mooshika = p->transport == TRANSPORT_MOOSHIKA;
	enum key_type type = mooshika ? KEY_MOOSHIKA : KEY_TCP;
	struct key key = key_forward(p, type, id_of_ports(p->from_port, p->to_port));
	struct flow *flow = flow_find(t, key, end);

	if (flow)
		return flow;
	flow = flow_create(t, ops, mooshika ? KIND_MOOSHIKA : KIND_UNDECIDED, p);
	if (!flow)
		return NULL;
	flow->ends[0].port = p->from_port;
	flow->ends[1].port = p->to_port;
	flow_set_key(flow, 1, key_reverse(p, type, id_of_ports(p->to_port, p->from_port)));
	flow_set_key(flow, 0, key);
	*end = 0;
	return flow;
}

void flow_destroy(struct flow *flow)
{
	struct conversation *c = flow->conversation;

	flow->ops->discard(flow);
	if (!c)
		flow->tracker->census.skipped[flow->why_silent] += flow->records;
	else if (c != flow->tracker->chosen && c->number > CAPTURE_MAX_LISTED)
		free(c);
	for (int alias = 0; alias < ALIASES; alias++)
		clear_key(flow, alias);
	lru_remove(flow);
	free(flow->ends[0].private_data);
	free(flow->ends[1].private_data);
	free(flow);
}

void flow_retire(struct flow *flow)
{
	flow->ops->finish(flow);
	flow_destroy(flow);
}

struct flow *flows_next_to_evict(struct tracker *t, bool all)
{
	for (enum rank rank = 0; rank < RANKS; rank++)
		if (t->counts[rank] > (all ? 0 : MAX_FLOWS_PER_RANK))
			return list_first(&t->ranks[rank], struct flow, by_use);
	return NULL;
}
