/* SPDX-License-Identifier: MIT */
/* Looking up a host's addresses of one IP version. */
#include "family.h"
#include "common/message.h"

#include <errno.h>
#include <net/if.h>
#include <string.h>

int family_resolve(struct options *o)
{
	static char texts[MAX_NODES][INET6_ADDRSTRLEN + IF_NAMESIZE];
	const struct addrinfo hints = { .ai_family = o->family, .ai_socktype = SOCK_STREAM };
	const char *node = o->place.node;
	struct addrinfo *list;
	int count = 0, err;

	o->nodes[0] = o->place.node;
	if (o->family == AF_UNSPEC)
		return 0;
	/* For a listener, "::" stands for all addresses of both versions. */
	if (o->server && o->family == AF_INET && !strcmp(node, "::"))
		node = "0.0.0.0";
	err = getaddrinfo(node, NULL, &hints, &list);
	if (err)
		return tool_error(ENXIO, "'%s' has no IPv%d address: %s", node,
				  o->family == AF_INET ? 4 : 6, gai_strerror(err));
	for (const struct addrinfo *each = list; each && count < MAX_NODES; each = each->ai_next) {
		if (getnameinfo(each->ai_addr, each->ai_addrlen, texts[count], sizeof(*texts), NULL,
				0, NI_NUMERICHOST))
			continue;
		o->nodes[count] = texts[count];
		count++;
	}
	freeaddrinfo(list);
	return 0;
}
