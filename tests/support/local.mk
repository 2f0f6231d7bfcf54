# For the programs that shell suites talk to.
check_LTLIBRARIES = tests/support/libpeer.la
PEER_CPPFLAGS = $(TOOL_CPPFLAGS) -I$(top_srcdir)/tests
PEER_LIBS = tests/support/libpeer.la $(TOOL_LIBS)
tests_support_libpeer_la_SOURCES = tests/support/peer.c tests/support/peer.h
tests_support_libpeer_la_CPPFLAGS = $(PEER_CPPFLAGS)
