/* SPDX-License-Identifier: MIT */
/* An object store. A request is a header, and for a put the object; a status is an errno value. */
#include <fcntl.h>
#include <search.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <vahana-calls.h>

#include "common.h"

#define MAX_OBJECT (256 << 20)
#define DEADLINE_MS 10000

struct header {
	char op; /* 'p' for put, 'g' for get, or 'd' for delete */
	char key[255];
};

struct object {
	struct header header;
	msk_request_t *put; /* the request that brings its bytes */
	int users; /* the table, and each reply that is sending it */
	size_t size;
	char bytes[];
};

static void *table; /* the server has one worker, so this needs no lock */
static sem_t ended;
static _Atomic int failures;

static int compare(const void *a, const void *b)
{
	return strcmp(((const struct header *)a)->key, ((const struct header *)b)->key);
}

static struct object *find(const struct header *header)
{
	struct object **place = tfind(header, &table, compare);

	return place ? *place : NULL;
}

static void release(int error, void *object)
{
	if (!--((struct object *)object)->users)
		free(object);
}

static int forget(struct object *object)
{
	if (!object)
		return ENOENT;
	tdelete(object, &table, compare);
	release(0, object);
	return 0;
}

static void store(int error, void *arg)
{
	struct object *object = arg;

	if (!error) {
		forget(find(&object->header));
		error = tsearch(object, &table, compare) ? 0 : ENOMEM;
	}
	msk_request_reply(object->put, error, NULL, 0, NULL, NULL);
	if (error)
		free(object);
}

/* An object that is too large is refused before its bytes have left the client. */
static void serve_put(msk_request_t *request, const struct header *header, size_t size)
{
	struct object *object = size > MAX_OBJECT ? NULL : malloc(sizeof(*object) + size);
	int error;

	if (!object) {
		msk_request_reply(request, size > MAX_OBJECT ? EFBIG : ENOMEM, NULL, 0, NULL, NULL);
		return;
	}
	*object = (struct object){ *header, request, 1, size };
	error = msk_request_take(request, sizeof(*header), &(struct iovec){ object->bytes, size },
				 1, store, object);
	if (error)
		store(error, object);
}

static void handle(msk_request_t *request, const void *head, size_t size, void *arg)
{
	const struct header *header = head;
	bool valid = size >= sizeof(*header) && memchr(header->key, 0, sizeof(header->key));
	struct object *object = valid ? find(header) : NULL;

	if (!valid || !header->op || !strchr("pgd", header->op))
		msk_request_reply(request, EINVAL, NULL, 0, NULL, NULL);
	else if (header->op == 'p')
		serve_put(request, header, size - sizeof(*header));
	else if (header->op == 'd' || !object)
		msk_request_reply(request, forget(object), NULL, 0, NULL, NULL);
	else if (!msk_request_reply(request, 0, &(struct iovec){ object->bytes, object->size }, 1,
				    release, object))
		object->users++;
}

static int serve(msk_trans_t *listener)
{
	msk_endpoint_t *server = msk_server_new(listener, handle, NULL);
	sigset_t stop;

	check(NULL, !server, "serve");
	sigemptyset(&stop);
	sigaddset(&stop, SIGTERM);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	print_address(listener);
	sigwait(&stop, &(int){ 0 });
	check(NULL, msk_server_drain(server, DEADLINE_MS), "stop");
	msk_endpoint_destroy(&server);
	return 0;
}

static void end_call(int error, int status, size_t size, void *header)
{
	if (error || status)
		warnx("%s: %s", ((struct header *)header)->key,
		      error ? msk_last_error() : strerror(status));
	failures += error || status;
	free(header);
	sem_post(&ended);
}

static struct iovec map_file(const char *name)
{
	int fd = open(name, O_RDONLY);
	struct stat info;
	void *bytes;

	if (fd < 0 || fstat(fd, &info))
		err(1, "%s", name);
	bytes = info.st_size ? mmap(NULL, info.st_size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
	if (!S_ISREG(info.st_mode) || bytes == MAP_FAILED || close(fd))
		errx(1, "%s: not a file that can be mapped", name);
	return (struct iovec){ bytes, info.st_size };
}

/* Puts and deletes are all in flight at once. A get waits, so that the output is in order. */
static void call(msk_endpoint_t *client, char op, const char *key)
{
	static char bytes[MAX_OBJECT];
	struct header *header = calloc(1, sizeof(*header));
	struct iovec request[2] = { { header, sizeof(*header) } }, reply = { bytes, MAX_OBJECT };
	int error, status = 0;
	size_t size = 0;

	if (!header || !memccpy(header->key, key, 0, sizeof(header->key)))
		errx(1, "%s: %s", key, strerror(header ? ENAMETOOLONG : ENOMEM));
	header->op = op;
	request[1] = op == 'p' ? map_file(key) : (struct iovec){ 0 };
	if (op == 'g')
		error = msk_call(client, request, 1, &reply, 1, DEADLINE_MS, &status, &size);
	else
		error = msk_call_start(client, request, 2, NULL, 0, DEADLINE_MS, end_call, header,
				       NULL);
	if (!error && (fwrite(bytes, 1, size, stdout) < size || fflush(stdout)))
		err(1, "standard output");
	if (error || op == 'g')
		end_call(error, status, size, header);
}

int main(int argc, char **argv)
{
	bool serves = argc == 4 && !strcmp(argv[1], "server");
	bool calls = argc > 4 && (!strcmp(argv[1], "put") || !strcmp(argv[1], "get") ||
				  !strcmp(argv[1], "delete"));
	msk_endpoint_t *client;
	msk_trans_t *trans;

	if (!serves && !calls)
		errx(2, "usage: server ADDRESS PORT, or put|get|delete ADDRESS PORT FILE...");
	check(NULL,
	      msk_init(&trans, &(msk_trans_attr_t){ .server = serves ? 64 : 0,
						    .node = argv[2],
						    .port = argv[3] }),
	      "init");
	if (serves)
		return serve(trans);
	client = msk_client_new(trans);
	check(NULL, !client, "connect");
	sem_init(&ended, 0, 0);
	for (int i = 4; i < argc; i++)
		call(client, argv[1][0], argv[i]);
	for (int i = 4; i < argc; i++)
		sem_wait(&ended);
	msk_endpoint_destroy(&client);
	return failures != 0;
}
