# What <vahana.h> adds.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/additions
TESTS += tests/bin/additions
GUEST_TESTS += tests/bin/additions
CARD_TESTS += tests/bin/additions
endif

tests_bin_additions_SOURCES = \
	tests/additions/abort.c \
	tests/additions/clone.c \
	tests/additions/helpers.c \
	tests/additions/loop.c \
	tests/additions/notes.h \
	tests/additions/operations.c \
	tests/additions/options.c \
	tests/additions/references.c \
	tests/additions/regions.c \
	tests/additions/setup.c \
	tests/additions/source.c \
	tests/additions/steps.h \
	tests/additions/timeouts.c \
	tests/additions/timer.c \
	tests/additions/tuning.c \
	tests/additions/version.c
tests_bin_additions_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_additions_LDADD = $(SUITE_LIBS)
tests_bin_additions_LDFLAGS = -no-install
