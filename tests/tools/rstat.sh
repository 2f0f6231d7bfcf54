#!/bin/bash
# rstat against real programs, on every provider.

# shellcheck source=tests/tools/rstat-lib.sh
. "$(dirname "$0")/rstat-lib.sh"

# In a build tree, libtool may run a program under its name with a prefix.
readonly rcat_name='(lt-)?rcat'

only_on_the_host() {
	[[ $VAHANA_PROVIDER == tcp ]] || skip "this does not depend on the provider"
}

test_a_connection_and_the_totals_that_outlive_it() {
	local path=shm waiting=false bytes

	[[ ${VAHANA_SHM:-} != 0 ]] || path=socket
	[[ $VAHANA_PROVIDER == tcp ]] || path=verbs waiting=null
	open_idle_pipe
	rcat_server -k -b 4k </dev/null >out 3>&-
	rcat_client -b 4k <idle 3>&-
	head -c 1000 /dev/zero >&3
	wait_until test -s out
	wait_until holds ".processes[0] | (.name | test(\"^$rcat_name$\")) and
		.totals.receives.bytes >= 1000 and
		(.listeners[0].local | endswith(\":$port\")) and
		.connections[0].listener == .listeners[0].serial and
		(.connections[0] | [.role, .state, .path, .waiting] ==
			[\"child\", \"connected\", \"$path\", $waiting] and .rq_used > 0)" -p "$server"
	bytes=$(jq '.processes[0].totals.receives.bytes' json.err)
	ask >listing.err
	expect_text listing.err "^ *$server $rcat_name +[0-9]+ listening +$VAHANA_PROVIDER +$address:$port "
	expect_text listing.err "^ *$client $rcat_name +[0-9]+ connected +$path +[^ ]+ +$address:$port "

	exec 3>&-
	expect_exit 0 "$client"
	wait_until holds ".processes | length == 1 and (.[0] | .connections == [] and
		.ends[0].role == \"child\" and all(., .listeners[0];
			.totals | .established == 1 and .ended == 1 and .receives.bytes >= $bytes))"
	ask --openmetrics >metrics
	(($(metric metrics 'transferred_bytes_total.*"receives"') >= bytes))
	(($(metric metrics 'listener_connections_ended_total') == 1))
	[[ $VAHANA_PROVIDER != tcp ]] || check_metrics metrics
}

has_seen() {
	jq -es "any(.[].processes[]; $1)" rounds >/dev/null 2>&1
}

test_rates_add_up_to_what_was_sent() {
	serve rperf -S "$address" -p 0
	start top rstat -t "$patience" -p "$server" --json 0.2 >rounds
	wait_until test -s rounds
	rperf -c "$address" -p "$port" -m stream -b 1000 -d 4 --count 100
	wait_until has_seen '.totals | .ended > 0 and .ended == .established and .receives.bytes >= 100000'
	kill -INT "$top"
	expect_exit 0 "$top"
	jq -es 'map(.processes[0]) | (map(.rates | .receives.bytes * .seconds) | add) /
		last.totals.receives.bytes | . > 0.999 and . < 1.001' rounds
}

test_why_a_connection_ended() {
	open_idle_pipe
	rcat_server -k </dev/null
	rcat_client <idle
	wait_until holds '.processes | map(.connections[0].state) == ["connected", "connected"]'
	kill -KILL "$client"
	expect_exit 137 "$client"
	[[ -S admin/vahana.$client ]]
	# The socket of the one that was killed goes without a word.
	rstat -t "$patience" >out 2>rstat.err
	[[ ! -s rstat.err && ! -e admin/vahana.$client ]]
	wait_until holds '.processes[0].ends | length == 1'
	jq -er '.processes[0].ends[0].reason' json.err >reason
	ask | grep -Ff reason
}

# The server prints each message before it posts its receive again, and nobody reads what it prints.
test_a_message_that_waits_for_a_receive() {
	local messages

	[[ $VAHANA_PROVIDER == tcp ]] || skip "only the tcp provider sees a message wait"
	open_idle_pipe
	dd if=/dev/zero of=idle bs=1 oflag=nonblock 2>/dev/null || true
	serve scripted-peer 0 5e57 >idle
	mapfile -t messages < <(seq 10 19)
	start client scripted-peer "$port" c11e "${messages[@]}" >/dev/null
	wait_until holds '.processes[0] | .totals.receives.operations == 6 and
		.totals.receive_waits == 1 and .connections[0].waiting' -p "$server"
	ask -p "$server" | grep -E ' connected .* [0-9]+m?s$'
	ask -p "$server" --openmetrics >metrics
	[[ $(metric metrics waiting_messages) == 1 ]]
	start other cat <&3 >/dev/null
	wait_until holds '.processes[0] | .totals.receives.operations == 10 and
		.totals.receive_waits >= 1 and .connections[0].waiting == false' -p "$server"
}

test_processes_in_containers() {
	local contained=(unshare --pid --kill-child)

	only_on_the_host
	"${contained[@]}" true || skip "this user cannot make a PID namespace"
	serve "${contained[@]}" rcat -S "$address" -p 0 </dev/null
	listen other "${contained[@]}" rcat -S "$address" -p 0 </dev/null
	holds '.processes | map(.own_pid) == [1, 1] and (map(.pid) | unique | length) == 2'
	holds '.processes | length == 1' -p "$(jq '.processes[1].pid' json.err)"
}

is_stopped() {
	! grep -h '^State:' "/proc/$1"/task/*/status | grep -v stopped
}

shows_the_other() {
	expect_status $ETIMEDOUT rstat -t 0.5 >out 2>rstat.err
	grep -Eq "^ *$other $rcat_name .* listening" out
}

test_a_stopped_process_is_named() {
	only_on_the_host
	rcat_server </dev/null
	listen other rcat -S "$address" -p 0 </dev/null
	kill -STOP "$server"
	wait_until is_stopped "$server"
	wait_until shows_the_other
	expect_one_line rstat.err "process $server .*did not answer"
	rstat -t 10ms --openmetrics >metrics
	[[ $(metric metrics "up.pid=\"$server\"") == 0 ]]
	kill -CONT "$server"
	holds '.processes | length == 2'
}

test_another_users_process_is_named() {
	# The right to read anything lets that user run the build, but not write to a socket.
	local nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups
		--inh-caps +dac_read_search --ambient-caps +dac_read_search)

	only_on_the_host
	"${nobody[@]}" true || skip "only root can act as another user"
	chmod a+x ..
	mkdir -m 1777 admin
	rcat_server </dev/null
	listen other "${nobody[@]}" rcat -S "$address" -p 0 </dev/null
	# The second time, it is the process that says no.
	for mode in u+w a+w; do
		chmod "$mode" "admin/vahana.$server"
		expect_status $EACCES "${nobody[@]}" rstat -t "$patience" >out 2>rstat.err
		expect_one_line rstat.err "process $server .*not permitted"
		expect_text out "^ *$other $rcat_name .* listening"
	done
	holds '.processes | length == 2'
}

run_tests "$@"
