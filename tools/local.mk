# The tools use the library's public headers only. The reader of captures also has the iWARP codec.
TOOL_CPPFLAGS = $(AM_CPPFLAGS) -I$(top_srcdir)/tools
TOOL_LIBS = tools/libcommon.la libvahana.la

noinst_LTLIBRARIES = tools/libcommon.la
tools_libcommon_la_SOURCES = \
	tools/common/clock.h \
	tools/common/histogram.c tools/common/histogram.h \
	tools/common/message.c tools/common/message.h \
	tools/common/output.c tools/common/output.h \
	tools/common/parse.c tools/common/place.c tools/common/units.c tools/common/parse.h \
	tools/common/route.c tools/common/route.h \
	tools/common/transport.c tools/common/transport.h

dist_man_MANS += docs/man/vahana-tools.7

bin_PROGRAMS += bin/rcat
dist_man_MANS += docs/man/rcat.1
bin_rcat_CPPFLAGS = $(TOOL_CPPFLAGS) -I$(top_srcdir)/src
bin_rcat_LDADD = $(TOOL_LIBS)
bin_rcat_SOURCES = \
	tools/rcat/main.c \
	tools/rcat/client.c tools/rcat/server.c tools/rcat/roles.h \
	tools/rcat/cleanup.c tools/rcat/cleanup.h \
	tools/rcat/command.c tools/rcat/command.h \
	tools/rcat/family.c tools/rcat/family.h \
	tools/rcat/forward.c tools/rcat/forward.h \
	tools/rcat/options.c tools/rcat/options.h \
	tools/rcat/pool.c tools/rcat/pool.h \
	tools/rcat/progress.c tools/rcat/progress.h \
	tools/rcat/receiver.c tools/rcat/receiver.h \
	tools/rcat/sender.c tools/rcat/sender.h \
	tools/rcat/session.c tools/rcat/session.h \
	tools/rcat/stats.c tools/rcat/stats.h \
	tools/rcat/stream.c tools/rcat/stream.h \
	tools/rcat/tcp.c tools/rcat/tcp.h \
	tools/rcat/thread.h \
	tools/rcat/transfer.c tools/rcat/transfer.h \
	tools/rcat/wire.c tools/rcat/wire.h

bin_PROGRAMS += bin/rperf
dist_man_MANS += docs/man/rperf.1
bin_rperf_CPPFLAGS = $(TOOL_CPPFLAGS)
bin_rperf_LDADD = $(TOOL_LIBS)
bin_rperf_SOURCES = \
	tools/rperf/main.c \
	tools/rperf/client.c tools/rperf/server.c tools/rperf/report.c tools/rperf/roles.h \
	tools/rperf/buffers.c tools/rperf/buffers.h \
	tools/rperf/caller.c tools/rperf/caller.h \
	tools/rperf/load.c tools/rperf/load.h \
	tools/rperf/options.c tools/rperf/options.h \
	tools/rperf/protocol.c tools/rperf/protocol.h \
	tools/rperf/responder.c tools/rperf/responder.h

include tools/admin/local.mk
include tools/capture/local.mk
include tools/rdump/local.mk
include tools/rreplay/local.mk
include tools/rstat/local.mk

if HAVE_PCAP
bin_PROGRAMS += bin/rmitm
dist_man_MANS += docs/man/rmitm.1
endif
bin_rmitm_CPPFLAGS = $(CAPTURE_CPPFLAGS)
bin_rmitm_LDADD = $(CAPTURE_LIBS)
bin_rmitm_SOURCES = \
	tools/rmitm/main.c \
	tools/rmitm/fault.c tools/rmitm/fault.h \
	tools/rmitm/forward.c tools/rmitm/relay.c tools/rmitm/relay.h \
	tools/rmitm/options.c tools/rmitm/options.h

if HAVE_MNL
bin_PROGRAMS += bin/rlink
dist_man_MANS += docs/man/rlink.1
endif
bin_rlink_CPPFLAGS = $(TOOL_CPPFLAGS) $(MNL_CFLAGS)
bin_rlink_LDADD = $(TOOL_LIBS) $(MNL_LIBS) $(IBVERBS_LIBS)
bin_rlink_SOURCES = \
	tools/rlink/main.c \
	tools/rlink/change.c tools/rlink/check.c tools/rlink/list.c tools/rlink/commands.h \
	tools/rlink/interfaces.c tools/rlink/interfaces.h \
	tools/rlink/inventory.c tools/rlink/inventory.h \
	tools/rlink/netlink.c tools/rlink/netlink.h \
	tools/rlink/options.c tools/rlink/options.h

# Bash looks for a file with the name of the command.
completiondir = $(datadir)/bash-completion/completions
EXTRA_DIST += completion/vahana
INSTALL_DATA_HOOKS += install-completion
UNINSTALL_HOOKS += uninstall-completion

install-completion:
	$(MKDIR_P) '$(DESTDIR)$(completiondir)'
	for tool in $(bin_PROGRAMS); do \
		$(INSTALL_DATA) $(srcdir)/completion/vahana '$(DESTDIR)$(completiondir)'/$${tool#bin/} || exit; \
	done

uninstall-completion:
	for tool in $(bin_PROGRAMS); do rm -f '$(DESTDIR)$(completiondir)'/$${tool#bin/}; done
