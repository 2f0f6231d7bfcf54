#!/bin/bash
# Wireshark, which knows iWARP from the RFCs, reads a capture of the tcp provider.

# In namespaces of their own, most users may capture.
if [[ -z ${VAHANA_IN_NAMESPACE:-} ]] && unshare -rn ip link set lo up 2>/dev/null; then
	VAHANA_IN_NAMESPACE=1 exec unshare -rn sh -c 'ip link set lo up && exec "$@"' sh "$0" "$@"
fi
export VAHANA_PROVIDER=tcp VAHANA_TEST_ADDR=127.0.0.1

# shellcheck source=tests/harness/tap.sh
. "$(dirname "$0")/../harness/tap.sh"

readonly WRITE=0x00 READ_RESPONSE=0x02 SEND=0x03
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

# capture SIZE: record rping's exchange.
capture() {
	command -v tshark || skip "TSHARK IS NOT INSTALLED, so the wire format was not checked"
	dumpcap -i lo -L || skip "CAPTURING IS NOT PERMITTED, so the wire format was not checked"
	serve rping-peer 0 $rounds "$1" >/dev/null
	start dumpcap dumpcap -q -i lo -B 32 -f "tcp port $port" -w - >capture
	wait_until grep -q '^File: ' dumpcap.err
	rping-peer "$port" $rounds "$1" >/dev/null
	expect_exit 0 "$server"
	wait_until capture_is_complete
	kill "$dumpcap"
	expect_exit 0 "$dumpcap"
}

# check_exchange SIZE
check_exchange() {
	local faults

	capture "$1"
	faults=$(decode -Y '_ws.malformed || _ws.expert.severity == error || iwarp_rdma.term_layer')
	[[ -z $faults ]] || fail "$faults"
	[[ $(decode -Y iwarp_mpa.req) && $(decode -Y iwarp_mpa.rep) ]] || fail "no MPA handshake"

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

run_tests "$@"
