/* SPDX-License-Identifier: MIT */
#include <string.h>

#include "roster.h"

/* Only the loop's lock is used. Unlike a bare one, it lets a walk give way to other threads. */
static struct loop guard;
static struct cond visit_ended;
static struct roster roster;
static struct list walks;
static uint64_t last_order;
static uint64_t inherited_order; /* entries up to this one have joined before a fork */

static void reset(void)
{
	guard = (struct loop){ 0 };
	visit_ended = (struct cond){ 0 };
	memset(&roster, 0, sizeof(roster));
	list_init(&roster.listeners);
	list_init(&roster.connections);
	list_init(&walks);
	inherited_order = last_order;
}

/* Another object's constructor may use the library, if both are in one static program. */
static __attribute__((constructor(101))) void roster_init(void)
{
	reset();
	pthread_atfork(NULL, NULL, reset);
}

struct roster *roster_lock(void)
{
	loop_lock(&guard);
	return &roster;
}

void roster_unlock(void)
{
	loop_unlock(&guard);
}

void roster_wait(struct cond *cond)
{
	cond_wait(cond, &guard.lock, NULL);
}

bool roster_has(const struct entry *entry)
{
	assert_held(&guard.lock);
	return entry->order > inherited_order;
}

static uint64_t note_time(void)
{
	uint64_t now = now_ns();

	roster.began_at = roster.began_at ?: now;
	return now;
}

void roster_join(struct entry *entry)
{
	if (roster_has(entry))
		return;
	entry->order = ++last_order;
	roster.providers |= entry->providers;
	entry->joined_at = note_time();
	list_append(entry_is_listener(entry) ? &roster.listeners : &roster.connections,
		    &entry->node);
	roster.count++;
}

static struct entry *entry_at(struct list *node)
{
	return container_of(node, struct entry, node);
}

/* Return the connection that @walk is to visit next, or NULL. */
static struct entry *next_of(const struct walk *walk)
{
	if (walk->next == &roster.connections || entry_at(walk->next)->order > walk->last_order)
		return NULL;
	return entry_at(walk->next);
}

static void remove_from_walks(struct entry *entry, const struct msk_totals *traffic)
{
	struct walk *walk;

	list_for_each(walk, &walks, node) {
		const struct entry *next = next_of(walk);

		if (walk->missed && next && entry->order >= next->order &&
		    entry->order <= walk->last_order)
			walk->missed(walk, entry, traffic);
		if (walk->next == &entry->node)
			walk->next = entry->node.next;
	}
}

void roster_leave_drops_lock(struct entry *entry, const struct msk_totals *traffic)
{
	if (!roster_has(entry))
		return;
	while (entry->visitors)
		roster_wait(&visit_ended);
	if (!entry_is_listener(entry))
		remove_from_walks(entry, traffic);
	totals_add(&roster.past, traffic);
	if (entry->listener)
		totals_add(&entry->listener->past, traffic);
	list_remove(&entry->node);
	entry->order = 0;
	roster.count--;
}

void roster_count(struct entry *entry, const struct msk_totals *counts)
{
	assert_held(&guard.lock);
	/* A client may have changed its provider since it joined. */
	roster.providers |= entry->established ? entry->providers : 0;
	totals_add(&entry->past, counts);
	if (entry->listener)
		totals_add(&entry->listener->past, counts);
	totals_add(&roster.past, counts);
}

void roster_note_end(const struct entry *entry, int reason, const char *sentence)
{
	struct roster_end *end = &roster.ends[roster.end_count++ % ROSTER_ENDS];

	assert_held(&guard.lock);
	end->at = note_time();
	end->wire = (struct admin_end){
		.serial = entry->serial,
		.lasted_ms = entry->joined_at ? (end->at - entry->joined_at) / MSEC : 0,
		.local = entry->local,
		.peer = entry->peer,
		.role = entry_role(entry),
		.path = entry->established ? entry->conn->link.path : MSK_PATH_NONE,
		.err = reason,
	};
	snprintf(end->wire.sentence, sizeof(end->wire.sentence), "%s", sentence);
}

/* A worker needs the lock to end a connection, and must not wait for thousands of visits. */
void roster_walk_drops_lock(struct walk *walk)
{
	struct entry *entry;

	assert_held(&guard.lock);
	list_for_each(entry, &roster.listeners, node)
		walk->visit(walk, entry);
	walk->next = roster.connections.next;
	walk->last_order = last_order;
	list_append(&walks, &walk->node);
	while ((entry = next_of(walk))) {
		walk->next = entry->node.next;
		entry->visitors++;
		walk->visit(walk, entry);
		if (!--entry->visitors)
			cond_broadcast(&visit_ended);
		loop_unlock(&guard);
		loop_lock_last(&guard);
	}
	list_remove(&walk->node);
}
