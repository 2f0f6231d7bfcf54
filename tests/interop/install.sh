#!/bin/bash
# What make install leaves must serve programs written for Vahana, and those written for mooshika.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/harness/tap.sh
. "$here/../harness/tap.sh"
# shellcheck source=tests/interop/installed.sh
. "$here/installed.sh"

export VAHANA_PROVIDER=tcp

# Every file of the project that went into the library, a tool or an example must be distributed.
expect_sources_distributed() {
	local file

	find "$VAHANA_BUILDDIR"/{src,tools,examples} -name '*.P*o' -exec cat {} + |
		tr -s ' :' '\n' | sed -n "s|^$VAHANA_SRCDIR/||p" | sort -u >"$top/used"
	grep -qx include/vahana.h "$top/used"
	while read -r file; do
		# The compiler's notes may be older than a file's removal.
		[[ -e $top/source/$file || ! -e $VAHANA_SRCDIR/$file ]] || fail "$file is not distributed"
	done <"$top/used"
}

# The copies must be newer than the sources and than automake's stamps, or make would compile again.
borrow_objects() {
	local name

	expect_sources_distributed
	for name in .dirstamp '*.o' '*.lo'; do
		env -C "$VAHANA_BUILDDIR" find src tools examples -name "$name" \
			-exec cp --parents -t "$top/build" {} +
	done
}

# A build of its own: installing the one under test would relink it beneath other suites. The
# sources are copied, since configure refuses those that have been built in place.
install_afresh() {
	unset MAKEFLAGS MAKELEVEL
	make -C "$VAHANA_BUILDDIR" distdir distdir="$top/source"
	mkdir "$top/build"
	cd "$top/build"
	../source/configure --prefix="$prefix" --libdir="$prefix/lib" CFLAGS=-O0
	# Only ./run's plain build is known to have objects that link without special flags.
	[[ ${VAHANA_FLAVOUR:-} != plain ]] || borrow_objects
	make -j"$(nproc)" install
}

# use_prefix: point the tools at the installation, which the first case to ask makes.
use_prefix() {
	[[ -d $prefix ]] || (install_afresh)
	export PKG_CONFIG_PATH=$prefix/lib/pkgconfig LD_LIBRARY_PATH=$prefix/lib
}

# expect_headers_stand_alone COMPILER...
expect_headers_stand_alone() {
	local header

	use_prefix
	for header in mooshika.h vahana.h vahana-calls.h; do
		"$@" "${strict[@]}" -I"$prefix/include" -fsyntax-only - <<<"#include <$header>"
	done
}

test_c_and_cxx_link_through_both_packages_and_rcat_works() {
	command -v "${cxx[0]}" || skip "there is no C++ compiler"
	use_prefix
	expect_installation_works "$prefix/bin"
}

# The header is made to look like an old one by hiding the call that came with rdma-core 32.
test_configure_refuses_an_old_rdma_core() {
	use_prefix
	mkdir -p old/infiniband
	printf '%s\n' '#include_next <infiniband/verbs.h>' '#undef ibv_query_gid_ex' \
		'#define ibv_query_gid_ex not_in_this_version' >old/infiniband/verbs.h
	expect_status 1 "$top/source/configure" "CPPFLAGS=-I$PWD/old" 2>configure.err
	expect_text configure.err 'rdma-core 32 or later is needed'
}

test_plain_lmooshika() {
	use_prefix
	expect_consumer_runs "-I$prefix/include -L$prefix/lib -lmooshika" "${cc[@]}"
}

test_the_headers_are_c99() {
	expect_headers_stand_alone "${cc[@]}" -std=c99 -x c
}

test_the_headers_are_cxx() {
	command -v "${cxx[0]}" || skip "there is no C++ compiler"
	expect_headers_stand_alone "${cxx[@]}" -x c++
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

test_every_function_and_tool_has_its_manual() {
	local name

	use_prefix
	for name in $(public_functions -I"$prefix/include"); do
		expect_text "$prefix/share/man/man3/$name.3" "^.Fn $name "
	done
	for name in "$prefix"/bin/*; do
		expect_text "$prefix/share/man/man1/${name##*/}.1" "^.Nm ${name##*/}"
		expect_text "$prefix/share/bash-completion/completions/${name##*/}" "^complete .* ${name##*/}"
	done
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
