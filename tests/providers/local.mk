# Several providers at once: lists, listeners that serve them all, and clients that fall back.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/providers
TESTS += tests/bin/providers
GUEST_TESTS += tests/bin/providers
CARD_TESTS += tests/bin/providers
endif

tests_bin_providers_SOURCES = \
	tests/addresses/network.c \
	tests/addresses/resolver.c \
	tests/providers/client.c \
	tests/providers/fleet.c \
	tests/providers/fleet.h \
	tests/providers/listener.c \
	tests/providers/lists.c \
	tests/providers/regions.c \
	tests/providers/silence.c \
	tests/providers/single.c
tests_bin_providers_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_providers_LDADD = $(SUITE_LIBS)
tests_bin_providers_LDFLAGS = -no-install

TESTS += tests/providers/tools.sh
GUEST_TESTS += tests/providers/tools.sh
EXTRA_DIST += tests/providers/tools.sh
