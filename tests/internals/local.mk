# The parts of src/ that no call of the API can show: its heap, locks, timers, assertions and layers.
if HAVE_CMOCKA
check_LTLIBRARIES += tests/internals/libobjects.la
check_PROGRAMS += tests/bin/heap tests/bin/lock tests/bin/assertions tests/bin/timers \
	tests/bin/keepalive
TESTS += tests/bin/heap tests/bin/lock tests/bin/assertions tests/bin/timers tests/bin/keepalive
endif

tests_bin_heap_SOURCES = tests/internals/heap.c src/base/heap.c
tests_bin_heap_CPPFLAGS = $(SUITE_CPPFLAGS) -I$(top_srcdir)/src
tests_bin_heap_LDADD = $(CMOCKA_LIBS)

tests_bin_lock_SOURCES = tests/internals/lock.c src/base/lock.c
tests_bin_lock_CPPFLAGS = $(tests_bin_heap_CPPFLAGS)
tests_bin_lock_LDADD = $(CMOCKA_LIBS)

# This suite links the library's own objects, to show that it is they that have the assertions. It
# takes them from an archive, as a static program would, so an object that nothing names is missed.
tests_internals_libobjects_la_SOURCES =
tests_internals_libobjects_la_DEPENDENCIES = $(libvahana_la_OBJECTS)
tests_internals_libobjects_la_LIBADD = $(libvahana_la_OBJECTS) $(RDMACM_LIBS) $(IBVERBS_LIBS)
tests_bin_assertions_SOURCES = tests/internals/assertions.c
tests_bin_assertions_CPPFLAGS = $(SUITE_CPPFLAGS) -I$(top_srcdir)/src $(ASSERTION_CPPFLAGS)
tests_bin_assertions_LDADD = tests/internals/libobjects.la $(CMOCKA_LIBS)

tests_bin_timers_SOURCES = tests/internals/timers.c
tests_bin_timers_CPPFLAGS = $(tests_bin_assertions_CPPFLAGS)
tests_bin_timers_LDADD = $(tests_bin_assertions_LDADD)

tests_bin_keepalive_SOURCES = tests/internals/keepalive.c
tests_bin_keepalive_CPPFLAGS = $(tests_bin_assertions_CPPFLAGS)
tests_bin_keepalive_LDADD = $(tests_bin_assertions_LDADD)
tests_bin_keepalive_LDFLAGS = -Wl,--wrap=timer_start_tick,--wrap=link_abandon

TESTS += tests/internals/layers.sh
PLAIN_TESTS += tests/internals/layers.sh
EXTRA_DIST += tests/internals/layers.sh
