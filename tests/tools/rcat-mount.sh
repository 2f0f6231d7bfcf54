#!/bin/bash
# In the guest: Linux mounts diod over TCP, and two rcats carry that over RDMA.

# shellcheck source=tests/examples/lib.sh
. "$(dirname "$0")/../examples/lib.sh"

[[ -e /job/started ]] || { echo "1..0 # SKIP this is not the guest" && exit; }

# The guest's ports are ours alone.
diod_port=564

# start_diod calls this. Here rcat takes the place of the example's gateway.
start_gateway() {
	start backend "$@"
	wait_until grep -q ' 0100007F:0234 00000000:0000 0A ' /proc/net/tcp
	port=$diod_port
	forward_to_port
}

test_two_mounts_share_files() {
	local name

	random_file large 300001
	start_diod
	trap 'umount -l mnt1 mnt2 || true; end_case' EXIT
	for name in mnt1 mnt2; do
		mount --mkdir -t 9p -o "trans=tcp,port=$port,version=9p2000.L,aname=$exported" \
			127.0.0.1 $name
	done
	cp large mnt1
	cmp large mnt2/large
	cmp large export/large
	umount mnt1 mnt2
	(($(grep -c "connected to $address.*verbs" entrance.err) == 2))
}

run_tests "$@"
