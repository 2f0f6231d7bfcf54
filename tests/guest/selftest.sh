#!/bin/bash
# The guest must have two CPUs, but not while its kernel patches itself: see cpus.sh.

# shellcheck source=tests/harness/tap.sh
. "$(dirname "$0")/../harness/tap.sh"

[[ -e /job/started ]] || { echo "1..0 # SKIP this is not the guest" && exit; }

test_the_second_cpu_starts_after_the_kernel_and_its_modules() {
	(($(nproc) == 2))
	dmesg | grep -Eo 'Run /init|rdma_rxe: loaded|Processor 1' |
		diff - <(printf '%s\n' 'Run /init' 'rdma_rxe: loaded' 'Processor 1')
}

run_tests "$@"
