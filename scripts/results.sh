# shellcheck shell=bash
# Running suites on the host and in the guest, and summing up their results.

results=${builds:?}/results
runner=${top:?}/tests/harness/suites.sh

# shellcheck source=tests/harness/lanes.sh
. "$top/tests/harness/lanes.sh"

clear_results() {
	rm -rf "$results"
	mkdir -p "$results"
}

# record RESULT STAGE TEXT: a result of the stage itself.
record() {
	mkdir -p "$results/$2"
	echo ":test-result: $1" >>"$results/$2/stage.trs"
	echo "$1: $2: $3" | tee -a "$results/$2/stage.log"
}

# on_host FLAVOUR SUITE...
on_host() {
	build "$1" check-programs
	PATH=$(build_path "$1"):$PATH VAHANA_FLAVOUR=$1 VAHANA_PROVIDER=tcp \
		"$runner" "$builds/$1" "$results/$1" "${@:2}"
}

# Pass on the output of a guest's runner, a whole suite at a time, since other guests print too.
by_suite() {
	local line held=''

	while IFS= read -r line; do
		held+=$line$'\n'
		[[ $line == TIME:* ]] || continue
		printf %s "$held" | flock "$results" cat
		held=''
	done
	printf %s "$held$line"
}

# run_guest STAGE 'OPTIONS OF ./run vm' SUITE...
run_guest() {
	local errors=$results/guest-$BASHPID.err status=0

	# shellcheck disable=SC2086 # a list of words
	"$top/run" vm --no-build --snapshot --timeout $((5 * ${VAHANA_TEST_TIMEOUT:-600})) $2 \
		"$runner" "$builds/plain" "$results/$1" "${@:3}" 2>"$errors" | by_suite || status=$?
	cat "$errors" >&2
	((status)) || return 0
	if [[ -d $results/$1 ]]; then
		record FAIL "$1" "a guest stopped before its suites had finished"
	elif [[ ${CI:-} ]]; then
		record FAIL "$1" "the guest could not start"
	else
		record SKIP "$1" "THE GUEST COULD NOT START, SO THE VERBS PROVIDER WAS NOT TESTED"
	fi
	# The summary shows this log, and only the guest's console tells why its kernel has died.
	cat "$errors" >>"$results/$1/stage.log"
}

# in_guest STAGE SUITE...: one after another, in a guest with two CPUs.
in_guest() {
	build plain check-programs
	run_guest "$1" '' "${@:2}"
}

# in_small_guests STAGE SUITE...: side by side, in guests with one CPU each, which share the suites
# out among themselves. Guests with two cannot run side by side: whenever the host sets one CPU
# aside, the other spins while it waits for it, and they become four times as slow.
in_small_guests() {
	local count=${VAHANA_GUESTS:-$((cores < 4 ? cores + 1 : 4))}

	[[ $count =~ ^[1-9][0-9]*$ ]] || die "VAHANA_GUESTS takes a number above 0, not '$count'"
	build plain check-programs
	side_by_side $((count < $# ? count : $# - 1)) run_guest "$1" --one-cpu "${@:2}"
}

count() {
	find "$results" -name '*.trs' -exec cat {} + | grep -Ec "^:test-result: ($1)" || true
}

# list_results REGEX: the lines in which the logs state results of those kinds.
list_results() {
	grep -rahE --include='*.log' "^($1): " "$results" || true
}

# The failures come last, because whoever reads a long output, or keeps a part of it, takes its end.
summarise() {
	local failure='FAIL|XPASS|ERROR' passed failed skipped file

	passed=$(count PASS) failed=$(count "$failure") skipped=$(count 'SKIP|XFAIL')
	echo
	if ((skipped)); then
		list_results 'SKIP|XFAIL'
		echo "$skipped SKIPPED"
	fi
	while read -r file; do
		printf '\n--- %s\n' "${file%.trs}.log"
		grep -aEv '^(ok |PASS: )' "${file%.trs}.log" | tail -n 100
	done < <(grep -rlE --include='*.trs' "^:test-result: ($failure)" "$results")
	echo
	list_results "$failure"
	echo "$passed passed, $failed failed"
	((failed == 0 && passed + skipped > 0))
}
