# shellcheck shell=bash
# The packages that each job needs, and their installation.

# A group, a Debian package, and a command that succeeds where it or its like is installed.
package_table() {
	cat <<-'END'
		build	gcc			command -v cc
		build	libc6-dev		test -e /usr/include/stdio.h
		build	make			command -v make
		build	autoconf		command -v autoreconf
		build	automake		command -v automake
		build	libtool			command -v libtoolize
		build	pkg-config		command -v pkg-config
		build	libibverbs-dev		pkg-config libibverbs
		build	librdmacm-dev		pkg-config librdmacm
		build	libpcap-dev		pkg-config libpcap
		build	libarchive-dev		pkg-config libarchive
		build	libmnl-dev		pkg-config libmnl
		build	libcmocka-dev		pkg-config cmocka
		build	libuv1-dev		pkg-config libuv
		build	systemtap-sdt-dev	echo '#include <sys/sdt.h>' | cc -E -
		test	gdb			command -v gdb
		test	g++			command -v c++
		test	cmake			command -v cmake
		test	jq			command -v jq
		test	python3			test -x /usr/bin/python3
		test	diod			command -v diod
		test	tshark			command -v tshark
		test	iproute2		command -v ip
		test	nftables		command -v nft
		test	clang			command -v clang
		test	libclang-rt-dev		ls "$(clang --print-runtime-dir)"/libclang_rt.fuzzer*
		test	abigail-tools		command -v abidiff
		test	bsdutils		command -v script
		test	netcat-openbsd		command -v nc
		test	openssh-client		command -v ssh
		test	openssh-server		command -v sshd
		test	rsync			command -v rsync
		guest	qemu-system-x86		command -v qemu-system-x86_64
		guest	busybox-static		command -v busybox && ! ldd "$(command -v busybox)"
		guest	cpio			command -v cpio
		guest	kmod			command -v depmod
		guest	xz-utils		command -v xz
		guest	iproute2		command -v rdma
		guest	ibverbs-providers	test -e /etc/libibverbs.d/rxe.driver
		guest	rdmacm-utils		command -v rping
		guest	ibverbs-utils		command -v ibv_devinfo
		packages	git		command -v git
		packages	build-essential	dpkg -s build-essential
		packages	debhelper	command -v dh
		packages	fakeroot	command -v fakeroot
		packages	lintian		command -v lintian
		packages	rpm		command -v rpmbuild
		packages	cpio		command -v cpio
		packages	gcc-aarch64-linux-gnu	command -v aarch64-linux-gnu-gcc
		packages	libc6-dev-arm64-cross	test -e /usr/aarch64-linux-gnu/include/stdio.h
		packages	qemu-user	command -v qemu-aarch64
		packages	gcc-i686-linux-gnu	command -v i686-linux-gnu-gcc
		packages	libc6-dev-i386-cross	test -e /usr/i686-linux-gnu/include/stdio.h
		packages	musl-tools	command -v musl-gcc
		debug	gdb			command -v gdb
		bench	python3			test -x /usr/bin/python3
		bench	ucx-utils		command -v ucx_perftest
		bench	libfabric-bin		command -v fi_pingpong
		bench	perftest		command -v ib_send_lat
		bench	netcat-openbsd		command -v nc
		bench	iproute2		command -v ip
		bench	gnuplot-nox		command -v gnuplot
		bench	valgrind		command -v valgrind
		bench	strace			command -v strace
		ganesha	bison			command -v bison
		ganesha	flex			command -v flex
		ganesha	cmake			command -v cmake
		ganesha	g++			command -v c++
		ganesha	libntirpc-dev		pkg-config libntirpc
		ganesha	liburcu-dev		pkg-config liburcu-bp
		ganesha	libacl1-dev		test -e /usr/include/sys/acl.h
		ganesha	uuid-dev		pkg-config uuid
		ganesha	jq			command -v jq
		ganesha	tshark			command -v tshark
		lint	bear			command -v bear
		lint	clang-format		command -v clang-format
		lint	clang-tidy		command -v clang-tidy
		lint	flake8			test -x /usr/bin/flake8
		lint	mypy			test -x /usr/bin/mypy
		lint	git			command -v git
		lint	mandoc			command -v mandoc
		lint	python3			test -x /usr/bin/python3
		lint	shellcheck		command -v shellcheck
	END
}

missing_packages() {
	local group package probe

	package_table | while read -r group package probe; do
		[[ " $* " == *" $group "* ]] || continue
		PATH=$PATH:/usr/sbin:/sbin bash -c "$probe" >/dev/null 2>&1 || echo "$package"
	done | sort -u
}

# The tests start an sshd of their own. Installing the package must not open this host's port 22.
keep_sshd_off() {
	local flag=/etc/ssh/sshd_not_to_be_run root=()

	((EUID == 0)) || root=(sudo)
	say "creating $flag, so that the ssh service does not start"
	"${root[@]}" install -D -m 644 /dev/null "$flag"
}

# need GROUP...: install what these groups lack. Where that cannot be done, name it and fail.
need() (
	local missing apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -y)

	# apt does not wait for another that is running.
	exec 9<"${top:?}/run" && flock 9
	mapfile -t missing < <(missing_packages "$@")
	((${#missing[@]})) || return 0
	((EUID == 0)) || apt=(sudo "${apt[@]}")
	if ! command -v apt-get >/dev/null || ! command -v "${apt[0]}" >/dev/null; then
		say "please install these packages (Debian's names): ${missing[*]}"
		return 1
	fi
	say "installing ${missing[*]}"
	[[ " ${missing[*]} " != *" openssh-server "* ]] || keep_sshd_off || return
	"${apt[@]}" update >&2 && "${apt[@]}" install --no-install-recommends "${missing[@]}" >&2
)

# fetch_promtool DIRECTORY. The system's lists may be absent or stale; lists of our own need no root.
fetch_promtool() (
	local work apt=(apt-get -qq -o APT::Sandbox::User="$(id -un)")

	mkdir -p "$1" && work=$(mktemp -d "$1/work.XXXXXX") && cd "$work" || return
	# shellcheck disable=SC2064 # the variable is gone by then
	trap "rm -rf ${work@Q}" EXIT
	if ! "${apt[@]}" download prometheus; then
		mkdir -p lists/partial
		apt+=(-o Dir::State::Lists="$work/lists" -o Dir::Cache="$work")
		"${apt[@]}" update && "${apt[@]}" download prometheus || return
	fi
	dpkg -x prometheus_*.deb . && mv usr/bin/promtool "$1"
)

# Put promtool on PATH. Debian has it only with the Prometheus server, which installing would start,
# so it is unpacked into the cache. Outside CI, the cases that need it may skip.
need_promtool() {
	local cache=${XDG_CACHE_HOME:-$HOME/.cache}/vahana/promtool

	PATH=$PATH:$cache
	! command -v promtool >/dev/null || return 0
	say "fetching promtool into $cache"
	fetch_promtool "$cache" >&2 && return
	say "cannot get promtool from Debian's package prometheus"
	[[ ! ${CI:-} ]]
}
