# shellcheck shell=bash
# Send a file between two rcat processes on 127.0.0.1, and compare checksums
#
# usage: ./run demo [FILE]
# Without FILE it sends 256 MiB of random data. It uses the tcp provider, which needs no device,
# unless $VAHANA_PROVIDER names another.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"

[[ $# == 0 || -f $1 ]] || die "demo: '$1' is not a file"
need build
build release
PATH=$(build_path release):$PATH
export VAHANA_PROVIDER=${VAHANA_PROVIDER:-tcp}

work=$(mktemp -d)
trap 'jobs -pr | xargs -r kill; rm -rf "$work"' EXIT
file=${1:-$work/random}
(($#)) || head -c 256M /dev/urandom >"$file"

# The server's first line names the port that it was given.
mkfifo "$work/log"
rcat -S 127.0.0.1 -p 0 --recv-only >"$work/copy" 2>"$work/log" &
server=$!
exec 3<"$work/log"
read -r -t 30 line <&3 || die "demo: the server did not start"
echo "$line"
[[ $line =~ listening\ on\ .*:([0-9]+) ]] || exit 1

rcat -c 127.0.0.1 -p "${BASH_REMATCH[1]}" --send-only --progress <"$file"
cat <&3
wait "$server"

sent=$(sha256sum <"$file") received=$(sha256sum <"$work/copy")
printf 'sent      %s\nreceived  %s\n' "${sent%% *}" "${received%% *}"
[[ $sent == "$received" ]] || die "demo: the checksums differ"
echo "The checksums match."
