# shellcheck shell=bash
# Run a command, or a shell, in a QEMU guest that has Soft-RoCE
#
# usage: ./run vm [OPTION...] [COMMAND [ARGUMENT...]]
#   --gdb              debug COMMAND
#   --flavour NAME     put this build on PATH: plain (the default), asan, tsan or release
#   --no-build         take the build as it is
#   --one-cpu          give the guest one CPU, not two; a busy host then slows it far less
#   --snapshot         start programs faster, from a copy of the build that later changes miss
#   --share DIRECTORY  let the guest see this too, at the same path
#   --timeout SECONDS  end a command after this long, with status 124 (600; 0 for never)
#
# A COMMAND without arguments may be a line of shell. It runs as root, in the checkout, with
# nothing on stdin; its output and exit status come back. 125 means that the guest failed.
# Variables named VAHANA_* and CMOCKA_* are passed in, except for the provider and the address.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"

flavour=plain limit=600 debug=false rebuild=true snapshot=false extra=()
while [[ ${1:-} == -* ]]; do
	case $1 in
	--gdb) debug=true ;;
	--no-build) rebuild=false ;;
	--one-cpu) extra+=(--one-cpu) ;;
	--snapshot) snapshot=true ;;
	--flavour) flavour=${2:?--flavour needs a name} && shift ;;
	--share) extra+=(--share "$(realpath -e "${2:?--share needs a directory}")") && shift ;;
	--timeout) limit=${2:?--timeout needs a number of seconds} && shift ;;
	--) shift && break ;;
	*) die "vm: no option '$1'; try ./run vm --help" ;;
	esac
	shift
done
[[ $limit =~ ^[0-9]+$ ]] || die "vm: --timeout takes a number of seconds, not '$limit'"

options=(--terminal)
if $debug; then
	(($#)) || die "vm: --gdb needs a program"
	need debug
	set -- gdb -q --args "$@"
elif (($# == 0)); then
	set -- bash --norc
else
	options=(--timeout "$limit")
	(($# > 1)) || set -- bash -c "$1"
fi

need guest || exit 125
if $rebuild; then
	need build
	build "$flavour" check-programs
fi
if $snapshot; then
	for directory in .libs bin tests/bin; do
		extra+=(--copy "$builds/$flavour/$directory")
	done
fi
mkdir -p "$builds"
exec "$top/tests/guest/boot.sh" "${options[@]}" --share "$builds" "${extra[@]}" \
	--path "$(build_path "$flavour")" -- "$@"
