#!/bin/bash
# Build each libFuzzer target, and run it for $VAHANA_FUZZ_SECONDS from $VAHANA_SEED.

source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/harness/tap.sh
. "$source/tests/harness/tap.sh"

# build NAME 'LIBRARIES' PATH...: from NAME.c, and from the C files at or below each PATH.
build() {
	local objects=$VAHANA_BUILDDIR/fuzz files
	local flags=(-g -O1 -D_GNU_SOURCE -DVAHANA_ASSERTIONS '-fsanitize=fuzzer,address,undefined'
		-fno-sanitize-recover=all)

	clang "${flags[@]}" -x c - -o probe <<<'int LLVMFuzzerTestOneInput(void) { return 0; }' ||
		skip "THERE IS NO CLANG WITH LIBFUZZER, so nothing was fuzzed"
	files=$(cd "$source" && find "tests/fuzz/$1.c" "${@:3}" -name '*.c' -printf '%p ')
	mkdir -p "$objects"
	MAKEFLAGS='' make -s -j"$(nproc)" -C "$objects" -f "$source/tests/fuzz/targets.mk" \
		SOURCE="$source" TARGET="$PWD/target" FILES="$files" FLAGS="${flags[*]}" LIBS="$2"
	mkdir corpus
}

# fuzz NAME OPTION...: an input that fails is left in the build directory.
fuzz() {
	./target -seed="${VAHANA_SEED:-1}" -max_total_time="${VAHANA_FUZZ_SECONDS:-5}" -timeout=30 \
		-use_value_profile=1 -print_funcs=0 \
		-artifact_prefix="$VAHANA_BUILDDIR/fuzz-$1-" "${@:2}" corpus 2>fuzzer.err
	grep -a DONE fuzzer.err | sed "s/^/# $1: /" >&3
}

test_frames() {
	build frames '-lrdmacm -libverbs' src tests/fuzz/server.c
	fuzz frames -max_len=20000 -len_control=10 -dict="$source/tests/fuzz/frames.dict"
}

test_ring() {
	build ring '-lrdmacm -libverbs' src tests/fuzz/server.c
	fuzz ring -max_len=4000 -len_control=10 -dict="$source/tests/fuzz/frames.dict"
}

# fuzz_calls NAME: the layer of calls runs on a stand-in for the transports, and on its clock.
fuzz_calls() {
	build "$1" -Wl,--wrap=clock_gettime src/calls tests/fuzz/calls
	fuzz "$1" -max_len=1000 -len_control=20 -dict="$source/tests/fuzz/calls.dict"
}

test_calls_server() {
	fuzz_calls calls-server
}

test_calls_client() {
	fuzz_calls calls-client
}

test_captures() {
	local sample

	pkg-config libpcap libarchive || skip "LIBPCAP OR LIBARCHIVE IS NOT INSTALLED"
	build captures '-lpcap -larchive -lm' tools/capture src/iwarp tools/common/{message,units}.c \
		tools/rreplay/script.c tools/rreplay/memory/{arena,plan,regions,schedule,sightings}.c
	for sample in "$source"/tests/capture/samples/*.pcap; do
		head -c 8000 "$sample" >"corpus/${sample##*/}"
	done
	fuzz captures -max_len=20000 -close_fd_mask=2 -rss_limit_mb=3000
}

run_tests "$@" 3>&1
