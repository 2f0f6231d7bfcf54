#!/bin/bash
# What make install leaves must serve programs written for Vahana, and those written for mooshika.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/harness/tap.sh
. "$here/../harness/tap.sh"

export VAHANA_PROVIDER=tcp
strict=(-Wall -Wextra -Werror)
read -ra cc <<<"${CC:-cc}"
read -ra cxx <<<"${CXX:-c++}"

# A build of its own: installing the one under test would relink it beneath other suites. The
# sources are copied, since configure refuses those that have been built in place.
install_afresh() {
	unset MAKEFLAGS MAKELEVEL
	make -C "$VAHANA_BUILDDIR" distdir distdir="$top/source"
	mkdir "$top/build"
	cd "$top/build"
	../source/configure --prefix="$prefix" --libdir="$prefix/lib" CFLAGS=-O0
	make -j"$(nproc)" install
}

# use_prefix: point the tools at the installation, which the first case to ask makes.
use_prefix() {
	[[ -d $prefix ]] || (install_afresh)
	export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
}

# expect_consumer_runs COMMAND...: COMMAND builds it.
expect_consumer_runs() {
	"$@" "${strict[@]}" -o consumer
	./consumer >out
	expect_one_line out '^API 5, port [1-9][0-9]*$'
}

# with_package NAME COMPILER...
with_package() {
	local flags

	use_prefix
	read -ra flags < <(pkg-config --cflags --libs "$1")
	expect_consumer_runs "${@:2}" "$here/consumer.c" "${flags[@]}"
}

# expect_headers_stand_alone COMPILER...
expect_headers_stand_alone() {
	local header

	use_prefix
	for header in mooshika.h vahana.h; do
		"$@" "${strict[@]}" -I"$prefix/include" -fsyntax-only - <<<"#include <$header>"
	done
}

test_pkg_config_vahana() {
	with_package vahana "${cc[@]}" -std=c99
}

test_pkg_config_libmooshika() {
	with_package libmooshika "${cc[@]}" -std=c99
	pkg-config --exact-version 1.1 libmooshika
}

test_plain_lmooshika() {
	use_prefix
	expect_consumer_runs "${cc[@]}" -I"$prefix/include" "$here/consumer.c" -L"$prefix/lib" -lmooshika
}

test_the_headers_are_c99() {
	expect_headers_stand_alone "${cc[@]}" -std=c99 -x c
}

test_the_headers_are_cxx() {
	command -v "${cxx[0]}" || skip "there is no C++ compiler"
	expect_headers_stand_alone "${cxx[@]}" -x c++
	with_package vahana "${cxx[@]}" -x c++
}

# From the distributed copy, so that a file missing from it shows too.
test_the_examples_build_with_their_own_makefile() {
	local source

	use_prefix
	cp -R "$top/source/examples" .
	MAKEFLAGS='' make -C examples CC="${cc[*]}" CFLAGS="${strict[*]} -Wno-unused-parameter"
	serve examples/example-echo server "$address" 0
	examples/example-echo client "$address" "$port" <<<hello | diff - <(echo hello)
	for source in "$here"/../../examples/*.c; do
		[[ $source != */uv-echo.c ]] || pkg-config libuv || skip "no libuv; the others passed"
		expect_status 2 "examples/example-$(basename "$source" .c)"
	done
}

test_rcat_and_its_manual() {
	use_prefix
	"$prefix/bin/rcat" --version
	cmp "$prefix/share/man/man1/rcat.1" "$here/../../docs/man/rcat.1"
}

test_uninstall_leaves_no_file() {
	use_prefix
	make -C "$top/build" install DESTDIR="$PWD/stage"
	make -C "$top/build" uninstall DESTDIR="$PWD/stage"
	find stage ! -type d | diff - /dev/null
}

top=$(mktemp -d)
prefix=$top/prefix
trap 'rm -rf "$top"' EXIT
(run_tests "$@")
