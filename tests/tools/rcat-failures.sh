#!/bin/bash
# rcat when something goes wrong: it must say what, and must not exit with 0.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

test_a_full_output() {
	echo hello >up
	rcat_server >/dev/full
	rcat_client -q <up
	expect_exits $ENOSPC $ECONNRESET
	expect_text server.err 'standard output: No space left'
	expect_one_line client.err 'before all input was confirmed'
}

test_a_closed_output_pipe() {
	mkfifo output
	head -c 1 <output >/dev/null &
	rcat_server </dev/zero
	rcat_client -q >output
	expect_exits $ECONNRESET $EPIPE
	expect_one_line client.err 'standard output: Broken pipe'
}

test_an_unreadable_input() {
	rcat_server
	rcat_client -q <.
	expect_exit $EISDIR "$client"
	expect_one_line client.err 'standard input: Is a directory'
	expect_exit $ECONNRESET "$server"
}

# Leaves an endless transfer under way.
start_endless_transfer() {
	mkfifo output
	{ head -c 3MB >started && cat >/dev/null; } <output &
	rcat_server >output
	rcat_client -q </dev/zero
	wait_until cmp -s -n 3MB started /dev/zero
}

# The kernel takes a killed process apart step by step. If the server's acknowledgement reaches its
# device between two steps, that refuses or ignores it before it tells of the disconnect. These are
# the reasons that msk_get_reason() documents for it.
test_the_sender_is_killed() {
	local status=0 allowed=$ECONNRESET

	[[ $VAHANA_PROVIDER != verbs ]] || allowed+="|$EREMOTEIO|$ETIMEDOUT"
	start_endless_transfer
	kill -KILL "$client"
	wait_until has_ended "$server"
	wait "$server" || status=$?
	[[ $status =~ ^($allowed)$ ]] || fail "the server's status is $status, not $allowed"
	expect_text server.err "ended before the peer's data did"
}

# A device may refuse a block, because the dead process's memory has gone, before it tells of
# the disconnect. So the status is some errno value, but not always the same one.
test_the_receiver_is_killed() {
	local status=0

	start_endless_transfer
	kill -KILL "$server"
	wait_until has_ended "$client"
	wait "$client" || status=$?
	((status > 0 && status < 128))
	expect_one_line client.err 'ended before all input was confirmed'
}

test_the_peer_is_killed_while_the_input_is_idle() {
	open_idle_pipe
	rcat_server >copy
	rcat_client <&3
	echo hello >&3
	wait_until test -s copy
	kill -KILL "$server"
	expect_exit $ECONNRESET "$client"
}

test_input_for_a_peer_that_only_sends() {
	echo hello >down
	open_idle_pipe
	rcat_server --send-only <&3
	rcat_client -q <down
	expect_exit $EPIPE "$client"
	expect_one_line client.err 'the peer only sends'
}

test_a_busy_port() {
	rcat_server
	expect_status $EADDRINUSE rcat -S "$address" -p "$port" 2>second.err
	expect_one_line second.err 'in use'
}

find_closed_port() {
	rcat_server
	kill "$server"
	expect_exit 143 "$server"
}

test_a_closed_port() {
	find_closed_port
	rcat_client
	expect_exit $ECONNREFUSED "$client"
	expect_one_line client.err refused
	expect_text client.err "$VAHANA_PROVIDER"
	expect_text client.err VAHANA_PROVIDER
}

test_waiting_gives_up() {
	find_closed_port
	rcat_client -w 1
	expect_exit $ECONNREFUSED "$client"
	expect_one_line client.err refused
}

test_waiting_finds_a_late_server() {
	echo hello >up
	find_closed_port
	rcat_client -v --wait "$patience" <up
	wait_until grep -q refused client.err
	rcat_server -p "$port" >up.copy
	expect_exits 0 0
	cmp up up.copy
}

# Only a device pins memory.
if [[ $VAHANA_PROVIDER == verbs ]]; then
	test_the_defaults_fit_the_usual_memlock_limit() {
		random_file up 2MB
		random_file down 2MB
		serve "${limited[@]}" rcat -S "$address" -p 0 <down >up.copy
		start client "${limited[@]}" rcat -c "$address" -p "$port" <up >down.copy
		expect_copies
	}

	test_the_memlock_limit_is_named() {
		rcat_server
		start client "${limited[@]}" rcat -c "$address" -p "$port" -b 4M
		expect_exit $ENOMEM "$client"
		expect_one_line client.err 'cannot register [0-9]+ bytes: the memlock limit \(ulimit -l\) is 8192 KiB'
	}
fi

run_tests "$@"
