#!/bin/bash
# The kernel's 9P client against NFS-Ganesha on Vahana. ./run test-ganesha runs this in the guest.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/harness/tap.sh
. "$here/../harness/tap.sh"

installed=${VAHANA_GANESHA:?start this through ./run test-ganesha}

# These follow ganesha.conf.
port=5640
open=/srv/open privileged=/srv/privileged
buffers=$((64 + 32))

readonly TATTACH=104 RREAD=117 TWRITE=118
dump=''

# Without a cache, every read goes to the server.
options=trans=rdma,port=$port,version=9p2000.L,msize=1048576,cache=none

# Each case has a server of its own, with empty exports.
start_ganesha() {
	trap clean_up EXIT
	mkdir -p /srv /run/ganesha
	mount -t tmpfs tmpfs /srv
	mkdir $open $privileged
	start server "$installed/bin/ganesha.nfsd" -F -L STDERR -f "$here/ganesha.conf" \
		-p "$PWD/pid"
	wait_until is_ready
}

# The 9P threads start before the server has finished starting, so either may be last.
is_ready() {
	expect_alive
	grep -q 'Mooshika engine is bound' server.err && grep -q 'SERVER INITIALIZED' server.err
}

expect_alive() {
	! has_ended "$server" || fail "Ganesha has ended"
}

# The server goes first, which fails whatever still waits for it.
clean_up() {
	local directory

	end_case
	for directory in "$PWD"/mnt* /srv; do
		umount --lazy --no-canonicalize "$directory" 2>/dev/null || true
	done
	# One for each reply to a client that has left: they would crowd out a failure's cause.
	sed -i '/Could not send buffer/d' server.err
	dmesg --read-clear | sed -En '/rxe0: qp|9pnet/p' >kernel.err
}

# The kernel's client waits for ever on a connection that has died.
bounded() {
	timeout --signal=KILL "$patience" "$@"
}

# mount_export EXPORT DIRECTORY [OPTION]
mount_export() {
	mkdir -p "$2"
	bounded mount -t 9p -o "$options,aname=$1${3:+,$3}" "$address" "$2"
}

# The source port of each connection that Ganesha holds, as the kernel sees it.
client_ports() {
	rdma resource show cm_id |
		sed -En "/state LISTEN/d; s/.* src-addr [^ ]*:$port dst-addr [^ ]*:([0-9]+).*/\1/p"
}

# has_connections COUNT
has_connections() {
	expect_alive
	(($(client_ports | wc -l) == $1))
}

# session FILE...: mount $open, take the files there and back, and unmount.
session() {
	mkdir -p mnt
	bounded round-trip -o "$options,aname=$open" mnt "$@"
}

# expect_intact NAME... The server's copy would show two faults that cancel out.
expect_intact() {
	local name sum

	for name; do
		sum=$(md5sum <"$name")
		[[ $(md5sum <"$open/$name") == "$sum" ]] || fail "$name was written wrongly"
		[[ $(md5sum <"$name.back") == "$sum" ]] || fail "$name was read wrongly"
	done
}

# client MODE COUNT
client() {
	bounded 9p-client "$port" $open target "$@"
}

# clients NUMBER MODE: one after another, each leaving at another point of its 48 requests.
clients() {
	local i

	for ((i = 0; i < $1; i++)); do
		client "$2" $((i % 49))
	done
}

# This takes every buffer for a moment, so mounts must be idle: the kernel does not retry.
expect_all_buffers() {
	client fill $buffers >taken ||
		fail "$buffers buffers should serve; Ganesha took $(wc -l <taken) requests"
}

# The sizes lie around a packet, a page, and the most that one message of 1 MiB carries.
test_files_of_1_byte_to_8_mib() {
	local size sizes=(1 2 4073 4074 4095 4096 4097 65536 1048552 1048553 1M 3000001 8M)

	start_ganesha
	for size in "${sizes[@]}"; do
		random_file "$size" "$size"
	done
	session "${sizes[@]}"
	expect_intact "${sizes[@]}"
}

test_three_mounts_with_four_writers_each() {
	local i writer writers=()

	start_ganesha
	for i in {0..11}; do
		random_file "file$i" $((2 ** 21 + i))
	done
	for i in 0 1 2; do
		mount_export $open mnt$i
	done
	for i in {0..11}; do
		bounded round-trip mnt$((i % 3)) "file$i" &
		writers+=($!)
	done
	for writer in "${writers[@]}"; do
		wait "$writer"
	done
	has_connections 3
	expect_text /proc/mounts "$PWD/mnt0 .*msize=1048576.*trans=rdma"
	expect_intact file{0..11}
}

# The refusal shows that Ganesha gets the true port from the library, in the right byte order.
test_privport() {
	start_ganesha
	expect_status 32 mount_export $privileged mnt
	wait_until has_connections 0
	mount_export $privileged mnt privport
	bounded tee mnt/file <<<hello
	expect_one_line $privileged/file '^hello$'
	has_connections 1
	(($(client_ports) < 1024)) || fail "the source port is $(client_ports)"
}

test_20_remounts() {
	local i

	start_ganesha
	for i in {1..20}; do
		random_file "file$i" 100000
		session "file$i"
	done
	expect_intact file{1..20}
	wait_until has_connections 0
}

# Soft-RoCE drops a half-filled buffer in silence. The mount keeps the server in use throughout, so
# the library must tell such a buffer from one that a living connection is filling.
test_200_clients_leave_with_requests_in_flight() {
	local held destroyers exiters

	start_ganesha
	random_file target 1M
	random_file after 8M
	mount_export $open mnt
	bounded round-trip mnt target
	held=$(client_ports)
	expect_all_buffers

	# Two bursts fit Ganesha's buffers together, so neither can block the other for good.
	clients 100 destroy &
	destroyers=$!
	clients 100 exit &
	exiters=$!
	wait "$destroyers"
	wait "$exiters"

	wait_until has_connections 1
	expect_all_buffers
	bounded round-trip mnt after
	expect_intact after
	wait_until has_connections 1
	[[ $(client_ports) == "$held" ]] || fail "the mount's connection has changed"
}

# Without a mount, the server has no connection left when it looks for its buffers.
test_buffers_cut_in_mid_message_return_when_idle() {
	start_ganesha
	random_file $open/target 1M
	clients 12 exit
	wait_until has_connections 0
	expect_all_buffers
}

is_recording() {
	! has_ended "$dump" || fail "rdump has ended"
	grep -q 'recording process' dump.err
}

# count_9p TYPE: the bytes that the messages of this type count, in the lines that tshark has made.
count_9p() {
	awk -v type="$1" '$1 == type { sum += $2 } END { print sum + 0 }' decoded
}

test_rstat_shows_the_mount_and_rdump_records_it() {
	local peer

	VAHANA_ADMIN=$PWD/admin start_ganesha
	random_file file 300000
	start dump rdump -D admin -p "$server" -f mount.pcap
	wait_until is_recording
	mount_export $open mnt
	bounded round-trip mnt file
	expect_intact file

	peer=$address:$(client_ports)
	rstat -D admin >listing
	expect_text listing "^ *$server +ganesha.nfsd .* verbs +$address:$port +$peer "
	rstat -D admin --json | jq -e --arg peer "$peer" '.processes[].connections |
		length == 1 and .[0].peer == $peer and .[0].state == "connected"'

	kill -INT "$dump"
	expect_exit 0 "$dump"
	expect_text dump.err 'recorded 1 connection, .*; lost none'
	tshark -n -r mount.pcap -d "tcp.port==$port,9p" -Y '9p || _ws.malformed' -T fields \
		-e 9p.msgtype -e 9p.count -e 9p.aname -e _ws.malformed >decoded 2>tshark.err
	(($(wc -l <decoded) == $(sed -En 's/.* ([0-9]+) messages.*/\1/p' dump.err)))
	expect_status 1 grep -i malformed decoded
	expect_text decoded "^$TATTACH\s+$open"
	(($(count_9p $TWRITE) == 300000 && $(count_9p $RREAD) == 300000))
}

has_tcp_client() {
	[[ $(ss -Htn state established "sport = :$port") ]]
}

# The client's output is held up, so it stays in mid-file while the mount is at work. The rest of
# its reads then run beside a second round of the mount's.
test_any_serves_the_mount_and_a_tcp_client_at_once() {
	local reader writer

	VAHANA_PROVIDER=any start_ganesha
	random_file target 4M
	random_file first 2M
	random_file second 2M
	cp target $open/target
	mkfifo held
	VAHANA_PROVIDER=tcp client cat 128 >held &
	reader=$!
	exec 3<held
	wait_until has_tcp_client

	mount_export $open mnt
	bounded round-trip mnt first
	has_connections 1
	has_tcp_client
	bounded round-trip mnt second &
	writer=$!
	cmp target - <&3
	wait "$reader"
	wait "$writer"
	expect_intact first second
}

run_tests "$@"
