/* SPDX-License-Identifier: MIT */
/* Captures made in memory, and what the reader makes of them. */
#ifndef TESTS_CRAFT_H
#define TESTS_CRAFT_H

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "capture/reader.h"

#define BYTES(literal) (literal), sizeof(literal) - 1
#define C SIDE_CLIENT
#define S SIDE_SERVER
#define PUSH (TH_ACK | TH_PUSH)
#define LINK_RAW 101

/* How the next packets are written, and how the file is read. begin() resets it. */
extern struct craft {
	const char *link_header;
	size_t link_size;
	bool ipv6, extensions, offloaded, mooshika;
	const char *trailer; /* behind the IP packet */
	size_t trailer_size;
	uint32_t snapshot;
	uint16_t ports[SIDES];
	uint32_t seq[SIDES];
	bool lose; /* the next packet is not captured */
	size_t cut; /* bytes taken off the end of the file */
	struct reader_options options;
} craft;

extern struct outcome {
	int err;
	/*
	 * ">text" for the client's and "<text" for the server's, with "+N" for bytes not stored,
	 * and
	 * "!N" for immediate data. Before the text of anything but a Send comes "TYPE
	 * KEY@ADDRESS:".
	 */
	char messages[1024];
	uint64_t count;
	unsigned int listed, first_notes;
	struct conversation chosen;
	char private_data[SIDES][CAPTURE_MAX_PRIVATE_DATA + 1];
	char cut[256];
	struct census census;
	char printed[512];
} outcome;

void begin(uint32_t link_type);
void begin_pcapng(uint32_t link_type);
void put_be(uint8_t *at, uint32_t value, size_t size);
void raw_bytes(const void *bytes, size_t size);
void udp(enum side from, const void *data, size_t size);
/* With this sequence number, which is not remembered. */
void tcp_at(enum side from, uint32_t seq, uint8_t flags, const void *data, size_t size);
void tcp(enum side from, uint8_t flags, const void *data, size_t size);
void say(enum side from, const char *text);
void handshake(void);

/* Read the file so far into outcome. */
void read_back(void);
/* All was well. */
void expect(const char *kind, const char *messages);
/* A replay stops after @messages, and a survey finds the same flaw. */
void expect_flaw(const char *messages, const char *cause);
void expect_refusal(const char *cause);
void expect_cut(const char *messages, const char *how);
unsigned int port_of(enum side side);
bool noted(enum note note);

#endif /* TESTS_CRAFT_H */
