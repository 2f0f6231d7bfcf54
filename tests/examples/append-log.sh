#!/bin/bash
# The log example: wherever it fails, each line becomes one record. faults.c names the points.
# shellcheck source=tests/examples/lib.sh
. "$(dirname "$0")/lib.sh"

# Of many lengths, so that a record in the wrong place cannot pass for the right one.
prepare() {
	local i

	for i in {1..14}; do
		printf 'record %0*d\n' $((i * 1237 % 4000)) "$i"
	done >lines
	echo >>lines
	truncate -s 64k log
	port=0
}

# log_server [FAULTS]: after the first, on the same port.
log_server() {
	FAULTS=${1:-} serve faulty-log server "$address" "$port" log
}

log_client() {
	FAULTS=${1:-} start client faulty-log client "$address" "$port" <lines
}

# expect_records COUNT
expect_records() {
	example-append-log dump log | cmp - <(head -n "$1" lines)
}

# expect_finish REGEX: for the numbers of the records after which the client has resumed.
expect_finish() {
	local line resumed=()

	expect_exit 0 "$client"
	example-append-log dump log | cmp - lines
	while read -r line; do
		[[ $line != *'resuming after record'* ]] || resumed+=("${line##* }")
	done <client.err
	[[ ${resumed[*]} =~ ^$1$ ]]
}

# The server's drop comes first, since a client's may or may not leave it the time for an answer.
test_the_connection_drops_at_every_step() {
	prepare
	log_server before-answer:1:drop
	log_client "before-write:2:drop before-flush:4:drop before-swap:6:drop
		before-request:8:drop after-request:10:drop during-swap:13:drop"
	expect_finish '1 1 3 5 8 10 1[12]'
}

# Each run begins at the first line, and skips what the log has.
test_the_client_dies_at_every_step() {
	local point

	prepare
	log_server
	for point in before-flush before-swap during-swap before-request after-request; do
		log_client "$point:2:die"
		expect_exit $KILLED "$client"
	done
	log_client
	expect_finish ''
}

# The first msync is at start-up. Then each record has two: for itself, and for the synced tail.
test_the_server_dies_at_every_step() {
	prepare
	log_server before-msync:4:die
	log_client
	expect_exit $KILLED "$server"
	expect_records 1
	log_server before-msync:5:die
	expect_exit $KILLED "$server"
	log_server before-answer:2:die
	expect_exit $KILLED "$server"
	expect_records 5
	log_server
	expect_finish '1 3 5'
}

# The second time, the tail has moved over a record that was never synced, and has to go back.
test_the_server_is_killed_under_a_record() {
	local _

	prepare
	log_server
	log_client "before-swap:2:stop before-request:4:stop"
	for _ in 1 2; do
		wait_until is_stopped "$client"
		kill_server
		log_server
		kill -CONT "$client"
	done
	expect_finish '1 3'
}

test_a_displaced_writer_cannot_move_the_tail() {
	prepare
	log_server
	log_client before-swap:3:stop
	wait_until is_stopped "$client"
	head -n 6 lines | example-append-log client "$address" "$port"
	kill -CONT "$client"
	expect_finish 6
}

run_tests "$@"
