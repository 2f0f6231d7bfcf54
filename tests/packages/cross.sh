# shellcheck shell=bash
# Building for other processors and for another C library. Each function works in the current
# directory, and leaves what the build needs in root/.

# fetch_root ARCHITECTURE TRIPLET: Debian's libraries for it. They are unpacked here, since adding
# an architecture would change the system.
fetch_root() {
	local apt=(apt-get -qq -y -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache"
		-o Dir::State::Status=/dev/null -o APT::Architecture="$1" -o APT::Architectures="$1"
		-o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1) package
	local wanted=(lib{ibverbs,rdmacm,mnl,cmocka,uv1,pcap0.8,archive}-dev)
	local libraries=$PWD/root/usr/lib/$2

	mkdir -p lists/partial cache/archives/partial
	"${apt[@]}" update || echo "not every source has $1"
	"${apt[@]}" install --download-only --no-install-recommends "${wanted[@]}"
	for package in cache/archives/{lib,zlib}*.deb; do
		# The compiler brings its own copy of the C library's headers.
		[[ $package == */libc6-dev_* ]] || dpkg -x "$package" root
	done
	find root -lname '/*' -printf '%l %p\n' | while read -r target link; do
		ln -sf "$PWD/root$target" "$link"
	done
	libraries+=:$PWD/root/lib/$2
	export PKG_CONFIG_SYSROOT_DIR=$PWD/root PKG_CONFIG_LIBDIR=${libraries%:*}/pkgconfig
	export CPPFLAGS=-I$PWD/root/usr/include
	export LDFLAGS="-L${libraries%:*} -Wl,--disable-new-dtags,-rpath,$PWD/.libs:$libraries"
	# The system has no loader for these programs.
	LDFLAGS+=" -Wl,--dynamic-linker,$(echo "$PWD"/root/lib/ld-linux*)"
}

# stand_in NAME: a library for musl that has the names of the system's libNAME, and nothing behind
# them. A call to one ends the program.
stand_in() {
	nm -D --defined-only "$(cc -print-file-name="lib$1.so")" |
		sed -En 's/.* T ([a-z_0-9]+).*/void \1(void) { __builtin_trap(); }/p' | sort -u |
		musl-gcc -shared -fPIC -o "root/lib/lib$1.so" -x c -
}

# Debian builds no other library for musl. The tcp provider calls none, so their headers will do.
make_musl_root() {
	local name

	mkdir -p root/include root/lib
	ln -s /usr/include/{linux,asm-generic,infiniband,rdma,libmnl,pcap,archive.h,archive_entry.h} \
		"/usr/include/$(cc -print-multiarch)/asm" root/include
	for name in ibverbs rdmacm mnl pcap archive; do
		stand_in $name
	done
	export PKG_CONFIG_LIBDIR=/nonexistent CPPFLAGS="-isystem $PWD/root/include"
	export LDFLAGS="-L$PWD/root/lib -Wl,-rpath,$PWD/.libs:$PWD/root/lib"
}
