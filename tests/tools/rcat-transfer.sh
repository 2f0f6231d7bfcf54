#!/bin/bash
# rcat against itself, when all goes well.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

test_no_input_at_all() {
	exchange
}

test_one_nul_byte() {
	printf '\0' | tee up >down
	exchange
}

test_3_MB_to_a_server_on_dev_null() {
	random_file up 3MB
	rcat_server </dev/null >up.copy
	rcat_client <up
	expect_exits 0 0
	cmp up up.copy
}

test_3_MB_to_a_client_on_dev_null() {
	random_file down 3MB
	rcat_server <down
	rcat_client </dev/null >down.copy
	expect_exits 0 0
	cmp down down.copy
}

test_20_MB_or_more_both_ways() {
	random_file up "${VAHANA_TEST_SIZE:-20MB}"
	random_file down "${VAHANA_TEST_SIZE:-20MB}"
	exchange
}

test_block_sizes_that_differ() {
	random_file up 1000003
	random_file down 700001
	exchange '-b 4k' '-b 1M'
	exchange '-b 2M' '-b 4099'
}

test_windows_that_differ() {
	random_file up 1000
	random_file down 999
	exchange '-b 7 -r 1' '-b 7 -r 2'
	exchange '-b 1 -r 3' '-b 1 -r 64'
}

test_a_shared_receive_queue() {
	random_file up 1MB
	random_file down 1MB
	exchange '-x -b 16k' '-x -b 16k'
}

test_a_large_stream_keeps_its_checksum() {
	local size=1G summer

	[[ ${VAHANA_FLAVOUR:-plain} == plain ]] || size=128M
	[[ $VAHANA_PROVIDER == tcp ]] || size=50MB
	mkfifo output copy
	cksum <output >received &
	summer=$!
	cksum <copy >sent &
	rcat_server >output
	head -c $size /dev/urandom | tee copy | rcat -c "$address" -p "$port"
	expect_exit 0 "$server"
	wait "$summer"
	wait $!
	cmp sent received
}

# The reply starts only after the end of the request.
test_the_end_of_input_closes_one_direction() {
	seq 100000 >up
	tac up >expected
	mkfifo request reply
	tac >reply <request &
	rcat_server <reply >request
	rcat_client <up >down
	expect_exits 0 0
	cmp expected down
}

test_the_output_is_closed_if_the_peer_has_no_input() {
	mkfifo request reply
	wc -c >reply <request &
	rcat_server <reply >request
	rcat_client </dev/null >down
	expect_exits 0 0
	expect_one_line down '^0$'
}

# The server's output drains only as fast as its input is sent.
test_an_echo_through_full_pipes() {
	random_file up 5MB
	mkfifo request reply
	cat >reply <request &
	rcat_server -b 32k <reply >request
	rcat_client <up >down
	expect_exits 0 0
	cmp up down
}

test_a_file_that_claims_to_be_empty() {
	rcat_server >copy
	rcat_client </proc/version
	expect_exits 0 0
	cmp copy <(cat /proc/version)
}

test_recv_only_leaves_the_input_unread() {
	echo hello >up
	echo untouched >down
	exec 3<down
	rcat_server --recv-only <&3 >up.copy
	rcat_client <up
	expect_exits 0 0
	cmp up up.copy
	cmp down - <&3
}

test_send_only_does_not_wait_for_the_peers_input() {
	echo hello >up
	open_idle_pipe
	rcat_server <&3 >up.copy
	rcat_client --send-only <up
	expect_exits 0 0
	cmp up up.copy
}

test_a_terminal_ends_with_the_peer() {
	mkfifo input
	exec 4<>input
	open_idle_pipe
	rcat_server <input >typed 4>&-
	start client script -qec "rcat -c $address -p $port >down" /dev/null <&3 4>&-
	echo question >&3
	wait_until grep -q question typed
	echo answer >&4
	exec 4>&-
	expect_exits 0 0
	expect_one_line down '^answer$'
}

test_the_provider_is_announced_unless_quiet() {
	exchange '' -q
	expect_text server.err "^rcat: connected to $address:[0-9]+ \($VAHANA_PROVIDER provider\)$"
	[[ ! -s client.err ]]
}

test_progress() {
	random_file down 54321
	rcat_server <down >/dev/null
	open_idle_pipe
	rcat_client -q --progress <idle >/dev/null 3>&-
	printf 12345 >&3
	wait_until grep -q ' 5 bytes sent, 54321 received' client.err
	printf 678 >&3
	exec 3>&-
	expect_exits 0 0
	tail -n 1 client.err >last
	expect_text last '^rcat: 8 bytes sent, 54321 received, [0-9.]+ s, [0-9.]+ MB/s$'
}

# Ten blocks and END, each with a header of 16 bytes; three ACKs and DONE in return.
test_counters() {
	random_file up 10k
	exchange -d '-d -b 1k'
	expect_text server.err 'rx_bytes 10416 rx_pkt 11 rx_err 0'
	expect_text client.err 'rx_bytes 64 rx_pkt 4 rx_err 0'
}

stats_show() {
	nc -U stats.* </dev/null | grep -Eq "$1"
}

test_the_stats_socket() {
	command -v nc || skip "nc is not installed"
	open_idle_pipe
	rcat_server -D "$PWD/stats." >copy 3>&-
	rcat_client <idle 3>&-
	printf 12345 >&3
	wait_until test -s copy
	wait_until stats_show 'rx_bytes\W+21\b'
	exec 3>&-
	expect_exits 0 0
	[[ -z $(find . -type s) ]]
}

run_tests "$@"
