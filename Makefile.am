ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include $(IBVERBS_CFLAGS) $(RDMACM_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARN_CFLAGS)

# Programs are built into bin/, and those of the tests into tests/bin/.
bin_PROGRAMS =
check_PROGRAMS =
dist_man_MANS =
# Suites that run on the host, and those that run in the guest. One may be in both.
TESTS =
GUEST_TESTS =
# Suites that ./run test also runs on each profile of the model card.
CARD_TESTS =
# Those of TESTS that ./run test need not repeat under the sanitizers.
PLAIN_TESTS =
# Suites that take long, the longest first. ./run test starts with them, so that no other waits for
# them at the end. Each run prints the times.
LONG_TESTS = tests/faults/network.sh tests/fuzz/fuzz.sh tests/tools/rreplay.sh \
	tests/tools/rcat-transfer.sh tests/interop/install.sh tests/tools/rmitm.sh \
	tests/tools/rreplay-files.sh tests/interop/tshark.sh tests/tools/rmitm-tshark.sh \
	tests/tools/rlink-devices.sh tests/bin/chaos tests/bin/additions tests/bin/faults
INSTALL_DATA_HOOKS =
UNINSTALL_HOOKS =
EXTRA_DIST = CONTRIBUTING.md LICENSE autogen.sh debian vahana.spec

include library.mk
include tools/local.mk
include examples/local.mk
include docs/local.mk
include tests/local.mk
include tests/card/local.mk
include tests/contract/local.mk
include tests/additions/local.mk
include tests/admin/local.mk
include tests/calls/local.mk
include tests/addresses/local.mk
include tests/providers/local.mk
include tests/embedding/local.mk
include tests/memory/local.mk
include tests/faults/local.mk
include tests/traits/local.mk
include tests/soak/local.mk
include tests/internals/local.mk
include tests/bench/local.mk
include tests/capture/local.mk
include tests/docs/local.mk
include tests/ganesha/local.mk
include tests/examples/local.mk
include tests/tcp/local.mk
include tests/shm/local.mk
include tests/calls-wire/local.mk

install-data-hook: $(INSTALL_DATA_HOOKS)
uninstall-hook: $(UNINSTALL_HOOKS)
.PHONY: $(INSTALL_DATA_HOOKS) $(UNINSTALL_HOOKS)
