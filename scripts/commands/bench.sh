# shellcheck shell=bash
# Measure Vahana beside its peers, and print medians, spreads and ratios
#
# usage: ./run bench [--rounds N] [PART...]
# The parts are shm, tcp, calls, costs, rcat, sweep, pace and record on the host, and verbs and
# counts in the guest; all by default, which takes about fifteen minutes on an otherwise idle machine.
# Each contender runs five times. Only shm, calls and record let Vahana use shared memory.
# The part named calls takes about a minute. For less of it, add a path (socket, shm), a measure
# (latency, rate, bandwidth) or both: calls:shm, calls:rate, calls:socket-latency.
# The sweep draws sweep.svg in the build directory. The part named costs has MTU 1500, CRC,
# keepalive and deregistration; it needs network namespaces, and 10,100 descriptors (ulimit -Hn).
# The part named pace has the library's own cost, on a model card; it needs network namespaces too.
# The part named record has what the admin socket and rdump cost a server.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"

rounds=5 parts=()
while (($#)); do
	case $1 in
	--rounds) rounds=${2:?--rounds needs a number} && shift ;;
	shm | tcp | calls | calls:?* | costs | rcat | sweep | pace | record | verbs | counts) parts+=("$1") ;;
	*) die "bench: no part or option '$1'; try ./run bench --help" ;;
	esac
	shift
done
[[ $rounds =~ ^[1-9][0-9]*$ ]] || die "bench: --rounds takes a number, not '$rounds'"
((${#parts[@]})) || parts=(shm tcp calls costs rcat sweep pace record verbs counts)

# Some peers listen on every address, so they get a network of their own where that is allowed.
on_host() {
	local -x PATH=$PATH VAHANA_PROVIDER=tcp VAHANA_TEST_ADDR=127.0.0.1 VAHANA_SHM=0

	[[ $part != shm && $part != calls* ]] || VAHANA_SHM=1
	PATH=$(build_path release):$PATH:/usr/sbin
	if unshare -rn true 2>/dev/null; then
		unshare -rn sh -c 'ip link set lo up && exec "$@"' sh "$@"
	elif [[ $part == costs ]]; then
		say "SKIPPED: this part adds an interface, and cannot make a network namespace for it"
	else
		say "cannot make a network namespace: using the host's loopback"
		"$@"
	fi
}

on_null_card() {
	PATH=$(build_path release):$PATH:/usr/sbin VAHANA_BUILDDIR=$builds/release \
		"$top/tests/card/with-card.sh" null "$@"
}

need build bench
build release check-programs
for part in "${parts[@]}"; do
	command=(/usr/bin/python3 -B "$top/tests/bench/bench.py" "${part%%:*}" "$rounds" "$builds/sweep.svg")
	[[ $part != *:* ]] || command+=("--only=${part#*:}")
	printf '\n## %s\n\n' "$part"
	case $part in
	verbs | counts) "$top/run" vm --no-build --flavour release --timeout 3600 "${command[@]}" ;;
	pace) on_null_card "${command[@]}" ;;
	*) on_host "${command[@]}" ;;
	esac
done
