# shellcheck shell=bash
# Run the long tests: random use, late threads, fuzzing, scale, faults, the tools, and the kernel's siw
#
# usage: ./run soak [PART...]
# The parts are chaos, lag, fuzz, scale, faults, tools and siw; all by default, for over two hours.
# VAHANA_SEED repeats an earlier run's choices. Logs go to soak/ in the build directory.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"
# shellcheck source=scripts/results.sh
. "$top/scripts/results.sh"

results=$builds/soak
export VAHANA_SEED=${VAHANA_SEED:-$((RANDOM + 1))} VAHANA_TEST_TIMEOUT=3600 VAHANA_GUEST_WATCH=1

soak_chaos() {
	local flavour

	for flavour in asan tsan; do
		VAHANA_OPERATIONS=10000000 VAHANA_CONNECTIONS=20000 on_host $flavour \
			tests/bin/chaos{,@socket}
		VAHANA_OPERATIONS=300000 on_host $flavour tests/bin/calls-ledger{,@socket}
	done
	VAHANA_OPERATIONS=5000 in_guest ledger tests/bin/calls-ledger
	VAHANA_OPERATIONS=100000 VAHANA_CONNECTIONS=500 in_guest chaos tests/bin/chaos
}

# c_suites VARIABLE...: the suites written in C that those variables of the Makefile list.
c_suites() {
	local variable

	for variable; do
		make_variable plain "$variable"
	done | tr ' ' '\n' | grep '^tests/bin/'
}

# One choice of late threads shows a given race only now and then, so the host tries ten.
soak_lag() {
	local list seed

	build plain check-programs
	mapfile -t list < <(c_suites TESTS SOCKET_RUNS CARD_RUNS)
	for seed in $(seq "$VAHANA_SEED" $((VAHANA_SEED + 9))); do
		VAHANA_TEST_LAG=$seed results=$results/lag-$seed on_host plain "${list[@]}"
	done
	mapfile -t list < <(c_suites GUEST_TESTS)
	VAHANA_TEST_LAG=$VAHANA_SEED in_guest lag "${list[@]}"
}

# Five targets run one after another, which takes longer than the limit of the other suites.
soak_fuzz() {
	VAHANA_FUZZ_SECONDS=900 VAHANA_TEST_TIMEOUT=5400 on_host plain tests/fuzz/fuzz.sh
}

soak_scale() {
	VAHANA_CONNECTIONS=10000 on_host plain tests/bin/scale{,@socket}
	VAHANA_CONNECTIONS=200 in_guest scale tests/bin/scale
}

soak_faults() {
	VAHANA_FULL=1 on_host asan tests/bin/faults{,-injected}{,@socket}
	VAHANA_FULL=1 in_guest faults tests/bin/faults tests/bin/faults-injected
	# The host's kernel may have no netem to reorder packets with.
	VAHANA_GUEST_PROVIDER=tcp in_guest network tests/faults/network.sh
}

# Large transfers, and the suites that are too slow in the guest for every commit.
soak_tools() {
	VAHANA_TEST_SIZE=1G on_host plain tests/tools/rcat-transfer.sh{,@socket}
	VAHANA_TEST_SIZE=50MB VAHANA_TEST_PATIENCE=1200 in_guest tools tests/tools/rcat-transfer.sh \
		tests/tools/rreplay-files.sh tests/tools/rmitm-tshark.sh
}

soak_siw() {
	VAHANA_GUEST_DEVICE=siw in_guest siw tests/bin/contract tests/bin/additions \
		tests/bin/{admin,memory,embedding,addresses,providers} tests/bin/calls{,-ledger,-wire} \
		tests/interop/siw.sh tests/tools/rreplay-memory.sh
}

(($#)) || set -- chaos lag fuzz scale faults tools siw
for part; do
	declare -F "soak_$part" >/dev/null || die "soak: no part '$part'; try ./run soak --help"
done
need build test
clear_results
for part; do
	say "part $part, with VAHANA_SEED=$VAHANA_SEED"
	"soak_$part"
done
grep -rah --include='*.log' '^# [^o]' "$results" || true
summarise
