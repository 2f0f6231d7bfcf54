/* SPDX-License-Identifier: MIT */
/* Peers can make the library hold descriptors, but must leave the program most of its own. */
#ifndef VAHANA_TCP_SHARE_H
#define VAHANA_TCP_SHARE_H

#include <sys/resource.h>

#include "base/util.h"

/* Return a quarter of the descriptors that the process may have, or @most if that is less. */
static inline unsigned int descriptor_share(unsigned int most)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		return most;
	return (unsigned int)min(files.rlim_cur / 4 + 1, most);
}

#endif
