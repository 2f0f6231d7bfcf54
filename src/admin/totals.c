/* SPDX-License-Identifier: MIT */
/* msk_get_totals(). */
#include <string.h>

#include "base/error.h"
#include "core/twin.h"
#include "roster.h"

struct summing {
	struct walk walk;
	const struct entry *listener; /* whose children count; or NULL if all connections do */
	struct msk_totals sum;
};

static void add_traffic(struct walk *walk, struct entry *entry, const struct msk_totals *traffic)
{
	struct summing *summing = container_of(walk, struct summing, walk);

	if (!summing->listener || entry->listener == summing->listener)
		totals_add(&summing->sum, traffic);
}

static void add_connection_drops_lock(struct walk *walk, struct entry *entry)
{
	struct msk_totals traffic;

	if (entry_is_listener(entry))
		return;
	roster_unlock();
	traffic = entry_traffic(entry);
	roster_lock();
	add_traffic(walk, entry, &traffic);
}

/* @entry is NULL for the process. */
static struct msk_totals sum_up(struct entry *entry)
{
	bool is_one = entry && !entry_is_listener(entry);
	struct summing summing = { .walk = { .visit = add_connection_drops_lock,
					     .missed = add_traffic },
				   .listener = is_one ? NULL : entry };
	const struct roster *roster = roster_lock();

	summing.sum = entry ? entry->past : roster->past;
	if (!is_one)
		roster_walk_drops_lock(&summing.walk);
	else if (entry->joined_at)
		add_connection_drops_lock(&summing.walk, entry);
	if (!entry)
		summing.sum.registered_bytes = registration_bytes();
	else if (entry->pd)
		summing.sum.registered_bytes = entry->pd->registered_bytes;
	roster_unlock();
	return summing.sum;
}

PUBLIC int msk_get_totals(msk_trans_t *trans, struct msk_totals *totals, size_t size)
{
	struct msk_totals now;

	if (!totals)
		return error_set(trans, EINVAL, "cannot get the totals: their place is NULL");
	now = sum_up(trans ? entry_of(conn_of(trans)) : NULL);
	memset(totals, 0, size);
	memcpy(totals, &now, min(size, sizeof(now)));
	return 0;
}
