/* SPDX-License-Identifier: MIT */
/* A check that libpcap and this program agree on the layout of a record's header. */
#ifndef CAPTURE_LIBPCAP_H
#define CAPTURE_LIBPCAP_H

#include <errno.h>
#include <pcap/pcap.h>

#include "common/message.h"

/*
 * The header begins with a struct timeval, whose size on a 32-bit system is chosen when compiling.
 * If the two have chosen differently, every record is garbled. A filter that returns the packet's
 * length shows where libpcap looks for that. Returns 0, or an errno value that has been reported.
 */
static inline int check_libpcap(void)
{
	struct bpf_insn code[] = { BPF_STMT(BPF_LD | BPF_W | BPF_LEN, 0),
				   BPF_STMT(BPF_RET | BPF_A, 0) };
	const struct bpf_program filter = { .bf_len = 2, .bf_insns = code };
	/* The second is there for a libpcap that reads beyond the first. */
	const struct pcap_pkthdr headers[2] = { { .len = 1 } };

	if (pcap_offline_filter(&filter, headers, (const u_char *)"") == 1)
		return 0;
	return tool_error(ENOTSUP, "libpcap was built with another size of time_t: "
				   "build both with -D_TIME_BITS=64, or neither");
}

#endif /* CAPTURE_LIBPCAP_H */
