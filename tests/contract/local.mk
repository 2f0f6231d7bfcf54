if HAVE_CMOCKA
check_LTLIBRARIES += tests/contract/libharness.la
check_PROGRAMS += tests/bin/contract
TESTS += tests/bin/contract
GUEST_TESTS += tests/bin/contract
CARD_TESTS += tests/bin/contract
endif

# For any suite written with harness.h, which brings its main().
SUITE_CPPFLAGS = $(AM_CPPFLAGS) $(CMOCKA_CFLAGS) -I$(top_srcdir)/tests
SUITE_LIBS = tests/contract/libharness.la libvahana.la $(CMOCKA_LIBS) $(RDMACM_LIBS) $(IBVERBS_LIBS)
tests_contract_libharness_la_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_contract_libharness_la_SOURCES = \
	tests/contract/clock.c \
	tests/contract/clock.h \
	tests/contract/gates.c \
	tests/contract/harness.c \
	tests/contract/harness.h \
	tests/contract/jobs.c \
	tests/contract/ledger.c \
	tests/contract/ledger.h \
	tests/contract/main.c \
	tests/contract/ops.c \
	tests/contract/process.c \
	tests/contract/sockets.c \
	tests/contract/waits.c
tests_contract_libharness_la_LIBADD = -ldl

check_PROGRAMS += tests/bin/lag.so
tests_bin_lag_so_SOURCES = tests/contract/lag.c
tests_bin_lag_so_CFLAGS = $(AM_CFLAGS) -fPIC
tests_bin_lag_so_LDADD = -ldl
tests_bin_lag_so_LDFLAGS = -Wc,-shared

tests_bin_contract_SOURCES = \
	tests/contract/01-once.c \
	tests/contract/02-messages.c \
	tests/contract/02-warm.c \
	tests/contract/03-order.c \
	tests/contract/03-waits.c \
	tests/contract/04-threads.c \
	tests/contract/05-batches.c \
	tests/contract/05-full.c \
	tests/contract/07-start.c \
	tests/contract/08-end.c \
	tests/contract/08-slow.c \
	tests/contract/09-destroy.c \
	tests/contract/10-shared.c \
	tests/contract/11-memory.c \
	tests/contract/12-guest.c \
	tests/contract/api.c \
	tests/contract/child.c \
	tests/contract/deadlines.c \
	tests/contract/selftest.c
tests_bin_contract_CPPFLAGS = $(SUITE_CPPFLAGS)
tests_bin_contract_LDADD = $(SUITE_LIBS)
tests_bin_contract_LDFLAGS = -no-install
