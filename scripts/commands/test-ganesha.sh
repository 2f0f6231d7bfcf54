# shellcheck shell=bash
# Build NFS-Ganesha on Vahana, and have the guest's kernel mount it over RDMA
#
# usage: ./run test-ganesha [CASE...]
# A CASE is a name from the output; all run by default. The first run downloads Debian's source of
# Ganesha 4.3 and builds it, unpatched, under ${XDG_CACHE_HOME:-~/.cache}/vahana/ganesha. Later runs
# only install Vahana there again, unless mooshika.h has changed.
# Logs go to ganesha/ in the build directory.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"

version=4.3
tarball_sha256=d4efd020edf4dfe65abfd0f0f66eb4390613360f99dce4354467ab297e0e1c0f

cache=$(realpath -m "${XDG_CACHE_HOME:-$HOME/.cache}/vahana/ganesha")
tarball=$cache/nfs-ganesha_$version.orig.tar.gz
library=$cache/library
server=$cache/server
work=$cache/work
dir=$builds/ganesha

cmake_options=(
	-DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_INSTALL_PREFIX="$server"
	-DCMAKE_INSTALL_RPATH="$server/lib;$library/lib" -DLIB_INSTALL_DIR="$server/lib"
	-DMOOSHIKA_PREFIX="$library" -DCMAKE_C_STANDARD_LIBRARIES=-lacl
	-DUSE_{9P,9P_RDMA,SYSTEM_NTIRPC,FSAL_VFS}"=ON"
	-DUSE_FSAL_{PROXY_V3,PROXY_V4,LUSTRE,LIZARDFS,KVSFS,CEPH,GPFS,XFS,GLUSTER,NULL,RGW,MEM}"=OFF"
	-DUSE_{GSS,DBUS,NFSIDMAP,CAPS,NFS3,NLM,NFSACL3,RQUOTA,RADOS_RECOV}"=OFF"
	-D{_MSPAC_SUPPORT,RPCBIND,RADOS_URLS,CEPHFS_POSIX_ACL}"=OFF"
)

# A build of its own, since libtool fixes the prefix when it links. The old files go first: another
# checkout may have installed them.
install_library() {
	say "installing Vahana in $library"
	[[ -f $top/configure ]] || logged "$dir/autogen.out" "$top/autogen.sh"
	if [[ ! -f $dir/Makefile || $(make_variable ganesha prefix) != "$library" ]]; then
		(cd "$dir" && logged configure.out "$top/configure" --prefix="$library" \
			--libdir="$library/lib")
		logged "$dir/clean.out" make -C "$dir" clean
	fi
	rm -rf "$library"
	logged "$dir/make.out" make -C "$dir" -j"$cores" install tests/bin/{9p-client,round-trip}
}

# Sources and lists of our own need no root, and leave the system's as they are.
fetch_tarball() {
	local apt=(apt-get -q -o APT::Sandbox::User="$(id -un)" -o Dir::Cache="$work"
		-o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts="$work/parts"
		-o Dir::State::Lists="$work/lists")

	command -v apt-get >/dev/null || die "there is no apt-get; please provide $tarball"
	say "fetching Debian's source of NFS-Ganesha $version"
	mkdir -p "$work/parts" "$work/lists/partial"
	debian_sources >"$work/sources.list" ||
		die "no source of apt has a component 'main'; please provide $tarball"
	logged "$dir/apt.out" "${apt[@]}" update
	(cd "$work" && logged "$dir/apt.out" "${apt[@]}" source --tar-only nfs-ganesha)
	[[ -f $work/${tarball##*/} ]] ||
		die "apt has another version than Debian 12's; please provide $tarball"
	mv "$work/${tarball##*/}" "$tarball"
}

# shellcheck disable=SC2016 # apt expands these
debian_sources() {
	local list=(apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main'
		'Identifier: Packages' 'Component: main')

	# Only lists that have been fetched tell Debian's archives from those of others.
	"${list[@]}" 'Origin: Debian' | sort -u | grep . ||
		"${list[@]}" --no-release-info | sort -u | grep .
}

# All that the build of Ganesha depends on. The library itself is found when it starts.
recipe() {
	printf '%s\n' "$tarball_sha256" "${cmake_options[@]}"
	cat "$library/include/mooshika.h" "$library/lib/pkgconfig/libmooshika.pc" | sha256sum
	objdump -p "$library/lib/libmooshika.so" | grep SONAME
}

build_server() {
	rm -rf "$server" "$work"
	mkdir "$work"
	[[ -f $tarball ]] || fetch_tarball
	sha256sum --status -c <<<"$tarball_sha256  $tarball" ||
		die "$tarball is not the one that Debian ships; please remove it"
	say "building NFS-Ganesha $version in $cache, which takes minutes"
	tar -C "$work" --strip-components=1 -xf "$tarball"
	logged "$dir/ganesha-cmake.out" cmake -S "$work/src" -B "$work/build" "${cmake_options[@]}"
	logged "$dir/ganesha-make.out" make -C "$work/build" -j"$cores" install
	rm -rf "$work"
	# Last, so that an interrupted build does not count.
	recipe >"$server/recipe"
}

run_suite() {
	VAHANA_GANESHA=$server "$top/run" vm --no-build --flavour ganesha --share "$cache" \
		--timeout 1800 "$top/tests/ganesha/mount.sh" "${@/#/test_}" | tee "$dir/suite.log"
}

# summarise STATUS. A case that never reported has failed, and so has a run that ended badly.
summarise() {
	local planned passed failed

	planned=$(sed -n 's/^1\.\.//p' "$dir/suite.log")
	passed=$(grep -c '^ok ' "$dir/suite.log" || true)
	failed=$((${planned:-1} - passed))
	((failed > 0 || $1 == 0)) || failed=1
	echo "$passed passed, $failed failed"
	((failed == 0))
}

need build guest ganesha
mkdir -p "$cache" "$dir"
# Held to the end, since the guest runs what is installed in the cache.
exec 9>"$cache/lock"
flock -n 9 || { say "waiting for another run that uses $cache" && flock 9; }

install_library
recipe | cmp -s - "$server/recipe" || build_server
status=0
run_suite "$@" || status=$?
summarise $status
