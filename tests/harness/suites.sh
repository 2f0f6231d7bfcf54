#!/bin/bash
# Run suites as make check would, but side by side, and without make, which is slow in the guest.
#
# usage: suites.sh BUILD RESULTS SUITE...
# Each SUITE is a path in the build or the source tree, and they start in the order given. RESULTS
# gets a .log and a .trs file for each. Several of these runners may be given the same suites and
# the same RESULTS, as the guests are: each suite is then run by the first that comes to it.
# SUITE@PROFILE runs it on that profile of the model card, and SUITE@socket without shared memory.
#
# Some cases count on nobody listening at a port, so suites run side by side only if each can have
# a network namespace. $VAHANA_JOBS sets how many then run at once.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/harness/lanes.sh
. "$here/lanes.sh"
export VAHANA_SRCDIR=${here%/tests/harness} VAHANA_BUILDDIR=$1
results=$2 isolate=() lanes=1
shift 2

# A new namespace has no RDMA device, and no address but those of the loopback interface.
can_isolate() {
	[[ ${VAHANA_PROVIDER:-tcp} == tcp && ${VAHANA_TEST_ADDR:-127.0.0.1} == 127.0.0.1 ]] || return
	"$here/isolate.sh" true 2>/dev/null && return
	echo "suites: cannot make network namespaces, so the suites run one at a time" >&2
	return 1
}

# run_suite SUITE FILE-PREFIX
run_suite() {
	local name="${results##*/} $1" suite=${1%@*} setting=()
	local program=$VAHANA_BUILDDIR/$suite
	local TIMEFORMAT="TIME: $name: %1R s, and of CPU time %1U s user and %1S s system"

	[[ -e $program ]] || program=$VAHANA_SRCDIR/$suite
	case $1 in
	*@socket) setting=(env VAHANA_SHM=0) ;;
	*@*) setting=("$here/../card/with-card.sh" "${1##*@}") ;;
	esac
	time sh "$VAHANA_SRCDIR/build-aux/tap-driver.sh" --test-name "$name" \
		--log-file "$2.log" --trs-file "$2.trs" -- \
		"${isolate[@]}" "$here/exec.sh" "${setting[@]}" "$program"
}

# A lane takes one suite after another. It holds back what a suite prints until the suite has
# ended, and then prints it in one piece.
run_lane() {
	local suite out report

	for suite; do
		out=$results/${suite//\//-}
		# The shell creates this file exclusively, so only one lane can succeed.
		set -C
		{ true >"$out.taken"; } 2>/dev/null || continue
		set +C
		report=$(run_suite "$suite" "$out" 2>&1) ||
			echo ':test-result: ERROR' >>"$out.trs"
		echo "$report" >"$out.taken"
		flock "$results" cat "$out.taken"
	done
}

if can_isolate; then
	isolate=("$here/isolate.sh")
	# There are more lanes than CPUs because many suites spend their time waiting.
	lanes=${VAHANA_JOBS:-$(($(nproc) + 3))}
fi
if [[ ! $lanes =~ ^[1-9][0-9]*$ ]]; then
	echo "suites: VAHANA_JOBS takes a number above 0, not '$lanes'" >&2
	exit 2
fi

mkdir -p "$results"
cd "$VAHANA_BUILDDIR"
side_by_side "$lanes" run_lane "$@"
