# Every suite speaks TAP. It takes the provider from VAHANA_PROVIDER and the address from
# VAHANA_TEST_ADDR, listens on port 0, and finds the programs on PATH.
LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
LOG_COMPILER = $(top_srcdir)/tests/harness/exec.sh
AM_TESTS_ENVIRONMENT = \
	export VAHANA_SRCDIR='$(abs_top_srcdir)' VAHANA_BUILDDIR='$(abs_top_builddir)'; \
	PATH='$(abs_top_builddir)/bin:$(abs_top_builddir)/tests/bin':$$PATH;

TESTS += tests/harness/selftest.sh
PLAIN_TESTS += tests/harness/selftest.sh
GUEST_TESTS += tests/guest/selftest.sh
TESTS += tests/harness/address.sh
PLAIN_TESTS += tests/harness/address.sh
GUEST_TESTS += tests/harness/address.sh
EXTRA_DIST += run scripts tests/guest tests/harness .clang-format .clang-tidy

include tests/support/local.mk
include tests/tools/local.mk
include tests/interop/local.mk

# The rest is for ./run, which builds the suites first and runs them itself.
COMPILE_FLAGS = $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) -I$(top_srcdir)/src \
	-I$(top_srcdir)/tools $(PCAP_CFLAGS) $(ARCHIVE_CFLAGS) $(MNL_CFLAGS) $(CPPFLAGS) $(AM_CFLAGS) $(CFLAGS)

check-programs: all
	$(MAKE) $(AM_MAKEFLAGS) all-am $(check_LTLIBRARIES) $(check_PROGRAMS)

.PHONY: check-programs
