/* SPDX-License-Identifier: MIT */
/*
 * Each provider listens through a link of its own, whose requests all go to the one listener. The
 * listener's own link has no provider's part. It shows the address, the provider and the domain of
 * the first link that listens.
 */
#include <stdlib.h>
#include <string.h>

#include "attempts.h"
#include "binding.h"
#include "lineup.h"
#include "setup.h"

/* The number that one provider has chosen for port 0 may be taken in another's space of ports. */
#define PORT_TRIES 8

struct bound_link {
	struct link link; /* it listens if it has a priv */
	struct conn *conn;
	struct candidate *candidate;
};

/* The links are in the order of conn.lineup. */
struct binding {
	struct bound_link at[PROVIDER_COUNT];
};

#define for_each_link(bound, conn)                                                                \
	for ((bound) = (conn)->binding->at; (bound) < (conn)->binding->at + (conn)->lineup.count; \
	     (bound)++)

static struct bound_link *bound_of(struct link *link)
{
	return container_of(link, struct bound_link, link);
}

static struct bound_link *first_listening(struct conn *conn)
{
	struct bound_link *bound;

	for_each_link(bound, conn)
		if (bound->link.priv)
			return bound;
	return NULL;
}

static void release(struct bound_link *bound)
{
	if (bound->link.priv)
		bound->link.provider->ops.release(&bound->link);
	bound->link.priv = NULL;
}

void binding_close(struct conn *conn)
{
	struct bound_link *bound;

	for_each_link(bound, conn)
		release(bound);
}

static struct link *on_connect_request(struct link *link, const void *data, size_t size)
{
	return bound_of(link)->conn->link.events->connect_request(link, data, size);
}

static void on_expose(struct link *link, struct rdma_cm_id *cm_id, struct ibv_qp *qp)
{
	link_expose(&bound_of(link)->conn->link, cm_id, qp);
}

/* The listener keeps its address and its domain, which the application may be using. */
static void on_abort_and_release(struct link *link, int err)
{
	struct bound_link *bound = bound_of(link), *other;
	struct conn *conn = bound->conn;

	lineup_select(conn, bound->candidate);
	conn->link.failed_step = link->failed_step;
	release(bound);
	other = first_listening(conn);
	if (!other) {
		link_abort_and_release(&conn->link, err);
		return;
	}
	lineup_note_failure(conn, err);
	link_log(link, MSK_DEBUG_EVENT, "no longer listening with %s: %s", link->provider->ops.name,
		 lineup_cause(bound->candidate));
	lineup_select(conn, other->candidate);
}

static const struct link_events events = {
	.connect_request = on_connect_request,
	.expose = on_expose,
	.abort_and_release = on_abort_and_release,
};

int binding_init(struct conn *conn)
{
	conn->binding = aligned_alloc(CACHE_LINE, sizeof(*conn->binding));
	if (!conn->binding)
		return ENOMEM;
	memset(conn->binding, 0, sizeof(*conn->binding));
	for (int i = 0; i < PROVIDER_COUNT; i++) {
		struct bound_link *bound = &conn->binding->at[i];

		link_init(&bound->link, &conn->pub, &events);
		bound->conn = conn;
		bound->candidate = &conn->lineup.at[i];
	}
	return 0;
}

/* A link that comes after the @leader takes its port, and begins with its address. */
static int listen_on_first_usable(struct bound_link *bound, const struct link *leader)
{
	struct attempts *attempts = bound->conn->attempts;
	struct link *link = &bound->link;
	int err;

	if (leader)
		attempts_prefer(attempts, &leader->src);
	/* A port that is taken ends the search, or two servers could share a name unawares. */
	do {
		link->failed_step = NULL;
		link->lacks_tcp_port = false;
		link->device = NULL;
		link->src = attempts->current->addr;
		if (leader)
			address_set_port(&link->src, address_port(&leader->src));
		err = link->provider->ops.listen(link);
		if (!err)
			return 0;
		release(bound);
		attempts_note(attempts, err, link->failed_step);
	} while (address_unusable(err) && attempts_next(attempts));
	return link_blame(&bound->conn->link, link->failed_step, err);
}

static int open_link(struct bound_link *bound)
{
	struct conn *conn = bound->conn;
	struct bound_link *leader = first_listening(conn);
	int err;

	lineup_select(conn, bound->candidate);
	bound->link.provider = bound->candidate->provider;
	bound->link.options = conn->link.options;
	bound->candidate->err = 0;
	err = listen_on_first_usable(bound, leader ? &leader->link : NULL);
	if (err)
		lineup_note_failure(conn, err);
	return err;
}

/*
 * On a wildcard, siw takes the TCP port of every address and then refuses the clients of all but
 * its own, loopback included. tcp would serve those, and iWARP clients too. So if every device is
 * of iWARP, tcp has the first pick. If not, that would cost the other devices their clients.
 */
static bool gives_way_to_tcp(const struct conn *conn)
{
	const struct provider *first = conn->lineup.at->provider;

	return conn->lineup.count > 1 && first && address_is_wildcard(&conn->attempts->at->addr) &&
	       first->ops.tcp_overlap(NULL) == OVERLAP_ALL;
}

/* Returns true if a link has found the port taken that an earlier one has got. */
static bool open_links(struct conn *conn)
{
	struct lineup *lineup = &conn->lineup;
	int skipped = gives_way_to_tcp(conn);
	bool clash = false;

	for (int i = 0; i < lineup->count; i++) {
		struct bound_link *bound = &conn->binding->at[(i + skipped) % lineup->count];
		int err;

		if (!bound->candidate->provider)
			continue;
		err = open_link(bound);
		clash |= err == EADDRINUSE && first_listening(conn);
		/* "auto" opens a TCP port only for a loopback address that verbs cannot serve. */
		if (lineup->for_loopback && !address_unusable(err))
			lineup->count = i + 1;
	}
	return clash;
}

/* Show the first link in the listener's own. One whose device cannot be opened is given up. */
static int choose_leader(struct conn *conn)
{
	struct bound_link *bound;

	while ((bound = first_listening(conn))) {
		int err;

		lineup_select(conn, bound->candidate);
		conn->link.src = bound->link.src;
		conn->link.device = bound->link.device;
		err = conn->link.device ? setup_attach_pd(conn) : 0;
		if (!err)
			return 0;
		release(bound);
		lineup_note_failure(conn, err);
	}
	return conn->lineup.current->err;
}

/* Return why @failed does not listen, though @leader does. */
static const char *excuse(const struct bound_link *failed, const struct link *leader)
{
	if (failed->candidate->err != EADDRINUSE)
		return lineup_cause(failed->candidate);
	if (failed->link.lacks_tcp_port)
		return "an iWARP device would need the TCP port too; tcp serves iWARP clients instead";
	if (leader->provider->ops.tcp_overlap(leader->device) != OVERLAP_NONE)
		return "an iWARP device has the TCP port, and serves the tcp clients of its addresses";
	return lineup_cause(failed->candidate);
}

static void log_links(struct conn *conn)
{
	char text[ADDRESS_TEXT_SIZE];
	struct bound_link *bound;

	for_each_link(bound, conn) {
		const char *name = msk_provider_name(bound->candidate->id);

		if (!bound->link.priv)
			link_log(&conn->link, MSK_DEBUG_EVENT, "not listening with %s: %s", name,
				 excuse(bound, &first_listening(conn)->link));
		else if (conn->lineup.count > 1)
			link_log(&conn->link, MSK_DEBUG_EVENT, "listening on %s with %s",
				 address_text(&bound->link.src, text), name);
		else
			link_log(&conn->link, MSK_DEBUG_EVENT, "listening on %s",
				 address_text(&bound->link.src, text));
	}
}

int binding_open(struct conn *conn)
{
	int tries = address_port(&conn->attempts->at->addr) ? 1 : PORT_TRIES, err;

	while (open_links(conn) && --tries)
		binding_close(conn);
	err = choose_leader(conn);
	if (!err)
		log_links(conn);
	return err;
}
