#!/bin/bash
# rcat --exec.
# shellcheck disable=SC2016 # the shell that rcat starts expands the commands

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

# is_gone FILE: the process whose id is in FILE has exited, and has been reaped.
is_gone() {
	[[ -s $1 && ! -e /proc/$(<"$1") ]]
}

# An orphan may never be reaped, in a container whose first process does not do that.
has_exited() {
	is_gone "$1" || [[ $(<"/proc/$(<"$1")/stat") == *') Z '* ]]
}

test_the_command_sees_the_end_of_its_input_and_answers() {
	random_file up 3MB
	rcat_server --exec 'cksum; echo "$RCAT_PEER_ADDR $RCAT_PEER_PORT $RCAT_LOCAL_ADDR $RCAT_LOCAL_PORT"'
	rcat "$address" "$port" <up >out
	expect_exit 0 "$server"
	[[ $(<server.err) =~ connected\ to\ $address:([0-9]+) ]]
	diff out <(cksum <up && echo "$address ${BASH_REMATCH[1]} $address $port")
}

test_the_command_ends_its_output_and_goes_on_reading() {
	local reader

	open_idle_pipe
	mkfifo output
	rcat_server -e 'echo early; exec >&-; cat >got' 3>&-
	start reader cat output >out 3>&-
	rcat_client <idle >output 3>&-
	wait_until has_ended "$reader"
	echo late >&3
	exec 3>&-
	expect_exits 0 0
	[[ $(<out) == early && $(<got) == late ]]
}

test_a_command_at_the_client() {
	echo '$(touch run); `touch run`' >down
	rcat_server <down >out
	RCAT_PEER_PORT=stale rcat "$address" "$port" -e 'cat; grep -c RCAT_PEER_PORT= -z /proc/$$/environ'
	expect_exit 0 "$server"
	diff out <(cat down && echo 1)
	[[ ! -e run ]]
}

test_an_answer_arrives_though_the_input_is_not_read() {
	rcat_server -e 'head -c 1 >/dev/null; head -c 300000 /dev/zero' -b 4k
	rcat_client -q </dev/zero >out
	expect_exits $EPIPE $ECONNRESET
	cmp out <(head -c 300000 /dev/zero)
	expect_text server.err 'cannot write to the command for'
	expect_one_line client.err 'before all input was confirmed'
}

test_a_command_that_fails() {
	rcat_server -e 'exit 3'
	rcat "$address" "$port" </dev/null
	expect_exit $ECHILD "$server"
	expect_text server.err "the command for $address:[0-9]+ exited with status 3"
}

test_a_command_inherits_nothing_of_rcat_or_of_other_connections() {
	local look='ls /proc/self/fd; grep -E "^Sig(Blk|Ign)" /proc/self/status'

	[[ ! -v VAHANA_TEST_EMULATED ]] || skip "qemu-user catches the signals that its program ignores"
	open_idle_pipe
	rcat_server -k -D "$PWD/stats." -e "$look; cat" 3>&-
	rcat_client <idle >first 3>&-
	wait_until test -s first
	rcat "$address" "$port" </dev/null >second
	env --default-signal=PIPE,TERM sh -c "$look" </dev/null >expected 3>&- &
	wait $!
	# Only the first 31 signals count. The C library ignores two of its own in posix_spawn().
	diff <(sed -E 's/\t.{9}/ /' expected) <(sed -E 's/\t.{9}/ /' second)
}

test_a_command_is_reaped_while_its_connection_lasts() {
	open_idle_pipe
	rcat_server -k -e 'echo $$ >pid' 3>&-
	rcat_client <idle 3>&-
	wait_until is_gone pid
	exec 3>&-
	expect_exit 0 "$client"
}

# The command never reads, so rcat is in the middle of a write to it.
test_a_client_that_dies_takes_its_pipeline_along() {
	rcat_server -e 'echo $$ >pid; sh -c "echo \$\$ >inner; exec sleep 600" | cat; touch finished'
	rcat_client </dev/zero
	wait_until test -s inner
	kill -KILL "$client"
	wait_until has_ended "$server"
	is_gone pid
	wait_until has_exited inner
	[[ ! -e finished ]]
}

# The server ends its answer and hangs up, while most of that is still waiting to enter the pipe.
test_a_command_that_does_not_read_is_stopped_after_a_whole_answer() {
	local command

	for command in 'exec yes' 'head -c 200000 /dev/zero; exec sleep 600'; do
		rcat_server -e 'exec <&-; dd if=/dev/zero bs=64k count=4 status=none'
		rcat_client -e "$command" -b 64k -r 32
		expect_exits $EPIPE $ECONNRESET
	done
}

test_a_signal_to_rcat_reaches_the_commands() {
	open_idle_pipe
	rcat_server -k -e 'echo $$ >pid; cat; touch finished' 3>&-
	rcat_client <idle 3>&-
	wait_until test -s pid
	kill "$server"
	expect_exits 143 $ECONNRESET
	wait_until has_exited pid
	[[ ! -e finished ]]
}

test_many_commands_at_once_and_none_for_a_probe() {
	rcat_server -k -e 'echo >>started; exec cat'
	rcat -z "$address" "$port"
	open_entrance
	tcp-peer "$port" 12 send=1000 expect=1000 meet send=1000 shut expect=1000 eof
	(($(wc -l <started) == 12))
}

test_an_old_client() {
	random_file up 100000
	rcat_server -e 'cat >up.copy'
	start client old-rcat "$port" 1M 0 <up
	expect_exits 0 0
	cmp up up.copy
}

run_tests "$@"
