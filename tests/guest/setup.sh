# shellcheck shell=bash
# Inside the guest: bring up its RDMA device, run the job's command, and leave its status in /job.
set -eu

command=() copies=() terminal=
# shellcheck source=/dev/null
. /job/command
# shellcheck source=tests/guest/cpus.sh
. /job/cpus.sh
address=192.0.2.1 address6=2001:db8::1 device=${VAHANA_GUEST_DEVICE:-rxe}

# cover DIRECTORY [FILE...]: put a copy of these files of it, or of all, in its place.
cover() {
	local copy

	copy=$(mktemp -d -p /run)
	chmod a+rx "$copy"
	(($# > 1)) || set -- "$1" .
	env -C "$1" cp -a -t "$copy" "${@:2}"
	mount --bind "$copy" "$1"
}

for directory in "${copies[@]}"; do
	cover "$directory"
done
# Every program would load each of the drivers that are named there, and most are for cards.
cover /etc/libibverbs.d rxe.driver siw.driver

ip link set lo up
use_tcp_once
ip link add roce0 mtu 9000 type dummy
ip address add $address/24 dev roce0
ip address add $address6/64 dev roce0 nodad
ip link set roce0 up
rdma link add "${device}0" type "$device" netdev roce0
# udev's rules do this on a real system.
chmod a+rw /dev/infiniband/*
ulimit -l unlimited
start_second_cpu

export HOME=/root VAHANA_PROVIDER=${VAHANA_GUEST_PROVIDER:-verbs} PS1='guest:\w\$ '
export VAHANA_TEST_ADDR=$address VAHANA_TEST_ADDR6=$address6
# This lets the C suites add and remove devices.
export VAHANA_TEST_GUEST=1

status=0
touch /job/started
if [[ $terminal ]]; then
	stty -F /dev/ttyS1 sane rows "${terminal% *}" cols "${terminal#* }"
	setsid --ctty --wait "${command[@]}" <>/dev/ttyS1 >&0 2>&0 || status=$?
else
	# Pipes, since reopening /dev/stdout would truncate a file. The end of the PID namespace
	# ends what the command left running, which would otherwise hold them open.
	set -o pipefail
	{
		unshare --pid --fork --mount-proc sh -c '"$@"; exit' sh "${command[@]}" \
			</dev/null 2>&1 >&3 3>&- | cat >>/job/stderr
	} 3>&1 | cat >>/job/stdout || status=$?
fi
if saw_patches >>/job/stderr; then
	echo "guest: the kernel patched itself while two CPUs ran; see tests/guest/cpus.sh" >>/job/stderr
	status=125
fi
echo $status >/job/status
