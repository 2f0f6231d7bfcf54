#!/bin/bash
# The manual and the completion against the things that they describe.

source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/harness/tap.sh
. "$source/tests/harness/tap.sh"

pages=$source/docs/man

# offers WORD... : the completions of the last one.
offers() {
	# shellcheck source=completion/vahana
	. "$source/completion/vahana"
	COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
	set +e
	_vahana "$1" "${*: -1}" "${*: -2:1}"
	echo "${COMPREPLY[*]}"
}

test_every_function_is_described_with_its_true_prototype() {
	sed -n 's/^\t\(msk_.*\);/\1/p' "$source/abi/vahana.map" | sort -u >exported
	sed -n 's/^\.Nm \(msk_[a-z_]*\).*/\1/p' "$pages"/*.3 | sort | diff - exported
	{
		echo '#include <vahana-calls.h>'
		sed -En '/^\.Ft /{s///;N;s/\n\.Fn ([a-z_]+) "/ \1(/;s/" "/, /g;s/"$/);/p}' "$pages"/*.3
	} >prototypes.c
	(($(wc -l <prototypes.c) == $(wc -l <exported) + 1))
	${CC:-cc} -I"$source/include" -Werror -fsyntax-only prototypes.c
}

test_every_reference_leads_somewhere() {
	local page

	for page in "$pages"/*.[137]; do
		sed -n "/^\.Sh NAME/,/^\.Nd/s/^\.Nm \([a-z_-]*\).*/\1 ${page##*.}/p" "$page"
	done | sort >names
	sed -En 's/.*Xr ((msk_|rcat|rdump|rlink|rmitm|rperf|rreplay|rstat|vahana)[a-z_-]* [0-9]).*/\1/p' "$pages"/*.[137] | sort -u >references
	[[ -s references ]]
	comm -13 names references | diff - /dev/null
}

test_every_long_option_is_in_its_page() {
	local tool option

	for tool in rcat rdump rlink rmitm rperf rreplay rstat; do
		command -v $tool || continue
		for option in $(offers $tool --); do
			[[ $tool$option == rlink--verbose ]] || expect_text "$pages/$tool.1" " ${option#-}( |\$)"
		done
	done
}

test_completion() {
	touch talk.pcap
	[[ $(offers rcat --prog) == --progress ]]
	[[ $(offers rcat --provider a) == 'auto any' ]]
	[[ $(offers rperf --to) == --tos ]]
	[[ $(PATH=$PATH:/usr/sbin:/sbin offers rcat --source 127.0.0) == 127.0.0.1 ]]
	[[ $(offers rreplay -f ta) == talk.pcap ]]
	[[ $(offers rperf -o '') == 'send write read echo call call-request call-reply' ]]
	[[ $(offers rlink ne) == 'netns netns-mode' ]]
	[[ $(offers rlink add x --type r) == rxe ]]
	[[ $(offers rlink link sh) == show ]]
	[[ $(offers rlink link add x '') == 'type netdev' ]]
	[[ $(offers rlink link add x type s) == siw ]]
	[[ $(offers rcat --tcp) == '--tcp-connect --tcp-listen' ]]
	mkdir admin
	touch admin/vahana.{12,34.1}
	[[ $(offers rstat --op) == --openmetrics ]]
	[[ $(offers rstat -D '') == admin ]]
	[[ $(offers rstat -D admin -p '') == '12 34' ]]
	[[ $(VAHANA_ADMIN='admin' offers rdump --pid 3) == 34 ]]
	[[ $(offers rdump -f ta) == talk.pcap ]]
}

run_tests "$@"
