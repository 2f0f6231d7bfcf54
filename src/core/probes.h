/* SPDX-License-Identifier: MIT */
/*
 * USDT probes, for bpftrace, perf and SystemTap. Each is one nop until a tracer attaches. Scripts
 * depend on their names and arguments, which docs/operating.md lists, so those must not change.
 */
#ifndef VAHANA_CORE_PROBES_H
#define VAHANA_CORE_PROBES_H

#include "conn.h"

#if __has_include(<sys/sdt.h>)
#include <sys/sdt.h>
#else
#define DTRACE_PROBE3(...) ((void)0)
#define DTRACE_PROBE4(...) ((void)0)
#endif

static ALWAYS_INLINE void probe_post(const struct conn *conn, const struct request *req)
{
	DTRACE_PROBE3(vahana, post, conn->label.serial, req->op, req->length);
}

static ALWAYS_INLINE void probe_completion(const struct conn *conn, const struct call *call)
{
	DTRACE_PROBE4(vahana, completion, conn->label.serial, call->op, call->length, call->status);
}

static inline void probe_connect(const struct conn *conn, const char *peer)
{
	DTRACE_PROBE3(vahana, connect, conn->label.serial, peer, (int)conn->link.path);
}

static inline void probe_close(const struct conn *conn, int reason, const char *sentence)
{
	DTRACE_PROBE3(vahana, close, conn->label.serial, sentence, reason);
}

#endif
