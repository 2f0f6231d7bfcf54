#!/bin/bash
# The two echo servers, and the example of reads and writes.
# shellcheck source=tests/examples/lib.sh
. "$(dirname "$0")/lib.sh"

idler=''

# expect_conversations PROGRAM [capitals]: two clients at once each get their own lines back.
expect_conversations() {
	local i sent jobs=()

	for i in 1 2; do
		{ printf "client $i, line %d\\n" {1..20} && printf '\n%04096d\n' $i; } >in$i
		"$1" client "$address" "$port" <in$i >out$i &
		jobs+=($!)
	done
	for i in 1 2; do
		expect_exit 0 "${jobs[i - 1]}"
		sent=$(<in$i)
		[[ ${2:-} != capitals ]] || sent=${sent^^}
		[[ $(<out$i) == "$sent" ]]
	done
}

# A client that has had one answer and stays. Descriptor 3 is its input.
start_idler() {
	open_idle_pipe
	: >idler.out
	start idler example-echo client "$address" "$port" <idle >>idler.out
	printf 'a\033[2J\\\n' >&3
	wait_until has_lines idler.out 1
	[[ $(<idler.out) == 'a\x1b[2J\x5c' ]]
}

test_echo_serves_several_and_outlives_a_killed_client() {
	serve example-echo server "$address" 0
	expect_text server.err "^example-echo: listening on $address:$port \($VAHANA_PROVIDER "
	start_idler
	kill -KILL "$idler"
	expect_conversations example-echo
}

test_libuv_serves_several_on_one_thread_and_closes_on_a_signal() {
	need example-uv-echo "it is built only with libuv"
	serve example-uv-echo "$address" 0
	start_idler
	expect_conversations example-echo
	# qemu-user has one thread of its own.
	grep -Px "Threads:\t$((1 + ${VAHANA_TEST_EMULATED:-0}))" /proc/"$server"/status
	kill "$server"
	expect_exit 0 "$server"
	echo more >&3
	expect_exit 1 "$idler"
}

test_read_write_lends_each_client_its_own_page() {
	serve example-read-write server "$address" 0 >seen
	expect_conversations example-read-write capitals
	sort in1 in2 | cmp - <(sort seen)
}

run_tests "$@"
