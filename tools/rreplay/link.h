/* SPDX-License-Identifier: MIT */
/*
 * The connection to the live peer, as blocking calls with a time limit. The peer may answer sooner
 * than the file says and then wait for that to be taken, so its messages are taken at once.
 */
#ifndef RREPLAY_LINK_H
#define RREPLAY_LINK_H

#include <vahana.h>

#include "options.h"

struct geometry {
	uint32_t send_size, receive_size;
	unsigned int sends, receives;
};

struct arrival {
	struct arrival *next;
	msk_data_t *held; /* the receive itself, if there was no room for a copy */
	const uint8_t *data;
	uint32_t size;
	uint8_t copy[];
};

struct link {
	const struct options *options;
	struct geometry geometry;
	msk_trans_t *trans;
	uint8_t *memory;
	struct ibv_mr *mr;
	msk_data_t *buffers; /* the sends, used in turn, then the receives */
	uint64_t posted;

	pthread_mutex_t lock;
	pthread_cond_t changed;
	uint64_t sent;
	struct arrival *inbox, **inbox_tail;
	size_t inbox_bytes;
	bool closed;
	int error; /* why no more will come */
};

msk_trans_attr_t link_attributes(const struct options *options, const struct geometry *geometry);

/*
 * Connect, or accept from @listener, with @self's private data. A failure is printed. link_close()
 * is due either way.
 */
int link_open(struct link *link, const struct options *options, const struct geometry *geometry,
	      msk_trans_t *listener, const struct party *self);
void link_close(struct link *link);

/* These give ETIMEDOUT or the reason why the connection ended, and print nothing. */
int link_send(struct link *link, const uint8_t *data, uint32_t size);
/* Wait until all is sent, and hang up. Only the inbox is left. */
int link_finish(struct link *link);
int link_receive(struct link *link, struct arrival **arrival);
void link_release(struct link *link, struct arrival *arrival);

#endif /* RREPLAY_LINK_H */
