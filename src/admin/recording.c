/* SPDX-License-Identifier: MIT */
#include <stdlib.h>
#include <string.h>

#include "recording.h"
#include "roster.h"
#include "tap.h"

struct recording {
	struct list node;
	struct walk walk;
	struct admin_request request;
	struct journal journal;
};

/* The roster's lock guards it. */
static struct list recordings = { &recordings, &recordings };

static bool is_wanted(const struct recording *recording, const struct entry *entry)
{
	static const struct admin_address any;
	const struct admin_address *wanted = &recording->request.peer, *peer = &entry->peer;

	if (!entry->established || entry->ended || (wanted->port && wanted->port != peer->port))
		return false;
	return !memcmp(wanted->host, any.host, sizeof(any.host)) ||
	       !memcmp(wanted->host, peer->host, sizeof(peer->host));
}

void recordings_offer(struct entry *entry)
{
	struct recording *recording;

	list_for_each(recording, &recordings, node)
		if (is_wanted(recording, entry))
			tap_attach(entry, &recording->journal, &recording->request, false);
}

static void attach(struct walk *walk, struct entry *entry)
{
	struct recording *recording = container_of(walk, struct recording, walk);

	if (is_wanted(recording, entry))
		tap_attach(entry, &recording->journal, &recording->request, true);
}

int recording_start(const struct admin_request *request, struct recording **out, int *ring)
{
	struct recording *recording = calloc(1, sizeof(*recording));
	int err = recording ? journal_open(&recording->journal, request->ring_size, ring) : ENOMEM;

	if (err) {
		free(recording);
		return err;
	}
	recording->request = *request;
	recording->walk.visit = attach;
	roster_lock();
	list_append(&recordings, &recording->node);
	roster_walk_drops_lock(&recording->walk);
	roster_unlock();
	*out = recording;
	return 0;
}

static void detach(struct walk *walk, struct entry *entry)
{
	tap_detach(entry, &container_of(walk, struct recording, walk)->journal, ADMIN_MIDWAY);
}

/* Events are written under a link lock, so none is being written once every link has let go. */
void recording_stop_and_free(struct recording *recording)
{
	recording->walk.visit = detach;
	roster_lock();
	list_remove(&recording->node);
	roster_walk_drops_lock(&recording->walk);
	roster_unlock();
	journal_close(&recording->journal);
	free(recording);
}

unsigned int recording_count(void)
{
	const struct recording *recording;
	unsigned int count = 0;

	roster_lock();
	list_for_each(recording, &recordings, node)
		count++;
	roster_unlock();
	return count;
}

void recordings_forget(void)
{
	list_init(&recordings);
}
