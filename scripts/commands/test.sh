# shellcheck shell=bash
# Run every suite: on the host, again under the sanitizers, and in the guest
#
# usage: ./run test [STAGE...] [PATTERN]
#        ./run test --address ADDRESS [--no-build] [PATTERN]
# The stages are plain, asan, tsan and guest; all four by default. PATTERN keeps the suites whose
# path contains it. Logs go to results/ in the build directory.
# On the host, SUITE@PROFILE is a suite on the model card: the PATTERN @mlx5 keeps one card's.
# SUITE@socket is one on tcp without shared memory.
# A guest that cannot start is a failure if $CI is set, and a skip if not.
# Suites run side by side: $VAHANA_JOBS of them on the host, and one in each of $VAHANA_GUESTS guests.
#
# With --address, the device suites run on the RDMA card of this host that has that IPv4 address,
# and end with a report to paste into a bug. $VAHANA_TEST_ADDR6 may name an IPv6 address of the same
# card. Both ends are on this host. Nothing is installed or reconfigured, and root is not needed, but
# "ulimit -l" must allow 256 MiB. --no-build takes the plain build as it is.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"
# shellcheck source=scripts/results.sh
. "$top/scripts/results.sh"
# shellcheck source=scripts/device.sh
. "$top/scripts/device.sh"

stages=() pattern='' address='' rebuild=true

# suites FLAVOUR VARIABLE
suites() {
	make_variable "$1" "$2" | tr ' ' '\n' | grep -F -e "$pattern" | grep . || true
}

# long_first FLAVOUR VARIABLE: the same, in the order in which they are to start.
long_first() {
	local all

	all=$(suites "$@")
	{ suites "$1" LONG_TESTS | grep -Fx -e "$all" || true; echo "$all"; } | awk 'NF && !seen[$0]++'
}

run_on_host() {
	local list omit=''

	[[ $1 == plain ]] || omit=$(suites "$1" PLAIN_TESTS)
	mapfile -t list < <(long_first "$1" TESTS | grep -Fvx -e "$omit" || true
		suites "$1" SOCKET_RUNS | grep -Fvx -e "${omit//$'\n'/@socket$'\n'}@socket" || true
		suites "$1" CARD_RUNS)
	on_host "$1" "${list[@]}"
}

# The C suites look for races in the library, so their threads must really run at the same time.
# The shell suites spend their time on starting programs, and one CPU does for that.
run_in_guest() {
	local two_cpus='^tests/(bin|guest)/' list

	build plain check-programs
	mapfile -t list < <(suites plain GUEST_TESTS | grep -E "$two_cpus")
	((${#list[@]} == 0)) || in_guest guest "${list[@]}"
	mapfile -t list < <(long_first plain GUEST_TESTS | grep -Ev "$two_cpus")
	((${#list[@]} == 0)) || in_small_guests guest "${list[@]}"
}

# build_ahead STAGE: use the CPU time that the suites of the present stage leave. If this build
# fails, it says nothing: its own stage builds again, and reports that.
build_ahead() {
	[[ $1 != asan && $1 != tsan ]] || (build "$1" check-programs) 2>/dev/null || true
}

# run_stage STAGE NEXT-STAGE
run_stage() {
	say "stage $1, after $SECONDS s"
	if [[ $1 == guest ]]; then
		run_in_guest
	else
		build "$1" check-programs
		# Unlike a background job, a part of a pipeline ends with an interrupt.
		build_ahead "$2" | run_on_host "$1"
	fi
}

while (($#)); do
	case $1 in
	plain | asan | tsan | guest) stages+=("$1") ;;
	--address=*) set -- --address "${1#*=}" "${@:2}" && continue ;;
	--address)
		[[ ${2:-} == [!-]* ]] || die "test: --address needs the IPv4 address of an RDMA card"
		[[ ! $address ]] || die "test: --address may be given only once"
		address=$2 && shift
		;;
	--no-build) rebuild=false ;;
	-*) die "test: no option '$1'; try ./run test --help" ;;
	*) pattern=$1 ;;
	esac
	shift
done
if [[ $address ]]; then
	((${#stages[@]} == 0)) || die "test: --address has no stages, so leave out '${stages[0]}'"
	test_device "$address" "$pattern" $rebuild
	exit
fi
$rebuild || die "test: --no-build needs --address"
((${#stages[@]})) || stages=(plain asan tsan guest)

need build test
need_promtool
clear_results
for i in "${!stages[@]}"; do
	run_stage "${stages[i]}" "${stages[i + 1]:-}"
done
say "the stages took $SECONDS s"
summarise
