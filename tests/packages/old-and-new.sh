#!/bin/bash
# The released tools talk to the present ones. released.sh builds both, and says where they are.
# shellcheck source=tests/harness/tap.sh
. "$(dirname "$0")/../harness/tap.sh"

proxy=''

# each_way FUNCTION: run it with "${one[@]}" for the old tools and "${other[@]}" for the new, and
# the other way round. The old run on their own library, as on another host, and then on the new.
each_way() {
	local new=(env "PATH=${VAHANA_NEW_TOOLS:?}") library old

	for library in "${VAHANA_OLD_LIBRARY:?}" "${LD_LIBRARY_PATH:?}"; do
		old=(env "PATH=${VAHANA_OLD_TOOLS:?}" "LD_LIBRARY_PATH=$library")
		echo "one is old, on $library"
		one=("${old[@]}") other=("${new[@]}")
		"$1"
		echo "the other is old, on $library"
		one=("${new[@]}") other=("${old[@]}")
		"$1"
	done
}

copy_in_both_directions() {
	serve "${one[@]}" rcat -S "$address" -p 0 <down >up.copy
	"${other[@]}" rcat -c "$address" -p "$port" <up >down.copy
	expect_exit 0 "$server"
	cmp up up.copy
	cmp down down.copy
}

test_rcat() {
	random_file up 2500000
	random_file down 1200000
	each_way copy_in_both_directions
}

measure_every_operation() {
	serve "${one[@]}" rperf -S "$address" -p 0
	"${other[@]}" rperf -q -c "$address" -p "$port" -o send,write,read -b 1,70001 -d 3 \
		--count 5 --verify --json >out
	jq -es "length == 12 and all(.operations == 5 and .verified and
		.provider == \"$VAHANA_PROVIDER\")" out
	kill "$server"
	wait "$server" || true
}

test_rperf() {
	each_way measure_every_operation
}

# One side's rmitm records the other side's rcats.
record() {
	rm -f pcap.out
	serve "${other[@]}" rcat -S "$address" -p 0 -b 64k </dev/null >up.copy
	listen proxy "${one[@]}" rmitm -S "$address" 0 -c "$address" "$port" -b 65k
	"${other[@]}" rcat -c "$address" -p "$port" -b 64k <up
	expect_exit 0 "$server"
	kill "$proxy"
	expect_exit 0 "$proxy"
	cmp up up.copy
}

# The other side's rreplay plays that file, to an rcat, and against an rreplay in each role.
record_and_replay() {
	record
	serve "${one[@]}" rcat -S "$address" -p 0 -b 64k </dev/null >replayed
	"${other[@]}" rreplay -c "$address" "$port"
	expect_exit 0 "$server"
	cmp up replayed

	serve "${one[@]}" rreplay -S "$address" 0
	"${other[@]}" rreplay -c "$address" "$port"
	expect_exit 0 "$server"
	serve "${other[@]}" rreplay -S "$address" 0
	"${one[@]}" rreplay -c "$address" "$port"
	expect_exit 0 "$server"
}

test_rmitm_and_rreplay() {
	random_file up 150000
	each_way record_and_replay
}

run_tests "$@"
