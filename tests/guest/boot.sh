#!/bin/bash
# Boot a guest, run one command in it, and exit with that command's status: or with 124 if it took
# too long, or 125 if the guest failed. ./run vm is the front end.
#
# usage: boot.sh [--terminal] [--timeout SECONDS] [--one-cpu] [--share DIRECTORY]...
#                [--copy DIRECTORY]... [--path PATH] -- COMMAND...
#
# The guest sees the host's /usr and /etc read-only, and the checkout and each share writable, all
# at their own paths. It has no network card. A private directory, its /job, carries the command in
# and the results out, so any number of guests can run at once. With --copy, the guest covers a shared
# directory with a copy in its own memory, where it finds programs and libraries much faster.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd -P)
top=${here%/tests/guest}
shares=("$top") copies=() cpus=2 limit=0 terminal='' path=''

fail() {
	echo "guest: $2" >&2
	exit "$1"
}

while [[ $1 != -- ]]; do
	case $1 in
	--terminal) terminal=$(stty size 2>/dev/null || echo 24 80) ;;
	--timeout) limit=$2 && shift ;;
	--one-cpu) cpus=1 ;;
	--copy) copies+=("$2") && shift ;;
	--path) path=$2: && shift ;;
	--share) [[ $2/ == "$top"/* ]] || shares+=("$2") && shift ;;
	*) fail 125 "no option '$1'" ;;
	esac
	shift
done
shift

write_command() {
	local name

	for name in "${!VAHANA_@}" "${!CMOCKA_@}" "${!TERM@}"; do
		printf 'export %s=%q\n' "$name" "${!name}"
	done
	printf 'export PATH=%q\n' "$path/usr/sbin:/usr/bin"
	printf 'cd %q\n' "$top"
	printf 'terminal=%q\n' "$terminal"
	printf 'command+=(%q)\n' "$@"
	((${#copies[@]} == 0)) || printf 'copies+=(%q)\n' "${copies[@]}"
}

# share TAG DIRECTORY [OPTION]. QEMU takes a doubled comma for a literal one.
share() {
	qemu+=(-virtfs "local,mount_tag=$1,path=${2//,/,,},security_model=none,multidevs=remap${3:+,$3}")
}

add_shares() {
	local i

	share usr /usr readonly=on
	share etc /etc readonly=on
	share job "$job"
	for i in "${!shares[@]}"; do
		share "share$i" "${shares[i]}"
		echo "share$i ${shares[i]}" >>"$job/shares"
	done
}

run_on_terminal() {
	"${qemu[@]}" -chardev stdio,id=terminal,signal=off -serial chardev:terminal
}

run_in_batch() {
	local status=0

	touch "$job/stdout" "$job/stderr"
	timeout --foreground -k 5 "$limit" "${qemu[@]}" </dev/null 2>>"$job/console" &
	running=$!
	tail -c +1 -f -s 0.1 --pid="$running" "$job/stdout" &
	tail -c +1 -f -s 0.1 --pid="$running" "$job/stderr" >&2 &
	wait "$running" || status=$?
	running=
	wait
	return $status
}

# shellcheck disable=SC2317 # the trap calls it
clean_up() {
	if [[ $running ]]; then
		kill "$running"
		wait
	fi
	rm -rf "$job"
}

image=$("$here/image.sh") || fail 125 "cannot start without a kernel and an initramfs"
job=$(mktemp -d) running=''
trap clean_up EXIT
write_command "$@" >"$job/command"
cp "$here/setup.sh" "$here/cpus.sh" "$job"
touch "$job/console"

options=(console=ttyS0 loglevel=4 panic=-1 oops=panic mitigations=off cryptomgr.notests)
# See cpus.sh. With two CPUs, the kernel would patch in broadcast IPIs, and patch out a TSC that lags.
options+=(maxcpus=1 no_ipi_broadcast=1 tsc=reliable)
# QEMU translates code for the address at which it runs, so with random addresses it would translate
# the C library again for each process. The other options drop hardening that is dear to emulate.
options+=(norandmaps init_on_alloc=0 no5lvl audit=0 apparmor=0)
# Given the first two features, the kernel copies with an instruction that QEMU runs byte by byte.
cpu=max,-erms,-fsrm,-smap,-smep,-pku,-pks
qemu=(qemu-system-x86_64 -accel 'tcg,thread=multi' -cpu "$cpu" -smp "$cpus" -m 2048 -nodefaults
	-nic none -display none -no-reboot -kernel "${image%$'\n'*}" -initrd "${image#*$'\n'}"
	-append "${options[*]}"
	-chardev "file,id=console,path=${job//,/,,}/console,append=on" -serial chardev:console)
add_shares

status=0
if [[ $terminal ]]; then
	run_on_terminal || status=$?
else
	run_in_batch || status=$?
fi
[[ ! -s $job/status ]] || exit "$(<"$job/status")"

# An oops names its cause at the start.
{ grep -a -m 1 -B 5 -A 35 'Oops: ' "$job/console" || tail -n 40 "$job/console"; } | tr -d '\r' | cat -v >&2
((status != 124)) || fail 124 "ended after $limit s"
[[ -e $job/started ]] || fail 125 "did not start"
fail 125 "stopped before its command had finished"
