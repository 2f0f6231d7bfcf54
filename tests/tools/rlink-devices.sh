#!/bin/bash
# rlink beside iproute2's rdma and ibv_devinfo. It changes devices, so it is for the guest alone.

# shellcheck source=tests/harness/tap.sh
. "$(dirname "$0")/../harness/tap.sh"

[[ -e /job/started ]] || { echo "1..0 # SKIP this is not the guest" && exit; }

has_one_device() {
	(($(rdma dev show | wc -l) == 1))
}

# with_spare COMMAND...: run it while there is an interface "spare", which is down and bare.
with_spare() {
	ip link add spare type dummy
	trap 'ip link del spare; wait_until has_one_device' EXIT
	"$@"
}

as_nobody() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

devinfo() {
	awk -v key="$1:" '$1 == key { print $2; exit }' devinfo
}

test_the_list_agrees_with_the_other_tools() {
	local key

	rlink list --json -v rxe0 | jq '.[0]' >ours
	jq -c '[.index, .name, .node_guid, .sys_image_guid]' ours |
		diff - <(rdma -j dev show rxe0 | jq -c '.[0] | [.ifindex, .ifname, .node_guid, .sys_image_guid]')
	jq -c '.ports[0] | [.port, .state, .netdev]' ours |
		diff - <(rdma -j link show rxe0/1 | jq -c '.[0] | [.port, .state, .netdev]')
	jq -r '.ports[0].addresses[]' ours | sort |
		diff - <(ip -j address show roce0 | jq -r '.[0].addr_info[].local' | sort)

	ibv_devinfo -v -d rxe0 >devinfo
	jq -r '.firmware, .ports[0].mtu, .ports[0].link_layer' ours |
		diff - <(devinfo fw_ver && devinfo active_mtu && echo RoCE)
	rlink list -v >text
	for key in max_qp max_qp_wr max_sge max_cqe max_srq_wr max_mr max_qp_rd_atom; do
		expect_text ours "\"$key\": $(devinfo $key),"
		expect_text text "^ +$key +$(devinfo $key)\$"
	done
	expect_text text "^ +address +$address\$"
}

add_rename_and_remove() {
	rlink add new0 --type rxe --netdev spare
	rdma link show new0/1 | grep 'netdev spare'
	expect_status 17 rlink add again --type rxe --netdev spare
	rlink rename new0 $'a"\\\e'
	rlink list --json | jq -e '.[1].name == "a\"\\\u001b"'
	rlink list | grep -F 'a"\\x1b'
	rlink rename $'a"\\\e' new1
	rdma dev show new1
	rlink del new1
	has_one_device
}

test_devices_are_added_renamed_and_removed() {
	with_spare add_rename_and_remove
}

use_the_words_of_rdma_link() {
	local words

	rlink link add new0 type rxe netdev spare
	rdma link show new0/1 | grep 'netdev spare'
	rlink list >all
	for words in link show 'l ls'; do
		# shellcheck disable=SC2086 # a list of words
		rlink $words | diff all -
	done
	rlink list new0 --json -v >one
	rlink -jpd link show new0/1 | diff one -
	rlink link delete new0
	has_one_device
	rlink add new1 netdev spare type rxe
	rlink delete new1/1
	has_one_device
}

test_the_words_of_rdma_link() {
	with_spare use_the_words_of_rdma_link
}

test_what_cannot_be_done_is_explained_in_one_line() {
	local status words text

	while IFS='|' read -r status words text; do
		# shellcheck disable=SC2086 # a list of words
		expect_status "$status" $words 2>rlink.err
		expect_one_line rlink.err "$text"
	done <<-'END'
		19|rlink list none|no RDMA device 'none'
		19|rlink link show rxe0/2|rxe0 has no port '2'
		17|rlink add rxe0 --type rxe --netdev lo|already
		19|rlink add x --type rxe --netdev none|no network interface 'none'
		22|rlink add x --type mlx --netdev lo|rxe or siw
		22|rlink add x --type siw --netdev lo|no driver of that type
		22|rlink rename rxe0 x%d|no % or /
		2|rlink netns rxe0 none|cannot open the namespace
		95|rlink netns rxe0 /proc/self/ns/net|netns-mode exclusive
		1|as_nobody rlink add x --type rxe --netdev lo|takes root
		1|as_nobody rlink del rxe0|takes root
	END
}

move_between_namespaces() {
	local theirs=0

	rlink netns-mode | diff - <(echo shared)
	rlink netns-mode exclusive
	rdma system | grep 'netns exclusive'
	rlink netns-mode | diff - <(echo exclusive)
	ip netns add other
	expect_status 16 rlink netns-mode shared
	rlink add new0 --type rxe --netdev spare
	# Whether a driver allows it depends on the kernel, so iproute2 is asked first.
	rdma dev set new0 netns other || theirs=$?
	if ((theirs)); then
		note "this kernel cannot move a Soft-RoCE device, so only the refusal was checked"
		expect_status 95 rlink netns new0 other
	else
		ip netns exec other rlink netns new0 "/proc/$$/ns/net"
		rlink netns new0 other
		expect_status 19 rlink list new0
		ip netns exec other rdma dev set new0 netns "/proc/$$/ns/net"
	fi
	ip netns del other
	# The kernel frees a namespace in its own time.
	wait_until rlink netns-mode shared
}

test_namespaces() {
	with_spare move_between_namespaces
}

find_and_mend() {
	VAHANA_PROVIDER=auto rlink check >out
	expect_text out '^provider: verbs, because this host has an RDMA device'
	VAHANA_PROVIDER=tcp rlink check | grep '^provider: tcp, because VAHANA_PROVIDER'

	rlink add new0 --type rxe --netdev spare
	chmod go-w /dev/infiniband/uverbs1
	expect_status 1 as_nobody prlimit --memlock=65536 rlink check >out
	expect_text out 'port 1 of new0 is DOWN'
	expect_text out 'port 1 of new0 has no IP address'
	expect_text out 'uverbs1 cannot be used: Permission denied'
	expect_text out 'only 64 KiB can be registered'
	as_nobody rlink list --json new0 | jq -e '.[0].ports[0].mtu == null'

	sed -n 's|ADDRESS/PREFIX|203.0.113.1/24|; s/^  mend with: sudo //p' out | bash -e
	wait_until all_is_well as_nobody
}

# all_is_well [WRAPPER]: the check has not even a warning.
all_is_well() {
	"$@" rlink check >check.err && ! grep -Eq '^(problem|warning)' check.err
}

pass_on_one_port() {
	rlink add new0 --type rxe --netdev spare
	rlink check >out
	expect_text out '^warning: port 1 of new0 is DOWN'
	expect_text out 'ready'
	rlink list --json | jq -e '.[0].ports[0].problem == null and (.[1].ports[0].problem | test("down"))'
}

test_one_usable_port_is_enough() {
	with_spare pass_on_one_port
}

# stack_on_spare TYPE...: the check must ask for an address on top, and be content with it.
stack_on_spare() {
	trap 'ip link del upper; ip link del spare; wait_until has_one_device' EXIT
	rlink add new0 --type rxe --netdev spare
	ip link add upper type "$@"
	ip link set spare master upper
	ip link set spare up
	ip link set upper up
	rlink check >out
	expect_text out 'mend with: sudo ip address add ADDRESS/PREFIX dev upper$'
	ip address add 203.0.113.1/24 dev upper
	wait_until all_is_well
	rlink list --json new0 | jq -e '.[0].ports[0] | .problem == null and (.addresses | index("203.0.113.1"))'
}

test_an_address_belongs_on_the_bridge() {
	with_spare stack_on_spare bridge
}

serves_nothing() {
	rlink list --json "$1" | jq -e '.[0].ports[0].problem // "" | test("no IP address")'
}

fail_over() {
	stack_on_spare bond mode active-backup
	trap 'ip link del upper; ip link del spare; ip link del second; wait_until has_one_device' EXIT
	ip link add second type dummy
	rlink add new1 --type rxe --netdev second
	ip link set second master upper
	ip link set upper type bond active_slave second
	wait_until serves_nothing new0
	wait_until all_is_well
}

test_an_address_belongs_on_the_bond_whose_backup_port_is_no_problem() {
	with_spare fail_over
}

test_the_check_finds_problems_and_its_commands_mend_them() {
	with_spare find_and_mend
}

use_a_vlan() {
	ip link set spare up
	ip link add link spare name spare.7 type vlan id 7
	ip link set spare.7 up
	ip link add link spare.7 name inner type vlan id 8
	ip address add 203.0.113.1/24 dev inner
	rlink add new0 --type rxe --netdev spare
	rlink list --json new0 | jq -e '.[0].ports[0].addresses | index("203.0.113.1") and sort == unique'
	rlink list --json rxe0 | jq -e '.[0].ports[0].addresses | index("203.0.113.1") | not'
	rlink check | grep 'mend with: sudo ip link set inner up$'
	ip link set inner up
	wait_until all_is_well
}

test_an_address_on_a_vlan_is_the_ports_too() {
	with_spare use_a_vlan
}

test_without_a_device_the_check_says_how_to_make_one() {
	trap 'has_one_device || rdma link add rxe0 type rxe netdev roce0; chmod a+rw /dev/infiniband/*' EXIT
	rlink del rxe0
	rlink list --json | diff - <(echo '[]')
	VAHANA_PROVIDER=auto expect_status 1 rlink check >out
	expect_text out '^provider: tcp'
	sed -n 's/^  mend with: sudo //p' out | bash -e
	rdma link show rxe0/1 | grep 'ACTIVE.*roce0'
}

run_tests "$@"
