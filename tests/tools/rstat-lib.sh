# shellcheck shell=bash
# What rstat's suites share.

command -v jq >/dev/null || { echo "1..0 # SKIP jq is not installed" && exit; }

here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/tools/rcat-lib.sh
. "$here/rcat-lib.sh"

# shellcheck disable=SC2034 # for the suites
readonly ENOENT=2 ESRCH=3 EACCES=13 EAGAIN=11 EMSGSIZE=90
# shellcheck disable=SC2034 # start sets them
mock='' top='' other=''

export VAHANA_ADMIN=admin

# A busy machine must not make a healthy process seem late.
ask() {
	rstat --timeout "$patience" "$@"
}

# holds FILTER [OPTION...]: it is true of the JSON.
holds() {
	ask --json "${@:2}" >json.err && jq -e "$1" json.err >/dev/null
}

# metric FILE REGEX: print the value of the one series that matches.
metric() {
	grep -E "^vahana_$2" "$1" | awk '{ value = $NF } END { print value; exit NR != 1 }'
}

# promtool overlooks a series that comes twice, for which node_exporter drops the whole file.
check_metrics() {
	sed '/^#/d; s/ [^ ]*$//' "$1" | sort | uniq -d | diff - /dev/null
	sed '/^#/d; s/{.*//' "$1" | uniq | sort | uniq -d | diff - /dev/null
	[[ $(tail -n 1 "$1") == '# EOF' ]]
	command -v promtool || skip "PROMTOOL IS NOT INSTALLED"
	promtool check metrics <"$1" 2>&1 | diff - /dev/null
}
