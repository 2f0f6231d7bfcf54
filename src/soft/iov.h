/* SPDX-License-Identifier: MIT */
/* Building a list of iovecs. */
#ifndef VAHANA_SOFT_IOV_H
#define VAHANA_SOFT_IOV_H

#include <sys/uio.h>

/*
 * Add @size bytes at @base to the *@count entries of @iov, as part of the last if they follow it.
 */
static inline void iov_append(struct iovec *iov, int *count, void *base, size_t size)
{
	struct iovec *next = iov + *count;

	if (*count && (char *)next[-1].iov_base + next[-1].iov_len == base)
		next[-1].iov_len += size;
	else
		iov[(*count)++] = (struct iovec){ base, size };
}

#endif
