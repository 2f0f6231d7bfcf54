/* SPDX-License-Identifier: MIT */
/*
 * Accept 9P over RDMA, as Linux speaks it with trans=rdma, and forward it to a 9P server over TCP.
 *
 * All clients use one shared receive queue. Linux never retries a send, so an empty queue would end
 * a mount. Each 9P request is therefore copied out, and its buffer posted again at once, however
 * slow the server is. Everything that can block is left to two threads per client, one for each
 * direction.
 *
 * After SIGINT or SIGTERM the gateway stops listening, and exits when its last client has left. A
 * second signal ends it at once.
 */
#include "common.h"

#include <endian.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <sys/queue.h>
#include <unistd.h>

#define MSIZE (128 * 1024) /* the largest message */
#define RECEIVES 256 /* a mount sends up to 32 9P requests in a burst */
#define MAX_QUEUED 256 /* the most 9P requests of one client that may wait for the server */
#define MAX_CLIENTS 256

/* A 9P message starts with size[4] type[1] tag[2], little-endian. In Tversion, msize[4] follows. */
#define HEADER 7
#define TVERSION 100

struct request {
	STAILQ_ENTRY(request) link;
	uint32_t size;
	uint8_t bytes[];
};

struct client {
	msk_trans_t *trans;
	int socket;
	msk_data_t reply;

	pthread_mutex_t lock; /* guards the members below */
	pthread_cond_t changed;
	STAILQ_HEAD(, request) queue;
	int queued;
	bool gone;
};

static struct addrinfo *server;
static sem_t vacancies;

static uint32_t get32(const uint8_t *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return le32toh(value);
}

/*
 * The client and the server negotiate the largest message size in Tversion. Lower the client's
 * offer, so that the result fits our buffers too.
 */
static void limit_msize(struct request *request)
{
	uint32_t limit = htole32(MSIZE);

	if (request->bytes[4] == TVERSION && request->size >= HEADER + sizeof(limit) &&
	    get32(request->bytes + HEADER) > MSIZE)
		memcpy(request->bytes + HEADER, &limit, sizeof(limit));
}

/*
 * Queue a copy of a 9P request. Call it with the client's lock held. Returns NULL, or a phrase that
 * says what is wrong.
 */
static const char *enqueue(struct client *client, const msk_data_t *data)
{
	struct request *request;

	/* On TCP only the size field delimits messages, so it has to be right. */
	if (data->size < HEADER || get32(data->data) != data->size)
		return "it does not speak 9P";
	if (client->queued == MAX_QUEUED)
		return "it is too far ahead of the server";
	request = malloc(sizeof(*request) + data->size);
	if (!request)
		return "out of memory";
	request->size = data->size;
	memcpy(request->bytes, data->data, data->size);
	limit_msize(request);
	STAILQ_INSERT_TAIL(&client->queue, request, link);
	client->queued++;
	pthread_cond_signal(&client->changed);
	return NULL;
}

/*
 * Wake both of the client's threads; the shutdown does so even if they are blocked on the server.
 * The thread that runs attend() then frees the client.
 */
static void hang_up(msk_trans_t *trans)
{
	struct client *client = trans->private_data;

	pthread_mutex_lock(&client->lock);
	client->gone = true;
	pthread_cond_signal(&client->changed);
	pthread_mutex_unlock(&client->lock);
	shutdown(client->socket, SHUT_RDWR);
}

/*
 * The error callback of the shared receives, which runs when the last transport is destroyed.
 * msk_pool_destroy() fails harmlessly until the last buffer is back.
 */
static void release(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	msk_pool_t *pool = arg;

	msk_pool_put(pool, data);
	msk_pool_destroy(&pool);
}

/* @trans is the connection on which the message arrived, not the one that posted the receive. */
static void received(msk_trans_t *trans, msk_data_t *data, void *pool)
{
	struct client *client = trans->private_data;
	const char *fault;

	pthread_mutex_lock(&client->lock);
	fault = client->gone ? NULL : enqueue(client, data);
	pthread_mutex_unlock(&client->lock);
	/* A shared receive can be posted even through an ended connection, so no buffer is lost. */
	if (msk_post_recv(trans, data, received, release, pool))
		release(trans, data, pool);
	if (fault) {
		warnx("dropping a client: %s", fault);
		hang_up(trans);
	}
}

/*
 * Post the shared receives for the device of @child, unless that has been done. Each device has its
 * own queue, and a listener on all addresses learns of a device only from a child.
 */
static int stock_receives(msk_trans_t *child)
{
	struct msk_pd *pd = msk_getpd(child);
	msk_pool_t *pool;

	if (pd->private)
		return 0;
	pool = msk_pool_new(child, RECEIVES, MSIZE, IBV_ACCESS_LOCAL_WRITE);
	if (!pool)
		return errno;
	pd->private = pool;
	for (int i = 0; i < RECEIVES; i++)
		check(child, msk_post_recv(child, msk_pool_get(pool), received, release, pool),
		      "post receives");
	return 0;
}

/*
 * Wait for the client's next 9P request. Returns NULL once the client has gone, even if some are
 * still queued, since nobody would receive their replies.
 */
static struct request *dequeue(struct client *client)
{
	struct request *request = NULL;

	pthread_mutex_lock(&client->lock);
	while (!client->gone && !client->queued)
		pthread_cond_wait(&client->changed, &client->lock);
	if (!client->gone) {
		request = STAILQ_FIRST(&client->queue);
		STAILQ_REMOVE_HEAD(&client->queue, link);
		client->queued--;
	}
	pthread_mutex_unlock(&client->lock);
	return request;
}

static bool send_all(int socket, const uint8_t *bytes, size_t size)
{
	for (ssize_t sent; size; bytes += sent, size -= sent)
		if ((sent = send(socket, bytes, size, MSG_NOSIGNAL)) < 0)
			return false;
	return true;
}

static bool receive_all(int socket, uint8_t *bytes, size_t size)
{
	for (ssize_t got; size; bytes += got, size -= got)
		if ((got = recv(socket, bytes, size, 0)) <= 0)
			return false;
	return true;
}

static void forward_requests(struct client *client)
{
	struct request *request;
	bool ok = true;

	while (ok && (request = dequeue(client))) {
		ok = send_all(client->socket, request->bytes, request->size);
		free(request);
	}
}

static void *forward_replies(void *arg)
{
	struct client *client = arg;
	msk_data_t *reply = &client->reply;

	while (receive_all(client->socket, reply->data, HEADER)) {
		reply->size = get32(reply->data);
		if (reply->size < HEADER || reply->size > MSIZE) {
			warnx("dropping a client: the server sent a size of %u", reply->size);
			break;
		}
		if (!receive_all(client->socket, reply->data + HEADER, reply->size - HEADER) ||
		    msk_wait_send(client->trans, reply))
			break;
	}
	hang_up(client->trans);
	return NULL;
}

static int connect_to_server(struct client *client)
{
	int error = ENXIO, on = 1;

	for (struct addrinfo *to = server; to; to = to->ai_next) {
		int fd = socket(to->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

		if (fd >= 0 && connect(fd, to->ai_addr, to->ai_addrlen) == 0) {
			setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
			client->socket = fd;
			return 0;
		}
		error = errno;
		if (fd >= 0)
			close(fd);
	}
	return error;
}

/*
 * Connect to the server before accepting the client, so that if the server is down, the mount is
 * refused instead of being accepted and then cut off.
 */
static int set_up(struct client *client)
{
	msk_data_t *reply = &client->reply;
	int error = connect_to_server(client);

	if (error)
		return error;
	reply->data = malloc(MSIZE);
	if (!reply->data)
		return ENOMEM;
	reply->mr = msk_reg_mr(client->trans, reply->data, MSIZE, 0);
	return reply->mr ? msk_finalize_accept(client->trans) : errno;
}

/* msk_destroy_trans() returns after the last callback, so nothing uses @client after it. */
static void tear_down(struct client *client)
{
	struct request *request;

	msk_destroy_trans(&client->trans);
	while ((request = STAILQ_FIRST(&client->queue))) {
		STAILQ_REMOVE_HEAD(&client->queue, link);
		free(request);
	}
	if (client->reply.mr)
		msk_dereg_mr(client->reply.mr);
	free(client->reply.data);
	if (client->socket >= 0)
		close(client->socket);
}

static void *attend(void *child)
{
	struct client client = { .trans = child,
				 .socket = -1,
				 .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER,
				 .queue = STAILQ_HEAD_INITIALIZER(client.queue) };
	pthread_t replier;
	int error;

	client.trans->private_data = &client;
	error = set_up(&client);
	if (!error)
		error = pthread_create(&replier, NULL, forward_replies, &client);
	if (error) {
		warnx("cannot serve a client: %s", strerror(error));
	} else {
		forward_requests(&client);
		/*
		 * Disconnect, in case the other thread is stuck sending to a client that does not
		 * receive.
		 */
		msk_disconnect(client.trans);
		pthread_join(replier, NULL);
	}
	tear_down(&client);
	sem_post(&vacancies);
	return NULL;
}

static int admit(msk_trans_t *child)
{
	int error = stock_receives(child);
	pthread_t thread;

	if (error)
		return error;
	if (sem_trywait(&vacancies))
		return EUSERS;
	error = pthread_create(&thread, NULL, attend, child);
	if (error)
		sem_post(&vacancies);
	else
		pthread_detach(thread);
	return error;
}

static void requested(msk_trans_t *listener, msk_trans_t *child, void *arg)
{
	int error;

	/*
	 * A NULL child means that the listener has stopped. That is a failure, unless we stopped
	 * it.
	 */
	if (!child) {
		error = msk_get_reason(listener, NULL);
		check(listener, error == ECANCELED ? 0 : error, "listen");
		return;
	}
	error = admit(child);
	if (error) {
		warnx("refusing a client: %s", strerror(error));
		msk_destroy_trans(&child);
	}
}

static void serve(msk_trans_t *listener)
{
	sigset_t signals;
	int number;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &signals, NULL);
	sem_init(&vacancies, 0, MAX_CLIENTS);
	start_listening(listener);

	sigwait(&signals, &number);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
	msk_destroy_trans(&listener);
	warnx("no longer listening");
	for (int i = 0; i < MAX_CLIENTS; i++)
		sem_wait(&vacancies);
}

int main(int argc, char **argv)
{
	msk_trans_attr_t attr = {
		.server = 64, .use_srq = 1, .rq_depth = RECEIVES, .disconnect_callback = hang_up
	};
	msk_trans_t *listener;
	int error;

	if (argc != 5)
		errx(2, "usage: ADDRESS PORT SERVER-ADDRESS SERVER-PORT");
	error = getaddrinfo(argv[3], argv[4], &(struct addrinfo){ .ai_socktype = SOCK_STREAM },
			    &server);
	if (error)
		errx(1, "%s: %s", argv[3], gai_strerror(error));
	attr.node = argv[1];
	attr.port = argv[2];
	check(NULL, msk_init(&listener, &attr), "init");
	/*
	 * Without keepalive, an idle mount whose host has died would keep its files open for ever.
	 */
	check(listener, msk_set_option(listener, MSK_OPT_KEEPALIVE_MS, 60000), "keepalive");
	check(listener, msk_set_request_callback(listener, requested, NULL), "take requests");
	serve(listener);
	freeaddrinfo(server);
	return 0;
}
