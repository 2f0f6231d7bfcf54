#!/bin/bash
# When the library refuses, each tool prints the library's sentence and adds no guess of its own.

# shellcheck source=tests/tools/capture-lib.sh
. "$(dirname "$0")/capture-lib.sh"

# each_tool ROLE PORT STATUS REGEX: as a client or a server, each fails with that one line.
each_tool() {
	local flag=-S tool
	local -A rest=([rcat]="-p $2" [rperf]="-p $2" [rreplay]="$2 -f rmitm-small.pcap")

	ln -sf "$samples/rmitm-small.pcap" .
	[[ $1 == server ]] && rest[rmitm]="$2 -c $address $2" || flag=-c
	for tool in "${!rest[@]}"; do
		# Two of them are built only with libpcap.
		[[ $tool == rcat || $tool == rperf ]] || command -v "$tool" || continue
		# shellcheck disable=SC2086 # a list of words
		expect_status "$3" "$tool" $flag "$address" ${rest[$tool]} </dev/null 2>"$tool.err"
		expect_one_line "$tool.err" "^$tool: $4\$"
	done
}

test_the_setting_at_fault_is_named_and_not_a_good_one() {
	VAHANA_KEEPALIVE_MS=5000 VAHANA_CRC=yes each_tool server 1 "$EINVAL" \
		'msk_init: VAHANA_CRC is neither 0 nor 1, but "yes"'
}

test_a_bad_value_is_shown_and_stays_text() {
	VAHANA_KEEPALIVE_MS=$'5\e[2J\n' each_tool client 1 "$EINVAL" \
		'msk_init: VAHANA_KEEPALIVE_MS is [^"]*"5\\x1b\[2J\\x0a"'
}

test_a_long_stats_prefix() {
	expect_status 36 rcat -S "$address" -p 0 -D "$(printf %0200d 0)" 2>rcat.err
	expect_one_line rcat.err '^rcat: msk_init: stats_prefix is too long'
}

test_a_port_that_is_taken() {
	rcat_server </dev/null
	each_tool server "$port" 98 ".*$port.*Address already in use.*"
}

test_a_server_that_has_gone() {
	rcat_server </dev/null
	kill "$server"
	wait_until has_ended "$server"
	each_tool client "$port" 111 "cannot connect to $address port $port: .*"
}

run_tests "$@"
