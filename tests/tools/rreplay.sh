#!/bin/bash
# rreplay against live peers.

# shellcheck source=tests/tools/capture-lib.sh
. "$(dirname "$0")/capture-lib.sh"

expect_hash() {
	[[ $(sha256sum <"$1") == "$2"* ]] || fail "$1 has the wrong hash"
}

# replay_sample FILE OPTION...: what went over the wire must be the sample's messages.
replay_sample() {
	local side

	record_replay "$@"
	for side in client server; do
		capture-dump "$samples/$1" $side "${3:-1}" >expected
		capture-dump pcap.out $side 1 | cmp - expected
	done
	expect_totals pcap.out \
		"$(rreplay --list -f "$samples/$1" | awk -v n="${3:-1}" '$1 == n { print $5, $6, $7, $8 }')"
}

test_every_sample_of_mooshikas_replays() {
	replay_sample rmitm-small.pcap
	replay_sample rmitm-big.pcap
	replay_sample rmitm-two-conns.pcap --stream 1
	replay_sample rmitm-two-conns.pcap --stream 2
}

test_every_sample_from_a_network_replays() {
	local sample

	for sample in 9p-ethernet 9p-any-sll2 9p-lossy roce-rcat; do
		replay_sample $sample.pcap
	done
	replay_sample siw-rping.pcap --stream 1 --sends-only
}

test_the_framing_decides_where_messages_end() {
	record_replay 9p-ethernet.pcap --framing push
	expect_totals pcap.out '137 42499 136 46402'
	record_replay 9p-ethernet.pcap --framing segment
	expect_totals pcap.out '160 42499 160 46402'
}

test_a_banner_makes_the_first_speaker_the_server() {
	record_replay rmitm-small.pcap -B
	capture-dump pcap.out server 1 | cmp - <(capture-dump "$samples/rmitm-small.pcap" client 1)
	expect_totals pcap.out '5 26 5 27'
}

test_mooshikas_recording_feeds_a_live_rcat() {
	rcat_server </dev/null >copy
	rreplay -c "$address" "$port" -f "$samples/rmitm-big.pcap"
	expect_exit 0 "$server"
	expect_hash copy fcb7cf7e4fdbcaf78bdff0f38bcf23d83b2d797803df309d19cd5b58c5b70e85
}

test_a_file_of_version_1_still_plays() {
	rcat_server -b 100000 </dev/null >copy
	rreplay -c "$address" "$port" -f "$samples/rmitm-v1.pcap"
	expect_exit 0 "$server"
	seq 20000 | cmp - copy
}

test_a_truncated_answer_is_compared_as_far_as_it_was_kept() {
	record_script '- 0102030405' '0a - .' -t 2
	serve scripted-peer 0 00 - 0102ffffff
	rreplay -c "$address" "$port"
	serve scripted-peer 0 00 - 010203040506
	expect_status $EBADMSG rreplay -c "$address" "$port"
	serve scripted-peer 0 00 - 01ff030405
	expect_status $EBADMSG rreplay -c "$address" "$port"
}

test_a_recorded_rcat_replays_in_either_role() {
	random_file up 1000000
	record_rcat -f pcap.out
	rcat_server -b 64k </dev/null >again
	rreplay -c "$address" "$port"
	expect_exit 0 "$server"
	cmp up again

	serve rreplay -S "$address" 0 -f - <pcap.out
	rcat_client -b 64k <up
	expect_exits 0 0
	expect_text server.err 'checked 17'
}

test_a_loop_makes_a_connection_for_each_pass() {
	rcat_server -m -b 4k >copy
	start_proxy -b 5k
	echo line | rcat -c "$address" -p "$port" -b 4k
	stop_proxy
	rreplay -c "$address" "$target_port" --loop 3
	(($(grep -cx line copy) == 4))
}

test_a_mismatch_is_shown_unless_any_answer_will_do() {
	record_script '- 01020304' '0a - .'
	serve scripted-peer 0 00 - 0102ff04
	expect_status $EBADMSG rreplay -c "$address" "$port" 2>replay.err
	expect_text replay.err 'message 2 .* differs at offset 2'
	expect_text replay.err 'expected at 0: 01 02>03 04'
	expect_text replay.err 'received at 0: 01 02>ff 04'

	serve scripted-peer 0 00 - 010203
	expect_status $EBADMSG rreplay -c "$address" "$port" 2>replay.err
	expect_text replay.err 'offset 3: expected 4 bytes, received 3'
	serve scripted-peer 0 00 - ff
	rreplay -c "$address" "$port" -n
}

test_a_silent_peer_times_out_and_one_that_leaves_is_named() {
	record_script '- 0b' '0a - .'
	serve scripted-peer 0 00
	expect_status $ETIMEDOUT rreplay -c "$address" "$port" --timeout 3 2>replay.err
	expect_text replay.err 'timed out after 3 s while waiting for message 2'
	serve scripted-peer 0 00 - .
	expect_status $ECONNRESET rreplay -c "$address" "$port" 2>replay.err
	expect_text replay.err 'ended while waiting for message 2'
}

test_a_file_that_is_cut_off_is_played_up_to_the_cut() {
	record_script '' '01 02 0303030303030303 .'
	# Three records of 56 bytes close the connection.
	truncate -s -$((3 * 56 + 4)) pcap.out
	serve scripted-peer 0 00 >server.out
	expect_status $ENODATA rreplay -c "$address" "$port" 2>replay.err
	expect_text replay.err 'cut off'
	expect_exit 0 "$server"
	expect_heard server.out c11e 01 02
}

# Only that it is no faster than asked is checked: a busy machine can make it any amount slower.
test_speed_keeps_the_pauses() {
	local began

	record_script '- 0b -' '0a - 0c .' --delay 250
	serve scripted-peer 0 00 - 0b -
	began=${EPOCHREALTIME/./}
	rreplay -c "$address" "$port" --speed 0.25
	((${EPOCHREALTIME/./} - began >= 2000000))
}

# At this speed the pause would last three days.
test_speed_cuts_a_long_pause_short() {
	record_script '- 0b' '0a - .' --delay 250
	serve rreplay -S "$address" 0 --speed 0.000001
	start client scripted-peer "$port" 00 0a - >client.out
	expect_exits 0 0
	expect_heard client.out 5e57 0b
}

run_tests "$@"
