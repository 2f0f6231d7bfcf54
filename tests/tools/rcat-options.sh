#!/bin/bash
# rcat's command line.

# shellcheck source=tests/tools/rcat-lib.sh
. "$(dirname "$0")/rcat-lib.sh"

# refused REGEX ARGUMENT...
refused() {
	expect_status $EINVAL rcat "${@:2}" >out 2>rcat.err
	expect_one_line rcat.err "^rcat: .*$1"
	[[ ! -s out ]]
}

test_help_and_version() {
	rcat -h >short
	rcat --help >long
	cmp short long
	expect_text long '^usage: rcat'
	rcat -@ >short
	rcat --version >long
	cmp short long
	expect_one_line long '^rcat \(Vahana\) [0-9]+\.[0-9]+'
}

test_unknown_options() {
	refused "'-y'" -s -y
	refused "'-y'" --server -yq
	refused "'--bogus'" -s --bogus
	refused "'-p' needs a value" -s -p
	refused "'--multi=1' takes no value" -s --multi=1
	refused "argument 'stray'" -s host 1 stray
}

test_options_that_conflict() {
	refused 'give HOST PORT'
	refused '-c cannot' -c "$address" -s
	refused '-m is for servers' -c "$address" -m
	refused '-w is for clients' -s -w 1
	refused '--send-only' -s --send-only --recv-only
	refused '--send-only' -s --send-only -m
	refused '-k is for servers' -k "$address"
	refused '-z is for clients' -lz
	refused '-4 cannot be used with -6' -l -46
	refused '--tcp-listen is for clients' -l --tcp-listen 0
	refused '--tcp-connect is for servers' "$address" --tcp-connect 1
	refused 'only one --tcp-listen' "$address" --tcp-listen 0 --tcp-listen 1
	refused '--exec cannot be used with forwarding' -l -e cat --tcp-connect 1
	refused '-z moves no data' -z "$address" -e cat
	refused '--exec cannot be used with --send-only' -l -e cat --recv-only
	refused '-x cannot be used with forwarding' -lx --tcp-connect 1
}

test_the_delay_of_nc_is_named() {
	local words

	for words in "-q0 $address 1" "-q10 $address 1" "-q -1 $address 1" "-q 1 $address 1" \
		"-Nq 0 $address:1" "$address 1 -q 5" '-l -q 1 7100' '-l 7100 -q 1' '-l -p 7100 -q 1'; do
		# shellcheck disable=SC2086 # a list of words
		refused '-q means quiet' $words
	done
	refused "unknown option '-1'" -1 "$address"
	# These get as far as the provider.
	for words in '-l -q 0' "$address -q 22" "-q4 $address 1" '-q 2130706433 1'; do
		# shellcheck disable=SC2086 # a list of words
		refused pigeon $words --provider pigeon
	done
}

test_bad_values() {
	local value

	for value in 0 '' -1 1x 1kk 1.1k 2G 17179869184G 99999999999999999999; do
		refused 'block size' -s -b "$value"
	done
	for value in 0 4097 1k; do
		refused 'number of receives' -s -r "$value"
	done
	for value in 0 65536 -1 '' no-such-service; do
		refused port -c "$address" -p "$value"
	done
	refused 'time to wait' -c "$address" -w soon
	refused 'address is empty' -c ''
	refused 'command is empty' -l -e ''
	refused 'port must be a number from 1' -l --tcp-connect 0
	refused "port for 'host' is missing" -l --tcp-connect host
}

test_a_bad_provider() {
	VAHANA_PROVIDER=pigeon refused 'VAHANA_PROVIDER.*"pigeon"' -S "$address" -p 0
}

test_control_characters_are_escaped() {
	refused 'a\\x1b\[2J\\x0ab' -s host 1 $'a\e[2J\nb'
}

test_mooshikas_long_options() {
	echo hello >up
	serve rcat --server -S "$address" --port 0 --block-size 1k --recv-num 2 --srq \
		--stats "$PWD/stats" >up.copy
	rcat --client "$address" --port "$port" <up
	expect_exit 0 "$server"
	cmp up up.copy
}

run_tests "$@"
