# shellcheck shell=bash
# Build and install the committed tree in every way that people will
#
# usage: ./run test-packages [CASE...]
# It checks make distcheck, the Debian and RPM packages, a clone, clang, musl, and builds that lack
# a library. It runs the host's suites on arm64 under qemu-user, and on i386 with a 64-bit time_t.
# The cases are those of tests/packages/packages.sh. Nothing is installed on the system but the
# tools that they need.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"

need build test packages
exec "$top/tests/packages/packages.sh" "${@/#/test_}"
