#!/bin/bash
# What rcat has from nc: HOST PORT, -l, -k, -z, -4 and -6.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

need_ipv6() {
	address6=${VAHANA_TEST_ADDR6:-::1}
	[[ $address6 != ::1 || $(</proc/net/if_inet6) == *00000000000000000000000000000001* ]] ||
		skip "this host has no IPv6"
}

test_the_words_of_nc() {
	local words

	for words in '-l 0' '-lnp 0' "-l $address 0"; do
		# shellcheck disable=SC2086 # a list of words
		serve rcat $words >out
		echo "$words" | rcat -N "$address" "$port"
		expect_exit 0 "$server"
		[[ $(<out) == "$words" ]]
	done
}

test_keeping_on_listening() {
	echo greeting >down
	serve rcat -lk "$address:0" <down >out
	echo one | rcat "$address:$port" >first
	echo two | rcat "$address:$port" >second
	cmp down first
	[[ ! -s second && $(<out) == $'one\ntwo' ]]
}

test_the_next_client_waits_its_turn_and_outlasts_a_failure() {
	local next

	open_idle_pipe
	rcat_server -k -x -b 1k >out 3>&-
	rcat_client <idle 3>&-
	echo one >&3
	wait_until test -s out
	start next rcat -w "$patience" "$address" "$port" <<<three 3>&-
	echo two >&3
	wait_until grep -q two out
	kill -KILL "$client"
	expect_exit 0 "$next"
	[[ $(<out) == $'one\ntwo\nthree' ]]
	expect_text server.err 'ended before'
}

test_a_probe_does_not_use_a_server_up() {
	local status=0

	echo greeting >down
	rcat_server <down >out
	{ rcat -zv "$address" "$port" >probed 2>probe.err && cat >unread; } <down
	expect_text probe.err "connected to $address:$port"
	[[ ! -s probed ]]
	cmp down unread
	echo hello | rcat "$address" "$port" | cmp - down
	expect_exit 0 "$server"
	[[ $(<out) == hello ]]
	expect_status $ECONNREFUSED rcat -z "$address" "$port"
	# -w limits each attempt too, and on a busy machine the refusal may take longer.
	rcat -z -w 250ms "$address" "$port" || status=$?
	((status == ECONNREFUSED || status == ETIMEDOUT))
}

test_a_probe_takes_any_server() {
	serve scripted-peer 0 5e57 >heard
	rcat -z "$address" "$port"
	expect_exit 0 "$server"
	expect_text heard '^524341540104'
}

test_ipv4_only() {
	need_ipv6
	serve rcat -4lk 0
	expect_text server.err 'listening on 0\.0\.0\.0:'
	rcat -4z "$address" "$port"
	expect_status $ECONNREFUSED rcat -z "$address6" "$port"
	expect_status $ENXIO rcat -4z "$address6" "$port" 2>client.err
	expect_one_line client.err 'has no IPv4 address'
}

test_ipv6_only() {
	need_ipv6
	serve rcat -6lk 0
	rcat -6z "[$address6]:$port"
	expect_status $ECONNREFUSED rcat -z "$address" "$port"
	expect_status $ENXIO rcat -6z "$address" "$port" 2>client.err
	expect_one_line client.err 'has no IPv6 address'
}

# with_hosts COMMAND...: run it with the file "hosts" in place of /etc/hosts.
with_hosts() {
	unshare --mount sh -c 'mount --bind hosts /etc/hosts && exec "$@"' sh "$@"
}

test_the_ip_version_chooses_among_a_names_addresses() {
	need_ipv6
	printf '%s both\n' "$address" "$address6" >hosts
	with_hosts true || skip "this user cannot make a mount namespace"
	serve rcat -lk 0
	with_hosts rcat -4z both "$port" 2>four.err
	expect_text four.err "connected to $address:"
	with_hosts rcat -6z both "$port" 2>six.err
	expect_text six.err "connected to \[$address6\]:"
}

run_tests "$@"
