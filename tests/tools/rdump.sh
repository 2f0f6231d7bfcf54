#!/bin/bash
# rdump records real programs on each provider, and rreplay plays the files.

# shellcheck source=tests/tools/rdump-lib.sh
. "$(dirname "$0")/rdump-lib.sh"

has_size() {
	(($(stat -c %s "$1") >= $2))
}

# feed SIZE: give a client, which reads the idle pipe, so many more bytes, and see them arrive.
feed() {
	local size

	size=$(($(stat -c %s up.copy) + $1))
	head -c "$1" /dev/urandom >&3
	wait_until has_size up.copy $size
}

test_a_server_is_recorded_with_its_private_data_and_replayed() {
	local format

	for format in rmitm iwarp; do
		dump_script '- 0b0c - 0d' '0a - 0e0f10 - .' --format $format
		expect_text dump.err 'recorded 1 connection, 4 messages and 7 bytes; lost none$'
		expect_listing "^1 +$format +$address:[0-9]+ +$address:$port +2 +4 +2 +3\$"
		expect_status 1 grep 'began before' listing.err

		serve scripted-peer 0 5e57 - 0b0c - 0d >server.out
		rreplay -c "$address" "$port"
		expect_exit 0 "$server"
		expect_heard server.out c11e 0a 0e0f10
	done
}

test_a_client_is_recorded_from_the_middle_of_its_connection() {
	open_idle_pipe
	rcat_server -b 4k </dev/null >up.copy
	watched rcat_client -b 4k <idle >/dev/null 3>&-
	feed 100
	start_dump -p "$client"
	feed 1000
	stop_dump INT
	expect_listing "^1 +rmitm +$address:[0-9]+ +$address:$port +1 +1016 "
	expect_text listing.err 'began before the capture did'
	feed 100
}

# The client is recorded, since on verbs the owner of the memory sees nothing of its use.
test_reads_writes_and_immediate_data_are_replayed() {
	[[ ${VAHANA_GUEST_DEVICE:-} != siw ]] || skip "siw has no immediate data"
	open_idle_pipe
	printf '%s\n' 'first line' 'and the second one' third >lines
	serve example-read-write server "$address" 0 >seen 3>&-
	watched start client example-read-write client "$address" "$port" <idle >out 3>&-
	wait_until test -S "vahana.$client"
	start_dump --format iwarp 3>&-
	cat lines >&3
	exec 3>&-
	expect_exit 0 "$client"
	expect_exit 0 "$dump"
	expect_listing 'client has 9 writes of 66 bytes, 6 reads of 66 bytes, immediate data on 3 '

	serve example-read-write server "$address" 0 >seen.again
	rreplay -c "$address" "$port"
	cmp seen.again lines
}

test_a_stopped_rdump_holds_nothing_up_and_leaves_a_hole() {
	local format

	random_file up 300000
	for format in rmitm iwarp; do
		watched rcat_server -b 16k </dev/null >up.copy
		start_dump --buffer 64k --format $format
		pause "$dump"
		rcat_client -b 16k <up >/dev/null
		expect_exits 0 0
		cmp up up.copy
		kill -CONT "$dump"
		expect_exit 0 "$dump"
		expect_text dump.err 'lost 0 connections, [1-9][0-9]* messages .*--buffer or --truncate'
		expect_listing "^1 +$format .* a hole in the client's stream"
	done
}

run_tests "$@"
