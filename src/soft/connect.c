/* SPDX-License-Identifier: MIT */
/*
 * A client's TCP connection, up to its MPA request. All of it runs under the CM lock.
 *
 * A port from bind() is lost to the whole host, while one from connect() can serve every other
 * destination too. So a client has no port until it connects, unless the application asks for it.
 */
#include "connect.h"
#include "soft.h"

static struct tcp_socket *socket_of(struct link *link)
{
	return &((struct soft_link *)link->priv)->socket;
}

/* Give the link a socket that has been neither bound nor connected, unless it has one. */
static int renew_socket(struct link *link)
{
	struct soft_link *sl = link->priv;
	int fd, err;

	if (sl && sl->socket.watch.fd >= 0 && sl->socket.call == CALL_UNUSED)
		return 0;
	if (sl)
		tcp_close(&sl->socket);
	err = tcp_open(&link->dst, &fd);
	if (err)
		return err;
	if (sl) {
		tcp_init(&sl->socket, fd);
		return 0;
	}
	sl = soft_link_new(fd);
	if (!sl)
		return ENOMEM;
	sl->link = link;
	link->priv = sl;
	return 0;
}

/* These three try one port, or with 0 leave the choice to the kernel. */
static int try_bind(struct link *link, uint16_t port)
{
	/* The program may since have given up the privilege that binding again would take. */
	if (socket_of(link)->call == CALL_TENTATIVE && port == address_port(&link->src))
		return 0;
	return renew_socket(link) ?: port ? tcp_bind(socket_of(link), &link->src, port, true) : 0;
}

static int try_call(struct link *link, uint16_t port)
{
	return try_bind(link, port) ?: tcp_connect(socket_of(link), &link->src, link);
}

/* Where the SYN cannot be held back, only a port of its own is sure to be free at finalizing. */
static int try_reserve(struct link *link, uint16_t port)
{
	struct tcp_socket *sock = socket_of(link);
	int err = try_bind(link, port);
	bool held;

	if (err)
		return err;
	held = tcp_hold_syn(sock);
	if (held)
		err = tcp_connect(sock, &link->src, link);
	else
		err = renew_socket(link) ?: tcp_bind(sock, &link->src, port, false);
	if (!err)
		sock->call = held ? CALL_HELD : CALL_BOUND;
	return err;
}

static int find_port(struct link *link, int (*try_port)(struct link *link, uint16_t port))
{
	int err = link->wants_privport ? privport_find(link, try_port) : try_port(link, 0);

	if (err) {
		address_set_port(&link->src, 0);
		socket_of(link)->call = CALL_TRIED;
	}
	return err;
}

int soft_reserve_port(struct link *link)
{
	return socket_of(link)->call < CALL_BOUND ? find_port(link, try_reserve) : 0;
}

static int keep_port(struct link *link, uint16_t port)
{
	struct tcp_socket *sock = socket_of(link);
	int err;

	address_set_port(&link->src, port);
	privport_keep(link);
	err = tcp_rebind(sock, &link->src);
	if (err)
		return link_blame_promise(link, err);
	sock->call = CALL_BOUND;
	return 0;
}

/*
 * A privileged port is made sure of now, since the program may give up its privilege before it
 * finalizes. Where the SYN cannot be held back, that takes a port which nothing else uses. If there
 * is none, a shared one will have to do, and may yet turn out to be in use towards this server.
 */
static int find_privileged_port(struct link *link)
{
	if (!soft_reserve_port(link))
		return 0;
	link->failed_step = NULL;
	return find_port(link, try_bind);
}

int soft_resolve(struct link *link)
{
	uint16_t promised = link->port_promised ? address_port(&link->src) : 0;
	sockaddr_union_t src;
	int err = tcp_route(link, &src) ?: renew_socket(link);

	if (err)
		return err;
	link->src = src;
	link->device = SOFT_DEVICE;
	if (promised)
		err = keep_port(link, promised);
	else if (link->port_promised)
		err = soft_reserve_port(link);
	else if (link->wants_privport)
		err = find_privileged_port(link);
	if (err || !link->wants_proof)
		return err ?: link_resolved(link);
	return scout_knock(link, &((struct soft_link *)link->priv)->handshake->scout);
}

static void connect_ready_may_release(struct watch *watch, uint32_t events)
{
	struct soft_link *sl = soft_link_of(watch);
	int err = tcp_connect_result(&sl->socket) ?: soft_send_request(sl);

	if (err) {
		link_abort_and_release(sl->link, err == ECONNRESET ? ECONNREFUSED : err);
		return;
	}
	sl->socket.call = CALL_ANSWERED;
	sl->link->reached = true;
}

static int call(struct link *link)
{
	struct tcp_socket *sock = socket_of(link);

	if (sock->call == CALL_HELD)
		return tcp_send_syn(sock);
	if (sock->call == CALL_BOUND)
		return tcp_connect(sock, &link->src, link);
	return find_port(link, try_call);
}

int soft_connect(struct link *link)
{
	struct tcp_socket *sock = socket_of(link);
	int err = call(link);

	if (err)
		return err;
	/* If the kernel gave away the server's port, nothing listens, and TCP has called itself. */
	if (address_equal(&link->src, &link->dst)) {
		tcp_reset(sock);
		return ECONNREFUSED;
	}
	return tcp_watch(sock, link->provider->cm, EPOLLOUT, connect_ready_may_release);
}

/* An open port says enough of a server that has no other address, so that is spared the scout. */
void soft_scout(struct link *link)
{
	struct soft_link *sl = link->priv;

	if (sl->socket.call == CALL_ANSWERED && link->several_addresses)
		scout_send(link, &sl->handshake->scout);
}

/* A program refuses with an MPA reply. A peer that hangs up without one has decided nothing. */
bool soft_retreat(struct link *link, bool silent)
{
	struct soft_link *sl = link->priv;
	struct handshake *handshake = sl->handshake;

	if (!handshake || handshake->frame.reply)
		return false;
	if (silent && sl->socket.call == CALL_ANSWERED && !scout_unanswered(handshake->scout))
		return false;
	scout_free(&handshake->scout);
	link_lock_poll(link);
	if (sl->socket.watch.fd >= 0)
		tcp_reset(&sl->socket);
	tcp_close(&sl->socket);
	sl->socket.call = CALL_TRIED;
	link_unlock_poll(link);
	handshake->size = 0;
	link->reached = false;
	return true;
}
