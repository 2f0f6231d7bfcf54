/* SPDX-License-Identifier: MIT */
/* The real ends that the mocks talk to. They are destroyed when the test ends. */
#ifndef VAHANA_TEST_CALLS_REAL_H
#define VAHANA_TEST_CALLS_REAL_H

#include <vahana-calls.h>

#include "calls/says.h"
#include "mock.h"

#define WINDOW 300
#define MOST_REQUESTS 1024
#define MOST_MOCKS 8
#define GOOD_CLIENT ((struct hello){ 1, 0, MOCK_RECEIVES })
#define GOOD_SERVER ((struct hello){ 1, 0, MOCK_RECEIVES, WINDOW })

/* How a call, a take or a reply has ended. */
struct result {
	atomic_int callbacks;
	int err, status;
	size_t size;
	char sentence[512];
	uint64_t id; /* of a call */
	uint8_t *memory; /* of a take or a reply, or for a call's reply */
};

/* Wait for the one callback, which must give @err, and have @phrase in its sentence if not NULL. */
void assert_result(struct result *result, int err, const char *phrase);
void assert_pending(struct result *result);
uint8_t *filled(size_t size, uint8_t value);
/* The callback of a take or a reply, whose @arg is a struct result. */
void note_result(int err, void *arg);

/* client.c. Its transport has a timeout of FAR_OFF_MS. */
msk_endpoint_t *client_new(const char *port, int rq_depth);
/* Start a call, with memory for @capacity bytes of reply. */
struct result *call_from(msk_endpoint_t *client, void *request, size_t size, size_t capacity,
			 int timeout_ms);
/* The same with no deadline, and a request that is all 'q'. */
struct result *call(msk_endpoint_t *client, size_t size, size_t capacity);

/* A real client of a mock server. */
struct caller {
	struct end *listener;
	msk_endpoint_t *client;
	struct mock *mock;
};

/* The client is connecting, but has no answer yet. */
struct caller caller_begin(void);
/* Accept its next connection request. */
void caller_accept_bytes(struct caller *caller, const void *greeting, size_t size);
void caller_accept(struct caller *caller, struct hello hello);
struct caller caller_new(void);
/* Make a small call, and have the mock answer it. */
void assert_caller_works(struct caller *caller);

/* server.c. A real server, whose timeout is FAR_OFF_MS. Its handler only keeps the requests. */
struct service {
	struct end address; /* only its port is set */
	msk_endpoint_t *server, *bystander;
	atomic_int handled;
	int claimed, admitted;
	struct held {
		msk_request_t *request; /* NULL once it is answered */
		const uint8_t *head;
		size_t size;
	} held[MOST_REQUESTS];
	msk_trans_t *served[MOST_MOCKS];
};

struct service *service_new(void);
/* Wait for the next request that the handler gets. */
struct held *service_next(struct service *service);
/* Send a connection request, and put the result of finalizing in *@err. */
struct mock *service_dial(struct service *service, const void *greeting, size_t size, int *err);
/* A mock client that has made one call, which has shown the test the server's end of it. */
struct mock *service_admit(struct service *service, struct hello hello);
/* Have @mock make a call, and wait for the handler to get it. */
struct held *service_call(struct service *service, struct mock *mock, struct rec rec);
/* Have a real client move @size bytes each way. Later calls use the same connection. */
void assert_bystander_works(struct service *service, size_t size);
/* Wait until the server has ended @mock's connection for this reason. */
void assert_dropped(struct mock *mock, int err, const char *sentence);

struct result *take(struct held *held, size_t offset, size_t size);
/* Reply with a copy of @size bytes, and return the result. */
int reply_now(struct held *held, int status, const void *bytes, size_t size);
/* Reply with @size bytes of @value, and a callback. */
struct result *reply(struct held *held, int status, size_t size, uint8_t value);

#endif
