RCAT_SUITES = \
	tests/tools/rcat-exec.sh \
	tests/tools/rcat-failures.sh \
	tests/tools/rcat-forward.sh \
	tests/tools/rcat-listen.sh \
	tests/tools/rcat-multi.sh \
	tests/tools/rcat-old-peer.sh \
	tests/tools/rcat-programs.sh \
	tests/tools/rcat-signals.sh \
	tests/tools/rcat-transfer.sh \
	tests/tools/rcat-wire.sh
TESTS += $(RCAT_SUITES) tests/tools/rcat-options.sh
GUEST_TESTS += $(RCAT_SUITES) tests/tools/rcat-mount.sh
EXTRA_DIST += $(RCAT_SUITES) tests/tools/rcat-options.sh tests/tools/rcat-mount.sh \
	tests/tools/rcat-lib.sh

TESTS += tests/tools/syntax.sh tests/tools/syntax-tools.sh
GUEST_TESTS += tests/tools/syntax-tools.sh
EXTRA_DIST += tests/tools/syntax.sh tests/tools/syntax-tools.sh

TESTS += tests/tools/rperf.sh tests/tools/sentences.sh
GUEST_TESTS += tests/tools/rperf.sh tests/tools/sentences.sh
EXTRA_DIST += tests/tools/rperf.sh tests/tools/sentences.sh

TESTS += tests/tools/rstat.sh tests/tools/rstat-reports.sh
GUEST_TESTS += tests/tools/rstat.sh
EXTRA_DIST += tests/tools/rstat.sh tests/tools/rstat-reports.sh tests/tools/rstat-lib.sh \
	tests/tools/admin-mock.py

TESTS += tests/tools/route.sh
GUEST_TESTS += tests/tools/route.sh
EXTRA_DIST += tests/tools/route.sh

CAPTURE_SUITES = tests/tools/rmitm.sh tests/tools/rreplay.sh
if HAVE_PCAP
TESTS += $(CAPTURE_SUITES) tests/tools/rmitm-tshark.sh tests/tools/rreplay-files.sh
PLAIN_TESTS += tests/tools/rmitm-tshark.sh
GUEST_TESTS += $(CAPTURE_SUITES) tests/tools/rmitm-bridge.sh
endif
EXTRA_DIST += $(CAPTURE_SUITES) tests/tools/capture-lib.sh tests/tools/rmitm-bridge.sh \
	tests/tools/rmitm-tshark.sh tests/tools/rreplay-files.sh

RDUMP_SUITES = tests/tools/rdump.sh tests/tools/rdump-control.sh tests/tools/rdump-ring.sh \
	tests/tools/rdump-tshark.sh
if HAVE_PCAP
TESTS += $(RDUMP_SUITES)
PLAIN_TESTS += tests/tools/rdump-tshark.sh
GUEST_TESTS += tests/tools/rdump.sh
endif
EXTRA_DIST += $(RDUMP_SUITES) tests/tools/rdump-lib.sh tests/tools/scripted-ring.py

if HAVE_MNL
TESTS += tests/tools/rlink.sh
GUEST_TESTS += tests/tools/rlink-devices.sh tests/tools/unusable.sh
endif
EXTRA_DIST += tests/tools/rlink.sh tests/tools/rlink-devices.sh tests/tools/unusable.sh

# As a program it lands on the suites' PATH. Libtool would take a plain -shared for itself.
check_PROGRAMS += tests/bin/disguise.so
tests_bin_disguise_so_SOURCES = tests/tools/disguise.c
tests_bin_disguise_so_CPPFLAGS = $(AM_CPPFLAGS)
tests_bin_disguise_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_bin_disguise_so_LDADD = -ldl
tests_bin_disguise_so_LDFLAGS = -Wc,-shared

check_PROGRAMS += tests/bin/old-rcat
tests_bin_old_rcat_SOURCES = tests/tools/old-rcat.c
tests_bin_old_rcat_CPPFLAGS = $(PEER_CPPFLAGS)
tests_bin_old_rcat_LDADD = $(PEER_LIBS)
tests_bin_old_rcat_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/scripted-peer
tests_bin_scripted_peer_SOURCES = tests/tools/scripted-peer.c
tests_bin_scripted_peer_CPPFLAGS = $(PEER_CPPFLAGS)
tests_bin_scripted_peer_LDADD = $(PEER_LIBS)
tests_bin_scripted_peer_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/parse
tests_bin_parse_SOURCES = tests/tools/parse.c
tests_bin_parse_CPPFLAGS = $(TOOL_CPPFLAGS)
tests_bin_parse_LDADD = $(TOOL_LIBS)
tests_bin_parse_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/tcp-peer
tests_bin_tcp_peer_SOURCES = tests/tools/tcp-peer.c
