/* SPDX-License-Identifier: MIT */
/*
 * A carrier is a reliable stream of bytes, over which the software provider sends its frames. No
 * operation blocks. Reading and writing return what recvmsg() and sendmsg() would, and set errno.
 */
#ifndef VAHANA_PROVIDER_CARRIER_H
#define VAHANA_PROVIDER_CARRIER_H

#include <sys/types.h>
#include <sys/uio.h>

struct carrier {
	const struct carrier_ops *ops;
};

/* Who may touch the caller's memory. The kernel is slower, but gives EFAULT and no signal. */
enum copier {
	BY_KERNEL,
	BY_CPU
};

struct carrier_ops {
	ssize_t (*read)(struct carrier *carrier, struct iovec *iov, int count, enum copier copier);
	ssize_t (*write)(struct carrier *carrier, struct iovec *iov, int count, enum copier copier);
	/*
	 * Return how many bytes are worth offering to write(). If that is less than @least, return
	 * 0 instead, and set errno as a write would that took nothing.
	 */
	size_t (*room)(struct carrier *carrier, size_t least);
	/* Return how many written bytes the peer has yet to acknowledge. A FIN counts as one. */
	unsigned int (*unacknowledged)(struct carrier *carrier);
};

/* These two are for the library's own memory. */
static inline ssize_t carrier_read(struct carrier *carrier, void *bytes, size_t size)
{
	return carrier->ops->read(carrier, &(struct iovec){ bytes, size }, 1, BY_CPU);
}

static inline ssize_t carrier_write(struct carrier *carrier, const void *bytes, size_t size)
{
	return carrier->ops->write(carrier, &(struct iovec){ (void *)bytes, size }, 1, BY_CPU);
}

#endif
