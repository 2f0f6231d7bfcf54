/* SPDX-License-Identifier: MIT */
/*
 * There are few privileged ports, and the kernel does not choose among them: each must be tried. So
 * the process remembers which ones it uses towards which destinations, and which it has found
 * taken. That only decides the order of the tries; the kernel has the last word.
 */
#include <string.h>

#include "link.h"

#define HIGHEST_PORT 1023
#define PORT_COUNT 511 /* which is 7 times 73 */

enum prospect {
	PROBABLY_FREE,
	OURS_ELSEWHERE, /* sharing comes second, since not every device may allow it */
	FOUND_TAKEN,
	OURS_ALREADY, /* towards the same destination, though that connection may have ended */
	PROSPECT_COUNT
};

DEFINE_GLOBAL_LOCK(ports_lock)
static struct {
	struct privport *users;
	bool found_taken;
} ports[PORT_COUNT];
/* Ports take turns, so that a connection's last segments are long gone when its port is reused. */
static unsigned int next_slot;

struct search {
	unsigned int start, stride, step;
	unsigned int allowed; /* the slots from this one on are for ports that may not be bound */
	bool tried[PORT_COUNT];
};

static unsigned int slot_of(uint16_t port)
{
	return HIGHEST_PORT - ntohs(port);
}

static bool taken_by_other(unsigned int slot, const struct link *link)
{
	assert_held(&ports_lock);
	for (const struct privport *user = ports[slot].users; user; user = user->next)
		if (user != &link->privport &&
		    !memcmp(&user->dst, &link->dst, address_size(&link->dst)))
			return true;
	return false;
}

static enum prospect prospect_of(unsigned int slot, const struct link *link)
{
	if (taken_by_other(slot, link))
		return OURS_ALREADY;
	if (ports[slot].found_taken)
		return FOUND_TAKEN;
	return ports[slot].users ? OURS_ELSEWHERE : PROBABLY_FREE;
}

void privport_forget(struct link *link)
{
	struct privport *note = &link->privport, **place;

	if (!note->port)
		return;
	lock(&ports_lock);
	for (place = &ports[slot_of(note->port)].users; *place != note; place = &(*place)->next)
		;
	*place = note->next;
	note->port = 0;
	unlock(&ports_lock);
}

/* Other processes tend to have runs of ports, so the search leaps, each time by another stride. */
static void search_begin(struct search *search)
{
	*search = (struct search){ .stride = now_ns() % PORT_COUNT, .allowed = PORT_COUNT };
	while (search->stride % 7 == 0 || search->stride % 73 == 0)
		search->stride++;
	lock(&ports_lock);
	search->start = next_slot;
	unlock(&ports_lock);
}

/* Go round the ports once for each prospect. The choice is noted at once, for other threads. */
static bool search_next(struct search *search, struct link *link)
{
	struct privport *note = &link->privport;

	lock(&ports_lock);
	for (; !note->port && search->step < PROSPECT_COUNT * PORT_COUNT; search->step++) {
		unsigned int slot = (search->start + search->step * search->stride) % PORT_COUNT;

		if (search->tried[slot] || slot >= search->allowed ||
		    prospect_of(slot, link) > search->step / PORT_COUNT)
			continue;
		search->tried[slot] = true;
		*note = (struct privport){ htons((uint16_t)(HIGHEST_PORT - slot)),
					   ports[slot].users, link->dst.sa_int6 };
		ports[slot].users = note;
	}
	unlock(&ports_lock);
	return note->port;
}

static void note_outcome(unsigned int slot, bool taken)
{
	lock(&ports_lock);
	ports[slot].found_taken = taken;
	if (!taken)
		next_slot = (slot + 1) % PORT_COUNT;
	unlock(&ports_lock);
}

bool privport_keep(struct link *link)
{
	bool unique;

	if (!link->privport.port)
		return true;
	lock(&ports_lock);
	link->privport.dst = link->dst.sa_int6;
	unique = !taken_by_other(slot_of(link->privport.port), link);
	unlock(&ports_lock);
	return unique;
}

int privport_find(struct link *link, int (*try_port)(struct link *link, uint16_t port))
{
	struct search search;

	search_begin(&search);
	if (!privport_keep(link))
		privport_forget(link);
	while (link->privport.port || search_next(&search, link)) {
		unsigned int slot = slot_of(link->privport.port);
		int err = try_port(link, link->privport.port);
		bool taken = err == EADDRINUSE || err == EACCES;

		note_outcome(slot, taken);
		if (!taken)
			return err;
		privport_forget(link);
		/* A system may let anyone bind the higher ones. */
		if (err == EACCES)
			search.allowed = slot;
	}
	return link_blame(link, "binding a privileged port",
			  search.allowed < PORT_COUNT ? EACCES : EADDRINUSE);
}

bool privport_shared(const struct link *link)
{
	const struct privport *note = &link->privport;
	bool shared;

	if (!note->port)
		return false;
	lock(&ports_lock);
	shared = (note->next || ports[slot_of(note->port)].users != note) &&
		 !taken_by_other(slot_of(note->port), link);
	unlock(&ports_lock);
	return shared;
}
