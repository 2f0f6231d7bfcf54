# What real cards do and Soft-RoCE does not. Most of it holds on any provider.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/traits
TESTS += tests/bin/traits
GUEST_TESTS += tests/bin/traits
CARD_TESTS += tests/bin/traits
endif

tests_bin_traits_SOURCES = \
	tests/faults/bystander.c \
	tests/traits/blame.c \
	tests/traits/firmware.c \
	tests/traits/limits.c \
	tests/traits/requests.c \
	tests/traits/shared.c
tests_bin_traits_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_traits_LDADD = $(SUITE_LIBS)
tests_bin_traits_LDFLAGS = -no-install
