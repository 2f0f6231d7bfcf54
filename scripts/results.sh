# shellcheck shell=bash
# Running suites on the host and in the guest, and summing up their results.

results=${builds:?}/results
runner=${top:?}/tests/harness/suites.sh

clear_results() {
	rm -rf "$results"
	mkdir -p "$results"
}

# record RESULT STAGE TEXT: a result of the stage itself.
record() {
	mkdir -p "$results/$2"
	echo ":test-result: $1" >"$results/$2/stage.trs"
	echo "$1: $2: $3" | tee "$results/$2/stage.log"
}

# on_host FLAVOUR SUITE...
on_host() {
	build "$1" check-programs
	PATH=$(build_path "$1"):$PATH VAHANA_FLAVOUR=$1 VAHANA_PROVIDER=tcp \
		"$runner" "$builds/$1" "$results/$1" "${@:2}"
}

# in_guest STAGE SUITE...
in_guest() {
	build plain check-programs
	"$top/run" vm --no-build --timeout $((5 * ${VAHANA_TEST_TIMEOUT:-300})) \
		"$runner" "$builds/plain" "$results/$1" "${@:2}" && return
	if [[ -d $results/$1 ]]; then
		record FAIL "$1" "the guest stopped before its suites had finished"
	elif [[ ${CI:-} ]]; then
		record FAIL "$1" "the guest could not start"
	else
		record SKIP "$1" "THE GUEST COULD NOT START, SO THE VERBS PROVIDER WAS NOT TESTED"
	fi
}

count() {
	find "$results" -name '*.trs' -exec cat {} + | grep -Ec "^:test-result: ($1)" || true
}

summarise() {
	local passed failed skipped file

	passed=$(count PASS) failed=$(count 'FAIL|XPASS|ERROR') skipped=$(count 'SKIP|XFAIL')
	while read -r file; do
		printf '\n--- %s\n' "${file%.trs}.log"
		grep -aEv '^(ok |PASS: )' "${file%.trs}.log" | tail -n 100
	done < <(grep -rlE --include='*.trs' '^:test-result: (FAIL|XPASS|ERROR)' "$results")
	echo
	if ((skipped)); then
		grep -rahE --include='*.log' '^(SKIP|XFAIL): ' "$results"
		echo "$skipped SKIPPED"
	fi
	echo "$passed passed, $failed failed"
	((failed == 0 && passed + skipped > 0))
}
