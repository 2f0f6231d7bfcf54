#!/bin/bash
# rperf does the work that it reports. How long that takes is never looked at.
# shellcheck source=tests/harness/tap.sh
. "$(dirname "$0")/../harness/tap.sh"

rperf_server() {
	serve rperf -S "$address" -p 0 "$@"
}

client() {
	rperf -q -c "$address" -p "$port" "$@"
}

# expect_json FILE FILTER: the filter is true of the array of its lines.
expect_json() {
	command -v jq || skip "there is no jq"
	jq -es "$2" "$1" || fail "$(<"$1") does not satisfy $2"
}

test_every_operation_verifies() {
	rperf_server
	client -o send,write,read -b 1,70001 -d 3 -n 2 -w 2 --count 25 --verify --json >out
	expect_json out "length == 12 and all(.operations == 50 and .verified and
		.provider == \"$VAHANA_PROVIDER\") and (map([.mode, .operation, .size]) | unique | length) == 12"
	expect_json out 'map(select(.mode == "latency")) | all(0 < .p50_us and .p50_us <= .p99_us and
		.p99_us <= .p999_us)'
}

test_posting_from_a_thread() {
	rperf_server
	client -m stream -o send,write,read -b 100 -d 4 --count 300 --thread --verify --json >out
	expect_json out 'length == 3 and all(.operations == 300 and .posted_from == "thread")'
}

test_a_timed_run_beside_idle_connections() {
	rperf_server --once
	client -m stream -b 64 -t 50 --idle 5 --spin 0 --json >out
	expect_exit 0 "$server"
	expect_json out '.[0] | .operations > 0 and .idle == 5 and .depth == 50 and
		(.per_second * .seconds / .operations - 1 | fabs) < 0.01'
}

test_a_range_as_a_table() {
	rperf_server
	client -m latency -b 1k:4k --count 5 >out
	awk '{ print $3 }' out | diff - <(printf '%s\n' size 1024 2048 4096)
}

test_a_server_that_dies() {
	rperf_server
	start runner rperf -c "$address" -p "$port" -m stream -b 64 -t 100000 --thread
	wait_until grep -q 'connected to' runner.err
	kill -KILL "$server"
	# shellcheck disable=SC2154 # start sets it
	wait "$runner" && fail "the client did not notice"
	expect_text runner.err 'a connection ended during the test'
}

test_the_server_outlasts_strangers() {
	rperf_server
	expect_status 111 rcat -c "$address" -p "$port" </dev/null
	expect_text server.err 'is no rperf'
	client -m latency -b 8 --count 1 >out
	expect_text out '^latency send +8 '
}

test_bad_options() {
	local options

	for options in '' '-c x -s' '-s -b 1' '-c x --once' '-c x -b 0' '-c x -b 4k:1k' '-c x -b 1,' \
		'-c x -o jump' '-c x -d 99999' '-c x stray'; do
		# shellcheck disable=SC2086 # a list of words
		expect_status 22 rperf $options 2>err
		expect_one_line err '^rperf: '
	done
}

run_tests "$@"
