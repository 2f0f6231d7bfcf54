# shellcheck shell=bash
# Run every suite: on the host, again under the sanitizers, and in the guest
#
# usage: ./run test [STAGE...] [PATTERN]
# The stages are plain, asan, tsan and guest; all four by default. PATTERN keeps the suites whose
# path contains it. Logs go to results/ in the build directory.
# A guest that cannot start is a failure if $CI is set, and a skip if not.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"
# shellcheck source=scripts/results.sh
. "$top/scripts/results.sh"

stages=() pattern=''

# suites FLAVOUR VARIABLE
suites() {
	make_variable "$1" "$2" | tr ' ' '\n' | grep -F -e "$pattern" | grep . || true
}

run_on_host() {
	local list omit=''

	build "$1" check-programs
	[[ $1 == plain ]] || omit=$(suites "$1" PLAIN_TESTS)
	mapfile -t list < <(suites "$1" TESTS | grep -Fvx -e "$omit")
	on_host "$1" "${list[@]}"
}

run_in_guest() {
	local list

	build plain check-programs
	mapfile -t list < <(suites plain GUEST_TESTS)
	((${#list[@]} == 0)) || in_guest guest "${list[@]}"
}

for argument; do
	case $argument in
	plain | asan | tsan | guest) stages+=("$argument") ;;
	*) pattern=$argument ;;
	esac
done
((${#stages[@]})) || stages=(plain asan tsan guest)

need build test
clear_results
for stage in "${stages[@]}"; do
	say "stage $stage"
	case $stage in
	guest) run_in_guest ;;
	*) run_on_host "$stage" ;;
	esac
done
summarise
