# The library inside someone else's program: signals, cancellation, forks, stacks and errors.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/embedding
TESTS += tests/bin/embedding
GUEST_TESTS += tests/bin/embedding
endif

tests_bin_embedding_SOURCES = \
	tests/embedding/cancel.c \
	tests/embedding/errors.c \
	tests/embedding/fork.c \
	tests/embedding/overruns.c \
	tests/embedding/signals.c \
	tests/embedding/stack.c \
	tests/embedding/tour.c \
	tests/embedding/tour.h
tests_bin_embedding_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_embedding_LDADD = $(SUITE_LIBS)
tests_bin_embedding_LDFLAGS = -no-install

TESTS += tests/embedding/headers.sh
PLAIN_TESTS += tests/embedding/headers.sh
EXTRA_DIST += tests/embedding/headers.sh
