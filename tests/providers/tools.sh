#!/bin/bash
# The tools with lists of providers. On the host there is no device, so a list ends up on tcp.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/../tools/rcat-lib.sh"

has_device() {
	[[ $VAHANA_PROVIDER == verbs ]]
}

need_device() {
	has_device || skip "it needs an RDMA device"
}

test_one_rcat_serves_both_kinds_of_client() {
	local provider

	need_device
	rcat_server --provider any -m --srq -b 4k >copy
	expect_text server.err "listening on $address:$port \(verbs and tcp providers\)$"
	for provider in verbs tcp; do
		rcat -c "$address" -p "$port" -b 4k --provider $provider <<<"by $provider" 2>client.err
		expect_text client.err "\($provider provider\)$"
		wait_until grep -q "by $provider" copy
	done
}

test_rcat_falls_back_and_says_so() {
	random_file up 300k
	exchange '--provider tcp -b 64k' '--provider any -b 64k -v'
	expect_text client.err 'falling back from verbs to tcp: '
	expect_text client.err "connected to $address:$port \(tcp provider\)$"
}

# The server's network has no device, so nothing there answers a request on verbs.
test_a_host_without_rdma_costs_less_than_the_timeout() {
	local began

	need_device
	[[ ${VAHANA_TEST_GUEST:-} ]] || skip "it adds a device, which only the guest may"
	ip netns add plain
	trap 'end_case; rdma link del rxe_near; ip link del near; ip netns del plain' EXIT
	ip link add near up type veth peer name far netns plain
	ip address add 198.51.100.1/24 dev near
	ip -n plain address add 198.51.100.2/24 dev far
	ip -n plain link set far up
	rdma link add rxe_near type rxe netdev near
	serve ip netns exec plain rcat -s -p 0 -m -b 4k --provider tcp >copy
	for provider in tcp any; do
		began=${EPOCHREALTIME/./}
		rcat -c 198.51.100.2 -p "$port" -b 4k --provider $provider -v <<<hello 2>client.err
		note "with $provider, rcat took $(((${EPOCHREALTIME/./} - began) / 1000)) ms"
	done
	expect_text client.err 'falling back from verbs to tcp: .*timed out'
	(($(grep -c 'connected to' server.err) == 2))
}

test_rperf_reports_the_provider_and_path_that_it_got() {
	local expected='"tcp", .*"path": "socket"}$' list=tcp

	for _ in 1 2; do
		serve rperf -S "$address" -p 0 --once --provider $list
		VAHANA_SHM=0 rperf -c "$address" -p "$port" --provider any -m stream -b 64 -n 2 \
			--count 10 --json >out
		expect_one_line out "^\{\"provider\": $expected"
		expect_exit 0 "$server"
		list=any
		! has_device || expected='"verbs", .*"path": "verbs"}$'
	done
}

test_rmitm_and_rreplay_take_a_list() {
	local proxy=''

	command -v rmitm >/dev/null || skip "rmitm and rreplay were not built: libpcap is missing"
	random_file up 10k
	rcat_server --provider tcp -b 4k </dev/null >up.copy
	listen proxy rmitm -S "$address" 0 -c "$address" "$port" --provider any -b 8k -f talk.pcap
	rcat_client --provider tcp -b 4k <up >/dev/null
	expect_exits 0 0
	cmp up up.copy
	kill "$proxy"
	expect_exit 0 "$proxy"

	rcat_server --provider tcp -b 4k </dev/null >up.copy
	VAHANA_PROVIDER=verbs rreplay -c "$address" "$port" --provider any -n -f talk.pcap
	expect_exit 0 "$server"
	cmp up up.copy
}

test_rlink_check_understands_lists() {
	local first=tcp second=tcp rest=' and verbs cannot be used here'

	! has_device || first='verbs, then tcp' second='tcp, then verbs' rest=''
	VAHANA_PROVIDER=any rlink check >out || ! has_device
	expect_text out "^provider: $first, because VAHANA_PROVIDER says so$rest$"
	rlink check --provider 'TCP, verbs' >out || ! has_device
	expect_text out "^provider: $second, because --provider says so$rest$"
	VAHANA_PROVIDER=' Auto' rlink check >out || ! has_device
	expect_text out '^provider: [a-z]+, because this host has'
	expect_status $EINVAL rlink list --provider tcp
}

test_a_bad_list_is_refused() {
	expect_status $EINVAL rcat -s --provider verbs,udp 2>rcat.err
	expect_one_line rcat.err '"udp" is none of auto, any, verbs and tcp'
	expect_status $EINVAL rperf -s --provider '' 2>rperf.err
	expect_one_line rperf.err 'the list of providers is empty'
}

test_provider_takes_no_abbreviation_from_another_option() {
	rcat --pr --pro --version
	rperf --p 1 --version
}

run_tests "$@"
