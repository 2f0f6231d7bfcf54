#!/bin/bash
# --tos and --source, in each tool that has them.

# shellcheck source=tests/tools/capture-lib.sh
. "$(dirname "$0")/capture-lib.sh"

PATH=$PATH:/usr/sbin:/sbin
# Where there is a choice, this is an address that the route would not have given.
own=$address
[[ $address != 127.0.0.1 ]] || own=127.0.0.9
# Two of them are built only with libpcap.
tools=(rcat rperf)
! command -v rmitm >/dev/null || tools+=(rmitm rreplay)

# words TOOL -c|-S: set the array $words to a command line for that role, on $port.
words() {
	case $1 in
	rmitm) words=(rmitm -S "$address" 0 -c "$address" "$port") ;;
	rreplay) words=(rreplay "$2" "$address" "$port" -f "$samples/rmitm-small.pcap") ;;
	*) words=("$1" "$2" "$address" -p "$port") ;;
	esac
}

need_sockets() {
	[[ $VAHANA_PROVIDER == tcp ]] || skip "only the sockets of tcp can be looked at from outside"
	command -v ss || skip "there is no ss"
}

# has_socket TOS FILTER...
has_socket() {
	[[ $(ss -Htn --tos "${@:2}") == *" tos:$1 "* ]]
}

# A server that is stopped keeps its clients' connections open, and waiting.
stopped_server() {
	rcat_server </dev/null
	kill -STOP "$server"
}

test_clients_mark_their_packets_and_call_from_the_source() {
	local tool

	need_sockets
	for tool in "${tools[@]}"; do
		[[ $tool != rmitm ]] || continue
		stopped_server
		words "$tool" -c
		VAHANA_TOS=8 VAHANA_SOURCE=203.0.113.77 \
			start client "${words[@]}" --tos ' 0x68 ' --source "$own" </dev/null
		wait_until has_socket 0x68 src "$own" dport = "$port"
	done
}

test_servers_mark_their_packets() {
	local tool

	need_sockets
	for tool in "${tools[@]}"; do
		port=0
		[[ $tool != rmitm ]] || port=1
		words "$tool" -S
		serve "${words[@]}" --tos 072 </dev/null
		has_socket 0x48 -l sport = "$port" || fail "$tool does not"
	done
}

test_an_unmodified_command_line_gets_both_from_the_environment() {
	need_sockets
	stopped_server
	VAHANA_TOS=40 VAHANA_SOURCE=$own rcat_client </dev/null
	wait_until has_socket 0x28 src "$own" dport = "$port"
}

test_rmitm_calls_its_target_from_the_source() {
	need_sockets
	command -v rmitm || skip "there is no rmitm"
	stopped_server
	start_proxy --tos 104 --source "$own"
	rcat_client </dev/null
	wait_until has_socket 0x68 src "$own" dport = "$target_port"
}

test_data_gets_through() {
	random_file up 100000
	exchange '--tos 106' "--tos 0x6a --source $own"
	serve rperf -S "$address" -p 0 --once --tos 106
	rperf -c "$address" -p "$port" --tos 106 --source "$own" -m stream -b 64 --count 5 --verify
	expect_exit 0 "$server"
}

# refused REGEX OPTION...: with $words.
refused() {
	expect_status "$EINVAL" "${words[@]}" "${@:2}" </dev/null 2>tool.err
	expect_one_line tool.err "^${words[0]}: $1"
}

test_bad_values_are_named() {
	local tool value

	port=1
	for tool in "${tools[@]}"; do
		words "$tool" -c
		refused "--tos must be .* 255.*'256'" --tos 256
		refused 'the source address is empty' --source ''
		refused 'cannot set the source address to "a\\x1bb": .*numeric' --source $'a\eb'
		words "$tool" -S
		[[ $tool == rmitm ]] || refused '--source is for clients' --source "$own"
	done
	for value in '' ' ' -1 0x 0x100 6a '1 6' af41; do
		refused "--tos must be .*'$value'" --tos "$value"
	done
}

test_a_source_that_the_host_lacks_is_named() {
	rcat_server </dev/null
	expect_status 99 rcat -c "$address" -p "$port" --source 203.0.113.77 </dev/null 2>rcat.err
	expect_one_line rcat.err "^rcat: cannot connect to $address port $port from 203.0.113.77: "
}

run_tests "$@"
