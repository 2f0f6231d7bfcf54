#!/bin/bash
# rmitm's files as Wireshark sees them.

# shellcheck source=tests/tools/capture-lib.sh
. "$(dirname "$0")/capture-lib.sh"

decode() {
	command -v tshark >/dev/null || skip "TSHARK IS NOT INSTALLED, so the files were not checked"
	tshark -n -o tcp.check_checksum:TRUE -o ip.check_checksum:TRUE -o udp.check_checksum:TRUE \
		-o tcp.reassemble_out_of_order:TRUE -r "$@" 2>>tshark.err
}

# follow FILE: the client's bytes in hex, and on a second line the server's.
follow() {
	decode "$1" -q -z follow,tcp,raw,0 >followed
	grep -E '^[0-9a-f]+$' followed | tr -d '\n'
	echo
	grep -P '^\t[0-9a-f]+$' followed | tr -d '\t\n'
	echo
}

# expect_no_complaint FILE [OPTION...]
expect_no_complaint() {
	decode "$@" -Y '_ws.malformed || _ws.expert.severity >= warning || tcp.analysis.flags' >faults
	[[ ! -s faults ]] || fail "$(<faults)"
}

# expect_packets COUNT FILTER [OPTION...]
expect_packets() {
	decode pcap.out -Y "${@:2}" >packets
	(($(wc -l <packets) == $1)) || fail "$(wc -l <packets) packets match '$2', not $1"
}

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
