/* SPDX-License-Identifier: MIT */
/*
 * A pcap file that is being written, and may be rotated. The first failure is printed and kept in
 * sink.error, and nothing is written after it. Each int result is sink.error.
 */
#ifndef CAPTURE_SINK_H
#define CAPTURE_SINK_H

#include <pcap/pcap.h>
#include <stdbool.h>
#include <stdint.h>

struct sink {
	const char *path; /* "-" is stdout */
	pcap_t *pcap;
	pcap_dumper_t *dumper;
	bool regular;
	uint64_t size; /* the bytes written so far */
	uint64_t committed; /* the size at the last commit */
	struct timeval time; /* the timestamp for the next records, which the caller sets */
	int error;
	char buffer[256 << 10]; /* for stdio, whose own would take a system call for each page */
};

/* Create the file at @path, and write its header. */
int sink_open(struct sink *sink, const char *path);
/* Add a record with the first @stored bytes of a packet of @size bytes. */
void sink_record(struct sink *sink, const uint8_t *bytes, size_t stored, size_t size);
/* Flush the records. If that fails, a regular file is truncated to the last commit. */
int sink_commit(struct sink *sink);
/* Move the file to PATH.1, and begin a new one. */
int sink_rotate(struct sink *sink);
int sink_close(struct sink *sink);

#endif /* CAPTURE_SINK_H */
