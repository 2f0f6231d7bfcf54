#!/bin/bash
# The examples' limits and checks, which do not depend on the provider.
# shellcheck source=tests/examples/lib.sh
. "$(dirname "$0")/lib.sh"

# expect_refusal REGEX COMMAND...
expect_refusal() {
	expect_status 1 "${@:2}" 2>refusal.err
	expect_one_line refusal.err "$1"
}

log_client() {
	example-append-log client "$address" "$port"
}

test_clients_notice_the_wrong_server_and_a_long_line() {
	serve example-echo server "$address" 0
	expect_refusal 'lends no memory' example-read-write client "$address" "$port"
	expect_refusal 'keeps no log' log_client
	printf %04097d 0 | expect_refusal 'longer than 4096' example-echo client "$address" "$port"
}

test_read_write_drops_a_plain_message_and_escapes_what_it_prints() {
	serve example-read-write server "$address" 0 >seen
	scripted-peer "$port" '' ''
	expect_text server.err 'no valid length'
	printf 'a\033b\n' | example-read-write client "$address" "$port" >out
	diff out - <<<'A\x1bB'
	diff seen - <<<'a\x1bb'
}

test_the_log_takes_only_a_continuation_and_only_what_fits() {
	truncate -s $((24 + 5 * 5)) log
	serve example-append-log server "$address" 0 log
	seq 3 | log_client
	seq 2 | expect_refusal 'other records' log_client
	seq 11 14 | expect_refusal 'other records' log_client
	seq 6 | expect_refusal 'is full' log_client
	example-append-log dump log | diff - <(seq 5)
	expect_refusal 'cannot lock' example-append-log server "$address" 0 log
	printf '\377' | dd of=log bs=1 seek=24 conv=notrunc
	expect_refusal 'damaged at byte 0' example-append-log dump log
}

test_the_log_leaves_another_file_alone() {
	seq 100 >text
	expect_refusal 'not a log' example-append-log server "$address" 0 text
	seq 100 | cmp - text
}

test_the_gateway_drops_what_is_not_9p() {
	start_diod
	scripted-peer "$port" '' 0600000064ff
	scripted-peer "$port" '' 0800000064ffff
	stop_gateway
	(($(grep -c 'does not speak 9P' gateway.err) == 2))
}

test_the_gateway_lowers_msize() {
	need nc
	start_gateway nc -l 127.0.0.1 0 </dev/null >heard
	message $TVERSION $NOTAG 4:1048576 s:9P2000.L
	start client scripted-peer "$port" '' "$hex"
	wait_until grep -aq 9P2000.L heard
	message $TVERSION $NOTAG 4:131072 s:9P2000.L
	[[ $(od -An -v -tx1 heard | tr -d ' \n') == "$hex" ]]
}

test_the_gateway_refuses_a_reply_beyond_its_buffer() {
	need nc
	printf '\001\000\002\000\145\377\377' >reply
	start_gateway nc -l 127.0.0.1 0 <reply
	scripted-peer "$port" ''
	stop_gateway
	expect_text gateway.err 'a size of 131073'
}

# It exits although the server still takes nothing.
test_the_gateway_drops_a_client_far_ahead_of_a_stuck_server() {
	start_diod
	kill -STOP "$backend"
	wait_until is_stopped "$backend"
	expect_status 1 9p-flood "$port" 10000 65536
	stop_gateway
	expect_text gateway.err 'too far ahead'
}

test_a_signal_lets_the_gateway_finish_with_its_clients() {
	start_diod
	: >heard
	start client scripted-peer "$port" '' >>heard
	wait_until has_lines heard 1
	kill "$gateway"
	wait_until grep -q 'no longer listening' gateway.err
	expect_status $ECONNREFUSED scripted-peer "$port" '' .
	kill -KILL "$client"
	expect_exit $KILLED "$client"
	expect_exit 0 "$gateway"
}

run_tests "$@"
