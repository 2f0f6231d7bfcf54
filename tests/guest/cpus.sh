# shellcheck shell=bash
# Inside the guest: start its second CPU, once the kernel has finished patching its own code.
#
# With a thread for each CPU, QEMU can keep a translation of code that the other CPU was rewriting.
# If that holds the breakpoint which Linux puts there meanwhile, the kernel dies of "Oops: int3".
# So it boots and loads its modules on one CPU, and boot.sh turns off the patches that the second
# would bring. With VAHANA_GUEST_WATCH=1, a job that causes another one fails.

tracing=/sys/kernel/tracing

# The code that draws the secrets of TCP's hashes patches itself out after its first use.
use_tcp_once() {
	local host

	for host in 127.0.0.1 ::1; do
		{ true <"/dev/tcp/$host/1"; } 2>/dev/null || true
	done
}

watch_for_patches() {
	mount -t tracefs tracefs $tracing
	echo 'p:patch text_poke_bp_batch' >$tracing/kprobe_events
	echo 1 >$tracing/options/stacktrace
	echo 1 >$tracing/events/kprobes/enable
	# Setting the probe was a patch too, which shows that it works.
	saw_patches >/dev/null
	: >$tracing/trace
}

start_second_cpu() {
	[[ ! ${VAHANA_GUEST_WATCH:-} ]] || watch_for_patches
	[[ ! -e /sys/devices/system/cpu/cpu1 ]] || echo 1 >/sys/devices/system/cpu/cpu1/online
}

# It prints where each came from.
saw_patches() {
	[[ ${VAHANA_GUEST_WATCH:-} ]] && grep -v '^#' $tracing/trace
}
