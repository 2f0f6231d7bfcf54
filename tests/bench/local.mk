# For ./run bench. They are built with the tests so that they cannot rot.
EXTRA_DIST += $(srcdir)/tests/bench/*.py

check_PROGRAMS += tests/bin/floor
tests_bin_floor_SOURCES = tests/bench/floor.c tools/common/histogram.c
tests_bin_floor_CPPFLAGS = $(TOOL_CPPFLAGS)
tests_bin_floor_LDADD = $(TOOL_LIBS)
tests_bin_floor_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/floor-shm
tests_bin_floor_shm_SOURCES = tests/bench/floor-shm.c tools/common/histogram.c
tests_bin_floor_shm_CPPFLAGS = $(TOOL_CPPFLAGS)
tests_bin_floor_shm_LDADD = $(TOOL_LIBS)
tests_bin_floor_shm_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/crc-rate
tests_bin_crc_rate_SOURCES = tests/bench/crc-rate.c src/iwarp/crc32c.c
tests_bin_crc_rate_CPPFLAGS = $(TOOL_CPPFLAGS) -I$(top_srcdir)/src
tests_bin_crc_rate_LDADD = $(TOOL_LIBS)
tests_bin_crc_rate_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/many
tests_bin_many_SOURCES = tests/bench/many.c
tests_bin_many_CPPFLAGS = $(PEER_CPPFLAGS) -I$(top_srcdir)/src
tests_bin_many_LDADD = $(TOOL_LIBS)
tests_bin_many_LDFLAGS = -no-install

check_PROGRAMS += tests/bin/pace
tests_bin_pace_SOURCES = \
	tests/bench/pace-raw.c \
	tests/bench/pace-vahana.c \
	tests/bench/pace.c \
	tests/bench/pace.h
tests_bin_pace_CPPFLAGS = $(TOOL_CPPFLAGS)
tests_bin_pace_LDADD = $(TOOL_LIBS) $(IBVERBS_LIBS)
tests_bin_pace_LDFLAGS = -no-install
