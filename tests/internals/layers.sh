#!/bin/bash
# The check of layers that ./run lint makes must find each kind of breach, here in a tiny tree.

source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/harness/tap.sh
. "$source/tests/harness/tap.sh"

[[ -x /usr/bin/python3 ]] || { echo "1..0 # SKIP Python is not installed" && exit; }

# add FILE TEXT: a C file of the library or the reader also gets its object, where libtool would put it.
add() {
	local objects=build/${1%/*}/.libs library=vahana

	mkdir -p "${1%/*}" "$objects"
	echo "$2" >"$1"
	[[ $1 == src/*.c || $1 == tools/capture/*.c ]] || return 0
	[[ $1 == src/* ]] || library=capture
	${CC:-cc} -Isrc -c "$1" -o "$objects/lib${library}_la-$(basename "$1" .c).o"
}

# A tree in which the core uses the base, as it may.
make_tree() {
	add src/base/low.h 'void low(void);'
	add src/base/low.c 'void low(void) {}'
	add src/core/high.h 'void high(void);'
	add src/core/high.c $'#include "base/low.h"\nvoid high(void) { low(); }'
}

check() {
	/usr/bin/python3 -B "$source/scripts/check_layers.py" . build 2>check.err
}

expect_finding() {
	expect_status 1 check
	expect_one_line check.err "$1"
}

test_going_down_is_allowed() {
	make_tree
	add src/iwarp/codec.h ''
	add tools/capture/reader.c '#include "iwarp/codec.h"'
	check
}

test_an_include_that_goes_up_is_found_however_it_is_spelt() {
	local name

	make_tree
	for name in '"core/high.h"' '<core/high.h>' '"../core/high.h"'; do
		add src/verbs/verbs.h "#include $name"
		expect_finding '^src/verbs/verbs.h: it includes src/core/high.h'
	done
}

test_a_call_that_goes_up_is_found_without_an_include() {
	make_tree
	add src/soft/rx.c 'void high(void); void rx(void) { high(); }'
	expect_finding '^src/soft/rx.c: it uses high of src/core/high.c'
}

test_a_tool_may_not_include_the_core() {
	make_tree
	add tools/rcat/main.c '#include "core/high.h"'
	expect_finding '^tools/rcat/main.c: it includes src/core/high.h'
}

test_calls_may_use_the_public_api_and_nothing_else_of_the_core() {
	make_tree
	add src/base/list.h ''
	add src/core/api.c 'void msk_api(void) {}'
	add src/calls/good.c $'#include "base/list.h"\nvoid msk_api(void); void good(void) { msk_api(); }'
	check
	add src/calls/bad.c 'void high(void); void bad(void) { high(); }'
	expect_finding '^src/calls/bad.c: it uses high of src/core/high.c'
	add src/calls/bad.c '#include "base/low.h"'
	expect_finding '^src/calls/bad.c: it includes src/base/low.h'
}

test_a_circle_in_the_reader_of_captures_is_found() {
	make_tree
	add tools/capture/one.c 'void two(void); void one(void) { two(); }'
	add tools/capture/tcp/two.c 'void one(void); void two(void) { one(); }'
	expect_finding 'circle: .*tools/capture/tcp/two.c'
}

test_a_circle_within_a_folder_is_found() {
	make_tree
	add src/core/one.c 'void two(void); void one(void) { two(); }'
	add src/core/two.c 'void one(void); void two(void) { one(); }'
	expect_finding 'circle: .*src/core/one.c -> src/core/two.c'
}

test_a_file_outside_the_layers_is_found() {
	make_tree
	add src/stray.h ''
	expect_finding '^src/stray.h: src/ holds only the folders'
}

test_a_file_whose_calls_cannot_be_read_is_an_error() {
	make_tree
	touch src/core/unbuilt.c
	expect_finding '^src/core/unbuilt.c: it has not been compiled'
}

run_tests "$@"
