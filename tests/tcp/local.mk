# What only the tcp provider has. The library hides its codec, so these compile it again.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/tcp-wire tests/bin/tcp-peers
TESTS += tests/bin/tcp-wire tests/bin/tcp-peers
endif

tests_bin_tcp_wire_SOURCES = tests/tcp/wire.c $(CODEC_SOURCES)
tests_bin_tcp_wire_CPPFLAGS = $(SUITE_CPPFLAGS) -I$(top_srcdir)/src
tests_bin_tcp_wire_LDADD = $(CMOCKA_LIBS)

tests_bin_tcp_peers_SOURCES = tests/tcp/foreign.c tests/tcp/malformed.c tests/tcp/rfc.c \
	tests/tcp/raw.c tests/tcp/raw.h $(CODEC_SOURCES)
tests_bin_tcp_peers_CPPFLAGS = $(SUITE_CPPFLAGS) -I$(top_srcdir)/src
tests_bin_tcp_peers_LDADD = $(SUITE_LIBS)
tests_bin_tcp_peers_LDFLAGS = -no-install
