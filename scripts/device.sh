# shellcheck shell=bash
# ./run test --address: the suites on a card of this host, and their report. It needs results.sh.

# A suite belongs here only if it leaves the host as it is, and calls no address but the card's.
device_suites=(tests/bin/{contract,additions,admin,traits,memory,embedding,faults,faults-injected,chaos}
	tests/bin/calls{,-ledger,-wire} tests/tools/{rcat-transfer,rperf}.sh)
memlock_kib=262144
listed_failures=20

check_address() {
	local byte='(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])'

	[[ $1 != *:* ]] ||
		die "test: --address takes IPv4 and no port, not '$1'; IPv6 goes in VAHANA_TEST_ADDR6"
	[[ $1 =~ ^($byte\.){3}$byte$ ]] || die "test: '$1' is not a numeric IPv4 address"
	[[ $1 != 127.* ]] || die "test: $1 is a loopback address, which no RDMA card has"
	[[ $1 != 0.0.0.0 ]] || die "test: $1 is a wildcard, and not the address of one card"
}

# CAP_IPC_LOCK, which is bit 14, lifts the limit. Root lacks it in many containers.
check_memlock() {
	local limit

	ulimit -S -l hard
	limit=$(ulimit -l)
	[[ $limit == unlimited ]] || ((limit >= memlock_kib)) ||
		((0x$(sed -n 's/^CapEff:\s*//p' /proc/self/status) >> 14 & 1)) ||
		die "test: 'ulimit -l' allows $limit KiB of locked memory, and the suites need $memlock_kib"
}

# Unlike the other commands this installs nothing, since the host may be in service.
build_for_device() {
	local missing

	missing=$(missing_packages build | sed -E '/pcap|archive|mnl|uv1|sdt/d' | xargs)
	[[ ! $missing ]] || die "please install these packages (Debian's names): $missing"
	build plain check-programs
}

describe_device() {
	local text

	text=$("${builds:?}/plain/tests/bin/which-device" "$1" 2>&1) ||
		die "test: no usable RDMA card has $1: ${text#which-device: }"
	echo "$text"
}

# check_address6 DESCRIPTION
check_address6() {
	local other

	[[ ${VAHANA_TEST_ADDR6:-} ]] || { unset VAHANA_TEST_ADDR6 && return; }
	[[ $VAHANA_TEST_ADDR6 == *:* ]] ||
		die "test: VAHANA_TEST_ADDR6 is '$VAHANA_TEST_ADDR6', which is not an IPv6 address"
	other=$(describe_device "$VAHANA_TEST_ADDR6") || exit
	[[ $other == "$1" ]] || die "test: VAHANA_TEST_ADDR6 is on another port: ${other%%,*}"
}

source_version() {
	local version commit

	version=$(sed -En 's/^AC_INIT\(\[vahana\], \[([^]]*)\].*/\1/p' "${top:?}/configure.ac")
	[[ ! -e $top/.git ]] || commit=$(git -C "$top" describe --always 2>/dev/null) || true
	echo "$version${commit:+ ($commit)}"
}

# Each failed case, with the first line of what it said. That follows it in the log.
list_failures() {
	awk '/^(FAIL|XPASS|ERROR): / { sub(/: device /, ": "); print "  " $0; told = /^ERROR/; next }
		/^(ok|not ok) / || FNR == 1 { told = 1 }
		/^# / && !told { print "    " substr($0, 3, 160); told = 1 }' "${results:?}"/device/*.log |
		awk -v most=$listed_failures '/^  [^ ]/ { seen++ } seen <= most
			END { if (seen > most) print "  and " seen - most " more" }'
}

# print_report DESCRIPTION PATTERN SUITE-COUNT
print_report() {
	echo "vahana: $(source_version)"
	echo "$1"
	echo "kernel: $(uname -srm), pages of $(getconf PAGESIZE) bytes"
	echo "suites: $3 of ${#device_suites[@]}${2:+ (those with \"$2\")}, as user $EUID"
	echo "cases: $(count PASS) passed, $(count 'FAIL|XPASS|ERROR') failed, $(count 'SKIP|XFAIL') skipped"
	list_failures
}

# test_device ADDRESS PATTERN REBUILD
test_device() {
	local list description name status=0

	check_address "$1"
	mapfile -t list < <(printf '%s\n' "${device_suites[@]}" | grep -F -e "$2")
	((${#list[@]})) || die "test: no device suite has '$2' in its path: ${device_suites[*]}"
	! $3 || build_for_device
	[[ -x $builds/plain/tests/bin/which-device ]] ||
		die "test: $builds/plain has not been built, so leave out --no-build"
	description=$(describe_device "$1") || exit
	check_address6 "$description"
	check_memlock
	read -r _ name _ <<<"$description"

	clear_results
	env -u VAHANA_TEST_GUEST PATH="$(build_path plain):$PATH" VAHANA_FLAVOUR=plain \
		VAHANA_PROVIDER=verbs VAHANA_TEST_ADDR="$1" VAHANA_TEST_DEVICE="$name" \
		"${runner:?}" "$builds/plain" "$results/device" "${list[@]}"
	summarise || status=$?
	printf '\nPaste this into a bug. It is also in %s.\n\n' "$results/report.txt"
	print_report "$description" "$2" ${#list[@]} | tee "$results/report.txt"
	return $status
}
