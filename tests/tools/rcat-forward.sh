#!/bin/bash
# rcat --tcp-listen and --tcp-connect. tcp-peer.c explains the steps.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

backend=''

# forward COUNT STEP...: put two rcats before a TCP server that takes COUNT connections.
forward() {
	listen_on_tcp backend tcp-peer 0 "$@"
	forward_to_port -D stats.
}

# start_holder STEP...: a TCP client that runs up to its step "hold", which lasts until release.
start_holder() {
	open_idle_pipe
	start client tcp-peer "$port" 1 "$@" <idle 3>&-
	wait_until holds_or_ended
	expect_text client.err holding
}

holds_or_ended() {
	[[ -s client.err ]] || has_ended "$client"
}

release() {
	exec 3>&-
	expect_exit 0 "$client"
}

# descriptors_below COUNT: of both rcats together.
descriptors_below() {
	local all=(/proc/{"$server","$entrance"}/fd/*)

	((${#all[@]} < $1))
}

# status_field PID NAME
status_field() {
	awk -v name="$2:" '$1 == name { print $2 }' "/proc/$1/status"
}

test_the_client_closes_first() {
	forward 1 expect=300000 eof send=300000
	expect_text entrance.err 'listening on 127\.0\.0\.1:'
	tcp-peer "$port" 1 send=300000 shut expect=300000 eof
	expect_exit 0 "$backend"
}

test_the_server_speaks_and_closes_first() {
	forward 1 send=300000 shut expect=300000 eof
	tcp-peer "$port" 1 expect=300000 eof send=300000
	expect_exit 0 "$backend"
}

test_an_address_to_listen_on() {
	listen_on_tcp entrance rcat --tcp-listen 127.0.0.2:0 "$address" 1
	expect_text entrance.err 'listening on 127\.0\.0\.2:'
	expect_status $EADDRINUSE rcat "$address" 1 --tcp-listen "127.0.0.2:$port" 2>second.err
	expect_one_line second.err 'cannot listen on 127.0.0.2 TCP port'
}

test_plain_rcat_reaches_a_tcp_server_on_localhost() {
	random_file up 1MB
	listen_on_tcp backend tcp-peer 0 1 echo
	rcat_server --tcp-connect "$port"
	rcat "$address" "$port" <up >copy
	cmp up copy
	expect_exit 0 "$backend"
}

# This is how rsync, socat and inetd start a program.
test_one_socket_as_both_input_and_output_is_half_closed() {
	local tcp_port

	listen_on_tcp backend tcp-peer 0 1 send=1 expect=1 eof
	tcp_port=$port
	rcat_server -e 'head -c 1'
	rcat_client <>"/dev/tcp/127.0.0.1/$tcp_port" >&0
	expect_exit 0 "$backend"
	expect_exits 0 0
}

test_such_a_socket_stays_usable_if_its_input_has_ended() {
	local tcp_port

	listen_on_tcp backend tcp-peer 0 1 send=1 shut expect=2 eof
	tcp_port=$port
	rcat_server -e cat
	{ rcat "$address" "$port" && printf '\1'; } <>"/dev/tcp/127.0.0.1/$tcp_port" >&0
	expect_exit 0 "$backend"
}

test_250_connections_at_once() {
	local pid

	forward 250 echo
	open_idle_pipe
	start client tcp-peer "$port" 250 send=5000 expect=5000 meet hold send=100 shut expect=100 eof \
		<idle 3>&-
	wait_until holds_or_ended
	has_sockets 500
	for pid in "$server" "$entrance"; do
		note "resident $(status_field "$pid" VmRSS) KiB, pinned $(status_field "$pid" VmPin) KiB"
		(($(status_field "$pid" VmPin) < 250 * 300))
	done
	release
	expect_exit 0 "$backend"
	wait_until descriptors_below 100
	! grep -Ev 'listening on|connected to' server.err entrance.err || fail "there were errors"
}

test_a_client_that_does_not_read_is_held_back_alone() {
	forward 2 echo
	start_holder flood hold shut catch-up eof
	tcp-peer "$port" 1 send=50000 shut expect=50000 eof
	release
	expect_exit 0 "$backend"
}

# Both directions are full, so neither rcat can go on unless it throws data away.
test_a_stalled_client_that_resets_leaves_nothing_behind() {
	forward 2 echo
	tcp-peer "$port" 1 flood reset
	tcp-peer "$port" 1 send=50000 shut expect=50000 eof
	expect_exit 0 "$backend"
	wait_until has_sockets 0
}

test_a_reset_by_the_client_is_passed_on() {
	forward 1 send=1 broken
	tcp-peer "$port" 1 expect=1 reset
	expect_exit 0 "$backend"
}

test_a_reset_by_the_server_is_passed_on() {
	forward 1 expect=1 reset
	tcp-peer "$port" 1 send=1 broken
	# The server closes the connection before it prints why.
	wait_until grep -Eq 'cannot read from the TCP peer at 127.0.0.1:[0-9]+: Connection reset' server.err
}

test_an_rcat_that_dies_resets_both_sides() {
	forward 1 send=1 broken
	start_holder expect=1 hold broken
	kill -KILL "$entrance"
	release
	expect_exit 0 "$backend"
}

test_a_refusal_reaches_the_client_and_both_rcats_go_on() {
	forward 1 eof
	tcp-peer "$port" 1 shut eof
	expect_exit 0 "$backend"
	tcp-peer "$port" 1 broken
	tcp-peer "$port" 1 broken
	(($(grep -c 'cannot connect to 127.0.0.1 TCP port .*refused' server.err) == 2))
	(($(grep -c refused entrance.err) == 2))
}

# The session ends while the end of the answer is still in rcat's socket.
test_a_slow_reader_gets_everything() {
	forward 1 eof send=400000
	start_holder shut hold expect=400000 eof
	expect_exit 0 "$backend"
	wait_until has_sockets 0
	release
}

# The answer is too long for the client's socket, so some is still in rcat's when the session fails.
test_an_answer_is_not_cut_short_by_input_that_nobody_takes() {
	listen_on_tcp backend tcp-peer 0 1 send=400000
	cat <"/dev/tcp/127.0.0.1/$port" >answer
	expect_exit 0 "$backend"
	rcat_server -e 'head -c 1 >/dev/null; exec <&-; cat answer'
	open_entrance -b 64k -r 16
	start_holder send=200000 hold expect=400000
	wait_until grep -q 'before all input was confirmed' entrance.err
	release
	expect_exit $EPIPE "$server"
}

# The answer is too long for both sockets, so rcat is still writing it when the server hangs up.
test_a_client_that_writes_before_it_reads_gets_a_long_answer() {
	[[ $VAHANA_PROVIDER == tcp ]] || skip "a device would have to pin too much memory"
	listen_on_tcp backend tcp-peer 0 1 send=6000000
	cat <"/dev/tcp/127.0.0.1/$port" >answer
	expect_exit 0 "$backend"
	rcat_server -e 'exec <&-; dd if=answer bs=64k status=none'
	open_entrance -b 64k -r 512
	start_holder send=200000 hold send=20000000 expect=6000000
	expect_exit $EPIPE "$server"
	release
}

# Only a device pins memory.
if [[ $VAHANA_PROVIDER == verbs ]]; then
	test_a_connection_beyond_the_memlock_limit_fails_alone() {
		listen_on_tcp backend tcp-peer 0 2 echo
		serve "${limited[@]}" rcat -l "$address" 0 --tcp-connect "$port" -b 700k
		open_entrance
		start_holder send=1 expect=1 hold send=1 expect=1
		tcp-peer "$port" 1 broken
		expect_text server.err 'the memlock limit'
		release
	}
fi

run_tests "$@"
