#!/bin/bash
# rcat against the protocol of mooshika's rcat.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

test_from_an_old_client() {
	random_file up 3MB
	rcat_server </dev/null >up.copy
	start client old-rcat "$port" 1M 0 <up
	expect_exits 0 0
	cmp up up.copy
}

test_from_an_old_server() {
	random_file down 3MB
	open_idle_pipe
	serve old-rcat 0 1M 0 <down
	rcat_client <&3 >down.copy
	expect_exits 0 0
	cmp down down.copy
}

test_to_an_old_client() {
	random_file down 3MB
	rcat_server <down
	start client old-rcat "$port" 1M >down.copy
	expect_exits 0 0
	cmp down down.copy
}

test_to_an_old_server() {
	random_file up 3MB
	serve old-rcat 0 1M >up.copy
	rcat_client <up
	expect_exits 0 0
	cmp up up.copy
}

# Our input ends long before the peer's, and hanging up then would cut the peer's short.
test_both_ways() {
	random_file up 100k
	random_file down 1M
	serve old-rcat 0 4k 100k <down >up.copy
	rcat_client -b 4k <up >down.copy
	expect_copies
}

test_old_and_new_clients_of_one_server() {
	rcat_server -m -x >collected
	echo old | old-rcat "$port" 1M 0
	echo new | rcat -c "$address" -p "$port"
	printf 'old\nnew\n' | cmp - collected
}

test_a_nul_after_the_last_full_block_is_joined() {
	head -c 8193 /dev/zero >up
	serve old-rcat 0 4k >up.copy
	rcat_client -b 4k <up
	expect_exits 0 0
	cmp up up.copy
}

pipe_is_empty() {
	! read -r -t 0 -u 3
}

test_a_nul_from_a_pipe_waits_for_more() {
	open_idle_pipe
	serve old-rcat 0 1M >up.copy 3>&-
	rcat_client <idle 3>&-
	printf '\0' >&3
	wait_until pipe_is_empty
	printf a >&3
	exec 3>&-
	expect_exits 0 0
	printf '\0a' | cmp - up.copy
}

test_a_lone_nul_is_refused() {
	printf '\0' >up
	serve old-rcat 0 1M
	rcat_client -q <up
	expect_exits 0 $EILSEQ
	expect_one_line client.err 'lone NUL'
}

test_an_old_peer_that_leaves_early() {
	random_file up 1M
	serve old-rcat 0 4k 8k >/dev/null
	rcat_client -q -b 4k <up
	expect_exits 0 $ECONNRESET
	expect_one_line client.err 'before all input was confirmed'
}

run_tests "$@"
