#!/bin/bash
# rdump against a scripted ring, for what a real process does only by chance, or never.

# shellcheck source=tests/tools/rdump-lib.sh
. "$(dirname "$0")/rdump-lib.sh"

start='begin:hello=c11e send:peer,data=0a'

# expect_hole_after_start 'STEPS' REGEX: in both formats, a replay has the start and no more.
expect_hole_after_start() {
	local format

	for format in rmitm iwarp; do
		dump_ring "$start $1" --format $format
		expect_listing "^1 +$format .* 1 +1 +0 +0  a hole in the $2"
		expect_status $EINVAL rreplay -c "$address" 1 2>replay.err
		expect_text replay.err 'cannot be replayed: a hole'
		expect_played c11e 0a
	done
}

test_a_hole_ends_the_replay_at_its_place() {
	expect_hole_after_start 'hole:peers=2,peers_bytes=300 send:peer,data=0b finish' \
		"client's stream: 300 bytes"
	expect_hole_after_start 'hole:own=1,own_bytes=7 send:peer,data=0b finish' \
		"server's stream: 7 bytes"
}

test_empty_messages_neither_hide_a_hole_nor_cross_one() {
	expect_hole_after_start 'hole:peers=1 send:peer send:peer finish:midway' "client's"
	expect_hole_after_start 'hole:own=1 send:peer finish:midway' "server's"
}

test_gigabytes_of_loss_are_a_hole() {
	local size

	for size in 0x80000001 0x100000000; do
		expect_hole_after_start "hole:peers=9,peers_bytes=$size send:data=0b send:peer,data=0c" \
			"client's"
	done
}

# The other side speaks only once the numbers are too far ahead for its ACK to hold it back.
test_nothing_is_played_long_after_a_hole() {
	expect_hole_after_start 'hole:peers=1 send:peer,length=0x5000000 send:data=0b' "client's"
}

test_a_hole_may_be_the_last_thing() {
	expect_hole_after_start finish:peers=1 "client's"
	expect_hole_after_start finish:midway,own=1 "server's"
}

test_a_hole_may_be_the_first_thing() {
	local format rest

	for format in rmitm iwarp; do
		for rest in 'hole:peers=1 send:peer send:peer,data=0b' finish:midway,peers=1; do
			dump_ring "begin $rest" --format $format
			expect_listing "^1 +$format .* 0 +0 +0 +0  a hole in the client's"
		done
	done
}

test_a_loss_that_a_dead_process_has_not_told_marks_what_is_open() {
	expect_hole_after_start ring:untold=3 "client's"
	expect_text dump.err 'lost 0 connections, 3 messages'
	expect_hole_after_start 'unfinished send:peer,data=0b' "client's"
	expect_text dump.err 'lost 0 connections, 1 message '

	dump_ring "$start finish begin:serial=2,port=2 send:serial=2,data=0b ring:untold=1"
	expect_listing '^1 .* 1 +1 +0 +0$'
	expect_text listing.err '^2 .* a hole'
	dump_ring "$start begin:serial=2,port=2 hole:serial=2,own=1"
	expect_listing '^1 .* 1 +1 +0 +0$'
}

test_an_unreadable_payload_is_truncated_to_nothing() {
	local format

	for format in rmitm iwarp; do
		dump_ring "$start send:unreadable,length=200000 send:peer,data=0b" --format $format
		expect_listing ' 2 +2 +1 +200000  truncated$'
		expect_text dump.err 'could not read the payloads of 1 message'
	done
}

test_immediate_data_that_a_format_cannot_hold_is_counted() {
	local steps='begin send:immediate,operand=7,data=0a send:immediate,operand=8 future:serial=9'

	dump_ring "$steps"
	expect_text dump.err 'cannot hold the immediate data of 2 messages'
	expect_totals pcap.out '0 0 2 1'
	dump_ring "$steps" --format iwarp
	expect_text dump.err 'cannot hold the immediate data of 1 message$'
	expect_listing 'immediate data on 1 operation'
	expect_totals pcap.out '0 0 1 1'
}

test_a_response_needs_its_request() {
	dump_ring 'begin:midway response:peer,number=4,data=0a read:number=5,length=2
		response:peer,number=5,data=0b0c' --format iwarp
	expect_listing 'server has 1 read of 2 bytes'
	expect_text listing.err '^1 .* 0$'
	dump_ring 'begin send:data=0a read:number=1,length=2 finish' --format iwarp
	expect_status $ENODATA rreplay --list 2>cut.err
	expect_text cut.err 'ends before the response to a read of the server'
}

test_a_read_and_a_write_go_on_across_a_rotation() {
	local large

	large=$(printf '%04200d' 0)
	dump_ring "begin:hello=c11e read:number=1,length=2 write:peer,more,address=0,data=$large
		write:peer,address=2100,data=0a response:peer,number=1,data=0b0c" --format iwarp -R 1k
	expect_listing 'server has 1 read of 2 bytes'
	expect_listing 'server has 1 read of 2 bytes' pcap.out.1 pcap.out
	expect_text listing.err 'client has 1 write of 2101 bytes'
	expect_text listing.err '^1 .* 0$'
}

test_connections_with_the_same_addresses_stay_apart() {
	dump_ring "$start begin:serial=2 send:serial=2,peer,data=0b0c"
	expect_listing '^1 .*:40000 .* 1 +1 +0 +0$'
	expect_text listing.err '^2 .*:40001 .* 1 +2 +0 +0$'
	# Here the process has connected to itself.
	dump_ring "$start begin:serial=2,client send:serial=2,data=0a"
	expect_totals pcap.out '1 1 0 0'
}

test_an_unsound_ring_is_refused() {
	local fault

	echo precious >pcap.out
	for fault in unsealed capacity=0x200000 capacity=0 capacity=5000 start=0 start=0xfffff000; do
		expect_status $EPROTO dump_ring "ring:$fault"
		expect_one_line dump.err 'cannot use the buffer of process'
		expect_one_line pcap.out precious
	done
	expect_status $EPROTO dump_ring ring:head=0x100008
}

test_a_malformed_event_ends_the_file_with_a_hole() {
	local fault

	for fault in send:size={0,76,0x1000} send:stored=9,length=9 send:data=0b,offset={8,0xfff0} \
		send:data=0b0c,length=1 send:serial=2 hole:stored=8 begin begin:serial=2,stored=8 \
		begin:serial=2,hello_size=9; do
		expect_status $EPROTO dump_ring "$start $fault"
		expect_text dump.err 'corrupt|malformed'
		expect_listing ' 1 +1 +0 +0  a hole'
	done
}

run_tests "$@"
