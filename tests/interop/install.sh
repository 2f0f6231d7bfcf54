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
			-exec cp --parents -t "$PWD" {} +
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

use_cmake() {
	command -v cmake || skip "there is no cmake"
	use_prefix
}

# expect_cmake_refuses REGEX CMAKE-OPTION...: CMake folds its messages.
expect_cmake_refuses() {
	expect_status 1 configure_with_cmake C -DCMAKE_PREFIX_PATH="$prefix" "${@:2}"
	tr -s ' \n' ' ' <cmake.err >message
	expect_text message "$1"
}

test_cmake_finds_it_for_c_and_cxx() {
	use_cmake
	expect_cmake_consumer_runs C "$prefix" -DCMAKE_PREFIX_PATH="$prefix"
	expect_text cmake.err "Vahana_VERSION is $(pkg-config --modversion vahana)\$"
	command -v "${cxx[0]}" || skip "there is no C++ compiler; C passed"
	expect_cmake_consumer_runs CXX "$prefix" -DCMAKE_PREFIX_PATH="$prefix"
}

# Configuring again in the same directory spares CMake its study of the compiler.
test_cmake_honours_version_requests() {
	local version request

	use_cmake
	version=$(pkg-config --modversion vahana)
	configure_with_cmake C -DCMAKE_PREFIX_PATH="$prefix"
	for request in 0.0.1 "$version" "$version;EXACT" "0.0.1...$version" "$version...<999"; do
		cmake project -DREQUEST="$request"
	done
	for request in 999 "$version.1" '0.0.1;EXACT' 0.0.1...0.0.2 "0.0.1...<$version"; do
		expect_status 1 cmake project -DREQUEST="$request" 2>cmake.err
		expect_text cmake.err "VahanaConfig.cmake, version: $version\$"
	done
}

test_cmake_names_what_is_wrong() {
	use_cmake
	expect_cmake_refuses "no components, so leave out 'calls'" -DREQUEST='COMPONENTS;calls'
	expect_cmake_refuses 'rdma-core is missing: install' \
		-DCMAKE_FIND_ROOT_PATH="$PWD" -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY
	echo 'set(CMAKE_SIZEOF_VOID_P 2)' >narrow.cmake
	expect_cmake_refuses 'for pointers of [48] bytes' -DCMAKE_PROJECT_INCLUDE="$PWD/narrow.cmake"
	cp -a "$prefix" damaged
	rm damaged/lib/libvahana.so
	expect_cmake_refuses 'damaged/lib/libvahana.so is missing' -DCMAKE_PREFIX_PATH="$PWD/damaged"
}

# The link is like the /lib of a merged /usr. The original is still there, and must not be used.
test_cmake_follows_a_tree_that_has_moved() {
	use_cmake
	mkdir 'new root'
	cp -a "$prefix" 'new root/usr'
	ln -s usr/lib 'new root/lib'
	expect_cmake_consumer_runs C "$PWD/new root/usr" -DCMAKE_PREFIX_PATH="$PWD/new root"
}

test_cmake_finds_a_static_library_staged_in_a_multiarch_directory() {
	local libdir

	use_cmake
	libdir=/opt/vahana/lib/$("${cc[@]}" -print-multiarch)
	unset MAKEFLAGS MAKELEVEL
	"$top/source/configure" --disable-shared --prefix=/opt/vahana --libdir="$libdir" \
		--includedir=/opt/vahana/include/rdma-transport CFLAGS=-O0
	[[ ${VAHANA_FLAVOUR:-} != plain ]] || borrow_objects
	make -j"$(nproc)" install-libLTLIBRARIES install-includeHEADERS install-cmakeDATA DESTDIR="$PWD/stage"
	expect_cmake_consumer_runs C "$PWD/stage" -DCMAKE_PREFIX_PATH="$PWD/stage/opt/vahana"
	nm project/consumer | grep ' T msk_bind_server$'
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
