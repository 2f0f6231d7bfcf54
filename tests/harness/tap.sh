# shellcheck shell=bash
# TAP for suites written in shell. A suite sources this file, defines a function named test_* for
# each case, and ends with run_tests. Given names as arguments, it runs only those cases.
#
# A case runs in a subshell under set -e, in an empty directory of its own. What it prints is shown
# if it fails, and the background jobs that it leaves are killed.
set -uo pipefail
export LC_ALL=C

address=${VAHANA_TEST_ADDR:-127.0.0.1}
export address VAHANA_PROVIDER=${VAHANA_PROVIDER:-tcp}

# How long to wait for something that must happen. Only a failing case waits this long.
patience=${VAHANA_TEST_PATIENCE:-120}

# shellcheck disable=SC2034 # for the suites
server='' port=''

# Not to stderr, which the caller may have redirected for the command under test.
fail() {
	echo "$*" >>"$scratch/output"
	exit 1
}

skip() {
	echo "$*" >"$scratch/skipped"
	exit 0
}

# A figure for the log, even if the case passes.
note() {
	echo "# $*" >>"$scratch/notes"
}

# The ticker lets a case pause without starting sleep(1), which would keep the guest's CPU busy. It
# pauses by reading a FIFO that nobody writes to, and then wakes whoever reads the other FIFO.
#
# A case must not use "read -t" itself. If the time is up before bash 5.2 begins to wait, as happens
# on a busy machine, it sets its signal mask to rubbish, and may never hear of a job's end again.
start_ticker() {
	mkfifo "$scratch/.silence" "$scratch/.tick"
	while [[ -p $scratch/.tick ]]; do
		read -rt 0.02 <>"$scratch/.silence"
		: >"$scratch/.tick"
	done &>/dev/null 3>&- &
	ticker=$!
	disown
}

# wait_until COMMAND...
wait_until() {
	local deadline=$((SECONDS + patience))

	until "$@"; do
		((SECONDS < deadline)) || fail "gave up waiting for: $*"
		read -r <"$scratch/.tick" || true
	done
}

has_ended() {
	! kill -0 "$1" 2>/dev/null
}

# expect_status STATUS COMMAND...
expect_status() {
	local status=0

	"${@:2}" || status=$?
	((status == $1)) || fail "'${*:2}' gave status $status, not $1"
}

# expect_exit STATUS PID: the same for a background job.
expect_exit() {
	wait_until has_ended "$2"
	expect_status "$1" wait "$2"
}

# expect_text FILE REGEX
expect_text() {
	grep -Eq -e "$2" "$1" || fail "$1 does not match '$2'"
}

# expect_one_line FILE REGEX
expect_one_line() {
	expect_text "$@"
	(($(wc -l <"$1") == 1)) || fail "$1 is not a single line"
}

# random_file NAME SIZE
random_file() {
	head -c "$2" /dev/urandom >"$1"
}

# start NAME COMMAND...: run COMMAND in the background on the caller's stdin and stdout, with its
# stderr in NAME.err, and set the variable NAME to its process ID.
start() {
	: >"$1.err"
	"${@:2}" <&0 2>>"$1.err" &
	printf -v "$1" %d $!
}

# listen NAME COMMAND...: start it, and set $port from its line "listening on ADDRESS:PORT".
listen() {
	start "$@"
	wait_until listens_or_ended "$1"
	port=$(sed -En 's/.*: listening on .*:([0-9]+) .*/\1/p' "$1.err")
	[[ $port ]] || fail "the $1 did not start"
}

serve() {
	listen server "$@"
}

listens_or_ended() {
	[[ $(<"$1.err") == *': listening on '*' provider'*')'* ]] || has_ended "${!1}"
}

end_case() {
	local job

	for job in $(jobs -pr); do
		kill -KILL "$job" 2>/dev/null || true
	done
	wait 2>/dev/null
}

run_case() (
	set -eE
	trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" >&2' ERR
	trap end_case EXIT
	cd "$scratch/case"
	"$1"
)

# report_case NUMBER NAME STATUS. Files named *.err are taken for the stderr of programs.
report_case() {
	local file

	[[ ! -f $scratch/notes ]] || cat "$scratch/notes"
	if [[ -f $scratch/skipped ]]; then
		echo "ok $1 - $2 # SKIP $(<"$scratch/skipped")"
	elif (($3 == 0)); then
		echo "ok $1 - $2"
	else
		echo "not ok $1 - $2"
		for file in "$scratch/output" "$scratch"/case/*.err; do
			[[ ! -s $file ]] || tail -n 40 "$file" | cat -v | sed "s/^/# ${file##*/}: /"
		done
		return 1
	fi
}

run_tests() {
	local name number=0 result=0

	# shellcheck disable=SC2046 # function names are single words
	(($#)) || set -- $(compgen -A function test_)
	scratch=$(mktemp -d)
	start_ticker
	trap 'kill -KILL "$ticker"; rm -rf "$scratch"' EXIT
	echo "1..$#"
	for name; do
		mkdir "$scratch/case"
		# Not part of a condition, which would turn set -e off inside.
		run_case "$name" >>"$scratch/output" 2>&1
		report_case $((++number)) "${name#test_}" $? || result=1
		rm -rf "${scratch:?}"/*
	done
	return $result
}
