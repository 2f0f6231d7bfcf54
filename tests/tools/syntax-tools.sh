#!/bin/bash
# Each tool takes the shared syntax. syntax.sh has the parser's own cases.

# shellcheck source=tests/tools/capture-lib.sh
. "$(dirname "$0")/capture-lib.sh"

test_rperf() {
	serve rperf -s "$address:0"
	rperf -q -c "$address:$port" -m latency -b 1.5KiB,2kb --count 1 --spin 1ms >out
	awk '{ print $3 }' out | diff - <(printf '%s\n' size 1536 2048)
	rperf "$address" "$port" -m latency -b 1 -t 0.01s >out 2>unit.err
	expect_one_line unit.err 'connected to'
	rperf -p "$port" -c "$address" -m latency -b 1 -t 10 >out 2>bare.err
	expect_text bare.err '^rperf: -t 10 means milliseconds; for seconds, write -t 10s$'
	expect_status $EINVAL rperf "$address" -t 2h 2>long.err
	expect_one_line long.err 'to 3600s'
}

test_rmitm_gives_each_port_to_its_place() {
	local target words

	command -v rmitm || skip "rmitm is built only with libpcap"
	rcat_server -k </dev/null >out
	target=$port
	for words in "-s $address:0 -c $address:$target" "-S $address -p 0 -c $address -p $target" \
		"-p $target -c $address -s $address 0"; do
		# shellcheck disable=SC2086 # a list of words
		listen proxy rmitm $words -b 1.5KB --delay 100us
		echo "$words" | tee -a sent | rcat -b 1k "$address" "$port"
		stop_proxy
	done
	cmp sent out
	expect_status $EINVAL rmitm -p 1 -s "$address" -c "$address" 2>rmitm.err
	expect_one_line rmitm.err '-p 1 could be for -s or for -c'
}

test_rreplay() {
	command -v rreplay || skip "rreplay is built only with libpcap"
	serve rreplay -s "$address:0" -f "$samples/rmitm-small.pcap" --timeout 2min
	rreplay -p "$port" -c "$address" -f "$samples/rmitm-small.pcap" --timeout 2min
	expect_exit 0 "$server"
}

# The address is valid and has a default port, so the tool goes on, here to a mistake that stops it.
test_an_ipv6_address_that_seems_to_have_a_port() {
	expect_status $EINVAL rcat ::1:7100 --provider pigeon 2>rcat.err
	expect_text rcat.err "'::1:7100' is an IPv6 address with no port; .* write \[::1\]:7100"
	expect_text rcat.err pigeon
}

run_tests "$@"
