/* SPDX-License-Identifier: MIT */
#include "hooks.h"
#include "recording.h"
#include "roster.h"
#include "server.h"
#include "stats.h"
#include "tap.h"

static int on_opened(struct conn *conn)
{
	struct entry *entry = entry_of(conn);
	int err = conn->listener ? 0 : stats_open(conn, &entry->stats);

	if (err)
		return err;
	roster_lock();
	entry_update(entry);
	roster_join(entry);
	roster_unlock();
	return 0;
}

static void on_refused(struct conn *listener)
{
	roster_lock();
	roster_count(entry_of(listener), &(struct msk_totals){ .refused = 1 });
	roster_unlock();
}

static void on_established(struct conn *conn)
{
	struct entry *entry = entry_of(conn);

	roster_lock();
	if (!entry->established) {
		entry_update(entry);
		entry->established = true;
		roster_count(entry, &(struct msk_totals){ .established = 1 });
		if (roster_has(entry))
			recordings_offer_drops_lock(entry);
	}
	roster_unlock();
}

static void note_end(struct entry *entry, int reason, const char *sentence)
{
	const struct msk_totals counts = { .ended = entry->established,
					   .failed = !entry->established };

	if (!entry->established)
		entry_update(entry);
	entry->ended = true;
	if (!entry_is_listener(entry))
		roster_count(entry, &counts);
	roster_note_end(entry, reason, sentence);
}

static void on_ended(struct conn *conn)
{
	const char *sentence;
	int reason;

	conn_lock(conn);
	reason = conn_reason(conn, &sentence);
	conn_unlock(conn);
	/* A transport that is destroyed unused has no end to speak of. */
	if (conn->phase == PHASE_NEW && reason == ECANCELED)
		return;
	tap_end(entry_of(conn), reason == ECONNRESET);
	roster_lock();
	note_end(entry_of(conn), reason, sentence);
	roster_unlock();
}

static void on_released(struct conn *conn)
{
	struct entry *entry = entry_of(conn);
	const struct msk_totals traffic = entry_traffic(entry);

	stats_close(entry->stats);
	roster_lock();
	roster_leave_drops_lock(entry, &traffic);
	roster_unlock();
}

static void on_freed(struct conn *conn)
{
	entry_put(entry_of(conn));
}

const struct conn_hooks admin_hooks = {
	.check = stats_check_prefix,
	.made = entry_new,
	.starting = server_start_if_wanted,
	.opened = on_opened,
	.refused = on_refused,
	.established = on_established,
	.ended = on_ended,
	.released = on_released,
	.freed = on_freed,
};
