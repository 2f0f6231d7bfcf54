#!/bin/bash
# The library's binary interface may only grow. CONTRIBUTING.md says how to add to the baseline.

source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/harness/tap.sh
. "$source/tests/harness/tap.sh"

library=$VAHANA_BUILDDIR/.libs/libvahana.so

compare() {
	abidiff --no-added-syms --suppressions "$source/abi/foreign.ignore" "$@"
}

test_exactly_the_headers_functions_are_exported_and_all_have_a_version() {
	${CC:-cc} -E -P -I"$source/include" "$source/include/vahana-calls.h" |
		grep -Eo '\bmsk_[a-z_]+\(' | tr -d '(' | sort -u >declared
	nm -D --defined-only "$library" | awk '$2 != "A" { print $3 }' >exported
	# msk_init() has three symbols: src/admin/foreign.c says why.
	sed 's/@@\?VAHANA_[A-Z_0-9.]*$//; s/^vahana_init$/msk_init/' exported | sort -u | diff - declared
	expect_status 1 grep -v @VAHANA_ exported
}

# These take a lock that the child of a fork can inherit held, and the log must work there.
test_the_library_calls_no_function_that_needs_the_time_zone() {
	nm -D --undefined-only "$library" >imported
	expect_text imported clock_gettime
	expect_status 1 grep -E 'gmtime|localtime|strftime|mktime|ctime|syslog' imported
}

test_nothing_of_the_baseline_has_changed() {
	command -v abidiff || skip "ABIDIFF IS NOT INSTALLED, so the interface was not compared"
	[[ $(uname -m) == x86_64 ]] || skip "the baseline is for x86-64"
	readelf -S "$library" | grep debug_info || skip "the library was built without -g"
	compare "$source/abi/libvahana.abi" "$library"

	# It is easily made to overlook everything, so show that it does not.
	sed "/class-decl name='msk_data'/,/class-decl>/s/offset-in-bits='32'/offset-in-bits='48'/" \
		"$source/abi/libvahana.abi" >altered
	expect_status 4 compare altered "$library"
}

run_tests "$@"
