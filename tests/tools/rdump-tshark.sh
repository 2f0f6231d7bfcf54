#!/bin/bash
# rdump's files as Wireshark sees them.

# shellcheck source=tests/tools/rdump-lib.sh
. "$(dirname "$0")/rdump-lib.sh"

# Left to itself, Wireshark takes some ports for other protocols, and trips over a Send
# that is too short to be NFS's.
as_iwarp=(-o tcp.try_heuristic_first:TRUE --disable-protocol rpcordma)
view=("${as_iwarp[@]}")

# expect_fields 'FILTER' 'FIELD...' LINE...: of the matching packets in pcap.out. Reassembly
# out of order is off, as it is by default: it would wait for ever for the bytes of a hole.
expect_fields() {
	local field fields=()

	for field in $2; do
		fields+=(-e "$field")
	done
	decode pcap.out "${view[@]}" -o tcp.reassemble_out_of_order:FALSE -Y "$1" -T fields \
		-E separator=/s "${fields[@]}" | diff - <(printf '%s\n' "${@:3}")
}

test_9p_decodes_as_9p_with_the_same_bytes() {
	local sample=$samples/9p-ethernet.pcap

	follow "$sample" >original
	watched serve rreplay -S "$address" 0 -f "$sample"
	start_dump
	rreplay -c "$address" "$port" -f "$sample"
	expect_exit 0 "$dump"
	follow pcap.out | cmp - original
	expect_no_complaint pcap.out -d "tcp.port==$port,9p"
	expect_packets 266 9p -d "tcp.port==$port,9p"
	expect_packets 2 'tcp.flags.fin == 1'
}

test_sends_writes_and_reads_decode_as_iwarp() {
	local operation

	watched serve rperf -S "$address" 0
	start_dump --format iwarp
	rperf -c "$address" "$port" -m stream -o send,write,read -b 1,100k --count 3 >/dev/null
	stop_dump
	expect_no_complaint pcap.out "${as_iwarp[@]}"
	expect_packets 0 'tcp.len > 0 && !iwarp_mpa' "${as_iwarp[@]}"
	for operation in 0 2; do
		decode pcap.out "${as_iwarp[@]}" -T fields -e iwarp_mpa.ulpdulength \
			-Y "iwarp_rdma.opcode == $operation" >lengths
		(($(awk '{ sum += $1 - 14 } END { print sum }' lengths) == 3 * 102401))
	done
}

test_immediate_data_decodes_in_a_rotated_file() {
	dump_lines -R 2k
	expect_no_complaint pcap.out.1 "${as_iwarp[@]}"
	expect_no_complaint pcap.out "${as_iwarp[@]}"
	expect_packets 0 'tcp.len > 0 && !iwarp_mpa' "${as_iwarp[@]}"
	expect_packets 1 'iwarp_rdma.opcode == 8' "${as_iwarp[@]}"
}

# The log's tail is 0 at first, and each swap finds what the one before has stored.
test_atomics_decode_with_their_values() {
	local tail

	truncate -s 64k log
	watched serve example-append-log server "$address" 0 log
	start_dump --format iwarp
	seq 2 | example-append-log client "$address" "$port"
	stop_dump
	expect_no_complaint pcap.out "${as_iwarp[@]}"
	decode pcap.out "${as_iwarp[@]}" -Y 'iwarp_rdma.opcode == 10' -T fields \
		-e iwarp_rdma.atomic.swap_data >swaps
	read -r tail <swaps
	((tail > 0))
	expect_fields 'iwarp_rdma.opcode == 11' iwarp_rdma.atomic.original_remote_data_value 0 "$tail"

	dump_ring 'begin add:key=7,address=8,operand=9' --format iwarp
	expect_fields iwarp_rdma.atomic.add_data 'iwarp_rdma.atomic.remote_stag
		iwarp_rdma.atomic.remote_tagged_offset iwarp_rdma.atomic.add_data' '7 8 9'
}

# The messages are Tclunk, with the tags 1 to 3.
test_a_hole_is_shown_and_later_messages_decode_with_their_times() {
	local steps='begin send:peer,data=0b00000078010007000000 hole:peers=1
		send:peer,data=0b00000078020007000000 hole:peers=1,peers_bytes=0x90000000
		send:peer,data=0b00000078030007000000 finish:midway,own=1'
	local lost=('3.000001000 40000' '5.000001000 40000' '7.000001000 5640')
	local view=(-d 'tcp.port==5640,9p')

	dump_ring "$steps"
	expect_fields tcp.analysis.lost_segment 'frame.time_epoch tcp.srcport' "${lost[@]}"
	expect_fields '9p.tag || _ws.malformed || tcp.flags.fin == 1' 'frame.time_epoch 9p.tag' \
		'2.000001000 1' '4.000001000 2' '6.000001000 3'
	view=("${as_iwarp[@]}")
	dump_ring "$steps" --format iwarp
	expect_fields tcp.analysis.lost_segment 'frame.time_epoch tcp.srcport' "${lost[@]}"
	expect_fields 'iwarp_rdma || _ws.malformed' 'frame.time_epoch iwarp_ddp.msn' \
		'2.000001000 1' '4.000001000 2' '6.000001000 3'
}

test_truncated_frames_are_not_malformed() {
	dump_ring 'begin send:length=100000,data=0a0b write:unreadable,length=9 send:data=0c' \
		--format iwarp
	expect_no_complaint pcap.out "${as_iwarp[@]}"
	expect_fields iwarp_rdma 'iwarp_rdma.opcode iwarp_mpa.ulpdulength' '0x03 20' '0x00 14' '0x03 19'
}

run_tests "$@"
