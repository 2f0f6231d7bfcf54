#!/bin/bash
# The library against rdma-core's rping, which needs an RDMA device: Send, Read and Write.

# shellcheck source=tests/harness/tap.sh
. "$(dirname "$0")/../harness/tap.sh"

rounds=10

# expect_same_texts OURS RPINGS: both sides must have seen the same text in every round.
expect_same_texts() {
	(($(wc -l <"$1") == rounds)) || fail "$1 does not have $rounds rounds"
	sed -n 's/^\(server \)\?ping data: //p' "$2" | cmp - "$1"
}

# rping does not tell which port it was given, but the kernel does.
find_rpings_port() {
	port=$(rdma resource show cm_id |
		sed -En "/state LISTEN .* pid $server /s/.* src-addr [^ ]*:([0-9]+) .*/\1/p")
	[[ $port ]]
}

test_our_client_against_rpings_server() {
	local size

	for size in 64 65535; do
		start server rping -s -v -a "$address" -p 0 -S $size -C $rounds >theirs
		wait_until find_rpings_port
		rping-peer "$port" $rounds $size >ours
		expect_exit 0 "$server"
		expect_same_texts ours theirs
	done
}

test_rpings_client_against_our_server() {
	local size

	for size in 64 65535; do
		serve rping-peer 0 $rounds $size >ours
		rping -c -v -V -a "$address" -p "$port" -S $size -C $rounds >theirs
		expect_exit 0 "$server"
		expect_same_texts ours theirs
	done
}

# siw.sh borrows these cases.
[[ ${BASH_SOURCE[0]} != "$0" ]] || run_tests "$@"
