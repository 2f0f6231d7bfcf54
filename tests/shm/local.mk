# Within one host the other suites run on shared memory, so ./run test repeats these without it.
SOCKET_RUNS = tests/bin/contract@socket tests/bin/additions@socket tests/bin/memory@socket \
	tests/bin/calls@socket tests/bin/calls-ledger@socket \
	tests/bin/embedding@socket tests/bin/faults@socket tests/bin/faults-injected@socket \
	tests/bin/chaos@socket tests/bin/scale@socket tests/tools/rcat-transfer.sh@socket \
	tests/bin/calls-wire@socket tests/bin/admin@socket

# What only shared memory has. A peer that breaks its rules needs the rings compiled again.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/shm
TESTS += tests/bin/shm
endif

tests_bin_shm_SOURCES = \
	tests/shm/costs.c \
	tests/shm/flow.c \
	tests/shm/hostile.c \
	tests/shm/paths.c \
	tests/shm/rogue.c \
	tests/shm/rogue.h \
	tests/shm/strangers.c \
	tests/tcp/raw.c \
	src/base/address.c \
	src/base/copy.c \
	$(SHM_SOURCES) \
	$(CODEC_SOURCES)
tests_bin_shm_CPPFLAGS = $(SUITE_CPPFLAGS) -I$(top_srcdir)/src
tests_bin_shm_LDADD = $(SUITE_LIBS)
tests_bin_shm_LDFLAGS = -no-install
