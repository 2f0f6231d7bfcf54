# The suite is in neither list of tests: ./run test-ganesha builds its server and runs it.
EXTRA_DIST += tests/ganesha/ganesha.conf tests/ganesha/mount.sh

check_PROGRAMS += tests/bin/9p-client
tests_bin_9p_client_SOURCES = tests/ganesha/9p-client.c
tests_bin_9p_client_CPPFLAGS = $(PEER_CPPFLAGS)
tests_bin_9p_client_LDADD = $(PEER_LIBS)
tests_bin_9p_client_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/round-trip
tests_bin_round_trip_SOURCES = tests/ganesha/round-trip.c
tests_bin_round_trip_CPPFLAGS = $(PEER_CPPFLAGS)
tests_bin_round_trip_LDADD = $(PEER_LIBS)
tests_bin_round_trip_LDFLAGS = -no-install
