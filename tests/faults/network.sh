#!/bin/bash
# Packets that vanish, on a wire between two addresses. A bystander uses the usual address.

PATH=$PATH:/usr/sbin
if [[ ${VAHANA_PROVIDER:-tcp} == tcp && -z ${VAHANA_IN_NAMESPACE:-} ]] &&
	unshare -rn sh -c 'ip link add name near type veth &&
		{ nft list tables || tc qdisc add dev near root netem; }' 2>/dev/null; then
	VAHANA_IN_NAMESPACE=1 VAHANA_TEST_ADDR=127.0.0.1 exec unshare -rn "$0" "$@"
fi

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/../tools/rcat-lib.sh"

readonly near=198.51.100.1 far=198.51.100.2
export VAHANA_KEEPALIVE_MS=4000
watcher='' watched='' has_netem=false

# wire_end NAME ADDRESS OTHER-ADDRESS TABLE: what is for the other end must really leave by this one.
wire_end() {
	ip address add "$2/24" dev "$1"
	ip link set "$1" mtu 4200 up
	echo 1 >"/proc/sys/net/ipv4/conf/$1/accept_local"
	ip route add "$3" dev "$1" src "$2" table "$4"
	ip rule add pref "$4" to "$3" iif lo lookup "$4"
	[[ $VAHANA_PROVIDER == tcp ]] || rdma link add "rxe_$1" type rxe netdev "$1"
}

make_wire() {
	ip link set lo up
	ip link add name near type veth peer name far
	ip rule add pref 100 lookup local
	ip rule del pref 0
	wire_end near $near $far 10
	wire_end far $far $near 11
	! shape 2>/dev/null || has_netem=true
}

remove_wire() {
	[[ $VAHANA_PROVIDER == tcp ]] || { rdma link del rxe_near && rdma link del rxe_far; }
	ip link del near
	ip rule add pref 0 lookup local
	ip rule del pref 10 && ip rule del pref 11 && ip rule del pref 100
}

# shape OPTION...: the queue stays in place, since Soft-RoCE fails a queue pair whose packet is
# refused while it is being swapped.
shape() {
	tc qdisc replace dev near root handle 1: netem limit 100000 "$@" &&
		tc qdisc replace dev far root handle 1: netem limit 100000 "$@"
}

# lose PERCENT: both ways, and without the sender's kernel knowing.
lose() {
	if $has_netem; then
		shape loss "$1%"
		return
	fi
	nft flush ruleset
	(($1 == 0)) || nft "add table ip t; add chain ip t c { type filter hook input priority 0; }
		add rule ip t c ip saddr { $near, $far } numgen random mod 100 le $(($1 - 1)) counter drop"
}

packets_lost() {
	if $has_netem; then
		tc -s qdisc show dev near | sed -En 's/.*dropped ([0-9]+),.*/\1/p'
	else
		nft list ruleset | sed -En 's/.*counter packets ([0-9]+) .*/\1/p'
	fi
}

begin() {
	[[ $VAHANA_PROVIDER == verbs || ${VAHANA_IN_NAMESPACE:-} ]] ||
		skip "NO NETWORK NAMESPACE WITH VETH, AND NFTABLES OR NETEM, CAN BE MADE, so no packet was dropped"
	lose 0
	mkfifo aside
	exec 4<>aside
	listen watcher rcat -S "$address" -p 0 -b 4k </dev/null >aside.copy
	start watched rcat -c "$address" -p "$port" -b 4k <&4
}

expect_bystander_well() {
	echo unharmed >&4
	wait_until grep -q unharmed aside.copy
	! has_ended "$watcher" && ! has_ended "$watched"
}

# cut_and_expect_timeouts PID...: the margin is for a busy machine to get them to their exit.
cut_and_expect_timeouts() {
	local began took pid

	lose 100
	began=${EPOCHREALTIME/./}
	for pid; do
		expect_exit $ETIMEDOUT "$pid"
	done
	took=$(((${EPOCHREALTIME/./} - began) / 1000))
	note "$VAHANA_PROVIDER, with a keepalive of $VAHANA_KEEPALIVE_MS ms: exited $took ms after the cut"
	((took <= 3 * VAHANA_KEEPALIVE_MS))
	expect_bystander_well
}

expect_a_new_connection_works() {
	lose 0
	random_file up 100000
	address=$far exchange
}

test_an_idle_connection_is_given_up_on_both_sides() {
	begin
	open_idle_pipe
	address=$far rcat_server -b 4k </dev/null >copy
	address=$far rcat_client -b 4k <&3
	echo hello >&3
	wait_until grep -q hello copy
	cut_and_expect_timeouts "$client" "$server"
	expect_text client.err 'stopped answering'
	expect_a_new_connection_works
}

test_a_busy_connection_is_given_up_on_both_sides() {
	begin
	address=$far rcat_server -b 64k --progress </dev/zero >/dev/null
	address=$far rcat_client -b 64k </dev/zero >/dev/null
	wait_until grep -Eq '[1-9][0-9.]* [kKMG]i?B' server.err
	cut_and_expect_timeouts "$client" "$server"
	expect_a_new_connection_works
}

# The far end drops what is too large, and the near end's kernel knows of that at once.
test_a_smaller_mtu_at_the_peer_is_named() {
	begin
	[[ $VAHANA_PROVIDER == verbs ]] || skip "TCP's handshake agrees on the size of its packets"
	tc qdisc del dev near root 2>/dev/null || true
	ip link set far mtu 1500
	random_file up 100000
	address=$far rcat_server -b 64k </dev/null >copy
	address=$far rcat_client -b 64k <up
	wait_until has_ended "$client"
	ip link set far mtu 4200
	expect_text client.err MTU
	expect_bystander_well
}

test_a_stopped_program_is_no_dead_host_until_the_wire_is_cut() {
	begin
	address=$far rcat_server -b 1M -r 32 --progress </dev/null >/dev/null
	address=$far rcat_client </dev/zero
	wait_until grep -Eq '[1-9][0-9.]* [kKMG]i?B' server.err
	kill -STOP "$server"
	sleep $((3 * VAHANA_KEEPALIVE_MS / 2000))
	! has_ended "$client" || fail "a live host was given up"
	[[ $VAHANA_PROVIDER == verbs || -e /proc/sys/net/ipv4/tcp_rto_max_ms ]] ||
		skip "before Linux 6.15, probes of a closed window cannot be kept frequent"
	cut_and_expect_timeouts "$client"
}

# rping asks for retries without end, and waits for ever for an answer to its first message.
test_a_foreign_client_is_probed() {
	[[ $VAHANA_PROVIDER == verbs ]] || skip "rping needs a device"
	begin
	VAHANA_TEST_ADDR=$far serve scripted-peer 0 00 >heard
	start client rping -c -a $far -p "$port" -C 1
	wait_until grep -Eq '^[0-9a-f]*[1-9a-f]' heard
	sleep $((3 * VAHANA_KEEPALIVE_MS / 2000))
	! has_ended "$server" || fail "a live host was given up"
	lose 100
	expect_exit 0 "$server"
	expect_bystander_well
}

# Packets are reordered too where the kernel has netem, as the guest's has.
test_a_little_loss_only_slows_a_transfer() {
	local lost

	begin
	# Enough for some loss to be certain: nftables sees 64 KiB as one packet.
	random_file up "$([[ $VAHANA_PROVIDER == tcp ]] && echo 100M || echo 10M)"
	lose 1
	! $has_netem || shape loss 1% delay 1ms reorder 99%
	lost=$(packets_lost)
	VAHANA_KEEPALIVE_MS=8000 address=$far exchange '-b 64k' '-b 64k'
	(($(packets_lost) > lost))
	! $has_netem || shape delay 0 reorder 0
	expect_bystander_well
}

if [[ $VAHANA_PROVIDER == verbs || ${VAHANA_IN_NAMESPACE:-} ]]; then
	make_wire
	(run_tests "$@")
	status=$?
	remove_wire
	exit $status
fi
run_tests "$@"
