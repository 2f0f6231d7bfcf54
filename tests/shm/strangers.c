/* SPDX-License-Identifier: MIT */
/* Any local user can bind or write to a mailbox's name, and a server can send any file there. */
#include <fcntl.h>
#include <sys/mman.h>

#include "rogue.h"
#include "shm/memory.h"

/* A bare server that has read the request of the library's client. */
static struct raw *server_with_an_offer(void)
{
	struct raw *raw = raw_accept();

	assert_true(raw->peer.shortcut);
	return raw;
}

static struct ticket post_to_mailbox(struct ends ends, int fd)
{
	struct ticket ticket;

	assert_ok(mailbox_send(&ends.client, &ends.server, fd, &ticket));
	return ticket;
}

/* Reply with @ticket, and return the path that the client then takes, and announces. */
static enum msk_path grant(struct raw *raw, const struct ticket *ticket)
{
	raw_send_mpa(raw, &(struct mpa_frame){ .reply = true,
					       .shortcut = true,
					       .revision = 2,
					       .enhanced = true,
					       .peer_to_peer = true,
					       .rtr = RTR_WRITE,
					       .ticket = (const uint8_t *)ticket });
	assert_ok(job_result(raw->finalizing));
	assert_int_equal(raw_next(raw).offset != 0, path_of(raw->end) == MSK_PATH_SHM);
	return path_of(raw->end);
}

static int proper_memory(void)
{
	int fd;

	assert_ok(shared_create(&fd));
	return owned_descriptor(fd);
}

static int memory_with(off_t size, int seals)
{
	int fd = owned_descriptor(memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING));

	assert_ok(ftruncate(fd, size) || fcntl(fd, F_ADD_SEALS, seals));
	return fd;
}

static enum msk_path path_with(int fd)
{
	struct raw *raw = server_with_an_offer();
	struct ticket ticket = post_to_mailbox(ends_of(raw->fd, SIDE_SERVER), fd);

	return grant(raw, &ticket);
}

TEST(a_client_maps_no_file_that_could_raise_a_signal)
{
	const off_t size = sizeof(struct shared);

	assert_int_equal(path_with(memory_with(size, F_SEAL_SHRINK)), MSK_PATH_SHM);
	assert_int_equal(path_with(memory_with(size, F_SEAL_GROW)), MSK_PATH_SOCKET);
	assert_int_equal(path_with(memory_with(size / 2, F_SEAL_SHRINK)), MSK_PATH_SOCKET);
	assert_int_equal(path_with(memory_with(size, F_SEAL_SHRINK | F_SEAL_WRITE)),
			 MSK_PATH_SOCKET);
	assert_int_equal(path_with(owned_descriptor(open("/dev/zero", O_RDWR))), MSK_PATH_SOCKET);
}

static bool has_a_record(int fd)
{
	uint32_t header;

	assert_int_equal(pread(fd, &header, sizeof(header),
			       offsetof(struct shared, control[SIDE_CLIENT].first_block)),
			 sizeof(header));
	return header;
}

TEST(memory_from_a_stranger_is_passed_over)
{
	struct raw *raw = server_with_an_offer();
	struct ends ends = ends_of(raw->fd, SIDE_SERVER);
	int strangers = proper_memory(), servers = proper_memory();
	struct ticket ticket;

	post_to_mailbox(ends, strangers);
	ticket = post_to_mailbox(ends, servers);
	assert_int_equal(grant(raw, &ticket), MSK_PATH_SHM);
	assert_ok(msk_wait_send(raw->end->t, &ops_new(raw->end, 1, 8)->d));
	assert_true(has_a_record(servers));
	assert_false(has_a_record(strangers));
}

/* Whoever closes this socket last has to wait, until its peer *@listener is closed. */
static int lingering_socket(int *listener)
{
	sockaddr_union_t addr = { .sa_in = { .sin_family = AF_INET,
					     .sin_addr = { htonl(INADDR_LOOPBACK) } } };
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(addr.sa_in);
	void *bytes = scratch(MIB);

	*listener = owned_descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	assert_ok(bind(*listener, &addr.sa, size) || listen(*listener, 1) ||
		  getsockname(*listener, &addr.sa, &size) || connect(fd, &addr.sa, size));
	for (int i = 0; i < 100 && send(fd, bytes, MIB, MSG_DONTWAIT) > 0; i++)
		;
	assert_ok(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 60 },
			     sizeof(struct linger)));
	return fd;
}

TEST(a_descriptor_that_is_slow_to_close_holds_up_nothing)
{
	struct pair p = pair_begin(listen_with(NULL), NULL);
	int listener, fd = lingering_socket(&listener), threads = each_thread(NULL, NULL);

	post_to_mailbox(ends_of(socket_of(p.client), SIDE_CLIENT), fd);
	close(fd);
	assert_ok(msk_finalize_accept(p.server->t));
	eventually(p.connecting->done);
	assert_works(p.client, p.server);
	assert_int_equal(path_of(p.client), MSK_PATH_SOCKET);
	shutdown(listener, SHUT_RDWR);
	eventually(each_thread(NULL, NULL) == threads);
}

/* Behind a proxy, the server writes to a name that a stranger may hold, who could pass it all on.
 */
TEST(memory_that_was_sent_to_another_name_is_not_taken)
{
	struct raw *raw = server_with_an_offer();
	struct ends ends = ends_of(raw->fd, SIDE_SERVER), proxied = ends;
	struct ticket passed_on = post_to_mailbox(ends, proper_memory()), ticket;
	int box;

	proxied.client.sa_in.sin_port ^= 1;
	assert_ok(mailbox_open(&proxied.client, &proxied.server, &box));
	owned_descriptor(box);
	ticket = post_to_mailbox(proxied, proper_memory());
	memcpy(ticket.secret, passed_on.secret, sizeof(ticket.secret));
	assert_int_equal(grant(raw, &ticket), MSK_PATH_SOCKET);
}

TEST(a_stranger_who_holds_the_name_gets_nothing)
{
	struct pair p = { .listener = listen_with(NULL) };
	char byte;
	int box;

	p.client = dial(p.listener, NULL);
	assert_ok(mailbox_open((sockaddr_union_t *)msk_get_src_addr(p.client->t),
			       (sockaddr_union_t *)msk_get_dst_addr(p.client->t), &box));
	owned_descriptor(box);
	p.connecting = finalize_in_background(p.client);
	p.server = accept_child(p.listener);
	pair_finish(&p);
	assert_works(p.client, p.server);
	assert_int_equal(path_of(p.server), MSK_PATH_SOCKET);
	assert_true(recv(box, &byte, 1, 0) < 0 && errno == EAGAIN);
}

/* If a client has lost its name, the memory is a stranger's, and only TCP can tell the server. */
TEST(a_server_uses_no_memory_that_its_client_has_not_confirmed)
{
	struct rogue rogue = rogue_begin(listen_with(NULL));
	struct op *in = ops_new(rogue.end, 1, 16);

	assert_ok(post_recv(in));
	assert_ok(post_send(ops_new(rogue.end, 1, 8)));
	rogue_frame(&rogue, (struct segment){ RDMAP_SEND, true, 9, { 1 }, 0 }, "stranger");
	await_rest();
	assert_false(in->ok);
	rogue_confirm(&rogue, false);
	raw_message(rogue.raw, "client", 7);
	eventually(in->ok);
	assert_string_equal(in->d.data, "client");
	assert_int_equal(raw_next(rogue.raw).size, 8);
	assert_false(ring_has_input(rogue.ring));
	assert_int_equal(path_of(rogue.end), MSK_PATH_SOCKET);
	ring_free(&rogue.ring);
}

TEST(an_offer_without_a_mailbox_gets_a_reply_without_a_ticket)
{
	struct raw *raw = raw_client(listen_with(NULL), &(struct mpa_frame){ .shortcut = true,
									     .revision = 2,
									     .enhanced = true,
									     .peer_to_peer = true,
									     .rtr = RTR_WRITE });

	assert_true(raw->peer.extended && !raw->peer.shortcut && !raw->peer.size);
	assert_int_equal(path_of(raw->end), MSK_PATH_SOCKET);
}
