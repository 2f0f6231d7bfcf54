# shellcheck shell=bash
# What the suites that play the conversations of scenes.py share.

# shellcheck source=tests/tools/capture-lib.sh
. "$(dirname "$0")/capture-lib.sh"

[[ -x /usr/bin/python3 ]] || { echo "1..0 # SKIP Python is not installed" && exit; }

# shellcheck disable=SC2034 # for the suites
readonly ENOTSUP=95

# duet SERVER-STATUS 'SERVER FILE AND OPTIONS' CLIENT-STATUS 'CLIENT FILE AND OPTIONS'
# A status of "-" is not checked, as for the side that is left by one that has found a difference.
# shellcheck disable=SC2086 # lists of words
duet() {
	serve env -C "$scenes" rreplay -S "$address" 0 -f $2 >server.out
	start client env -C "$scenes" rreplay -c "$address" "$port" -f $4 >client.out
	wait_until has_ended "$client"
	wait_until has_ended "$server"
	[[ $3 == - ]] || expect_status "$3" wait "$client"
	[[ $1 == - ]] || expect_status "$1" wait "$server"
}

run_with_scenes() {
	scenes=$(mktemp -d)
	trap 'rm -rf "$scenes"' EXIT
	/usr/bin/python3 -B "$(dirname "$0")/../capture/scenes.py" "$scenes" || exit
	# The subshell has an exit trap of its own. As part of a condition, it would lose set -e.
	(run_tests "$@")
}
