include_HEADERS = include/mooshika.h include/vahana.h
pkgconfig_DATA = src/vahana.pc src/libmooshika.pc

lib_LTLIBRARIES = libvahana.la
libvahana_la_SOURCES = \
	src/acceptor.c \
	src/acceptor.h \
	src/address.c \
	src/address.h \
	src/affinity.c \
	src/bytes.h \
	src/close.c \
	src/conn.h \
	src/deliver.c \
	src/domain.c \
	src/domain.h \
	src/engine.c \
	src/engine.h \
	src/keepalive.c \
	src/list.h \
	src/listener.c \
	src/lock.c \
	src/lock.h \
	src/log.c \
	src/log.h \
	src/loop.c \
	src/loop.h \
	src/notice.c \
	src/option.c \
	src/pool.c \
	src/post.c \
	src/progress.h \
	src/provider.h \
	src/queue.c \
	src/queue.h \
	src/region.c \
	src/rloc.c \
	src/setup.c \
	src/shared.c \
	src/shared.h \
	src/spin.c \
	src/spin.h \
	src/stats.c \
	src/stats.h \
	src/status.c \
	src/tcp/batch.c \
	src/tcp/batch.h \
	src/tcp/close.c \
	src/tcp/crc32c.c \
	src/tcp/deadline.c \
	src/tcp/handshake.c \
	src/tcp/inbound.c \
	src/tcp/keepalive.c \
	src/tcp/keys.c \
	src/tcp/keys.h \
	src/tcp/listen.c \
	src/tcp/outbound.c \
	src/tcp/poll.c \
	src/tcp/provider.c \
	src/tcp/respond.c \
	src/tcp/rx.c \
	src/tcp/socket.c \
	src/tcp/tcp.h \
	src/tcp/tx.c \
	src/tcp/wire.c \
	src/tcp/wire.h \
	src/threadless.c \
	src/transport.c \
	src/util.h \
	src/verbs/cm.c \
	src/verbs/cq.c \
	src/verbs/poll.c \
	src/verbs/ports.c \
	src/verbs/post.c \
	src/verbs/probe.c \
	src/verbs/provider.c \
	src/verbs/qp.c \
	src/verbs/retry.c \
	src/verbs/srq.c \
	src/verbs/verbs.h \
	src/wait.c \
	src/wait.h \
	src/worker.c \
	src/worker.h
libvahana_la_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/src
# Packing two fields of a request into a vector takes more instructions than it saves.
libvahana_la_CFLAGS = $(AM_CFLAGS) -fvisibility=hidden -fno-tree-slp-vectorize
libvahana_la_LIBADD = $(RDMACM_LIBS) $(IBVERBS_LIBS)
libvahana_la_LDFLAGS = -version-info 0:0:0 -no-undefined \
	-Wl,--version-script=$(top_srcdir)/src/vahana.map
EXTRA_libvahana_la_DEPENDENCIES = src/vahana.map
EXTRA_DIST += src/vahana.map abi

abi-baseline: libvahana.la
	abidw --no-corpus-path --no-comp-dir-path --no-show-locs --short-locs \
		--exported-interfaces-only --headers-dir $(srcdir)/include --drop-private-types \
		--out-file $(srcdir)/abi/libvahana.abi .libs/libvahana.so

.PHONY: abi-baseline

# For programs that link with plain -lmooshika.
install-exec-hook:
	cd '$(DESTDIR)$(libdir)' && rm -f libmooshika.so && $(LN_S) libvahana.so libmooshika.so

UNINSTALL_HOOKS += uninstall-mooshika
uninstall-mooshika:
	rm -f '$(DESTDIR)$(libdir)/libmooshika.so'
