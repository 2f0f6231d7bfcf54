/* SPDX-License-Identifier: MIT */
#include <arpa/inet.h>
#include <dlfcn.h>
#include <netdb.h>

#include "resolver.h"

#define NAME "server.test"

static const char *addresses[MAX_ADDRESSES + 1];
/* The tests look the name up one at a time. */
static struct addrinfo answers[MAX_ADDRESSES];
static sockaddr_union_t places[MAX_ADDRESSES];

char *name_for_list(const char *const *list)
{
	for (int i = 0; (addresses[i] = list[i]); i++)
		assert_true(i < MAX_ADDRESSES);
	return NAME;
}

char *second_address(void)
{
	return on_verbs() ? getenv("VAHANA_TEST_ADDR6") : "127.0.0.2";
}

/* Sockets with SO_REUSEADDR may bind to the port by its number, as this one does not listen. */
char *reserved_port(void)
{
	sockaddr_union_t addr = { .sa_in.sin_family = AF_INET };
	socklen_t size = sizeof(addr.sa_in);
	char *text;
	int fd;

	if (on_verbs())
		return NULL;
	fd = owned_descriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
	assert_ok(bind(fd, &addr.sa, size) || getsockname(fd, &addr.sa, &size));
	assert_ok(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	text = scratch(sizeof("65535"));
	snprintf(text, sizeof("65535"), "%u", ntohs(addr.sa_in.sin_port));
	return text;
}

static void parse(const char *text, uint16_t port, sockaddr_union_t *addr)
{
	*addr = (sockaddr_union_t){ .sa_in = { .sin_family = AF_INET, .sin_port = port } };
	if (inet_pton(AF_INET, text, &addr->sa_in.sin_addr) == 1)
		return;
	addr->sa.sa_family = AF_INET6;
	if (inet_pton(AF_INET6, text, &addr->sa_int6.sin6_addr) != 1)
		abort();
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
		struct addrinfo **pai)
{
	if (!name || strcmp(name, NAME) != 0)
		return ((typeof(&getaddrinfo))dlsym(RTLD_NEXT, "getaddrinfo"))(name, service, req,
									       pai);
	for (int i = 0; addresses[i]; i++) {
		parse(addresses[i], htons((uint16_t)strtol(service, NULL, 10)), &places[i]);
		answers[i] = (struct addrinfo){
			.ai_family = places[i].sa.sa_family,
			.ai_addr = &places[i].sa,
			.ai_next = addresses[i + 1] ? &answers[i + 1] : NULL,
		};
	}
	*pai = answers;
	return 0;
}

void freeaddrinfo(struct addrinfo *ai)
{
	if (ai != answers)
		((typeof(&freeaddrinfo))dlsym(RTLD_NEXT, "freeaddrinfo"))(ai);
}
