#!/bin/bash
# rlink on any host: its command line, and a kernel without RDMA.

# shellcheck source=tests/harness/tap.sh
. "$(dirname "$0")/../harness/tap.sh"

test_mistakes_on_the_command_line_are_named() {
	local words text

	while IFS='|' read -r words text; do
		# shellcheck disable=SC2086 # a list of words
		expect_status 22 rlink $words 2>usage.err
		expect_one_line usage.err "$text"
	done <<-'END'
		|a command is needed
		frob|unknown command 'frob'
		link frob|unknown command 'frob'
		link add|too few arguments
		link add rxe0 type rxe|needs both
		link add rxe0 type rxe netdev|'netdev' needs a value
		link add type rxe netdev lo|'rxe' is out of place
		add rxe0 --type siw type rxe netdev lo|the type is given twice, as siw and as rxe
		link delete|too few arguments for del
		l d|too few arguments for del
		l a|too few arguments for add
		link ls a b|too many arguments for list
		-d link sh a b|too many arguments for list
		add rxe0 t rxe t siw|the type is given twice, as rxe and as siw
		add rxe0 n lo --netdev eth0|the netdev is given twice, as eth0 and as lo
		add rxe0 type rxe --type rxe|needs both
		del|too few arguments
		list a b|too many arguments
		add rxe0 --type rxe|needs both
		check --json|--json is for list
	END
	expect_status 22 rlink link '' 2>usage.err
	expect_one_line usage.err "unknown command ''"
	rlink --help | grep netns-mode
	rlink link help | grep netns-mode
}

test_a_kernel_without_rdma_is_named_in_one_line() {
	local words

	[[ ! -e /sys/class/infiniband ]] || skip "this kernel has RDMA"
	for words in list 'add rxe0 --type rxe --netdev lo' 'del rxe0' netns-mode link show \
		'link add rxe0 type rxe netdev lo' 'link delete rxe0' '-jp link show rxe0/1'; do
		# shellcheck disable=SC2086 # a list of words
		expect_status 93 rlink $words 2>rlink.err
		expect_one_line rlink.err 'this kernel has no RDMA support'
	done
	VAHANA_PROVIDER=auto expect_status 1 rlink check >out
	expect_text out '^provider: tcp, because this host has no RDMA device'
	expect_text out 'mend with: sudo modprobe'
}

run_tests "$@"
