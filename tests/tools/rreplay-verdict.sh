#!/bin/bash
# rreplay's ways of comparing, of choosing what to play, and of summing up.

# shellcheck source=tests/tools/rreplay-lib.sh
. "$(dirname "$0")/rreplay-lib.sh"

need_jq() {
	command -v jq >/dev/null || skip "JQ IS NOT INSTALLED"
}

test_a_mask_hides_its_bytes_and_no_others() {
	local mask

	duet - 9p-later $EBADMSG 9p
	expect_text client.err 'message 6 \(.*Rgetattr with tag 1\) differs at offset 80'
	for mask in 80-88 Rgetattr:0x50+16 6:80,88; do
		duet 0 9p-later 0 "9p --mask $mask"
	done
	duet - 9p-later $EBADMSG '9p --mask 80-87 --mask 7:88- --mask rclunk:0-'
	expect_text client.err 'differs at offset 88'
}

test_a_bad_mask_is_named() {
	local mask

	for mask in 9-8 x '' 1+0 0:1 Rnothing:1 '1,' 4294967296; do
		expect_status $EINVAL rreplay -s 0 --mask "$mask" 2>usage.err
		expect_one_line usage.err "mask '"
	done
}

test_9p_is_compared_by_type_tag_and_error() {
	duet 0 '9p-shuffled --compare 9p' 0 '9p --compare 9p'
	duet 0 '9p --compare 9p' 0 '9p-shuffled --compare 9P'
	duet - 9p-failing $EBADMSG '9p --compare 9p'
	expect_text client.err 'expected Rgetattr, received Rlerror 13 \(Permission denied\)'
	duet 0 9p-stray $EBADMSG '9p --compare 9p -k'
	expect_text client.err 'received Rclunk with tag 9, which is not due'
	expect_text client.err ': 1 of 7 compared differ'
	duet - whole $EINVAL 'whole --compare 9p'
	expect_text client.err 'message 1 in the file is not 9P'
}

test_going_on_gives_a_summary() {
	duet 0 9p-failing $EBADMSG '9p --keep-going --compare 9p --json'
	expect_text client.err 'expected Rlerror 2 \(No such .*\), received Rlerror 13'
	expect_text client.err '3 of 6 compared differ: 1 Rlerror, 1 Rgetattr, 1 Rclunk'
	need_jq
	jq -e '.differences == 3 and .differences_by_type.Rclunk == 1 and .sent == 7' client.out
}

test_no_check_tells_of_failing_requests() {
	duet 0 9p-failing 0 '9p --no-check'
	expect_text client.err '9P errors in place of other replies: 2;'
}

test_a_replay_up_to_a_hole() {
	expect_status $EINVAL rreplay -c "$address" 1 -f "$scenes/holed" 2>refusal.err
	expect_text refusal.err 'until-hole would play'
	duet $ECONNRESET whole 0 'holed --until-hole'
	expect_text client.err 'sent 2 messages, and checked 2'
	expect_text client.err 'played only in part: a hole'
	duet 0 'holed --until-hole --copies 2' 0 'holed --until-hole --copies 2'
}

test_all_streams_and_copies_play_side_by_side() {
	duet 0 'three --all --copies 3 --loop 2' 0 'three --stream all --copies 3 --loop 2 --json'
	expect_text client.err 'total: 18 connections, 72 messages, 648 bytes in .* messages/s'
	expect_text client.err 'latency: p50 [0-9.]+ us, .* p99 .* max '
	duet 0 'nfs --copies 4' 0 'nfs --copies 4 --json'
	need_jq
	jq -e '.latency_ns.count == 16 and .connections == 4 and .writes == 32 and .reads == 32 and
		.failures == 0 and .latency_ns.p50 > 0 and .latency_ns.p50 <= .latency_ns.max' client.out
}

# The proxy holds every message back, so no copy can end before the next connects.
test_copies_do_not_wait_for_each_other() {
	serve rreplay -S "$address" 0 -f "$scenes/whole" --copies 2
	start_proxy --delay 3600000
	start client rreplay -c "$address" "$port" -f "$scenes/whole" --copies 2 --timeout 1h
	wait_until grep -q 'client 2: ' proxy.err
}

test_a_failing_copy_is_named() {
	duet - '9p-later --copies 2' $EBADMSG '9p --copies 2'
	expect_text client.err 'copy 2: message 6 .* differs'
	expect_text client.err 'connections that failed: 2'
}

# Only that it is no faster than asked is checked: a busy machine can make it any amount slower.
test_pauses_are_kept_after_a_bad_timestamp() {
	local scene

	need_jq
	for scene in step-back wild-time; do
		duet 0 $scene 0 "$scene --speed 1 --json"
		jq -e '.nanoseconds >= 1e9' client.out
	done
	duet 0 'late-read --speed 1 --json' 0 late-read
	jq -e '.nanoseconds >= 2.9e8' server.out
}

test_a_refused_connection_is_listed() {
	rreplay --list -f "$scenes/refused" 2>list.err
	expect_text list.err 'refused: tcp from 192.0.2.1:40000 to 192.0.2.2:5640'
	need_jq
	rreplay --list --json "$scenes/refused" | jq -e '.refused[0].server.port == 5640'
}

# rmitm keeps only two files, so a link saves the first before the second rotation replaces it.
test_rmitms_rotated_files_are_one_conversation() {
	local long

	printf -v long '0a%.0s' {1..250}
	touch talk
	ln talk first
	record_script '' "$(printf "$long %.0s" {1..30}) ." -f talk --rotate 4k
	rreplay --list -f talk talk.1 first >list
	expect_text list '^1 +rmitm .* 30 +7500 +0 +0$'
	rreplay --list -f first talk >list
	expect_text list 'a file of the rotated set is missing'
	rreplay --list -f talk 2>list.err
	expect_text list.err 'began before the capture'
}

run_with_scenes "$@"
