# Names with several addresses, and the client's own port.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/addresses
TESTS += tests/bin/addresses
GUEST_TESTS += tests/bin/addresses
endif

tests_bin_addresses_SOURCES = \
	tests/addresses/calls.c \
	tests/addresses/congestion.c \
	tests/addresses/names.c \
	tests/addresses/network.c \
	tests/addresses/network.h \
	tests/addresses/ports.c \
	tests/addresses/resolver.c \
	tests/addresses/resolver.h
tests_bin_addresses_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_addresses_LDADD = $(SUITE_LIBS)
tests_bin_addresses_LDFLAGS = -no-install

TESTS += tests/addresses/listeners.sh
GUEST_TESTS += tests/addresses/listeners.sh
EXTRA_DIST += tests/addresses/listeners.sh
