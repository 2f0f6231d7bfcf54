/* SPDX-License-Identifier: MIT */
/* The table of flows: a hash table to find them, and LRU lists to bound their number. */
#include "flow.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#define MAX_FLOWS_PER_RANK 8192
#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

void flows_init(struct flow_table *table)
{
	/* The seed is random, or a crafted file could put all its flows in one bucket. */
	if (getrandom(&table->seed, sizeof(table->seed), GRND_NONBLOCK) < 0)
		table->seed = (uintptr_t)table;
	for (enum rank rank = 0; rank < RANKS; rank++)
		list_init(&table->ranks[rank]);
}

static struct alias **bucket_of(struct flow_table *table, const struct key *key)
{
	uint64_t words[sizeof(*key) / sizeof(uint64_t)], hash = table->seed;

	memcpy(words, key, sizeof(words));
	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		hash = (hash ^ words[i]) * HASH_MULTIPLIER;
		hash ^= hash >> 32;
	}
	return &table->buckets[(hash * HASH_MULTIPLIER >> 32) % FLOW_BUCKETS];
}

struct key key_forward(const struct packet *p, enum key_type type, uint32_t id)
{
	return (struct key){ p->from, p->to, type, id };
}

struct key key_reverse(const struct packet *p, enum key_type type, uint32_t id)
{
	return (struct key){ p->to, p->from, type, id };
}

struct flow *flow_find(struct flow_table *table, struct key key, int *alias)
{
	for (struct alias *a = *bucket_of(table, &key); a; a = a->next) {
		if (!memcmp(&a->key, &key, sizeof(key))) {
			*alias = a - a->flow->aliases;
			return a->flow;
		}
	}
	return NULL;
}

void flow_clear_key(struct flow *flow, int alias)
{
	struct alias *a = &flow->aliases[alias];

	if (!a->link)
		return;
	*a->link = a->next;
	if (a->next)
		a->next->link = a->link;
	a->link = NULL;
}

void flow_set_key(struct flow_table *table, struct flow *flow, int alias, struct key key)
{
	struct alias *a = &flow->aliases[alias], **bucket = bucket_of(table, &key);
	int taken;
	struct flow *owner = flow_find(table, key, &taken);

	if (owner)
		flow_clear_key(owner, taken);
	flow_clear_key(flow, alias);
	*a = (struct alias){ key, *bucket, bucket, flow };
	if (a->next)
		a->next->link = &a->next;
	*bucket = a;
}

static void lru_add(struct flow_table *table, struct flow *flow, enum rank rank)
{
	flow->rank = rank;
	list_append(&table->ranks[rank], &flow->by_use);
	table->counts[rank]++;
}

static void lru_remove(struct flow_table *table, struct flow *flow)
{
	list_remove(&flow->by_use);
	table->counts[flow->rank]--;
}

void flow_touch(struct flow_table *table, struct flow *flow, enum rank rank)
{
	lru_remove(table, flow);
	lru_add(table, flow, rank);
}

struct flow *flow_create(struct flow_table *table, const struct packet *p, enum kind kind)
{
	struct flow *flow = calloc(1, sizeof(*flow));

	if (!flow)
		return NULL;
	flow->kind = kind;
	flow->client = -1;
	flow->ends[0].address = p->from;
	flow->ends[1].address = p->to;
	lru_add(table, flow, RANK_IDLE);
	return flow;
}

struct flow *flow_by_ports(struct flow_table *table, const struct packet *p, int *end)
{
	enum key_type type = p->mooshika ? KEY_MOOSHIKA : KEY_TCP;
	struct key key = key_forward(p, type, (uint32_t)p->from_port << 16 | p->to_port);
	struct flow *flow = flow_find(table, key, end);

	if (flow)
		return flow;
	flow = flow_create(table, p, p->mooshika ? KIND_MOOSHIKA : KIND_UNDECIDED);
	if (!flow)
		return NULL;
	flow->ends[0].port = p->from_port;
	flow->ends[1].port = p->to_port;
	flow_set_key(table, flow, 1,
		     key_reverse(p, type, (uint32_t)p->to_port << 16 | p->from_port));
	flow_set_key(table, flow, 0, key);
	*end = 0;
	return flow;
}

void flow_destroy(struct flow_table *table, struct flow *flow)
{
	for (int alias = 0; alias < ALIASES; alias++)
		flow_clear_key(flow, alias);
	lru_remove(table, flow);
	free(flow->ends[0].private_data);
	free(flow->ends[1].private_data);
	free(flow);
}

struct flow *flows_next_to_evict(struct flow_table *table, bool all)
{
	for (enum rank rank = 0; rank < RANKS; rank++)
		if (table->counts[rank] > (all ? 0 : MAX_FLOWS_PER_RANK))
			return list_first(&table->ranks[rank], struct flow, by_use);
	return NULL;
}
