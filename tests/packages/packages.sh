#!/bin/bash
# The committed tree, built and installed outside the checkout. ./run test-packages runs this.

top=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/harness/tap.sh
. "$top/tests/harness/tap.sh"
# shellcheck source=tests/interop/installed.sh
. "$top/tests/interop/installed.sh"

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
	[[ $(cd prefix/bin && echo *) == 'rcat rperf' ]]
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

# The libraries are unpacked here, since adding an architecture would change the system.
test_arm64() {
	local apt=(apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache"
		-o Dir::State::Status=/dev/null -o APT::Architecture=arm64 -o APT::Architectures=arm64
		-o APT::Sandbox::User="$(id -un)") package root=$PWD/root

	mkdir -p lists/partial cache
	"${apt[@]}" update || echo "not every source has arm64"
	"${apt[@]}" download lib{ibverbs,rdmacm}{1,-dev} libnl-{,route-}3-200 libmnl{0,-dev}
	for package in *.deb; do
		dpkg -x "$package" root
	done
	unpack
	PKG_CONFIG_LIBDIR=/nonexistent install_here --host aarch64-linux-gnu CPPFLAGS="-I$root/usr/include" \
		LDFLAGS="-L$root/usr/lib/aarch64-linux-gnu -Wl,-rpath-link,$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu"
	readelf -h prefix/lib/libvahana.so prefix/bin/{rcat,rperf,rlink} | grep -c AArch64 | grep -x 4
}

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
(run_tests "$@")
