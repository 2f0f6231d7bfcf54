if HAVE_CMOCKA
check_PROGRAMS += tests/bin/admin
TESTS += tests/bin/admin
GUEST_TESTS += tests/bin/admin
CARD_TESTS += tests/bin/admin
endif

tests_bin_admin_SOURCES = \
	tests/admin/log.c \
	tests/admin/reader.c \
	tests/admin/reader.h \
	tests/admin/record.c \
	tests/admin/report.c \
	tests/admin/socket.c \
	tests/admin/totals.c
tests_bin_admin_CPPFLAGS = $(SUITE_CPPFLAGS) -I$(top_srcdir)/src
tests_bin_admin_LDADD = $(SUITE_LIBS)
tests_bin_admin_LDFLAGS = -no-install

TESTS += tests/admin/probes.sh
PLAIN_TESTS += tests/admin/probes.sh
GUEST_TESTS += tests/admin/probes.sh
EXTRA_DIST += tests/admin/probes.sh
