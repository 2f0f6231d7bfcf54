#!/bin/bash
# A signal ends rcat as it ends any program, and leaves no stats socket.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

# A shell has its background jobs ignore SIGINT, which env undoes.
test_each_signal_at_a_client() {
	local signal

	open_idle_pipe
	rcat_server -m
	for signal in HUP INT TERM; do
		start client env --default-signal=$signal rcat "$address" "$port" -D "$PWD/stats." <&3
		wait_until grep -q 'connected to' client.err
		has_sockets 1
		kill -$signal "$client"
		expect_exit $((128 + $(kill -l $signal))) "$client"
		has_sockets 0
		expect_one_line client.err 'connected to'
	done
}

test_with_an_output_that_nobody_reads() {
	open_idle_pipe
	rcat_server -D stats. >&3
	rcat_client </dev/zero
	head -c 1 <&3 >/dev/null
	has_sockets 1
	kill "$server"
	expect_exit 143 "$server"
	has_sockets 0
	wait_until has_ended "$client"
}

test_with_a_log_that_nobody_reads() {
	open_idle_pipe
	mkfifo log
	exec 4<>log
	rcat_server
	rcat -vvv "$address" "$port" -D stats. <&3 2>log &
	client=$!
	wait_until grep -q 'connected to' server.err
	# dd fails once the pipe is full. Single bytes fill what room whole pages leave.
	expect_status 1 dd if=/dev/zero of=log bs=4k oflag=nonblock
	expect_status 1 dd if=/dev/zero of=log bs=1 oflag=nonblock
	kill "$client"
	expect_exit 143 "$client"
	has_sockets 0
	wait_until has_ended "$server"
}

test_while_connections_are_being_made() {
	open_idle_pipe
	rcat_server -m -b 4k -D stats. 3>&-
	open_entrance -D stats. 3>&-
	start client tcp-peer "$port" 60 eof hold <idle 3>&-
	wait_until grep -q 'connected to' entrance.err
	kill "$server" "$entrance"
	expect_exit 143 "$server"
	expect_exit 143 "$entrance"
	has_sockets 0
	exec 3>&-
	wait_until has_ended "$client"
}

# One socket has a name like the server's own, as that of a process in another container may have.
test_other_files_stay() {
	open_idle_pipe
	rcat_server -m -D other.
	rcat_client <&3
	wait_until grep -q 'connected to' client.err
	rcat_server -D stats.
	touch "stats.$server.7"
	mv other.* "stats.$server.8"
	kill "$server"
	expect_exit 143 "$server"
	[[ -f stats.$server.7 && -S stats.$server.8 ]]
}

test_an_ignored_signal_stays_ignored() {
	serve nohup rcat -l "$address" 0 -D stats. >out
	kill -HUP "$server"
	echo hello | rcat "$address" "$port"
	expect_exit 0 "$server"
}

test_a_full_output_leaves_none_either() {
	rcat_server -m -D stats. >/dev/full
	open_idle_pipe
	rcat_client <&3
	wait_until grep -q 'connected to' client.err
	has_sockets 1
	expect_status $ECONNRESET rcat "$address" "$port" <<<hello
	expect_exits $ENOSPC $ECONNRESET
	has_sockets 0
}

run_tests "$@"
