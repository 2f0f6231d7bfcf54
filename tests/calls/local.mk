# <vahana-calls.h>, with the layer at both ends. The ledger runs at length in ./run soak.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/calls tests/bin/calls-ledger
TESTS += tests/bin/calls tests/bin/calls-ledger
GUEST_TESTS += tests/bin/calls tests/bin/calls-ledger
CARD_TESTS += tests/bin/calls tests/bin/calls-ledger
endif

tests_bin_calls_SOURCES = \
	tests/calls/deadlines.c \
	tests/calls/flow.c \
	tests/calls/loop.c \
	tests/calls/memory.c \
	tests/calls/payloads.c \
	tests/calls/refusals.c \
	tests/calls/restarts.c \
	tests/calls/rig.c \
	tests/calls/rig.h \
	tests/calls/says.h \
	tests/calls/teardown.c
tests_bin_calls_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_calls_LDADD = $(SUITE_LIBS)
tests_bin_calls_LDFLAGS = -no-install

tests_bin_calls_ledger_SOURCES = \
	tests/calls/ledger-server.c \
	tests/calls/ledger.c \
	tests/calls/ledger.h \
	tests/calls/rig.c
tests_bin_calls_ledger_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_calls_ledger_LDADD = $(SUITE_LIBS)
tests_bin_calls_ledger_LDFLAGS = -no-install
