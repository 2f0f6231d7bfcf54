/* SPDX-License-Identifier: MIT */
/* The few lines that every example would otherwise repeat. */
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

/* Exit on an error, with the sentence that the library has for it, if any. @trans may be NULL. */
static inline void check(msk_trans_t *trans, int error, const char *what)
{
	const char *why;

	if (!error)
		return;
	if (!trans || !msk_get_reason(trans, &why))
		why = strerror(error);
	errx(1, "%s: %s", what, why);
}

/* Bind, and say where: with port 0 nobody else knows. */
static inline void start_listening(msk_trans_t *listener)
{
	char host[NI_MAXHOST] = "?";
	long provider;

	check(listener, msk_bind_server(listener), "listen");
	check(listener, msk_get_option(listener, MSK_OPT_PROVIDER, &provider), "provider");
	getnameinfo(msk_get_src_addr(listener), sizeof(struct sockaddr_storage), host, sizeof(host),
		    NULL, 0, NI_NUMERICHOST);
	warnx(strchr(host, ':') ? "listening on [%s]:%u (%s provider)"
				: "listening on %s:%u (%s provider)",
	      host, ntohs(msk_get_src_port(listener)), msk_provider_name(provider));
}

/* Both callbacks of an operation that a thread awaits. @arg is a semaphore. */
static inline void wake(msk_trans_t *trans, msk_data_t *data, void *arg)
{
	sem_post(arg);
}

/* Any failure ends the connection, and msk_get_reason() then has the details. */
static inline int await(sem_t *done, const msk_data_t *data)
{
	while (sem_wait(done) && errno == EINTR)
		;
	return data->status == IBV_WC_SUCCESS ? 0 : EIO;
}

/* Print a peer's bytes as one line, in a form that cannot command the terminal. */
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

/* Fill @data with a line of standard input, without its newline. False at the end. */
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
