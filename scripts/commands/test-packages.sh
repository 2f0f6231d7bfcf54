# shellcheck shell=bash
# Build and install the committed tree in every way that people will
#
# usage: ./run test-packages [CASE...]
# It checks make distcheck, the Debian and RPM packages, a clone, clang, arm64, and builds that lack
# a library. The cases are those of tests/packages/packages.sh. Nothing is installed on the system
# but the tools that they need.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"

need build test packages
exec "$top/tests/packages/packages.sh" "${@/#/test_}"
