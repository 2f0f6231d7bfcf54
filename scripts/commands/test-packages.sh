# shellcheck shell=bash
# Build and install the committed tree in every way that people will
#
# usage: ./run test-packages [CASE...]
# It checks make distcheck, the Debian and RPM packages, a clone, clang, musl, and builds that lack
# a library. It runs the host's suites on arm64 under qemu-user, and on i386 with a 64-bit time_t.
# It runs the programs of the last release on this library, and against these tools, on the host and
# in the guest. The cases are those of packages.sh and released.sh, in tests/packages. Nothing is
# installed on the system but the tools that they need.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"

need build test packages
need guest || say "the case on verbs will be skipped"
exec "$top/tests/packages/packages.sh" "${@/#/test_}"
