#!/bin/bash
# Devices that are listed but cannot be used: what "auto" takes, and what rcat and rlink say.
# Each case has a network and mounts of its own, like a container. It is for the guest alone.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

[[ -e /job/started ]] || { echo "1..0 # SKIP this is not the guest" && exit; }

readonly inner=198.18.9.1
device=${VAHANA_GUEST_DEVICE:-rxe}0 holder='' wrapper=()

# contain UNSHARE-OPTION...: from here on, "inside" runs a command in those new namespaces.
contain() {
	mkfifo held
	unshare "$@" sh -c ': >held; exec sleep infinity' &
	holder=$!
	: <held
	wrapper=(nsenter -t "$holder" "$@" -w)
}

inside() {
	"${wrapper[@]}" "$@"
}

# The container's interface gets the index of the device's, which must not be taken for a match.
make_container() {
	contain -n -m
	inside mount -t sysfs sysfs /sys
	inside ip link set lo up
	inside ip link add eth0 index "$(</sys/class/net/roce0/ifindex)" up type dummy
	inside ip address add $inner/24 dev eth0
}

disguise() {
	wrapper+=(env "LD_PRELOAD=$(command -v disguise.so)" "DISGUISE=$1")
}

# check STATUS PROVIDER
check() {
	VAHANA_PROVIDER=auto expect_status "$1" inside rlink check >check.err
	expect_text check.err "^provider: $2,"
}

# expect_explained ADDRESS REGEX: on verbs, a server and a client both fail, and say that.
expect_explained() {
	local role

	for role in -S -c; do
		! inside timeout "$patience" rcat $role "$1" </dev/null 2>rcat.err || fail "it worked"
		expect_one_line rcat.err "$2.*provider verbs"
	done
}

# expect_talk ADDRESS PROVIDER: with "auto".
expect_talk() {
	VAHANA_PROVIDER=auto serve "${wrapper[@]}" rcat -s -p 0 -b 4k </dev/null >copy
	echo hello | VAHANA_PROVIDER=auto inside rcat -c "$1" -p "$port" -b 4k 2>client.err
	expect_exit 0 "$server"
	expect_text copy hello
	expect_text client.err "$2 provider"
}

test_a_container_without_the_ports_interface_gets_tcp() {
	make_container
	expect_talk $inner tcp
	expect_explained $inner 'no interface in this network namespace; use'
	check 1 tcp
	expect_text check.err "^problem: port 1 of $device: .*no interface in this network namespace"
	inside rlink list --json | jq -e '.[0].ports[0] | .netdev == null and .addresses == []'
}

test_a_container_with_a_vlan_of_the_port_gets_verbs() {
	[[ $device == rxe0 ]] || skip "iWARP serves only the namespace of the port's own interface"
	make_container
	ip link add link roce0 name lent netns "$holder" type vlan id 9
	inside ip address add 198.18.10.1/24 dev lent
	inside ip link set lent up
	wait_until inside rlink check
	check 0 verbs
	inside rlink list --json | jq -e '.[0].ports[0] | .netdev == "lent" and .problem == null'
	inside ip link del lent
}

# keep_files PATTERN: of /dev/infiniband, the container gets only these.
keep_files() {
	contain -m
	inside sh -ec "mkdir kept; mount -t tmpfs none kept
		find /dev/infiniband -name '$1' -exec cp -a -t kept {} +; mount --bind kept /dev/infiniband"
}

test_without_rdma_cm() {
	keep_files 'uverbs*'
	expect_talk "$address" tcp
	expect_explained "$address" "no /dev/infiniband/rdma_cm; run 'modprobe rdma_ucm'"
	check 1 tcp
}

test_without_any_device_file() {
	keep_files none
	expect_explained "$address" 'libibverbs finds none.*give a container /dev/infiniband'
	check 1 tcp
}

# forbid FILE REGEX
forbid() {
	keep_files '*'
	inside sh -c "chmod go= /dev/infiniband/$1"
	wrapper+=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	expect_explained "$address" "$2"
	check 1 tcp
	expect_text check.err "mend with: sudo chmod a.rw /dev/infiniband/"
}

test_without_access_to_rdma_cm() {
	forbid rdma_cm 'rdma_cm may not be opened; allow'
}

test_without_access_to_the_device() {
	forbid 'uverbs*' 'device may not be opened; allow'
}

test_a_device_without_reliable_connections_does_not_count() {
	local kind

	for kind in efa usnic; do
		wrapper=()
		disguise $kind
		check 1 tcp
		expect_text check.err "^problem: port 1 of $device: .*no reliable connections; use tcp"
	done
	ip link add plain up type dummy
	trap 'ip link del plain' EXIT
	ip address add $inner/24 dev plain
	expect_explained $inner 'no reliable connections; use tcp'
}

# In another namespace netlink names no interface for the port, just as for an InfiniBand card.
test_an_infiniband_port_needs_ipoib_with_an_address() {
	[[ $device == rxe0 ]] || skip "only Soft-RoCE can be disguised as InfiniBand"
	make_container
	inside ip link add ib1 up type dummy
	inside ip address add 198.18.11.1/24 dev ib1
	disguise infiniband
	check 1 tcp
	expect_text check.err "no IPoIB interface.*modprobe ib_ipoib"
	expect_explained $inner 'no IPoIB interface'

	inside ip link add ib0 up type dummy
	check 1 verbs
	expect_text check.err 'mend with: sudo ip address add ADDRESS/PREFIX dev ib0$'
	expect_explained $inner 'serves no IP address'

	inside ip link add ib0.8001 type dummy
	inside ip address add 198.18.12.1/24 dev ib0.8001
	check 1 verbs
	expect_text check.err 'mend with: sudo ip link set ib0.8001 up$'
	inside ip link set ib0.8001 up
	check 0 verbs
	inside rlink list --json | jq -e '.[0].ports[0] | .netdev == "ib0" and
		(.addresses | index("198.18.12.1") and (index("198.18.11.1") | not))'
}

test_a_working_port_is_not_blamed_for_an_address_that_it_does_not_serve() {
	ip link add plain up type dummy
	trap 'ip link del plain' EXIT
	ip address add $inner/24 dev plain
	expect_explained $inner 'no RDMA device serves that address'
}

run_tests "$@"
