#!/bin/bash
# The USDT probes, as a tracer sees them. gdb reads the same notes as bpftrace, and needs no root.

source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/harness/tap.sh
. "$source/tests/harness/tap.sh"

# trace PROBE FORMAT ARGUMENT...: the commands that make gdb print a line whenever PROBE fires.
trace() {
	local IFS=,

	printf 'break -probe-stap vahana:%s\ncommands\nsilent\n' "$1"
	printf 'printf "%s %s\\n",%s\ncontinue\nend\n' "$1" "$2" "${*:3}"
}

# shellcheck disable=SC2016 # the variables are gdb's
test_each_probe_fires_with_its_arguments() {
	command -v gdb || skip "gdb is not installed"
	echo '#include <sys/sdt.h>' | ${CC:-cc} -E - >/dev/null || skip "there is no <sys/sdt.h>"
	[[ ! ${VAHANA_TEST_EMULATED:-} ]] || skip "gdb cannot trace an emulated program"
	gdb -nx -batch -ex run true || skip "gdb may not trace programs here"
	{
		echo 'set breakpoint pending on'
		trace connect '%d %s %d' '$_probe_arg0' '$_probe_arg1' '$_probe_arg2'
		trace post '%d %d %d' '$_probe_arg0' '$_probe_arg1' '$_probe_arg2'
		trace completion '%d %d %d %d' '$_probe_arg0' '$_probe_arg1' '$_probe_arg2' \
			'$_probe_arg3'
		trace close '%d %s %d' '$_probe_arg0' '$_probe_arg1' '$_probe_arg2'
		echo run
	} >script
	listen server rperf -s "$VAHANA_TEST_ADDR" 0
	LD_LIBRARY_PATH=$VAHANA_BUILDDIR/.libs gdb -nx -batch -x script --args \
		"$VAHANA_BUILDDIR/bin/.libs/rperf" -c "$VAHANA_TEST_ADDR" "$port" -m stream -o write \
		-b 777 --count 5 >fired
	expect_text fired "^connect [0-9]+ $VAHANA_TEST_ADDR:$port [123]$"
	expect_text fired '^post [0-9]+ 0 [0-9]+$'
	expect_text fired '^post [0-9]+ 1 [0-9]+$'
	expect_text fired '^completion [0-9]+ 0 [0-9]+ 0$'
	expect_text fired '^close [0-9]+ closed by this side 125$'
	expect_text fired '^post [0-9]+ 3 777$'
	[[ $(grep -c '^completion [0-9]* 3 777 0$' fired) == $(grep -c '^post [0-9]* 3 777$' fired) ]]
	[[ $(grep -c '^post' fired) == $(grep -c '^completion' fired) ]]
}

run_tests "$@"
