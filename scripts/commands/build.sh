# shellcheck shell=bash
# Build the library, the tools and the test programs
#
# usage: ./run build [FLAVOUR...]
# The flavours are plain (the default), asan (ASan and UBSan) and tsan, which all have the library's
# assertions, and release, which has none.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"

need build
for flavour in "${@:-plain}"; do
	build "$flavour" check-programs
	say "built $builds/$flavour"
done
