# The protocol of calls, against peers that are scripted from its document.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/calls-wire
TESTS += tests/bin/calls-wire
GUEST_TESTS += tests/bin/calls-wire
CARD_TESTS += tests/bin/calls-wire
endif

tests_bin_calls_wire_SOURCES = \
	tests/calls-wire/bad-clients.c \
	tests/calls-wire/bad-servers.c \
	tests/calls-wire/client.c \
	tests/calls-wire/credits.c \
	tests/calls-wire/format.h \
	tests/calls-wire/golden.c \
	tests/calls-wire/grants.c \
	tests/calls-wire/greetings.c \
	tests/calls-wire/mock.c \
	tests/calls-wire/mock.h \
	tests/calls-wire/privacy.c \
	tests/calls-wire/real.h \
	tests/calls-wire/server.c \
	tests/calls-wire/stalls.c
tests_bin_calls_wire_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_calls_wire_LDADD = $(SUITE_LIBS)
tests_bin_calls_wire_LDFLAGS = -no-install
