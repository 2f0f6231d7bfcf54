#!/bin/bash
# The 9P gateway before diod, with scripted clients. mount.sh has the kernel's.
# shellcheck source=tests/examples/lib.sh
. "$(dirname "$0")/lib.sh"

# script_for NAME: set $steps to create the file NAME, write its name to it, and read that back.
script_for() {
	steps=()
	message $TVERSION $NOTAG 4:8192 s:9P2000.L && steps+=("$hex" -)
	message $TATTACH 0 4:1 4:-1 s: "s:$exported" "4:$UID" && steps+=("$hex" -)
	message $TLCREATE 0 4:1 "s:$1" 4:2 4:0644 4:0 && steps+=("$hex" -)
	message $TWRITE 0 4:1 8:0 "d:$1" && steps+=("$hex" -)
	message $TREAD 0 4:1 8:0 4:100 && steps+=("$hex" -)
}

# expect_served NAME: the client's output is in NAME.out.
expect_served() {
	message $RREAD 0 "d:$1"
	expect_text "$1.out" "^$hex\$"
	[[ $(<"$exported/$1") == "$1" ]]
}

expect_a_new_client_is_served() {
	script_for newcomer
	scripted-peer "$port" '' "${steps[@]}" . >newcomer.out
	expect_served newcomer
}

# All use the same tags and fids, and are connected before the first of them gets an answer.
test_clients_at_once_get_their_own_answers() {
	local i jobs=()

	start_diod
	kill -STOP "$backend"
	wait_until is_stopped "$backend"
	for i in 0 1 2 3; do
		script_for "file$i"
		: >"file$i.out"
		scripted-peer "$port" '' "${steps[@]}" . >>"file$i.out" &
		jobs+=($!)
	done
	for i in 0 1 2 3; do
		wait_until has_lines "file$i.out" 1
	done
	kill -CONT "$backend"
	for i in 0 1 2 3; do
		expect_exit 0 "${jobs[i]}"
		expect_served "file$i"
	done
	stop_gateway
}

# Together they send more requests than there are shared receives, and none is answered.
test_clients_that_leave_with_requests_in_flight_take_no_buffer_along() {
	local _

	start_diod
	kill -STOP "$backend"
	wait_until is_stopped "$backend"
	for _ in 1 2 3; do
		9p-flood "$port" 100 1000
	done
	kill -CONT "$backend"
	expect_a_new_client_is_served
	stop_gateway
}

test_a_client_leaves_with_replies_in_flight() {
	start_diod
	9p-flood "$port" 200 100
	expect_a_new_client_is_served
	stop_gateway
}

test_the_death_of_the_server_ends_its_clients_and_refuses_new_ones() {
	start_diod
	script_for stayer
	: >stayer.out
	start client scripted-peer "$port" '' "${steps[@]}" >>stayer.out
	wait_until has_lines stayer.out 6
	kill -KILL "$backend"
	expect_exit 0 "$client"
	expect_exit $KILLED "$backend"
	expect_status $ECONNREFUSED scripted-peer "$port" '' .
	stop_gateway
}

run_tests "$@"
