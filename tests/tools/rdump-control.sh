#!/bin/bash
# rdump's options, its choice of a process, and the ways in which a recording ends.

# shellcheck source=tests/tools/rdump-lib.sh
. "$(dirname "$0")/rdump-lib.sh"

first='' second='' reader=''

# expect_refusal STATUS REGEX OPTION...: the earlier file must survive it.
expect_refusal() {
	echo precious >pcap.out
	expect_status "$1" rdump "${@:3}" 2>refusal.err
	expect_one_line refusal.err "$2"
	expect_one_line pcap.out precious
}

# A server that is recorded, and a client that has had one answer from it and stays connected.
start_chat() {
	watched serve scripted-peer 0 00 - 0b0c >server.out
	start_dump "$@"
	start client scripted-peer "$port" 00 0a - >client.out
	wait_until grep -q 0b0c client.out
}

test_mistakes_on_the_command_line_are_named() {
	expect_refusal $EINVAL 'give -f FILE' -D .
	expect_refusal $EINVAL 'give --dir DIRECTORY or set VAHANA_ADMIN' -f pcap.out
	expect_refusal $ENOENT 'cannot read the directory absent' -D absent -f pcap.out
	expect_refusal $EINVAL "no format 'roce'" -D . -f pcap.out --format roce
	expect_refusal $EINVAL '--buffer' -D . -f pcap.out -B 1k
	expect_refusal $EINVAL '--pid' -D . -f pcap.out -p rcat
	expect_refusal $EINVAL '--peer needs a value' -D . --peer -f pcap.out
	expect_refusal $EINVAL '--peer can be given only once' -D . -f pcap.out --peer ::1 --peer ::2
	expect_refusal $EINVAL 'must have the form' -D . -f pcap.out --peer '[::1'
}

test_the_process_is_the_only_one_or_is_chosen() {
	expect_refusal $ESRCH 'no process has an admin socket in \.' -D . -f pcap.out
	watched listen first rcat -S "$address" 0 </dev/null
	watched listen second rperf -S "$address" 0
	expect_refusal $EINVAL "choose a process with -p: .*$first \\(.*rcat\\)" -D . -f pcap.out
	expect_text refusal.err "$second \\(.*rperf\\)"
	expect_refusal $ESRCH "process 1 has no admin socket in \\.; these have: .*$first" \
		-D . -f pcap.out -p 1
	start_dump --pid "$second"
	expect_text dump.err "recording process $second to pcap.out"
	stop_dump

	kill -KILL "$second"
	expect_exit $KILLED "$second"
	watched start dump rdump -w other.out
	wait_until records_or_ended
	expect_text dump.err "recording process $first to other.out"
	stop_dump
	[[ $(stat -c %a other.out) == 600 ]]
}

# count_for PEER...: how many connections are recorded of one client, which has the address $address.
count_for() {
	dump_script - '0a .' --peer "$@"
	sed -En 's/.*recorded ([0-9]+) connection.*/\1/p' dump.err
}

test_a_peer_is_chosen_by_address_or_name() {
	local peer

	for peer in 127.0.0.1 '[::ffff:127.0.0.1]' localhost 0.0.0.0; do
		[[ $(address=127.0.0.1 count_for "$peer") == 1 ]] || fail "$peer does not match"
	done
	for peer in 127.0.0.2 ::1 127.0.0.1:1 :1 localhost:1; do
		[[ $(address=127.0.0.1 count_for "$peer") == 0 ]] || fail "$peer matches"
	done
}

test_a_peer_is_chosen_by_its_port_on_ipv6() {
	grep -q ' lo$' /proc/net/if_inet6 || skip "THIS HOST HAS NO IPv6"
	address=::1
	echo hello >up
	rcat_server </dev/null >up.copy
	watched start_proxy -f relayed.out
	start_dump -v --peer "[::1]:$target_port"
	rcat_client <up >/dev/null
	expect_exits 0 0
	stop_dump
	expect_text dump.err "connection [0-9]+: \\[::1\\]:[0-9]+ to \\[::1\\]:$target_port\$"
	expect_text dump.err 'recorded 1 connection,'
	expect_listing "^1 +rmitm +\\[::1\\]:[0-9]+ +\\[::1\\]:$target_port "
}

test_each_signal_leaves_a_complete_file() {
	local signal

	for signal in INT TERM HUP; do
		start_chat
		stop_dump $signal
		expect_totals pcap.out '1 1 1 2'
		kill -KILL "$server"
		expect_exit $KILLED "$server"
	done
}

test_nohup_keeps_a_recording_going() {
	trap '' HUP
	start_chat
	grep -Eq '^SigIgn:.*[13579bdf]$' "/proc/$dump/status"
	stop_dump
}

test_nothing_is_recorded_until_a_fifo_has_a_reader() {
	mkfifo pipe
	watched serve scripted-peer 0 00 >server.out
	expect_refusal $EINVAL 'only a regular file can be rotated' -D . -f pipe -R 1M
	start dump rdump -D . -f pipe
	wait_until grep -q 'waiting for a reader of pipe' dump.err
	rstat -D . -t 60 -v >listing
	expect_text listing 'recordings=0'
	start reader cat pipe >streamed
	wait_until records_or_ended
	stop_dump
	expect_exit 0 "$reader"
	[[ -s streamed ]]
}

test_a_large_buffer_is_made_whole() {
	start_chat -B 100M
	stop_dump
	expect_totals pcap.out '1 1 1 2'
}

test_what_a_killed_process_has_left_in_the_ring_is_written() {
	watched serve scripted-peer 0 00 - 0b0c >server.out
	start_dump
	pause "$dump"
	start client scripted-peer "$port" 00 0a - >client.out
	wait_until grep -q 0b0c client.out
	kill -KILL "$server"
	expect_exit $KILLED "$server"
	kill -CONT "$dump"
	expect_exit 0 "$dump"
	expect_text dump.err "process $server has ended"
	expect_totals pcap.out '1 1 1 2'
}

test_a_stopped_process_does_not_keep_rdump() {
	start_chat
	pause "$server"
	start second rdump -D . -f second.out
	stop_dump
	expect_text dump.err 'does not answer; is it stopped'
	expect_totals pcap.out '1 1 1 2'
	expect_exit $ETIMEDOUT "$second"
	[[ ! -e second.out ]]
}

streamed_all() {
	rreplay --list -f streamed 2>&1 | grep -Eq ' 1 +1 +1 +2$'
}

test_a_pipe_gets_each_message_while_the_recording_goes_on() {
	mkfifo pipe
	start reader cat pipe >streamed
	start_chat -f pipe
	wait_until streamed_all
	stop_dump
	expect_exit 0 "$reader"
	expect_status $EINVAL rdump -D . -f - -R 1M 2>rotate.err >/dev/null
	expect_one_line rotate.err 'only a regular file can be rotated'

	random_file up 100000
	kill -KILL "$server"
	expect_exit $KILLED "$server"
	dump_rcat -f - >streamed
	expect_listing ' 3 +100048 ' streamed
}

test_a_file_that_cannot_grow_is_reported_and_stays_whole() {
	random_file up 3000000
	watched rcat_server -b 64k </dev/null >up.copy
	expect_status $ENOSPC rdump -D . -f /dev/full 2>full.err
	expect_one_line full.err 'cannot write to /dev/full: No space'
	start_dump
	prlimit --pid "$dump" --fsize=2000000
	# It then finds no idle moment in which to flush, and must still keep most of what has fitted.
	pause "$dump"
	rcat_client -b 64k <up >/dev/null
	expect_exits 0 0
	cmp up up.copy
	kill -CONT "$dump"
	expect_exit $EFBIG "$dump"
	expect_text dump.err 'cannot write to pcap.out: File too large'
	expect_listing '^1 +rmitm( +[^ ]+){2} +[123][0-9]( +[0-9]+){3}$'
}

test_truncation_keeps_the_sizes_and_fits_a_small_buffer() {
	local format

	random_file up 700000
	for format in rmitm iwarp; do
		dump_rcat --format $format -B 64k -t 100
		expect_text dump.err 'lost none'
		expect_listing ' 12 +700192 .* truncated$'
		(($(stat -c %s pcap.out) < 10000))
	done
}

test_a_message_larger_than_the_buffer_is_lost() {
	random_file up 65536
	dump_rcat -B 64k
	expect_text dump.err 'lost 0 connections, 1 message and 65552 bytes'
	expect_listing "a hole in the client's stream: 65552 bytes are missing at offset 0"
}

test_a_ring_is_used_round_and_round() {
	local i

	watched rcat_server </dev/null >up.copy
	start_dump -B 64k
	open_idle_pipe
	rcat_client <idle >/dev/null 3>&-
	for i in {1..30}; do
		printf '%04000dthe end of %d.' 0 "$i" | tee -a up >&3
		wait_until grep -qa "the end of $i\\." pcap.out
	done
	exec 3>&-
	expect_exits 0 0
	expect_exit 0 "$dump"
	rcat_server </dev/null >up.copy
	rreplay -c "$address" "$port" --no-check
	expect_exit 0 "$server"
	cmp up up.copy
}

test_rotated_files_are_read_alone_or_as_one() {
	local format

	random_file up 700000
	for format in rmitm iwarp; do
		dump_rcat --format $format -R 400k
		expect_listing "^1 +$format .* 7 +458864( +[0-9]+){2}\$" pcap.out.1
		expect_listing "^1 +$format .* 5 +241328( +[0-9]+){2}\$"
		expect_text listing.err 'began before the capture did'
		expect_listing "^1 +$format .* 12 +700192( +[0-9]+){2}\$" pcap.out pcap.out.1
		expect_status 1 grep -E '^2 |began before' listing.err
	done
}

test_a_server_sees_the_reads_and_writes_of_its_peer() {
	dump_lines -v
	expect_listing 'client has 9 writes of 66 bytes'
	serve rreplay -S "$address" 0
	example-read-write client "$address" "$port" <lines >out
	expect_exit 0 "$server"
	tr '[:lower:]' '[:upper:]' <lines | cmp - out
}

# The object fits one read. With more, the protocol's grants would differ from run to run.
test_calls_with_large_payloads_are_replayed() {
	random_file object 200000
	watched serve example-object-store server "$address" 0
	start_dump --format iwarp
	example-object-store put "$address" "$port" object
	stop_dump
	expect_listing 'server has 1 read of 19[0-9]{4} bytes'

	serve example-object-store server "$address" 0
	rreplay -c "$address" "$port"
	example-object-store get "$address" "$port" object | cmp - object
}

run_tests "$@"
