/* SPDX-License-Identifier: MIT */
/* A pcap file that is being written, and may be rotated. Each failure is printed here, once. */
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
	uint64_t size; /* written so far */
	uint64_t whole; /* as of the last commit */
	struct timeval time; /* of the records up to the next commit */
	int error;
};

/* Each returns sink.error, and does nothing once that is set. */
int sink_open(struct sink *sink, const char *path);
void sink_record(struct sink *sink, const uint8_t *bytes, size_t stored, size_t size);
/* Write the records out. If that fails, a file is cut back to the last commit. */
int sink_commit(struct sink *sink);
/* Move the file to PATH.1, and begin a new one. */
int sink_rotate(struct sink *sink);
int sink_close(struct sink *sink);

#endif /* CAPTURE_SINK_H */
