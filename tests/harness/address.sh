#!/bin/bash
# ./run test --address. In the guest, its software device stands for the card.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/harness/tap.sh
. "$here/tap.sh"

device=${VAHANA_GUEST_DEVICE:-rxe}

need_guest() {
	[[ -e /job/started ]] || skip "only the guest is sure to have a device"
}

# A build of the case's own, so that the results of the run that it is part of stay as they are.
make_build() {
	mkdir -p build/plain/tests/bin
	ln -s "$(command -v which-device)" build/plain/tests/bin
}

# stand_in SUITE: its text is on stdin.
stand_in() {
	cat <(echo '#!/bin/bash') - >"build/plain/tests/bin/$1"
	chmod +x "build/plain/tests/bin/$1"
}

run_test() {
	VAHANA_BUILD=$PWD/build "$here/../../run" test --no-build "$@" >run.err 2>&1
}

# expect_refusal REGEX ARGUMENT...
expect_refusal() {
	expect_status 1 run_test "${@:2}"
	expect_one_line run.err "^run: test: .*$1"
	[[ ! -e build/results ]] || fail "it ran suites"
}

host_state() {
	ip -o address
	rdma link
}

test_a_mistake_on_the_command_line_is_named() {
	expect_refusal 'needs the IPv4 address' --address
	expect_refusal 'needs the IPv4 address' --address=
	expect_refusal 'needs the IPv4 address' --address --no-build
	expect_refusal 'only once' --address 192.0.2.1 --address 192.0.2.2
	expect_refusal "no option '--adress'" --adress 192.0.2.1
	expect_refusal 'no-build needs --address'
	expect_refusal "leave out 'guest'" --address 192.0.2.1 guest
	expect_refusal "no device suite has 'network'" --address 192.0.2.1 network
	expect_refusal 'has not been built' --address=192.0.2.1
}

test_an_address_that_no_card_can_have_is_named() {
	local text

	for text in mlx5_0 192.0.2 192.0.2.256 192.0.2.01 192.0.2.1/24; do
		expect_refusal "'$text' is not a numeric IPv4 address" --address "$text"
	done
	expect_refusal 'IPv6 goes in VAHANA_TEST_ADDR6' --address 2001:db8::1
	expect_refusal 'loopback' --address 127.0.0.1
	expect_refusal 'wildcard' --address 0.0.0.0
}

test_an_address_that_no_card_has_is_named() {
	make_build
	expect_refusal 'no usable RDMA card has 203.0.113.77: .*(address|device)' --address 203.0.113.77
	note "$(<run.err)"
}

test_a_wrong_ipv6_address_is_named() {
	need_guest
	make_build
	VAHANA_TEST_ADDR6=$address expect_refusal 'not an IPv6 address' --address "$address"
	VAHANA_TEST_ADDR6=:: expect_refusal 'wildcard' --address "$address"
	VAHANA_TEST_ADDR6=2001:db8::77 expect_refusal 'card has 2001:db8::77' --address "$address"
}

test_a_low_memlock_limit_is_named() {
	need_guest
	make_build
	ulimit -l 8192
	VAHANA_BUILD=$PWD/build expect_status 1 setpriv --bounding-set -ipc_lock \
		"$here/../../run" test --no-build --address "$address" 2>run.err
	expect_one_line run.err "'ulimit -l' allows 8192 KiB"
}

# The case of the faults suite would add a device, if it took this for the guest.
test_real_cases_run_on_the_device_and_leave_the_host_alone() {
	local report=build/results/report.txt

	need_guest
	make_build
	stand_in contract <<<"exec $(command -v contract) 'api_ipv6'"
	stand_in faults <<<"exec $(command -v faults) a_device_is_removed_under_its_users"
	stand_in faults-injected <<<"exec $(command -v contract) api_counters"
	host_state >before
	VAHANA_PROVIDER=tcp run_test --address "$address" faults
	host_state | diff before -
	expect_text $report '^vahana: [0-9]+\.[0-9]+'
	expect_text $report "^device: ${device}0 port 1, (RoCE|iWARP), MTU [0-9]+"
	expect_text $report "^driver: .*lib$device"
	expect_text $report '^firmware: .'
	expect_text $report '^rdma-core: libibverbs\.so\.1\.[0-9]+\.[0-9]+'
	expect_text $report "^kernel: Linux $(uname -r | sed 's/+/./')"
	expect_text $report '^cases: 1 passed, 0 failed, 1 skipped$'
	tail -n "$(wc -l <$report)" run.err | diff $report -

	run_test --address "$address" contract
	expect_text $report '^cases: 1 passed'
	VAHANA_TEST_ADDR6='' run_test --address "$address" contract
	expect_text $report '^cases: 0 passed, 0 failed, 1 skipped$'
}

test_failures_are_listed_and_the_list_is_short() {
	local report=build/results/report.txt

	need_guest
	make_build
	stand_in traits <<-'END'
		echo 1..30
		for i in {1..25}; do printf 'not ok %d - case_%d\n# cause %d\n# more\n' $i $i $i; done
		exit 3
	END
	expect_status 1 run_test --address "$address" traits
	expect_text $report '^cases: 0 passed, 27 failed'
	grep -A 1 -x '  FAIL: tests/bin/traits 2 - case_2' $report | grep -qx '    cause 2'
	expect_text $report '^  and 7 more$'
	! grep -q case_21 $report || fail "the list is too long"
}

run_tests "$@"
