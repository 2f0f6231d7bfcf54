# shellcheck shell=bash
# Run every suite: on the host, again under the sanitizers, and in the guest
#
# usage: ./run test [STAGE...] [PATTERN]
# The stages are plain, asan, tsan and guest; all four by default. PATTERN keeps the suites whose
# path contains it. Logs go to results/ in the build directory.
# A guest that cannot start is a failure if $CI is set, and a skip if not.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"

results=$builds/results
runner=$top/tests/harness/suites.sh
stages=() pattern=''

# suites FLAVOUR VARIABLE
suites() {
	make_variable "$1" "$2" | tr ' ' '\n' | grep -F -e "$pattern" | grep . || true
}

# record RESULT STAGE TEXT: a result of the stage itself.
record() {
	mkdir -p "$results/$2"
	echo ":test-result: $1" >"$results/$2/stage.trs"
	echo "$1: $2: $3" | tee "$results/$2/stage.log"
}

run_on_host() {
	local list omit=''

	build "$1" check-programs
	[[ $1 == plain ]] || omit=$(suites "$1" PLAIN_TESTS)
	mapfile -t list < <(suites "$1" TESTS | grep -Fvx -e "$omit")
	PATH=$(build_path "$1"):$PATH VAHANA_FLAVOUR=$1 VAHANA_PROVIDER=tcp \
		"$runner" "$builds/$1" "$results/$1" "${list[@]}"
}

run_in_guest() {
	local list

	build plain check-programs
	mapfile -t list < <(suites plain GUEST_TESTS)
	((${#list[@]})) || return 0
	"$top/run" vm --no-build --timeout 900 \
		"$runner" "$builds/plain" "$results/guest" "${list[@]}" && return
	if [[ -d $results/guest ]]; then
		record FAIL guest "it stopped before its suites had finished"
	elif [[ ${CI:-} ]]; then
		record FAIL guest "it could not start"
	else
		record SKIP guest "IT COULD NOT START, SO THE VERBS PROVIDER WAS NOT TESTED"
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

for argument; do
	case $argument in
	plain | asan | tsan | guest) stages+=("$argument") ;;
	*) pattern=$argument ;;
	esac
done
((${#stages[@]})) || stages=(plain asan tsan guest)

need build test
rm -rf "$results"
mkdir -p "$results"
for stage in "${stages[@]}"; do
	say "stage $stage"
	case $stage in
	guest) run_in_guest ;;
	*) run_on_host "$stage" ;;
	esac
done
summarise
