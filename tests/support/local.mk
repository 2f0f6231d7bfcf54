# For the programs that shell suites talk to.
check_LTLIBRARIES = tests/support/libpeer.la
PEER_CPPFLAGS = $(TOOL_CPPFLAGS) -I$(top_srcdir)/tests
PEER_LIBS = tests/support/libpeer.la $(TOOL_LIBS)
tests_support_libpeer_la_SOURCES = tests/support/peer.c tests/support/peer.h
tests_support_libpeer_la_CPPFLAGS = $(PEER_CPPFLAGS)

check_PROGRAMS += tests/bin/which-device
tests_bin_which_device_SOURCES = tests/support/which-device.c
tests_bin_which_device_CPPFLAGS = $(PEER_CPPFLAGS)
tests_bin_which_device_LDADD = $(TOOL_LIBS) $(IBVERBS_LIBS) -ldl
tests_bin_which_device_LDFLAGS = -no-install
