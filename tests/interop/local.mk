TESTS += tests/interop/install.sh tests/interop/tshark.sh
PLAIN_TESTS += tests/interop/install.sh
GUEST_TESTS += tests/interop/rping.sh
EXTRA_DIST += tests/interop/consumer.c tests/interop/install.sh tests/interop/rping.sh \
	tests/interop/cmake tests/interop/siw.sh tests/interop/tshark.sh

check_PROGRAMS += tests/bin/rping-peer
tests_bin_rping_peer_SOURCES = tests/interop/rping-peer.c
tests_bin_rping_peer_CPPFLAGS = $(PEER_CPPFLAGS)
tests_bin_rping_peer_LDADD = $(PEER_LIBS)
tests_bin_rping_peer_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/extensions-peer
tests_bin_extensions_peer_SOURCES = tests/interop/extensions-peer.c
tests_bin_extensions_peer_CPPFLAGS = $(PEER_CPPFLAGS)
tests_bin_extensions_peer_LDADD = $(PEER_LIBS)
tests_bin_extensions_peer_LDFLAGS = -no-install

TESTS += tests/interop/abi.sh
PLAIN_TESTS += tests/interop/abi.sh
EXTRA_DIST += tests/interop/abi.sh tests/interop/installed.sh tests/packages
