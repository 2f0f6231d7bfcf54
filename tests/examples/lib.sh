# shellcheck shell=bash
# What the suites of the examples share.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/../tools/rcat-lib.sh"

PATH=$PATH:/usr/sbin
readonly KILLED=137
backend='' backend_port='' gateway=''

need() {
	command -v "$1" >/dev/null || skip "$1 IS MISSING${2:+: $2}"
}

# is_stopped PID: all its threads, so that none of them takes another step.
is_stopped() {
	local file state

	for file in /proc/"$1"/task/*/stat; do
		read -r _ _ state _ <"$file" && [[ $state == T ]] || return 1
	done
}

# has_lines FILE COUNT
has_lines() {
	local all

	mapfile all <"$1"
	((${#all[@]} >= $2))
}

kill_server() {
	kill -KILL "$server"
	expect_exit $KILLED "$server"
}

# Neither diod nor every nc tells which port it was given.
find_backend_port() {
	! has_ended "$backend" || fail "the TCP server did not start"
	backend_port=$(ss -Hltnp | sed -En "s/.* 127\.0\.0\.1:([0-9]+) .*pid=$backend,.*/\1/p")
	[[ $backend_port ]]
}

# start_gateway COMMAND...: put a gateway, on $port, before the TCP server that COMMAND starts.
start_gateway() {
	start backend "$@"
	wait_until find_backend_port
	listen gateway example-9p-gateway "$address" 0 127.0.0.1 "$backend_port"
}

# The same for diod, which serves everyone as the present user. Left to itself, it dies of SIGPIPE
# when a connection closes with requests in flight.
start_diod() {
	need diod
	exported=$PWD/export
	mkdir -p "$exported"
	start_gateway env --ignore-signal=PIPE diod --foreground --no-auth --config-file /dev/null \
		--logdest stderr --allsquash --squashuser "$(id -un)" --nwthreads 4 \
		--listen "127.0.0.1:${diod_port:-0}" --export "$exported"
}

# It exits only once it has freed every client, so this shows that none is stuck.
stop_gateway() {
	kill "$gateway"
	expect_exit 0 "$gateway"
}

# 9P in hex, for scripted-peer. These append to $hex, since a subshell is slow in the guest.

# put BYTES NUMBER
put() {
	local i

	for ((i = 0; i < $1; i++)); do
		printf -v hex %s%02x "$hex" $(($2 >> 8 * i & 255))
	done
}

put_text() {
	local i

	for ((i = 0; i < ${#1}; i++)); do
		printf -v hex %s%02x "$hex" "'${1:i:1}"
	done
}

# message TYPE TAG FIELD...: set $hex. A FIELD is BYTES:NUMBER, s:STRING, or d:DATA.
message() {
	local field body

	hex=''
	for field in "1:$1" "2:$2" "${@:3}"; do
		case $field in
		s:*) put 2 $((${#field} - 2)) && put_text "${field:2}" ;;
		d:*) put 4 $((${#field} - 2)) && put_text "${field:2}" ;;
		*) put "${field%:*}" "${field#*:}" ;;
		esac
	done
	body=$hex hex=''
	put 4 $((${#body} / 2 + 4))
	hex+=$body
}

# shellcheck disable=SC2034 # for the suites
readonly TLCREATE=14 TVERSION=100 TATTACH=104 TREAD=116 RREAD=117 TWRITE=118 NOTAG=65535
