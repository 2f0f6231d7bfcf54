# The tools use the library's public headers only.
TOOL_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tools
TOOL_LIBS = tools/libcommon.la libvahana.la

noinst_LTLIBRARIES = tools/libcommon.la
tools_libcommon_la_SOURCES = \
	tools/common/clock.h \
	tools/common/message.c tools/common/message.h \
	tools/common/parse.c tools/common/parse.h \
	tools/common/transport.c tools/common/transport.h

bin_PROGRAMS += bin/rcat
dist_man_MANS += docs/man/rcat.1
bin_rcat_CPPFLAGS = $(TOOL_CPPFLAGS)
bin_rcat_LDADD = $(TOOL_LIBS)
bin_rcat_SOURCES = \
	tools/rcat/main.c \
	tools/rcat/client.c tools/rcat/server.c tools/rcat/roles.h \
	tools/rcat/options.c tools/rcat/options.h \
	tools/rcat/pool.c tools/rcat/pool.h \
	tools/rcat/progress.c tools/rcat/progress.h \
	tools/rcat/receiver.c tools/rcat/receiver.h \
	tools/rcat/sender.c tools/rcat/sender.h \
	tools/rcat/session.c tools/rcat/session.h \
	tools/rcat/stream.c tools/rcat/stream.h \
	tools/rcat/wire.c tools/rcat/wire.h

bin_PROGRAMS += bin/rperf
dist_man_MANS += docs/man/rperf.1
bin_rperf_CPPFLAGS = $(TOOL_CPPFLAGS)
bin_rperf_LDADD = $(TOOL_LIBS)
bin_rperf_SOURCES = \
	tools/rperf/main.c \
	tools/rperf/client.c tools/rperf/server.c tools/rperf/report.c tools/rperf/roles.h \
	tools/rperf/buffers.c tools/rperf/buffers.h \
	tools/rperf/histogram.c tools/rperf/histogram.h \
	tools/rperf/load.c tools/rperf/load.h \
	tools/rperf/options.c tools/rperf/options.h \
	tools/rperf/protocol.c tools/rperf/protocol.h
