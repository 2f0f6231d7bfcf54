# shellcheck shell=bash
# What rdump's suites share. The admin sockets are in the case's directory, and the file is pcap.out.

scripted_ring=$(cd "$(dirname "$0")" && pwd)/scripted-ring.py

# shellcheck source=tests/tools/capture-lib.sh
. "$(dirname "$0")/capture-lib.sh"

# shellcheck disable=SC2034 # for the suites
readonly ESRCH=3 KILLED=137
dump='' process=''
unset VAHANA_ADMIN

# watched COMMAND...: a function that starts a program, which gets an admin socket.
watched() {
	VAHANA_ADMIN=$PWD "$@"
}

records_or_ended() {
	[[ $(<dump.err) == *': recording process '* ]] || has_ended "$dump"
}

# start_dump OPTION...
start_dump() {
	start dump rdump -D . -f pcap.out "$@"
	wait_until records_or_ended
	expect_text dump.err ': recording process '
}

# stop_dump [SIGNAL]
stop_dump() {
	kill "-${1:-TERM}" "$dump"
	expect_exit 0 "$dump"
}

# pause PID: return once all its threads have stopped.
pause() {
	kill -STOP "$1"
	wait_until is_paused "$1"
}

is_paused() {
	! grep -qv ') T ' /proc/"$1"/task/*/stat
}

# dump_script 'SERVER STEPS' 'CLIENT STEPS' OPTION...: record the server until it exits.
# shellcheck disable=SC2086 # lists of words
dump_script() {
	watched serve scripted-peer 0 5e57 $1 >server.out
	start_dump "${@:3}"
	scripted-peer "$port" c11e $2 >client.out
	expect_exit 0 "$server"
	expect_exit 0 "$dump"
}

# dump_rcat OPTION...: record a new rcat while it receives the file up.
dump_rcat() {
	watched rcat_server -b 64k </dev/null >up.copy
	start_dump "$@"
	rcat_client -b 64k <up >/dev/null
	expect_exits 0 0
	expect_exit 0 "$dump"
	cmp up up.copy
}

# dump_lines OPTION...: record the example that writes and reads, as a server for three lines.
dump_lines() {
	printf '%s\n' 'first line' 'and the second one' third >lines
	watched serve example-read-write server "$address" 0 >seen
	start_dump --format iwarp "$@"
	example-read-write client "$address" "$port" <lines >out
	stop_dump
}

# dump_ring 'STEPS' OPTION...: record scripted-ring.py, and return rdump's status.
# shellcheck disable=SC2086 # a list of words
dump_ring() {
	[[ -x /usr/bin/python3 ]] || skip "PYTHON IS NOT INSTALLED"
	start process /usr/bin/python3 -B "$scripted_ring" . $1
	wait_until test -S "vahana.$process"
	rdump -D . -p "$process" -f pcap.out "${@:2}" 2>dump.err
}

# expect_listing REGEX [FILE...]: of what rreplay says about the files, or about pcap.out.
expect_listing() {
	local files=("${@:2}")

	rreplay --list -f "${files[@]:-pcap.out}" >listing.err 2>&1
	expect_text listing.err "$1"
}

# expect_played HELLO MESSAGE...: what a server hears of the client in pcap.out, up to its hole.
expect_played() {
	serve scripted-peer 0 00 >server.out
	rreplay -c "$address" "$port" --until-hole 2>replay.err
	expect_exit 0 "$server"
	expect_text replay.err 'played only in part: a hole'
	expect_heard server.out "$@"
}
