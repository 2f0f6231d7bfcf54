#!/bin/bash
# rcat's bytes on the wire, as rcat(1) gives them, and its answer to a peer that breaks the rules.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

readonly SENDS=1 RECEIVES=2

# hello FLAGS BLOCK-SIZE WINDOW
hello() {
	printf '5243415401%02x0000%08x%08x' "$@"
}

# message TYPE POSITION [PAYLOAD]
message() {
	printf '%02x00000000000000%016x%s' "$1" "$2" "${3:-}"
}

data() { message 1 "$@"; }
end() { message 2 "$1"; }
ack() { message 3 0; }
confirmation() { message 4 "$1"; }

expect_heard() {
	printf '%s\n' "$@" | diff - heard
}

# The worker writes to a file, another thread to a pipe, and no sender can tell which.
test_a_receivers_replies_follow_from_the_data() {
	local output

	mkfifo pipe
	cat pipe >piped &
	for output in pipe file; do
		rcat_server -b 64 -r 3 </dev/null >$output
		scripted-peer "$port" "$(hello 3 64 1)" "$(data 0 61)" "$(data 1 6263)" \
			"$(data 3 64)" - "$(data 4 65)" - "$(data 5 0a)" "$(end 6)" >heard
		expect_exit 0 "$server"
		expect_heard "$(hello $RECEIVES 64 3)" "$(ack)" "$(ack)" "$(confirmation 6)"
	done
	wait
	expect_one_line file '^abcde$'
	cmp file piped
}

test_a_senders_messages_follow_from_the_data() {
	printf abcde >down
	rcat_server --send-only <down
	scripted-peer "$port" "$(hello $RECEIVES 2 2)" - - "$(ack)" - - "$(confirmation 5)" >heard
	expect_exit 0 "$server"
	expect_heard "$(hello $SENDS 1048576 4)" "$(data 0 6162)" "$(data 2 6364)" "$(data 4 65)" \
		"$(end 5)"
}

# The peer takes a window's worth and provokes a disconnect, with no ACK in between.
test_a_sender_stops_at_the_window() {
	printf abcdef >down
	rcat_server <down
	scripted-peer "$port" "$(hello $RECEIVES 1 2)" - - ff >heard
	expect_exit $EPROTO "$server"
	expect_heard "$(hello 3 1048576 4)" "$(data 0 61)" "$(data 1 62)"
}

# violation REGEX STEP...
violation() {
	rcat_server <&3 >/dev/null
	scripted-peer "$port" "$(hello 3 64 4)" "${@:2}"
	expect_exit $EPROTO "$server"
	expect_text server.err "$1"
}

test_bad_messages() {
	open_idle_pipe
	violation malformed 01
	violation malformed "$(message 9 0)"
	violation malformed "$(data 0)"
	violation 'out of sequence' "$(data 1 61)"
	violation 'out of sequence' "$(data 0 61)" "$(end 2)"
	violation 'after the end' "$(end 0)" "$(data 0 61)"
	violation 'not sent' "$(ack)"
	violation 'not sent' "$(confirmation 0)"
}

# bad_hello REGEX HELLO
bad_hello() {
	rcat_server
	expect_status $ECONNREFUSED scripted-peer "$port" "$2"
	expect_exit $EPROTO "$server"
	expect_text server.err "$1"
}

test_bad_hellos() {
	bad_hello 'is not rcat' 1b5b324a
	bad_hello 'another version' 52434154020300000000004000000004
	bad_hello 'no room' "$(hello 3 0 4)"
	bad_hello 'no room' "$(hello 3 64 0)"
}

# With nothing to answer, the lone NUL is data.
test_a_hello_of_zeros_gets_the_old_protocol() {
	printf 'a\0b' >up
	rcat_server >up.copy
	start client scripted-peer "$port" 00000000 61 - 00 - 62 -
	wait_until cmp -s up up.copy
}

run_tests "$@"
