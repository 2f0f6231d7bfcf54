# These run briefly in ./run test, and at length in ./run soak.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/chaos tests/bin/scale
TESTS += tests/bin/chaos tests/bin/scale
GUEST_TESTS += tests/bin/chaos tests/bin/scale
CARD_TESTS += tests/bin/chaos
# It reads the C library's own account of the heap.
PLAIN_TESTS += tests/bin/scale
endif

tests_bin_chaos_SOURCES = tests/soak/chaos.c tests/soak/chaos.h tests/soak/traffic.c
tests_bin_chaos_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_chaos_LDADD = $(SUITE_LIBS)
tests_bin_chaos_LDFLAGS = -no-install

tests_bin_scale_SOURCES = tests/soak/scale.c
tests_bin_scale_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_scale_LDADD = $(SUITE_LIBS)
tests_bin_scale_LDFLAGS = -no-install

TESTS += tests/fuzz/fuzz.sh
PLAIN_TESTS += tests/fuzz/fuzz.sh
EXTRA_DIST += tests/fuzz
# The suite keeps its objects there.
clean-local:
	rm -rf fuzz
