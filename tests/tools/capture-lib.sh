# shellcheck shell=bash
# What the suites of rmitm, rdump and rreplay share.

samples=$(cd "$(dirname "$0")/../capture/samples" && pwd)

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

# shellcheck disable=SC2034 # for the suites
readonly ENOENT=2 EFBIG=27 ENODATA=61 EBADMSG=74
proxy='' target_port=''

# start_proxy OPTION...: put rmitm before the server on $port, which becomes rmitm's own.
start_proxy() {
	target_port=$port
	listen proxy rmitm -S "$address" 0 -c "$address" "$target_port" "$@"
}

stop_proxy() {
	kill "$proxy"
	expect_exit 0 "$proxy"
}

# record_rcat OPTION...: send the file up to a new rcat, and record it in pcap.out.
record_rcat() {
	rcat_server -b 64k </dev/null >up.copy
	start_proxy -b 65k "$@"
	rcat_client -b 64k <up >/dev/null
	expect_exits 0 0
	stop_proxy
	cmp up up.copy
}

# record_replay SAMPLE OPTION...: play both its sides against each other, through rmitm.
record_replay() {
	serve rreplay -S "$address" 0 -f "$samples/$1" "${@:2}"
	start_proxy -b 128k -r 8
	rreplay -c "$address" "$port" -f "$samples/$1" "${@:2}"
	expect_exit 0 "$server"
	stop_proxy
}

# record_script 'SERVER STEPS' 'CLIENT STEPS' OPTION...: what each hears goes to its .out file.
# shellcheck disable=SC2086 # lists of words
record_script() {
	serve scripted-peer 0 5e57 $1 >server.out
	start_proxy -b 256 "${@:3}"
	scripted-peer "$port" c11e $2 >client.out
	expect_exit 0 "$server"
	stop_proxy
}

# expect_heard FILE HELLO MESSAGE...: verbs pad the private data with zeros.
expect_heard() {
	sed -E '1s/(00)+$//' "$1" | diff - <(printf '%s\n' "${@:2}")
}

# expect_totals FILE 'MESSAGES BYTES MESSAGES BYTES': of its only conversation.
expect_totals() {
	rreplay --list -f "$1" | awk 'NR > 1 { print $5, $6, $7, $8 }' | diff - <(echo "$2")
}

decode() {
	command -v tshark >/dev/null || skip "TSHARK IS NOT INSTALLED, so the files were not checked"
	tshark -n -o tcp.check_checksum:TRUE -o ip.check_checksum:TRUE -o udp.check_checksum:TRUE \
		-o tcp.reassemble_out_of_order:TRUE -r "$@" 2>>tshark.err
}

# follow FILE: the client's bytes in hex, and on a second line the server's.
follow() {
	decode "$1" -q -z follow,tcp,raw,0 >followed
	grep -E '^[0-9a-f]+$' followed | tr -d '\n'
	echo
	grep -P '^\t[0-9a-f]+$' followed | tr -d '\t\n'
	echo
}

# expect_no_complaint FILE [OPTION...]
expect_no_complaint() {
	decode "$@" -Y '_ws.malformed || _ws.expert.severity >= warning || tcp.analysis.flags' >faults
	[[ ! -s faults ]] || fail "$(<faults)"
}

# expect_packets COUNT FILTER [OPTION...]
expect_packets() {
	decode pcap.out -Y "${@:2}" >packets
	(($(wc -l <packets) == $1)) || fail "$(wc -l <packets) packets match '$2', not $1"
}
