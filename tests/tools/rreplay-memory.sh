#!/bin/bash
# rreplay with reads, writes and immediate data: against real programs, and against itself.

# shellcheck source=tests/tools/rreplay-lib.sh
. "$(dirname "$0")/rreplay-lib.sh"

need_rping() {
	[[ $VAHANA_PROVIDER == verbs ]] || skip "rping needs an RDMA device"
	command -v rping >/dev/null || skip "RPING IS NOT INSTALLED"
}

need_immediate_data() {
	[[ ${VAHANA_GUEST_DEVICE:-} != siw || $VAHANA_PROVIDER == tcp ]] ||
		skip "siw has no immediate data"
}

rping_listens() {
	[[ $(rdma resource show cm_id) == *LISTEN*":$1"* ]]
}

# against_rping SAMPLE SIZE
against_rping() {
	start server rping -s -a "$address" -p 7174 -C 3 -S "$2" -V -v >server.out
	wait_until rping_listens 7174
	rreplay -c "$address:7174" -f "$samples/$1" 2>replay.err
	expect_text replay.err '12 messages, 3 writes, 3 reads'
	wait_until has_ended "$server"
	(($(grep -c '^server ping data: rdma-ping-[0-2]: ' server.out) == 3))

	serve rreplay -s "$address:0" -f "$samples/$1"
	rping -c -a "$address" -p "$port" -C 3 -S "$2" -V -v >client.out
	expect_exit 0 "$server"
	(($(grep -c '^ping data: rdma-ping-[0-2]: ' client.out) == 3))
}

test_an_iwarp_capture_plays_against_rping() {
	need_rping
	against_rping siw-rping.pcap 61
}

test_a_roce_capture_plays_against_rping() {
	need_rping
	against_rping roce-rping.pcap 2500
}

test_a_key_in_private_data_and_immediate_data() {
	need_immediate_data
	printf '%s\n' 'first line' 'and the second one' third >lines
	serve example-read-write server "$address" 0 >seen
	rreplay -c "$address" "$port" -f "$samples/roce-read-write.pcap"
	cmp seen lines

	serve rreplay -S "$address" 0 -f - <"$samples/roce-read-write.pcap"
	example-read-write client "$address" "$port" <lines >out
	expect_exit 0 "$server"
	tr '[:lower:]' '[:upper:]' <lines | cmp - out

	serve rreplay -S "$address" 0 -f "$samples/roce-read-write.pcap"
	example-read-write client "$address" "$port" <<<'first lime' || true
	expect_exit $EBADMSG "$server"
	expect_text server.err 'write 1 differs at offset 8'
}

stop_nvme_target() {
	end_case
	rm -f /sys/kernel/config/nvmet/ports/1/subsystems/*
	rmdir /sys/kernel/config/nvmet/{ports/1,subsystems/*}
}

# The target reads our Connect command's data, and writes its Identify data, until a completion
# invalidates a key. The data name the kernel's version and a random serial number.
test_nvme_discovery_plays_against_linux_up_to_an_invalidation() {
	local root=/sys/kernel/config/nvmet

	[[ -v VAHANA_TEST_GUEST && $VAHANA_PROVIDER == verbs ]] || skip "this needs the guest's kernel"
	[[ ${VAHANA_GUEST_DEVICE:-rxe} == rxe ]] || skip "siw lets the key go, and fails one step later"
	[[ -d $root ]] || mount -t configfs none /sys/kernel/config
	trap stop_nvme_target EXIT
	mkdir $root/ports/1 $root/subsystems/nqn.2026-12.example:disk
	echo 1 >$root/subsystems/nqn.2026-12.example:disk/attr_allow_any_host
	echo rdma >$root/ports/1/addr_trtype
	echo ipv4 >$root/ports/1/addr_adrfam
	echo "$address" >$root/ports/1/addr_traddr
	echo 4420 >$root/ports/1/addr_trsvcid
	ln -s $root/subsystems/* $root/ports/1/subsystems/
	expect_status $ENOTSUP rreplay -c "$address:4420" -f "$samples/roce-nvme.pcap" \
		--mask 2:0-1 --mask write:4-71,78-79 2>replay.err
	expect_text replay.err 'message 21 ended the connection: .* Send with Invalidate'
	expect_text replay.err '20 messages, 2 writes, 1 read'
}

test_the_samples_play_against_themselves() {
	local sample

	for sample in siw-rping roce-rping roce-nvme; do
		duet 0 "$samples/$sample.pcap" 0 "$samples/$sample.pcap"
	done
	expect_text server.err 'Sends with Invalidate go out as plain Sends'
}

test_announcements_of_every_shape() {
	local scene

	for scene in nvme odd deep; do
		duet 0 $scene 0 $scene
	done
	# The two files differ in their addresses, so none of those may reach the other side.
	duet 0 nfs 0 nfs-elsewhere
	# This server writes to the address of the oldest request, as a real one would.
	duet 0 deep-apart 0 deep
	duet 0 flag-above 0 flag-below
	duet 0 high-big 0 zero-big
	duet 0 high-little 0 zero-little
}

test_what_the_peer_reads_and_writes_is_checked() {
	duet $EBADMSG nfs - nfs-read
	expect_text server.err 'read 8 differs at offset 500'
	duet - nfs-write $EBADMSG nfs
	expect_text client.err 'write 8 differs at offset 500'
	duet - nfs-omission $EBADMSG nfs
	expect_text client.err 'write 8 differs: expected 4500 bytes, and none were written'
	duet - long-write-done $EBADMSG last-write-done
	expect_text client.err 'write 1 differs: expected 4 bytes, and more were written'
	duet 0 long-write-done 0 'last-write-done --mask write:4-'
	duet 0 nfs-write 0 'nfs --mask write:500+6'
	duet 0 nfs-write 0 'nfs --no-check'
}

test_the_last_access_is_waited_for() {
	duet 0 'late-read --speed 1' 0 last-read
	duet 0 last-write 0 last-write
	duet 0 'no-access --no-check' $ECONNRESET last-write
	expect_text client.err 'ended while waiting for write 1'
	duet 0 overwritten 0 overwritten
	expect_text client.err 'writes that cannot be checked, .*: 1$'
}

# refuses SCENE TEXT
refuses() {
	expect_status $EINVAL rreplay -c "$address" 1 -f "$scenes/$1" 2>refusal.err
	expect_text refusal.err "$2"
}

test_what_cannot_be_worked_out_is_named() {
	refuses unknown-key 'write 1, of the server \(4 bytes at 0x7f1234560000, key 0x9999\), has a key that no'
	refuses unknown-address 'read 1, .* has an address that is in no message'
	refuses changing 'read 2, .* finds memory changed'
	refuses atomic 'atomic 1, .* cannot be replayed'
	duet 0 'unknown-key --until-hole' 0 'unknown-key --sends-only'
	expect_text server.err 'played only in part: write 1'
	expect_text client.err 'are left out'
}

test_a_send_with_immediate_data() {
	need_immediate_data
	if [[ $VAHANA_PROVIDER == tcp ]]; then
		duet - immediate-7 $ENOTSUP immediate-7
		expect_text client.err 'message 1 cannot be replayed: .*send with immediate data'
	else
		duet 0 immediate-7 0 immediate-7
		duet $EBADMSG immediate-7 - immediate-6
		expect_text server.err 'expected the immediate data 0x7, received 0x6'
		serve rreplay -S "$address" 0 -f "$scenes/immediate-7" --sends-only
		start_proxy
		rreplay -c "$address" "$port" -f "$scenes/immediate-7"
		expect_text proxy.err 'immediate data is neither passed on nor recorded'
	fi
	duet 0 'immediate-7 --sends-only' 0 'immediate-6 --sends-only'
}

test_rmitm_names_a_read_or_a_write_as_the_cause() {
	local scene

	for scene in last-read last-write; do
		serve rreplay -S "$address" 0 -f "$scenes/$scene"
		start_proxy
		start client rreplay -c "$address" "$port" -f "$scenes/$scene"
		wait_until grep -q 'likely cause is an RDMA read or write by the target' proxy.err
		stop_proxy
	done
}

run_with_scenes "$@"
