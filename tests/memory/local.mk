# Registered memory that faults, or that goes away. The suite stands in for two calls of libc.
if HAVE_CMOCKA
check_PROGRAMS += tests/bin/memory
TESTS += tests/bin/memory
GUEST_TESTS += tests/bin/memory
endif

tests_bin_memory_SOURCES = tests/memory/deregister.c tests/memory/faulting.c tests/memory/table.c \
	src/base/table.c
tests_bin_memory_CPPFLAGS = $(SUITE_CPPFLAGS) -I$(top_srcdir)/src
tests_bin_memory_LDADD = $(SUITE_LIBS)
tests_bin_memory_LDFLAGS = -no-install
