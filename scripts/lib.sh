# shellcheck shell=bash
# What the commands of ./run share: messages, packages and builds.
set -euo pipefail

top=${VAHANA_TOP:?start this through ./run}
builds=$(cd "$top" && realpath -m "${VAHANA_BUILD:-build}")
cores=$(nproc)

say() {
	echo "run: $*" >&2
}

die() {
	say "$@"
	exit 1
}

# shellcheck source=scripts/packages.sh
. "$top/scripts/packages.sh"

# logged LOG COMMAND...: keep COMMAND's output in LOG, and show it only if COMMAND fails.
logged() {
	local log=$1
	shift
	"$@" >"$log" 2>&1 </dev/null && return
	tail -n 60 "$log" >&2
	die "$1 failed; its output is in $log"
}

# configure_flavour FLAVOUR: make sure that $builds/FLAVOUR is configured with the options below.
configure_flavour() {
	local dir=$builds/$1 sanitize='-O1 -g -fno-omit-frame-pointer -fsanitize'
	# This lets the programs in bin/.libs run without libtool's wrappers.
	local options=("LDFLAGS=-Wl,-rpath,$dir/.libs")

	case $1 in
	plain | release) ;;
	asan) options+=("CFLAGS=$sanitize=address,undefined -fno-sanitize-recover=all") ;;
	tsan) options+=("CFLAGS=$sanitize=thread") ;;
	lint) options+=(--enable-werror) ;;
	*) die "no build flavour '$1': there are plain, asan, tsan, release and lint" ;;
	esac
	# The tests have the library check its own locking. What is measured must not, and the lint
	# build does not either, so that both forms get compiled.
	[[ $1 == release || $1 == lint ]] || options+=(--enable-assertions)

	[[ ! -f $top/config.status ]] ||
		die "the sources have been built in place, which would mislead make: run 'make distclean'"
	mkdir -p "$dir"
	[[ -f $top/configure ]] || logged "$dir/autogen.out" "$top/autogen.sh"
	[[ ! -f $dir/Makefile || $(cat "$dir/options" 2>&1) != "${options[*]}" ]] || return 0
	say "configuring $dir"
	(cd "$dir" && logged configure.out "$top/configure" "${options[@]}")
	logged "$dir/clean.out" make -C "$dir" clean
	echo "${options[*]}" >"$dir/options"
}

# build FLAVOUR [TARGET...]: bring $builds/FLAVOUR up to date. Several may ask at once.
build() {
	local dir=$builds/$1

	mkdir -p "$dir"
	(
		flock 9
		configure_flavour "$1"
		logged "$dir/make.out" make -C "$dir" -j"$cores" "${@:2}"
	) 9>"$dir/lock"
}

# make_variable FLAVOUR NAME: print the value of a variable of the Makefile.
make_variable() {
	make -s --no-print-directory -C "$builds/$1" --eval "print: ; @echo \$($2)" print
}

# build_path FLAVOUR: its part of PATH. The files in bin/ itself are libtool's wrapper scripts,
# which are slow in the guest and of no use to gdb or valgrind.
build_path() {
	echo "$builds/$1/bin/.libs:$builds/$1/bin:$builds/$1/tests/bin"
}
