#!/bin/bash
# The committed tree, built and installed outside the checkout. ./run test-packages runs this.

top=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/harness/tap.sh
. "$top/tests/harness/tap.sh"
# shellcheck source=tests/interop/installed.sh
. "$top/tests/interop/installed.sh"
# shellcheck source=tests/packages/cross.sh
. "$top/tests/packages/cross.sh"
# shellcheck source=tests/packages/released.sh
. "$top/tests/packages/released.sh"

export VAHANA_PROVIDER=tcp
cores=$(nproc)

# The tarball, made from a clone by the first case to ask.
tarball() {
	[[ -d $work/clone ]] || (
		git clone -q "file://$top" "$work/clone"
		cd "$work/clone"
		./autogen.sh && ./configure CFLAGS=-O0 && make dist
	) >&2
	ls "$work"/clone/vahana-*.tar.gz
}

unpack() {
	tar -xf "$(tarball)" --strip-components 1
}

# use_root DIRECTORY LIBDIR: programs and compilers are to find what is installed there.
use_root() {
	export PKG_CONFIG_PATH=$2/pkgconfig LD_LIBRARY_PATH=$2 LIBRARY_PATH=$2 CPATH=$1/include
	expect_installation_works "$1/bin"
	expect_cmake_consumer_runs C "$1" -DVahana_DIR="$2/cmake/Vahana"
}

# install_here CONFIGURE-OPTION...
install_here() {
	./configure --prefix="$PWD/prefix" --libdir="$PWD/prefix/lib" --enable-werror "$@" 2>configure.err
	make -j"$cores" install
}

# hide HEADER...: have pkg-config find nothing, and these fail to compile.
hide() {
	local header

	for header; do
		mkdir -p "$(dirname "hidden/$header")"
		echo '#error' >"hidden/$header"
	done
	export PKG_CONFIG_LIBDIR=/nonexistent CPPFLAGS=-I$PWD/hidden
}

# expect_suites_pass [WRAPPER]: run the host's suites in this tree. Those that compile programs or
# inspect the sources are left out, since they would use this machine's own compiler.
expect_suites_pass() {
	local suites

	# shellcheck disable=SC2016 # make expands it
	suites=$(make -s --eval 'suites: ; @echo $(filter-out $(PLAIN_TESTS),$(TESTS))' suites)
	make -j"$cores" check-programs
	"$@" make -j"$cores" check TESTS="$suites" || { grep -A3 -E '^(FAIL|ERROR): ' test-suite.log && false; }
}

test_distcheck() {
	unpack
	./configure
	make -j"$cores" distcheck
}

test_clone() {
	git clone -q "file://$top" .
	./autogen.sh
	install_here
	git status --short | diff - <(echo '?? configure.err' && echo '?? prefix/')
	use_root "$PWD/prefix" "$PWD/prefix/lib"
}

test_tarball_with_clang() {
	unpack
	install_here CC=clang
	use_root "$PWD/prefix" "$PWD/prefix/lib"
}

test_without_pcap_mnl_or_any_pc_file() {
	unpack
	(hide pcap/pcap.h libmnl/libmnl.h && install_here CFLAGS=-O0)
	expect_text configure.err 'install libpcap-dev'
	expect_text configure.err 'install libmnl-dev'
	[[ $(cd prefix/bin && echo *) == 'rcat rperf rstat' ]]
	PKG_CONFIG_LIBDIR=/nonexistent use_root "$PWD/prefix" "$PWD/prefix/lib"
}

test_configure_names_what_it_cannot_do_without() {
	unpack
	hide rdma/rdma_cma.h
	expect_status 1 ./configure 2>configure.err
	expect_text configure.err 'install librdmacm-dev'
	hide infiniband/verbs.h
	expect_status 1 ./configure 2>configure.err
	expect_text configure.err 'install libibverbs-dev'
}

test_deb() {
	local package

	mkdir source
	(cd source && unpack && DEB_BUILD_OPTIONS=nocheck dpkg-buildpackage -us -uc)
	lintian --fail-on error --display-info --allow-root ./*.changes | tee lintian.err
	expect_status 1 grep hardening-no- lintian.err
	for package in libvahana0 libvahana-dev vahana-tools; do
		dpkg -x "$package"_*.deb root
	done
	use_root "$PWD/root/usr" "$PWD/root/usr/lib/$(dpkg-architecture -q DEB_HOST_MULTIARCH)"
}

# On Debian, rpm does not know of the libraries that are installed.
test_rpm() {
	local package

	rpmbuild --nodeps --define "_topdir $PWD" --define "_dbpath $PWD/db" -tb "$(tarball)"
	for package in RPMS/*/vahana-{,devel-,tools-}[0-9]*.rpm; do
		rpm2cpio "$package" | cpio -id
	done
	use_root "$PWD/usr" "$(dirname "$PWD"/usr/lib*/libvahana.so)"
}

test_arm64() {
	local emulate=$top/tests/packages/emulate.sh

	unpack
	fetch_root arm64 aarch64-linux-gnu
	install_here --host aarch64-linux-gnu --enable-assertions
	readelf -h prefix/lib/libvahana.so prefix/bin/* | grep -c AArch64 | grep -x 8
	"$emulate" true || skip "it builds, but the suites need Linux 6.7 and user namespaces"
	expect_suites_pass "$emulate"
}

# Debian 12's libpcap has a time_t of 32 bits, so the tools that use it are left out.
test_32_bits_with_a_wide_time_t() {
	unpack
	fetch_root i386 i386-linux-gnu
	rm root/usr/lib/*/{,pkgconfig/}libpcap*
	CPPFLAGS+=' -D_TIME_BITS=64 -D_FILE_OFFSET_BITS=64'
	install_here --host i686-linux-gnu --enable-assertions
	nm -D prefix/lib/libvahana.so | grep __clock_gettime64
	prefix/bin/rcat --version || skip "it builds, but this machine cannot run programs for i386"
	expect_suites_pass
}

test_musl() {
	unpack
	make_musl_root
	install_here CC=musl-gcc
	readelf -l prefix/bin/* | grep -c ld-musl | grep -x 7
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(run_tests "$@")
