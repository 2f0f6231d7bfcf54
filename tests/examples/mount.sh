#!/bin/bash
# In the guest: Linux mounts diod through the gateway.
# shellcheck source=tests/examples/lib.sh
. "$(dirname "$0")/lib.sh"

proxy=''

# The guest's ports are ours alone, and ss is slow there.
diod_port=564 backend_port=564
find_backend_port() {
	[[ $(</proc/net/tcp) == *' 0100007F:0234 00000000:0000 0A '* ]]
}

# bounded COMMAND...: Linux's client does not retry, so a guest that its host holds up for a second
# can lose the connection. Calls on the mount then wait for ever.
bounded() {
	timeout --foreground -s KILL "$patience" "$@" && return
	dmesg | tail -n 5
	fail "'$*' failed. Above, status 13 is a missing receive."
}

# Soft-RoCE also times out falsely, on a request that meets the timer of an earlier one. Nothing on
# the server's side can prevent that, so the case then says nothing either way.
after_failure() {
	umount -l mnt* || true
	if dmesg -c | grep 'non-flush error status = 12'; then
		end_case
		skip "SOFT-ROCE TIMED THE KERNEL'S CLIENT OUT, so the mount was not checked"
	fi
}

# mount_at DIRECTORY: whatever listens on $port.
mount_at() {
	dmesg -C
	trap '(($? == 0)) || after_failure; end_case' EXIT
	bounded mount --mkdir -t 9p -o "trans=rdma,port=$port,version=9p2000.L,aname=$exported" \
		"$address" "$1"
}

make_files() {
	mkdir files
	printf x >files/tiny
	random_file files/large 300001
	(cd files && md5sum -- *) >sums
}

# expect_files DIRECTORY
expect_files() {
	bounded env -C "$1" md5sum --quiet -c <sums
}

test_two_mounts_share_files_after_other_clients_have_left_abruptly() {
	local name jobs=()

	make_files
	start_diod
	mount_at mnt1
	mount_at mnt2
	# Between them they use more shared receives than there are, and take no reply.
	9p-flood "$port" 150 100
	9p-flood "$port" 150 100
	for name in mnt1/a mnt2/b; do
		bounded cp -R files $name &
		jobs+=($!)
	done
	for name in "${jobs[@]}"; do
		expect_exit 0 "$name"
	done
	for name in mnt2/a mnt1/b export/a; do
		expect_files $name
	done
	bounded umount mnt1 mnt2
	stop_gateway
}

test_a_mount_through_rmitm_replays_against_a_fresh_server() {
	need rmitm "it is built only with libpcap"
	make_files
	start_diod
	listen proxy rmitm -S "$address" 0 -c "$address" "$port" -b 128k -r 64
	mount_at mnt
	bounded cp -R files mnt/a
	expect_files mnt/a
	bounded umount mnt
	kill "$proxy"
	expect_exit 0 "$proxy"
	stop_gateway
	kill -KILL "$backend"
	expect_exit $KILLED "$backend"
	rm -r export

	# The answers hold inode numbers and times, so the files have to tell how it went.
	start_diod
	rreplay -c "$address" "$port" --no-check
	expect_files export/a
	stop_gateway
}

run_tests "$@"
