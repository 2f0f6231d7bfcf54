#!/bin/bash
# rmitm's files as Wireshark sees them.

# shellcheck source=tests/tools/capture-lib.sh
. "$(dirname "$0")/capture-lib.sh"

test_a_transfer_is_a_clean_tcp_conversation() {
	random_file up 700000
	record_rcat -f pcap.out
	expect_no_complaint pcap.out -d "tcp.port==$target_port,data"
	expect_packets 1 "tcp.flags == 2 && tcp.dstport == $target_port"
	expect_text proxy.err "client 1: $address:$(awk '{ print $8 }' packets)\$"
	expect_packets 2 'tcp.flags.fin == 1'
	expect_packets 12 "tcp.flags.push == 1 && tcp.dstport == $target_port"
	expect_packets 10 'tcp.len > 0 && tcp.flags.push == 0'
}

test_ipv6_and_rotated_files_are_clean_too() {
	grep -q ' lo$' /proc/net/if_inet6 || skip "THIS HOST HAS NO IPv6"
	address=${VAHANA_TEST_ADDR6:-::1}
	random_file up 700000
	record_rcat -R 200k
	expect_no_complaint pcap.out -d "tcp.port==$target_port,data"
	expect_no_complaint pcap.out.1 -d "tcp.port==$target_port,data"
	expect_packets 2 "tcp.flags.syn == 1 && ipv6.src == $address"
}

test_empty_messages_and_private_data_stay_out_of_the_stream() {
	serve scripted-peer 0 5e57 - - '' 0b >server.out
	start_proxy
	scripted-peer "$port" c11e '' 0a - - . >client.out
	expect_exit 0 "$server"
	stop_proxy
	expect_no_complaint pcap.out -d "tcp.port==$target_port,data"
	follow pcap.out | diff - <(printf '0a\n0b\n')
}

test_a_replay_of_9p_has_the_same_bytes_and_decodes_as_9p() {
	local sample

	for sample in 9p-ethernet.pcap 9p-any-sll2.pcap 9p-lossy.pcap; do
		record_replay $sample
		follow "$samples/$sample" >original
		(($(wc -c <original) == 2 * (42499 + 46402) + 2))
		follow pcap.out | cmp - original
		expect_no_complaint pcap.out -d "tcp.port==$target_port,9p"
		expect_packets 266 9p -d "tcp.port==$target_port,9p"
	done
}

run_tests "$@"
