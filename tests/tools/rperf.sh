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

test_a_stream_of_echoes() {
	rperf_server
	client -o echo -b 1,70001 -d 1,60 --count 130 --verify --json >out
	expect_json out 'length == 8 and all(.operation == "echo" and .operations == 130)'
}

# The sizes lie on both sides of the most that travels in a message.
test_every_call_verifies() {
	local register

	rperf_server
	for register in '' --register; do
		client -o call,call-request,call-reply -b 0,1,4352,4353,70001 -d 3 -n 2 -w 2 \
			--count 7 --verify --json $register >>out
	done
	expect_json out 'length == 60 and all(.operations == 14 and .verified) and
		(map([.mode, .operation, .size, .registered]) | unique | length) == 60'
	expect_json out 'map(select(.mode == "latency")) | all(0 < .p50_us and .p50_us <= .p99_us)'
}

test_calls_of_several_pieces() {
	rperf_server
	client -m stream -o call -b 2100k -d 2 --count 3 --verify --register --json >out
	client -m stream -o call-request,call-reply -b 2100k -d 2 --count 3 --json >>out
	expect_json out 'length == 3 and all(.operations == 3)'
}

test_timed_calls_beside_idle_connections() {
	rperf_server --once
	client -m stream -o call -b 64 -d 1024 -t 50 --idle 3 --spin 0 --json >out
	expect_exit 0 "$server"
	expect_json out '.[0] | .operations > 0 and .idle == 3 and .depth == 1024'
}

test_blocking_calls() {
	rperf_server
	client -o call -b 64,70001 -n 2 --count 20 --thread --verify --json >out
	expect_json out 'length == 4 and all(.operations == 40 and .depth == 1 and
		.posted_from == "thread")'
}

test_calls_report_the_path_that_sends_take() {
	rperf_server
	client -m latency -o send,call -b 64 --count 50 --json >out
	VAHANA_SHM=0 client -m latency -o send,call -b 64 --count 50 --json >>out
	expect_json out 'map(.path) | length == 4 and .[0] == .[1] and .[2] == .[3]'
}

test_a_range_of_calls_from_zero() {
	rperf_server
	client -m latency -o call-request -b 0:2 --count 5 >out
	awk '{ print $3 }' out | diff - <(printf '%s\n' size 0 1 2)
	[[ $(awk '{ print length }' out | sort -u | wc -l) == 1 ]]
}

test_a_server_that_dies_during_calls() {
	rperf_server
	start runner rperf -c "$address" -p "$port" -m stream -o call -b 64 -n 2 -t 100000
	wait_until grep -q 'connected to' runner.err
	kill -KILL "$server"
	wait "$runner" && fail "the client did not notice"
	expect_text runner.err 'during the test'
}

# A released server accepts with an answer of six words, which says nothing of calls.
test_a_server_that_knows_no_calls() {
	serve scripted-peer 0 "$(printf %08x 0x72706601 0 1 0 0 0 0)" >heard
	expect_status 93 client -m stream -o call-reply -b 0 2>err
	expect_one_line err 'too old to serve calls'
	expect_exit 0 "$server"
	expect_text heard "^$(printf %08x 0x72706601 1 0 0)"
}

# A released client describes its test in ten words.
test_a_client_that_knows_no_calls() {
	rperf_server --once
	scripted-peer "$port" "$(printf %08x 0x72706601 0 0 0 64 1 4 1 0 1 0xffffffff)" . >heard
	expect_text heard "^$(printf %08x 0x72706601 0)"
	expect_exit 0 "$server"
}

test_options_that_do_not_suit_the_operation() {
	local options words port=1

	while IFS='|' read -r options words; do
		# shellcheck disable=SC2086 # a list of words
		expect_status 22 client $options 2>err
		expect_one_line err "$words"
	done <<-'END'
		-o call -r 4|receives is not for calls
		-o call --r 4|receives is not for calls
		-o call --re 4|receives is not for calls
		-o call-reply -d 1,1025|depth of 1024 at most
		-o call -d 2 --thread|the depth must be 1
		-o read --register|register is for calls
		-o call,send -b 0|only calls may have a size of 0
		-o echo --thread|thread is not for echoes
	END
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
