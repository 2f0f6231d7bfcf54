/* SPDX-License-Identifier: MIT */
#include <stdlib.h>
#include <string.h>

#include "recording.h"
#include "roster.h"
#include "tap.h"

struct recording {
	struct list node;
	bool stopping;
	unsigned int offers; /* new connections that it is tapping just now */
	struct walk walk;
	struct admin_request request;
	struct journal journal;
};

/* The roster's lock guards these, and each one's first three members. */
static struct list recordings = { &recordings, &recordings };
static struct cond offer_ended;

static bool is_wanted(const struct recording *recording, const struct entry *entry)
{
	static const struct admin_address any;
	const struct admin_address *wanted = &recording->request.peer, *peer = &entry->peer;

	if (!entry->established || entry->ended || (wanted->port && wanted->port != peer->port))
		return false;
	return !memcmp(wanted->host, any.host, sizeof(any.host)) ||
	       !memcmp(wanted->host, peer->host, sizeof(peer->host));
}

static void attach_drops_lock(struct recording *recording, struct entry *entry, bool midway)
{
	if (recording->stopping || !is_wanted(recording, entry))
		return;
	roster_unlock();
	tap_attach(entry, &recording->journal, &recording->request, midway);
	roster_lock();
}

/* One that starts meanwhile may meet the connection here as well as in its walk. */
void recordings_offer_drops_lock(struct entry *entry)
{
	struct recording *recording;

	list_for_each(recording, &recordings, node) {
		recording->offers++;
		attach_drops_lock(recording, entry, false);
		if (!--recording->offers)
			cond_broadcast(&offer_ended);
	}
}

static void attach_midway_drops_lock(struct walk *walk, struct entry *entry)
{
	attach_drops_lock(container_of(walk, struct recording, walk), entry, true);
}

int recording_new(const struct admin_request *request, struct recording **out, int *ring)
{
	struct recording *recording = calloc(1, sizeof(*recording));
	int err = recording ? journal_open(&recording->journal, request->ring_size, ring) : ENOMEM;

	if (err) {
		free(recording);
		return err;
	}
	recording->request = *request;
	list_init(&recording->node);
	*out = recording;
	return 0;
}

int recording_start(struct recording *recording, int ring)
{
	int err = journal_fill(&recording->journal, ring);

	if (err)
		return err;
	recording->walk.visit = attach_midway_drops_lock;
	roster_lock();
	list_append(&recordings, &recording->node);
	roster_walk_drops_lock(&recording->walk);
	roster_unlock();
	return 0;
}

static void detach_drops_lock(struct walk *walk, struct entry *entry)
{
	if (!entry->established)
		return;
	roster_unlock();
	tap_detach(entry, &container_of(walk, struct recording, walk)->journal);
	roster_lock();
}

/*
 * Events are written under a link lock, so none is being written once every link has let go. One
 * that leaves before its visit has done that at its end.
 */
void recording_stop_and_free(struct recording *recording)
{
	recording->walk.visit = detach_drops_lock;
	roster_lock();
	recording->stopping = true;
	while (recording->offers)
		roster_wait(&offer_ended);
	list_remove(&recording->node);
	roster_walk_drops_lock(&recording->walk);
	roster_unlock();
	journal_close(&recording->journal);
	free(recording);
}

void recordings_forget(void)
{
	list_init(&recordings);
	offer_ended = (struct cond){ 0 };
}
