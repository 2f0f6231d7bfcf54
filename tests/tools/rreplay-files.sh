#!/bin/bash
# What rreplay says of a file before it troubles any peer.

# shellcheck source=tests/tools/capture-lib.sh
. "$(dirname "$0")/capture-lib.sh"

# refuses STATUS FILE TEXT OPTION...
refuses() {
	expect_status "$1" rreplay -c "$address" 1 -f "$2" "${@:4}" 2>refusal.err
	expect_text refusal.err "$3"
}

test_the_list_gives_kind_ends_and_totals() {
	rreplay --list -f "$samples/roce-rcat.pcap" >list
	expect_text list '^1 +roce +198\.51\.100\.1:[0-9]+ +198\.51\.100\.2:1235 +3 +10006 +3 +3002$'
	expect_totals - '133 42499 133 46402' <"$samples/9p-lossy.pcap"
}

test_what_is_no_capture_is_refused() {
	: >empty
	refuses $EINVAL empty 'empty'
	seq 100 >text
	refuses $EINVAL text 'text'
	refuses $ENOENT missing 'missing.*No such file'
	head -c 24 "$samples/rmitm-small.pcap" >header
	refuses $EINVAL header 'no conversation'
	{ head -c 20 header && printf '\x93\0\0\0'; } >alien
	refuses $EINVAL alien 'link type'
}

test_several_conversations_are_listed() {
	refuses $EINVAL "$samples/rmitm-two-conns.pcap" 'choose one with --stream'
	expect_text refusal.err '^2 +mooshika .* 2 +17 +2 +2$'
	refuses $EINVAL "$samples/rmitm-two-conns.pcap" 'no stream 3' --stream 3
}

test_a_truncated_message_cannot_be_sent() {
	refuses $EINVAL "$samples/rmitm-truncated.pcap" "client's message 1 is truncated"
}

test_a_hole_is_refused() {
	command -v editcap || skip "EDITCAP IS NOT INSTALLED"
	editcap -F pcapng "$samples/9p-ethernet.pcap" whole
	expect_totals whole '133 42499 133 46402'
	editcap "$samples/9p-ethernet.pcap" holed 100-104
	refuses $EINVAL holed 'hole'
}

test_a_file_cut_inside_its_first_message_says_so() {
	head -c 50000 "$samples/rmitm-v1.pcap" >short
	head -c 70000 "$samples/rmitm-v1.pcap" >longer
	refuses $EINVAL short 'no conversation: '
	refuses $ENODATA longer 'cut off'
}

test_a_block_size_too_small_is_refused() {
	refuses $EINVAL "$samples/rmitm-big.pcap" '100000 bytes, more than --block-size' -b 64k
}

test_mistakes_on_the_command_line_are_named() {
	refuses $EINVAL x 'only one of' -s 0
	refuses $EINVAL x "not 'lines'" --framing lines
	refuses $EINVAL x 'speed must be' --speed 0
	refuses $EINVAL - 'read again' --loop 2
	rreplay -h | grep -e --banner
}

# The limit on data counts thread stacks and buffers too.
test_two_gigabytes_replay_in_64_megabytes() {
	local size=$((2 << 30))

	[[ ${VAHANA_FLAVOUR:-plain} == plain && ! -v VAHANA_TEST_EMULATED ]] || size=$((20 << 20))
	mkfifo stream fresh.out
	cksum <fresh.out >fresh.sum &
	listen fresh rcat -S "$address" -p 0 </dev/null >fresh.out
	(
		((size < 1 << 30)) || ulimit -s 1024 -d 65536
		exec rreplay -c "$address" "$port" -f - <stream 2>replay.err
	) &
	local replay=$!

	rcat_server </dev/null >/dev/null
	start_proxy -f - >stream
	truncate -s $size up
	rcat_client <up
	expect_exits 0 0
	stop_proxy
	expect_exit 0 $replay
	wait_until test -s fresh.sum
	cksum <up | cmp - fresh.sum
}

run_tests "$@"
