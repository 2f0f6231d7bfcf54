# shellcheck shell=bash
# What rcat's suites share.

# shellcheck source=tests/harness/tap.sh
. "$(dirname "$0")/../harness/tap.sh"

# shellcheck disable=SC2034 # for the suites
readonly ENXIO=6 ECHILD=10 ENOMEM=12 EISDIR=21 EINVAL=22 ENOSPC=28 EPIPE=32 EPROTO=71 EILSEQ=84 EADDRINUSE=98 \
	ECONNRESET=104 ETIMEDOUT=110 ECONNREFUSED=111 EREMOTEIO=121
# shellcheck disable=SC2034 # start sets it
client='' entrance=''

# This runs a command under the usual memlock limit. Root is exempt until it gives up CAP_IPC_LOCK.
limited=(prlimit --memlock=$((8 << 20)))
((EUID)) || limited+=(setpriv --bounding-set -ipc_lock --inh-caps -ipc_lock)

rcat_server() {
	serve rcat -S "$address" -p 0 "$@"
}

rcat_client() {
	start client rcat -c "$address" -p "$port" "$@"
}

# listen_on_tcp NAME COMMAND...: like listen, for one that announces a TCP port.
listen_on_tcp() {
	start "$@"
	wait_until listens_on_tcp_or_ended "$1"
	[[ $(<"$1.err") =~ :([0-9]+)\ \(TCP\) ]] || fail "the $1 did not start"
	port=${BASH_REMATCH[1]}
}

listens_on_tcp_or_ended() {
	[[ $(<"$1.err") == *' (TCP)'* ]] || has_ended "${!1}"
}

# open_entrance OPTION...: forward a TCP port to the rcat on $port, which becomes that TCP port.
open_entrance() {
	listen_on_tcp entrance rcat "$address" "$port" --tcp-listen 0 "$@"
}

# forward_to_port OPTION...: the same for the TCP server on $port, through two rcats.
# shellcheck disable=SC2120 # the options may be left out
forward_to_port() {
	rcat_server --tcp-connect "127.0.0.1:$port" "$@"
	open_entrance "$@"
}

# has_sockets COUNT: so many connections with "-D stats." are open.
has_sockets() {
	local sockets=(stats.*)

	[[ -S ${sockets[0]} ]] || sockets=()
	((${#sockets[@]} == $1))
}

# expect_exits SERVER-STATUS CLIENT-STATUS
expect_exits() {
	expect_exit "$2" "$client"
	expect_exit "$1" "$server"
}

# A FIFO that gives no end of file, as descriptor 3.
open_idle_pipe() {
	mkfifo idle
	exec 3<>idle
}

# exchange 'SERVER OPTIONS' 'CLIENT OPTIONS': the file up goes to the server, and down comes back.
# shellcheck disable=SC2086 # lists of words
exchange() {
	touch up down
	rcat_server ${1:-} <down >up.copy
	rcat_client ${2:-} <up >down.copy
	expect_copies
}

expect_copies() {
	expect_exits 0 0
	cmp up up.copy
	cmp down down.copy
}
