EXAMPLE_SUITES = tests/examples/append-log.sh tests/examples/echo.sh tests/examples/gateway.sh \
	tests/examples/object-store.sh
TESTS += $(EXAMPLE_SUITES) tests/examples/refusals.sh
GUEST_TESTS += $(EXAMPLE_SUITES) tests/examples/mount.sh
EXTRA_DIST += $(EXAMPLE_SUITES) tests/examples/lib.sh tests/examples/mount.sh \
	tests/examples/refusals.sh

check_PROGRAMS += tests/bin/faulty-log
tests_bin_faulty_log_SOURCES = examples/append-log.c tests/examples/faults.c
tests_bin_faulty_log_LDADD = libvahana.la
tests_bin_faulty_log_LDFLAGS = -no-install -Wl,--wrap=msk_post_write,--wrap=msk_post_flush \
	-Wl,--wrap=msk_post_compare_swap,--wrap=msk_wait_send,--wrap=msk_post_send,--wrap=msync

check_PROGRAMS += tests/bin/9p-flood
tests_bin_9p_flood_SOURCES = tests/examples/9p-flood.c
tests_bin_9p_flood_CPPFLAGS = $(PEER_CPPFLAGS)
tests_bin_9p_flood_LDADD = $(PEER_LIBS)
tests_bin_9p_flood_LDFLAGS = -no-install
