#!/bin/bash
# Run one suite, for make check and ./run test alike, and pass its TAP on to automake's driver.
# That driver fails a suite that exits non-zero or breaks its plan.
set -uo pipefail

export VAHANA_PROVIDER=${VAHANA_PROVIDER:-tcp}
export VAHANA_TEST_ADDR=${VAHANA_TEST_ADDR:-127.0.0.1}
export CMOCKA_MESSAGE_OUTPUT=TAP
# The limit is for hangs. The suites that compile can take 250 s while they share two CPUs.
limit=${VAHANA_TEST_TIMEOUT:-600}

# Reports go to files, so that one counts even if its process was expected to fail, or was killed.
# GCC's UBSan ignores log_path beside ASan, hence also a status that no test expects.
reports=$(mktemp -d)
trap 'rm -rf "$reports"' EXIT
options=log_path=$reports/report:exitcode=166
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:$options
export TSAN_OPTIONS=${TSAN_OPTIONS:-}:$options
export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}:$options

[[ ! ${VAHANA_TEST_LAG:-} ]] || set -- env LD_PRELOAD="$VAHANA_BUILDDIR/tests/bin/lag.so" "$@"

# cmocka 1.1.5 prints a skip as "not ok N # SKIP name", which TAP takes for a failure.
timeout -k 10 "$limit" "$@" </dev/null | sed -uE 's/^not ok ([0-9]+) # SKIP (.*)/ok \1 - \2 # SKIP/'
status=$?

((status != 124)) || echo "Bail out! Still running after $limit s"
for report in "$reports"/*; do
	[[ -f $report ]] || continue
	sed 's/^/# /' "$report"
	# The leak checker says only this if its process is killed meanwhile, as at a case's end.
	grep -qv 'Unable to get registers from thread' "$report" || [[ ! -s $report ]] || continue
	status=166
done
((status != 166)) || echo "Bail out! A sanitizer made a report"
exit $status
