#!/bin/bash
# The tcp provider against Linux's siw, an iWARP that owes nothing to ours. It needs the guest, with
# VAHANA_GUEST_DEVICE=siw. The cases of rping.sh run too, with our side on tcp.

export VAHANA_PROVIDER=tcp
# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/../tools/rcat-lib.sh"
# shellcheck source=tests/interop/rping.sh
. "$(dirname "$0")/rping.sh"

if [[ ! -e /sys/class/infiniband/siw0 ]]; then
	echo "1..0 # SKIP there is no siw0"
	exit 0
fi

# siw starts to watch a socket only after it has sent its answer, and overlooks what came between.
# So keep to one processor, and to a policy under which a waking client waits its turn.
taskset -pc 0 $$ >/dev/null
chrt --batch -p 0 $$

# Odd sizes, for the padding, and more blocks than the window.
random_files() {
	random_file up 3000001
	random_file down 2000003
}

# tcp_to_siw OPTION...: as exchange, with the same options on both sides.
tcp_to_siw() {
	VAHANA_PROVIDER=verbs serve rcat -s -p 0 "$@" <down >up.copy
	expect_text server.err 'verbs provider'
	rcat_client "$@" <up >down.copy
	expect_copies
}

siw_to_tcp() {
	rcat_server "$@" <down >up.copy
	expect_text server.err 'tcp provider'
	VAHANA_PROVIDER=verbs rcat_client "$@" <up >down.copy
	expect_copies
}

test_rcat_from_tcp_to_siw() {
	random_files
	tcp_to_siw -b 256k
	tcp_to_siw -b 4099 -r 16
}

test_rcat_from_siw_to_tcp() {
	random_files
	siw_to_tcp -b 256k
	siw_to_tcp -b 4099 -r 16
}

# siw has no peer-to-peer handshake as a client, so our server must wait until it has spoken.
test_rcat_with_a_client_that_has_nothing_to_send() {
	random_file down 100000
	ln -s /dev/null up
	tcp_to_siw
	siw_to_tcp
}

test_rlink_adds_a_device_of_this_type() {
	command -v rlink || skip "rlink is built only with libmnl"
	ip link add spare type dummy
	rlink add new0 --type siw --netdev spare
	rdma link show new0/1 | grep 'netdev spare'
	rlink list --json new0 | jq -e '.[0].ports[0].link_layer == "iWARP"'
	rlink del new0
	ip link del spare
}

run_tests "$@"
