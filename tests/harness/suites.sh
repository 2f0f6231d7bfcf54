#!/bin/bash
# Run suites as make check would, but without make, which is slow in the guest.
#
# usage: suites.sh BUILD RESULTS SUITE...
# Each SUITE is a path in the build or the source tree. RESULTS gets a .log and a .trs file for it.
set -eu

VAHANA_SRCDIR=$(cd "$(dirname "$0")/../.." && pwd)
export VAHANA_SRCDIR VAHANA_BUILDDIR=$1
results=$2
shift 2

mkdir -p "$results"
cd "$VAHANA_BUILDDIR"
for suite; do
	program=$VAHANA_BUILDDIR/$suite
	[[ -e $program ]] || program=$VAHANA_SRCDIR/$suite
	out=$results/${suite//\//-}
	sh "$VAHANA_SRCDIR/build-aux/tap-driver.sh" --test-name "${results##*/} $suite" \
		--log-file "$out.log" --trs-file "$out.trs" -- \
		"$VAHANA_SRCDIR/tests/harness/exec.sh" "$program"
done
