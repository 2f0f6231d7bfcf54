#!/bin/bash
# What a listener's address covers, and what becomes of the listener when that address moves.
# It changes interfaces, so it runs in the guest, or on tcp in a network namespace of its own.

PATH=$PATH:/usr/sbin
if [[ ${VAHANA_PROVIDER:-tcp} == tcp && -z ${VAHANA_IN_NAMESPACE:-} ]] &&
	unshare -rn ip link add name probe type veth 2>/dev/null; then
	VAHANA_IN_NAMESPACE=1 exec unshare -rn "$0" "$@"
fi

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/../tools/rcat-lib.sh"

[[ -e /job/started || ${VAHANA_IN_NAMESPACE:-} ]] ||
	{ echo "1..0 # SKIP this is not the guest, and no network namespace can be made" && exit; }

readonly ENODEV=19 service=198.18.1.1 service6=2001:db8:1::1 other=198.18.1.2
device=${VAHANA_GUEST_DEVICE:-rxe}
[[ $VAHANA_PROVIDER == verbs ]] || device=''

# The interfaces "old" and "new" have a device each, and "plain" has none.
make_interfaces() {
	local name

	trap remove_interfaces EXIT
	ip link set lo up
	for name in old new plain; do
		ip link add name $name type veth peer name $name-far
		ip link set $name up
		ip link set $name-far up
		[[ ! $device || $name == plain ]] || rdma link add "on_$name" type "$device" netdev $name
	done
}

remove_interfaces() {
	local name

	exec 3>&- # what reads an idle pipe would otherwise never end
	end_case
	[[ ! -e /sys/class/net/pair ]] || ip link del pair
	for name in old new plain; do
		[[ ! $device || $name == plain ]] || rdma link del "on_$name"
		ip link del $name
	done
}

# give INTERFACE ADDRESS...
give() {
	local each

	for each in "${@:2}"; do
		if [[ $each == *:* ]]; then
			ip address add "$each/64" dev "$1" nodad
		else
			ip address add "$each/24" dev "$1"
		fi
	done
}

take_all_from() {
	ip address flush dev "$1" scope global
}

serve_on() {
	VAHANA_DEBUG=3 serve rcat -S "$1" -p 0 -m -b 4k
}

reaches() {
	echo hello | rcat -q -c "$1" -p "$port" -b 4k >/dev/null 2>client.err
}

# A listener on "::" shows that the address works, so that a refusal is the next listener's doing.
prove() {
	local each

	serve_on ::
	for each; do
		wait_until reaches "$each"
	done
	kill "$server"
	wait "$server" || true
}

expect_refused() {
	expect_status $ECONNREFUSED reaches "$1"
}

# expect_move COUNT DEVICE ADDRESS: the listener has followed its address so often, and serves.
expect_move() {
	[[ ! $device ]] || wait_until has_moved "$1" "$2"
	reaches "$3"
}

has_moved() {
	[[ $(grep 'listening again' server.err | sed -n "$1p") == *" $2" ]]
}

test_a_loopback_address_takes_no_client_of_another() {
	local node

	make_interfaces
	give old $service $service6
	prove $service $service6
	for node in 127.0.0.1 127.9.8.7 ::1 ::ffff:127.0.0.1 localhost; do
		if [[ $device ]]; then
			expect_status $ENODEV timeout 20 rcat -S $node -p 0 </dev/null 2>server.err
			expect_one_line server.err 'loopback address.*every'
			continue
		fi
		serve_on $node
		reaches $node
		expect_refused $service
		expect_refused $service6
	done
}

test_the_ipv4_wildcard_takes_no_ipv6_client() {
	local node

	make_interfaces
	give old $service $service6
	prove $service $service6
	for node in 0.0.0.0 ::ffff:0.0.0.0; do
		serve_on $node
		reaches $service
		expect_refused $service6
	done
}

test_one_address_takes_no_client_of_its_neighbours() {
	make_interfaces
	give old $service $other $service6
	prove $service $other $service6
	serve_on $service
	reaches $service
	expect_refused $other
	expect_refused $service6
	serve_on $service6
	reaches $service6
	expect_refused $service
}

# follow ADDRESS: first it is nowhere for a while, and on the way back it is in two places.
follow() {
	make_interfaces
	give old "$1"
	prove "$1"
	serve_on "$1"
	take_all_from old
	give new "$1"
	expect_move 1 on_new "$1"
	give old "$1"
	take_all_from new
	expect_move 2 on_old "$1"
}

test_a_listener_follows_its_ipv4_address() {
	follow $service
}

test_a_listener_follows_its_ipv6_address() {
	follow $service6
}

# fail_over MAC-POLICY
fail_over() {
	[[ $device == rxe ]] || skip "only RoCE serves a bond's address through the active port"
	make_interfaces
	ip link add pair type bond mode active-backup fail_over_mac "$1"
	give pair $service
	ip link set old down
	ip link set new down
	ip link set old master pair
	ip link set new master pair
	ip link set pair up
	ip link set pair type bond active_slave old
	wait_until has_only_gid on_old on_new
	serve_on $service
	# A running server could follow netlink's news before the connection manager's has come.
	kill -STOP "$server"
	ip link set pair type bond active_slave new
	wait_until has_only_gid on_new on_old
	kill -CONT "$server"
	wait_until grep -q 'listening again.* on_new$' server.err
	# Soft-RoCE carries no traffic for a bond, so the kernel is asked where it listens.
	rdma resource show cm_id >ids
	expect_one_line ids "^link on_new/1 .* LISTEN .* $service:$port "
}

has_only_gid() {
	grep -qs ffff:c612:0101 "/sys/class/infiniband/$1/ports/1/gids/"? &&
		! grep -qs ffff:c612:0101 "/sys/class/infiniband/$2/ports/1/gids/"?
}

test_a_listener_follows_a_bond_that_changes_its_hardware_address() {
	fail_over active
	expect_text server.err RDMA_CM_EVENT_ADDR_CHANGE
}

test_a_listener_follows_a_bond_that_keeps_its_hardware_address() {
	fail_over none
}

# The second listener's end shows that the first, which heard the same news, has had its verdict.
test_a_listener_stops_only_if_no_device_can_serve_its_address() {
	local patient patient_port

	[[ $device ]] || skip "tcp works on any interface"
	make_interfaces
	give old $service
	give new $other
	prove $service $other
	listen patient rcat -S $other -p 0 -m -b 4k
	patient_port=$port
	serve_on $service
	ip link set new down
	take_all_from old
	give plain $service
	expect_exit $ENODEV "$server"
	expect_text server.err 'rcat: .*moved to an interface that has no RDMA device'
	# Soft-RoCE answers no request once its link has been down, so no client is tried.
	ip link set new up
	rdma resource show cm_id >ids
	expect_one_line ids "^link on_new/1 .* LISTEN .* $other:$patient_port "
	! has_ended "$patient" || fail "a link that was down has stopped its listener"
}

# Nothing is in flight, so only the device's event or its flush can tell.
test_a_port_that_goes_down_is_named_at_both_ends() {
	[[ $device ]] || skip "tcp has no device"
	make_interfaces
	give old $service
	prove $service
	open_idle_pipe
	serve rcat -S $service -p 0 -v -b 4k <idle >copy
	start client rcat -c $service -p "$port" -v -b 4k < <(echo hello && exec cat idle 3>&-)
	wait_until test -s copy
	ip link set old down
	wait_until grep -q "port 1 of this host's on_old is down" server.err
	wait_until grep -q "port 1 of this host's on_old is down" client.err
}

run_tests "$@"
