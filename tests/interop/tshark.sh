#!/bin/bash
# Wireshark, which knows iWARP from the RFCs, reads a capture of the tcp provider.

# In namespaces of their own, most users may capture.
if [[ -z ${VAHANA_IN_NAMESPACE:-} ]] && unshare -rn ip link set lo up 2>/dev/null; then
	VAHANA_IN_NAMESPACE=1 exec unshare -rn sh -c 'ip link set lo up && exec "$@"' sh "$0" "$@"
fi
export VAHANA_PROVIDER=tcp VAHANA_TEST_ADDR=127.0.0.1 VAHANA_SHM=0

# shellcheck source=tests/harness/tap.sh
. "$(dirname "$0")/../harness/tap.sh"

readonly WRITE=0x00 READ_RESPONSE=0x02 SEND=0x03 IMMEDIATE=0x08
rounds=3 dumpcap=''

# The port may belong to another dissector, and the payloads are neither RPC nor SMB.
decode() {
	tshark -n -r capture -o tcp.try_heuristic_first:TRUE -o tcp.reassemble_out_of_order:TRUE \
		--disable-protocol rpcordma --disable-protocol smb_direct "$@" 2>>tshark.err
}

# values FIELD: one line for each time that it occurs.
values() {
	decode -Y "$1" -T fields -E aggregator=, -e "$1" | tr , '\n'
}

expect_count() {
	local count

	count=$(grep -cx "$3" "$2") || true
	((count == $1)) || fail "$2 has $3 $count times, not $1"
}

capture_is_complete() {
	[[ $(decode -Y 'tcp.flags.fin == 1 || tcp.flags.reset == 1') ]]
}

# capture PEER ARGUMENT...: record what that program says to itself.
capture() {
	local faults

	command -v tshark || skip "TSHARK IS NOT INSTALLED, so the wire format was not checked"
	dumpcap -i lo -L || skip "CAPTURING IS NOT PERMITTED, so the wire format was not checked"
	serve "$1" 0 "${@:2}" >/dev/null
	start dumpcap dumpcap -q -i lo -B 32 -f "tcp port $port" -w - >capture
	wait_until grep -q '^File: ' dumpcap.err
	"$1" "$port" "${@:2}" >/dev/null
	expect_exit 0 "$server"
	wait_until capture_is_complete
	kill "$dumpcap"
	expect_exit 0 "$dumpcap"
	faults=$(decode -Y '_ws.malformed || _ws.expert.severity == error || iwarp_rdma.term_layer')
	[[ -z $faults ]] || fail "$faults"
	[[ $(decode -Y iwarp_mpa.req) && $(decode -Y iwarp_mpa.rep) ]] || fail "no MPA handshake"
}

# check_exchange SIZE
check_exchange() {
	capture rping-peer $rounds "$1"
	values iwarp_rdma.rdmardsz >read-sizes
	expect_count $rounds read-sizes "$1"
	paste <(values iwarp_rdma.opcode) <(values iwarp_mpa.ulpdulength) >frames
	expect_payload $SEND 18 $((rounds * 4 * 16))
	expect_payload $READ_RESPONSE 14 $((rounds * $1))
	expect_payload $WRITE 14 $((rounds * $1))
	# rreplay must find the same sends.
	! command -v rreplay || rreplay --list -f capture | grep -E ' iwarp .* 6 +96 +6 +96$'
}

# expect_payload OPCODE HEADER-SIZE BYTES: every byte must be in a frame that was decoded.
expect_payload() {
	local bytes

	bytes=$(awk -v op="$1" -v header="$2" \
		'$1 "" == op "" { n += $2 - header } END { print n + 0 }' frames)
	((bytes == $3)) || fail "frames with opcode $1 carry $bytes bytes, not $3"
}

# An odd size needs padding.
test_small_sends_reads_and_writes() {
	check_exchange 101
}

test_reads_and_writes_of_several_frames() {
	check_exchange 200003
}

# expect_atomic FIELD VALUE...
expect_atomic() {
	values "iwarp_rdma.atomic.$1" | xargs -r printf '%x\n' | diff - <(printf '%s\n' "${@:2}")
}

test_atomics_and_immediate_data() {
	capture extensions-peer
	expect_atomic opcode 0 2
	expect_atomic add_data 1010101010101010
	expect_atomic add_mask 0
	expect_atomic swap_data 2122232425262728
	expect_atomic swap_mask ffffffffffffffff
	expect_atomic compare_data 0 1112131415161718
	expect_atomic original_remote_data_value 102030405060708 1112131415161718
	values iwarp_rdma.atomic.request_identifier |
		diff - <(values iwarp_rdma.atomic.original_request_identifier)
	# Wireshark has no name for immediate data, but can tell its opcode and length.
	paste <(values iwarp_rdma.opcode) <(values iwarp_mpa.ulpdulength) >frames
	expect_payload $IMMEDIATE 18 8
	[[ $(decode -Y 'tcp.payload contains 31:32:33:34:00:00:00:00') ]]
}

run_tests "$@"
