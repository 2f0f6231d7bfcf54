/* SPDX-License-Identifier: MIT */
/* Small helpers that every example would otherwise repeat. */
#ifndef COMMON_H
#define COMMON_H

#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vahana.h>

/*
 * If @error is set, exit with the library's description of the failure: why @trans has ended, or
 * else why the call failed. @trans may be NULL.
 */
static inline void check(msk_trans_t *trans, int error, const char *what)
{
	const char *why;

	if (!error)
		return;
	if (!trans || !msk_get_reason(trans, &why))
		why = msk_last_error();
	errx(1, "%s: %s", what, why);
}

/* Print a bound listener's address: with port 0, clients cannot know it otherwise. */
static inline void print_address(msk_trans_t *listener)
{
	char host[NI_MAXHOST] = "?";
	long provider;

	check(listener, msk_get_option(listener, MSK_OPT_PROVIDER, &provider), "provider");
	getnameinfo(msk_get_src_addr(listener), sizeof(struct sockaddr_storage), host, sizeof(host),
		    NULL, 0, NI_NUMERICHOST);
	warnx(strchr(host, ':') ? "listening on [%s]:%u (%s provider)"
				: "listening on %s:%u (%s provider)",
	      host, ntohs(msk_get_src_port(listener)), msk_provider_name(provider));
}

static inline void start_listening(msk_trans_t *listener)
{
	check(listener, msk_bind_server(listener), "listen");
	print_address(listener);
}

/* Use this as both callbacks of an operation that a thread will await(). @arg is a semaphore. */
static inline void wake(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	sem_post(arg);
}

/*
 * Wait for wake(), and return 0, or EIO if the operation failed. A failure ends the connection, so
 * msk_get_reason() has the details.
 */
static inline int await(sem_t *done, const msk_data_t *data)
{
	while (sem_wait(done) && errno == EINTR)
		;
	return data->status == IBV_WC_SUCCESS ? 0 : EIO;
}

/* Print a peer's bytes as one line, escaped so that they cannot control the terminal. */
static inline void print_escaped(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] >= ' ' && bytes[i] <= '~' && bytes[i] != '\\')
			putchar(bytes[i]);
		else
			printf("\\x%02x", bytes[i]);
	}
	if (putchar('\n') == EOF || fflush(stdout))
		err(1, "standard output");
}

/* Read a line of standard input into @data, without its newline. Returns false at the end. */
static inline bool read_line(msk_data_t *data)
{
	int c;

	for (data->size = 0; (c = getchar()) != EOF && c != '\n'; data->size++) {
		if (data->size == data->max_size)
			errx(1, "a line is longer than %u bytes", data->max_size);
		data->data[data->size] = c;
	}
	if (ferror(stdin))
		err(1, "standard input");
	return c != EOF || data->size;
}

#endif /* COMMON_H */
