#!/bin/bash
# rmitm as a relay, and its files as rreplay sees them.

# shellcheck source=tests/tools/capture-lib.sh
. "$(dirname "$0")/capture-lib.sh"

test_both_directions_at_once_under_backpressure() {
	random_file up 1500000
	random_file down 1200000
	rcat_server -b 16k -r 16 <down >up.copy
	start_proxy -b 17k -r 1
	rcat_client -b 16k -r 16 <up >down.copy
	expect_copies
	stop_proxy
	[[ $(stat -c %a pcap.out) == 600 ]]
}

test_private_data_and_empty_messages_make_the_round_trip() {
	serve scripted-peer 0 5e57 - - '' 0b - >server.out
	start_proxy -b 256
	scripted-peer "$port" c11e '' 0a - - 0c . >client.out
	expect_exit 0 "$server"
	stop_proxy
	expect_heard server.out c11e '' 0a 0c
	expect_heard client.out 5e57 '' 0b

	serve scripted-peer 0 5e57 - - '' 0b - >server.out
	rreplay -c "$address" "$port"
	expect_exit 0 "$server"
	expect_heard server.out c11e '' 0a 0c
	serve rreplay -S "$address" 0
	scripted-peer "$port" c11e '' 0a - - 0c >client.out
	expect_exit 0 "$server"
	expect_heard client.out 5e57 '' 0b
}

test_a_refusal_is_passed_on_with_its_private_data() {
	serve scripted-peer 0 0bad ! >server.out
	start_proxy -b 256
	expect_status $ECONNREFUSED scripted-peer "$port" c11e >client.out
	stop_proxy
	expect_heard server.out c11e
	expect_heard client.out 0bad
}

# For longer than the library's own patience, and with fewer receives than messages.
test_what_was_sent_before_a_close_is_delivered_even_when_delayed() {
	record_script '' '01 02 03 04 05 .' --delay 2200 -r 3
	expect_heard server.out c11e 01 02 03 04 05
}

test_a_target_that_is_down_costs_one_client() {
	rcat_server -m -b 4k
	kill "$server"
	wait "$server" || true
	start_proxy -b 5k
	expect_status $ECONNREFUSED rcat -c "$address" -p "$port" </dev/null
	expect_text proxy.err 'client 1: .*Connection refused'
	start server rcat -S "$address" -p "$target_port" -b 4k </dev/null >copy
	wait_until grep -q listening server.err
	echo hello | rcat -c "$address" -p "$port" -b 4k
	expect_exit 0 "$server"
	stop_proxy
	expect_one_line copy '^hello$'
}

test_clients_are_served_side_by_side() {
	local pids=() i

	rcat_server -m -b 4k >copy
	start_proxy -b 5k
	open_idle_pipe
	rcat_client -b 4k <&3
	echo first >&3
	wait_until grep -q first copy
	for i in {1..8}; do
		echo "line $i" | rcat -q -c "$address" -p "$port" -b 4k &
		pids+=($!)
	done
	for i in "${pids[@]}"; do
		expect_exit 0 "$i"
	done
	stop_proxy
	(($(sort -u copy | wc -l) == 9))
	(($(rreplay --list | grep -c rmitm) == 9))
}

test_each_signal_leaves_a_complete_file() {
	local signal

	for signal in INT TERM HUP; do
		serve scripted-peer 0 00 - 0b >server.out
		start_proxy -b 256
		start client scripted-peer "$port" 00 0a0a >client.out
		wait_until grep -q 0b client.out
		kill -$signal "$proxy" "$proxy" || true
		expect_exit 0 "$proxy"
		expect_exits 0 0
		expect_totals pcap.out '1 2 1 1'
	done
}

test_truncation_shortens_the_file_alone() {
	random_file up 300000
	record_rcat -t 100
	(($(stat -c %s pcap.out) < 5000))
	rreplay --list | grep truncated
}

test_a_rotated_file_stands_alone() {
	local file

	random_file up 1000000
	record_rcat -R 300k
	for file in pcap.out pcap.out.1; do
		(($(stat -c %s $file) < 400000))
		[[ $(stat -c %a $file) == 600 ]]
		rreplay --list -f $file | grep -E "^1 +rmitm .*:$target_port "
	done
}

test_the_file_can_be_streamed() {
	record_script '- 0b' '0a - .' -w - >stream
	expect_totals - '1 1 1 1' <stream
}

# expect_overflow STATUS TEXT: of a proxy whose file has room for three blocks.
expect_overflow() {
	random_file up 1000000
	rcat_client -b 64k <up
	expect_exit "$1" "$proxy"
	expect_text proxy.err "$2"
	expect_totals pcap.out '3 196656 0 0' || expect_totals pcap.out '3 196656 1 16'
}

test_a_file_that_cannot_grow_is_reported_and_stays_whole() {
	expect_status $ENOSPC rmitm -S "$address" 0 -c "$address" 1 -f /dev/full 2>full.err
	expect_one_line full.err 'cannot write to /dev/full: No space'

	rcat_server -b 64k </dev/null >/dev/null
	start_proxy -b 65k
	prlimit --pid "$proxy" --fsize=200000
	expect_overflow $EFBIG 'cannot write to pcap.out: File too large'
}

test_a_disk_that_fills_up_is_reported_and_the_file_stays_whole() {
	local mount='mount -t tmpfs -o size=200k none disk'
	local unshare=(unshare -r --pid --kill-child --mount-proc)

	mkdir disk
	"${unshare[@]}" sh -c "$mount" || skip "NO FILE SYSTEM CAN BE MOUNTED, so none was filled"
	rcat_server -b 64k </dev/null >/dev/null
	listen proxy "${unshare[@]}" sh -c "$mount"' && trap "cp disk/pcap.out ." EXIT && "$@"' sh \
		rmitm -S "$address" 0 -c "$address" "$port" -b 65k -f disk/pcap.out
	expect_overflow $ENOSPC 'cannot write to disk/pcap.out: No space'
}

test_a_message_that_is_too_large_is_named() {
	serve scripted-peer 0 00 >server.out
	start_proxy -b 4
	scripted-peer "$port" 00 0102030405 || true
	expect_exit 0 "$server"
	stop_proxy
	expect_text proxy.err 'the client sent a message larger than --block-size, 4 bytes'
}

# damage OPTION...: what arrives of 200 zeros.
damage() {
	record_script '' "$(printf '%0400d' 0) ." "$@"
	tail -n 1 server.out
}

test_damage_is_recorded_and_repeats_with_its_seed() {
	damage -e 1 >flipped
	expect_one_line flipped '^(0[1248]|[1248]0){200}$'
	damage -E 0.2 --seed 8 >other
	damage -E 0.2 --seed 7 >first
	damage -E 0.2 --seed 7 >second
	cmp first second
	expect_status 1 cmp -s first other
	# 40 are expected, and the seed is fixed.
	(($(fold -w 2 first | grep -vc 00) > 20 && $(fold -w 2 first | grep -vc 00) < 60))

	serve scripted-peer 0 00 >server.out
	rreplay -c "$address" "$port"
	expect_exit 0 "$server"
	tail -n 1 server.out | cmp - first
}

test_a_busy_port_does_not_cost_an_earlier_recording() {
	echo precious >pcap.out
	rcat_server -m -b 4k
	expect_status $EADDRINUSE rmitm -S "$address" "$port" -c "$address" 1
	expect_one_line pcap.out precious
}

test_mistakes_on_the_command_line_are_named() {
	local words text

	while IFS='|' read -r words text; do
		# shellcheck disable=SC2086 # a list of words
		expect_status $EINVAL rmitm $words 2>usage.err
		expect_one_line usage.err "$text"
	done <<-'END'
		-s 0|give both
		-s 0 -c host|-c needs an address and a port
		-s 0 -c host 1 -E 1.5|--rand-byte must be a number from 0 to 1
		-s 0 -c host 1 --target-provider udp|"udp" is none of
		-s 0 -c host 1 extra|unexpected argument
	END
	rmitm -h | grep 'RDMA reads and writes are not'
	rmitm -@ | grep '^rmitm (Vahana)'
}

run_tests "$@"
