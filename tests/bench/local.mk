# For ./run bench. They are built with the tests so that they cannot rot.
EXTRA_DIST += $(srcdir)/tests/bench/*.py

check_PROGRAMS += tests/bin/floor
tests_bin_floor_SOURCES = tests/bench/floor.c tools/rperf/histogram.c
tests_bin_floor_CPPFLAGS = $(TOOL_CPPFLAGS)
tests_bin_floor_LDADD = $(TOOL_LIBS)
tests_bin_floor_LDFLAGS = -no-install
