#!/bin/bash
# rcat -m.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

# letters LETTER COUNT
letters() {
	head -c "$2" /dev/zero | tr '\0' "$1"
}

# expect_letters LETTER COUNT
expect_letters() {
	(($(tr -cd "$1" <collected | wc -c) == $2)) || fail "the output lacks $2 of $1"
}

# One client stays in mid-stream while three others come and go at once.
side_by_side() {
	local letter other others=()

	open_idle_pipe
	rcat_server -m -b 16k "$@" >collected 3>&-
	rcat_client <idle 3>&-
	printf a >&3
	wait_until test -s collected
	for letter in b c d; do
		letters $letter 500000 | rcat -c "$address" -p "$port" &
		others+=($!)
	done
	for other in "${others[@]}"; do
		expect_exit 0 "$other"
	done
	printf a >&3
	exec 3>&-
	expect_exit 0 "$client"
	expect_letters a 2
	for letter in b c d; do
		expect_letters $letter 500000
	done
}

test_clients_side_by_side() {
	side_by_side
}

test_clients_side_by_side_on_shared_receives() {
	side_by_side -x
}

has_lines() {
	(($(grep -c "$2" server.err) >= $1))
}

# More clients die in mid-transfer than there are shared buffers to lose.
test_killed_clients_leave_the_server_working() {
	local i

	rcat_server -m -x -r 1 -b 4k >>collected
	for i in 1 2 3; do
		: >collected
		rcat_client </dev/zero
		wait_until test -s collected
		kill -KILL "$client"
		wait_until has_lines $i 'ended before'
	done
	letters z 100000 | rcat -c "$address" -p "$port"
	expect_letters z 100000
}

resident_kib() {
	awk '$1 == "VmRSS:" { print $2 }' "/proc/$server/status"
}

resident_below() {
	(($(resident_kib) < $1))
}

# Six clients fill 30 MiB of buffers; threads and allocators keep far less than half of that.
test_each_clients_memory_is_freed() {
	local i before

	head -c 5M /dev/zero >up
	rcat_server -m >/dev/null
	rcat -c "$address" -p "$port" <up
	before=$(resident_kib)
	for i in {1..6}; do
		rcat -c "$address" -p "$port" <up
	done
	wait_until resident_below $((before + 15 * 1024))
}

test_the_server_never_reads_its_input() {
	echo secret >down
	rcat_server -m <down
	rcat -c "$address" -p "$port" </dev/null >down.copy
	[[ ! -s down.copy ]]
}

test_a_full_output_ends_the_server() {
	echo hello >up
	rcat_server -m >/dev/full
	rcat_client <up
	expect_exits $ENOSPC $ECONNRESET
}

run_tests "$@"
