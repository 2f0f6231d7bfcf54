#!/bin/bash
# rstat against made-up reports: exact figures, later versions, hostile text and broken sockets.

[[ -x /usr/bin/python3 ]] || { echo "1..0 # SKIP Python is not installed" && exit; }

# shellcheck source=tests/tools/rstat-lib.sh
. "$(dirname "$0")/rstat-lib.sh"

manual=$here/../../docs/man/rstat.1

# mock SCENE...: one process serves them all, so they have the same process ID.
mock() {
	start mock /usr/bin/python3 -B "$here/admin-mock.py" admin "$@"
	wait_until grep -q ready mock.err
}

squeezed() {
	tr -s ' ' | sed 's/^ //'
}

# on_terminal COLUMNS ROWS ARGUMENT...
on_terminal() {
	TERM=xterm script -qec "stty cols $1 rows $2; rstat -t $patience ${*:3}" /dev/null </dev/null | tr -d '\r'
}

test_the_listing() {
	local host=192.168.100.200 who

	mock plain
	who="$mock ganesha.nfsd"
	ask >out
	squeezed <out | diff - <(
		cat <<-END
			PID NAME ID STATE PATH LOCAL PEER AGE OUT IN OPS SENDQ RECVQ PEND WAIT
			$who 1 listening tcp $host:564 $host:40001 5s 32 40 64 - 3/8 - -
			$who 2 connected shm $host:564 $host:40002 5s 32 40 64 1/50 2/60s 1s 2s

			Totals:
			PID NAME AGE OPEN ENDED FAILED REFUSED OUT IN OPS ERRORS STALLS WAITS MEMORY
			$who 10s 0 22 23 24 32 40 64 17 37 20 25

			Latest ends:
			PID NAME ID ROLE PEER LASTED AGO REASON
		END
		for serial in 5 6 7 8 9; do echo "$who $serial child $host:40000 4s 3s reason $serial"; done
	)
	head -n 3 out | awk '{ print length }' | uniq | wc -l | grep -x 1
	ask -v >out
	expect_text out 'worker=7'
	expect_text out 'callbacks_due=yes'
	expect_text out ' sends=1,2B receives=3,4B reads=5,6B writes=7,8B atomics=9,10B'
	expect_text out 'peer_atomics=15,16B'
	expect_text out 'errors=17 sq_stalls=18 rq_stalls=19 receive_waits=20'
	expect_text out 'registered_bytes=25'
	expect_text out 'reason 3$'
}

test_a_report_may_come_in_any_pieces() {
	mock plain bytewise
	holds '.processes | map(del(.socket)) | length == 2 and .[0] == .[1]'
}

test_a_terminal_is_not_overrun() {
	mock plain hundred
	on_terminal 80 24 -p 1 >out
	awk 'length > 80' out | diff - /dev/null
	expect_text out 'listening .*:564 '
	expect_text out 'connected .*:40002 .* 2s$'
	on_terminal 200 24 -p 1 >out
	expect_text out 'NAME .* LOCAL .* OPS '
	on_terminal 80 24 -c 2 0.01 >out
	(($(grep -c $'^\e\[H\e\[J' out) == 2 && $(wc -l <out) == 2 * 23))
	awk 'length > 80' out | diff - /dev/null
	expect_text out '^and 186 more$'
	ask 0.01 2 >out
	expect_status 1 grep -e $'\e' -e more out
}

test_the_manual_has_every_key_and_metric() {
	local name

	mock plain mute
	{
		ask -j -c 1 | jq -r '.. | objects | keys[]'
		ask --openmetrics | sed -n '/^vahana_/{s/^vahana_listener_\(.*_total\){/vahana_\1{/; s/{.*//p}'
	} | sort -u >names
	(($(wc -l <names) > 70))
	while read -r name; do
		expect_text "$manual" "^\.(It )?Li (.* )?$name( |\$)"
	done <names
}

test_what_verbs_cannot_see_is_unknown() {
	mock verbs
	holds '.processes[0] | .connections[0].waiting == null and
		all(., .connections[0]; .totals | .receive_waits == null and
			.peer_reads.bytes == null and .reads.bytes == 0)'
	expect_text json.err '"bytes":18446744073709551615}'
	ask -v >out
	expect_text out ' connected +verbs .* \?$'
	expect_text out ' 18E .* \? +0$'
	expect_text out 'receive_waits=\?'
	ask --openmetrics >metrics
	expect_status 1 grep -e '^vahana_[a-z_]*wait' -e peer_ metrics
	[[ $(metric metrics 'transferred_bytes_total.*"sends"') == 18446744073709551615 ]]
}

test_a_later_version() {
	mock later
	holds '.processes[0] | .name == "mock" and .version == "1.2.3" and
		.totals.registered_bytes == 25 and (.connections | map(.serial) == [1, 2] and
		(.[0] | [.role, .state, .path, .providers] | unique) == ["unknown"] and
		map(.totals.sends.operations) == [5, 0] and .[1].sq_depth == 0)'
	ask | grep -E ' 1 unknown +unknown '
}

test_hostile_text_stays_text() {
	mock nasty refusing
	expect_status $EAGAIN ask -v >out 2>&1
	expect_text out 'vahana.2\): refused: \\x1b\[2J"\\\\x0a\\xff\\xc3'
	expect_status $EAGAIN ask -j >json
	jq -r '.processes[0] | .name, .connections[0].device, .ends[0].reason' json >texts
	# Each string fills its array, and nothing beyond that may be shown.
	sed 's/\\x../x/g' texts | awk '{ print length }' | diff - <(printf '%s\n' 64 64 256)
	ask -v -c 1 >rates
	ask --openmetrics >metrics
	expect_status 1 grep '[^ -~]' out json texts rates metrics
	check_metrics metrics
}

test_a_broken_report_hides_no_other() {
	mock cut mute foreign headless crooked twins huge plain
	expect_status $ECONNRESET ask -j >json 2>rstat.err
	jq -e "(.processes | map(.socket)) == [\"vahana.8\"] and (.unanswered | map(.errno)) ==
		[$ECONNRESET, $ECONNRESET, $EPROTO, $EPROTO, $EPROTO, $EPROTO, $EMSGSIZE]" json
	expect_text rstat.err "^rstat: process $mock \(vahana.1\): its report was cut off$"
	ask 0.01 3 >out 2>rstat.err
	(($(wc -l <rstat.err) == 7))
}

# The second report is far more than a socket holds, so it ends only if it is read meanwhile.
test_a_hung_process_holds_up_no_other() {
	mock hung many
	holds '.processes | map(.connections | length) == [1, 20000]'
}

test_rates_follow_the_reports_own_clocks() {
	mock changing
	ask --json 0.01 4 >rounds
	jq -c '.processes[0] | [.averaged, .rates.seconds, (., .connections[] | .rates.sends.bytes)] |
		map(if type == "number" then . + 0 else . end)' rounds | diff - <(
		cat <<-END
			[true,10,100,100,80,20]
			[false,4,2000,10,1000,500]
			[true,2,10000,4000]
			[true,6,10,12]
		END
	)
}

test_the_busiest_comes_first() {
	mock changing
	ask -i 10ms -c 2 | squeezed >out
	expect_text out "^$mock mock life 0 0 0 100 "
	expect_text out "^$mock mock 4.00s 0 0 0 2.0k "
	awk '/connected/ { print $3, $8 }' out | diff - <(printf '%s\n' '1 100' '2 80' '3 20' '3 1.0k' '4 500' '1 10')
}

test_the_series_are_bounded_and_distinct() {
	mock hundred many plain plain mute
	ask --openmetrics >metrics
	expect_text "$manual" '^459, '
	(($(grep -c '"vahana.1"' metrics) == 459 && $(grep -c '"vahana.2"' metrics) == 459))
	grep '^vahana_connections{.*"vahana.2"' metrics | awk '{ sum += $NF } END { exit sum != 20000 }'
	[[ $(metric metrics 'listeners.*"vahana.2"') == 100 ]]
	[[ $(metric metrics 'oldest_pending_seconds.*"vahana.3"') == 1.500 ]]
	[[ $(metric metrics 'longest_wait_seconds.*"vahana.3"') == 2.500 ]]
	[[ $(metric metrics 'waiting_messages.*"vahana.3"') == 1 ]]
	[[ $(metric metrics 'listener_connections_refused_total.*"vahana.3"') == 24 ]]
	[[ $(metric metrics 'up.*"vahana.4"') == 1 && $(metric metrics '.*"vahana.5"') == 0 ]]
	check_metrics metrics
}

test_a_summary_asks_for_no_connections() {
	mock plain
	holds '.processes[0] | has("connections") | not' --summary
	expect_text mock.err '^flags 2$'
	ask -s --openmetrics >metrics
	expect_status 1 grep '^vahana_connections{' metrics
}

test_rounds_end_cleanly() {
	local signal

	mock plain
	for signal in INT TERM; do
		start top rstat -j 1h >"$signal"
		wait_until test -s "$signal"
		kill -"$signal" "$top"
		expect_exit 0 "$top"
		jq -e .processes "$signal"
	done
	ask 1h 2>rstat.err | head -n 1
	[[ ! -s rstat.err ]]
	expect_status $ENOSPC ask >/dev/full
	expect_status $ENOSPC ask 1h >/dev/full
}

test_choosing_processes() {
	mock plain plain plain
	holds '.processes | map(.socket) == ["vahana.1", "vahana.3"]' -p 1 --pid=3
	holds '.processes | length == 2' -p '1, 3'
	holds '.processes | length == 3' -p "$mock"
	expect_status $ESRCH ask -p 1,$$ >out 2>rstat.err
	expect_one_line rstat.err "process $$ has no socket in admin; .*started with VAHANA_ADMIN=admin"
	expect_text out ganesha
	expect_status $ESRCH ask -p 2147483647 1h 2>rstat.err
	expect_one_line rstat.err 'not running'
}

# A service's directory comes and goes with it, and Prometheus must then see that it is down.
test_metrics_and_rounds_take_a_missing_directory_for_an_empty_one() {
	rstat --openmetrics >out
	expect_one_line out '^# EOF$'
	rstat -c 2 -i 10ms >out
	[[ $(grep -c ' 0 processes' out) == 2 ]]
}

test_mistakes_are_named() {
	local words

	expect_status $ENOENT rstat 2>rstat.err
	expect_one_line rstat.err 'cannot read the directory admin'
	expect_status $EINVAL env -u VAHANA_ADMIN rstat 2>rstat.err
	expect_one_line rstat.err 'give --dir DIRECTORY or set VAHANA_ADMIN'
	for words in '0:interval must' 'soon:interval must' '1 0:count must' '1 2 3:unexpected' \
		'-i 1 2:second interval' '/run/vahana:after -D' '-p rcat:process ID' '-p ,:process ID' \
		'--openmetrics 1:no interval' '--openmetrics -j:either' '-x:unknown option' '-t 0:timeout must'; do
		# shellcheck disable=SC2086 # a list of words
		expect_status $EINVAL rstat ${words%:*} 2>rstat.err
		expect_one_line rstat.err "${words#*:}"
	done
	mkdir empty
	touch empty/vahana.1
	rstat --dir empty/ >out 2>rstat.err
	[[ ! -s out ]]
	expect_one_line rstat.err 'no process has a socket'
	holds '.processes == [] and .unanswered == []' -D empty
}

run_tests "$@"
