#!/bin/bash
# A capture gives the same events in any wrapping, file format or compression, and as a rotated set.
# shellcheck source=tests/harness/tap.sh
. "$VAHANA_SRCDIR/tests/harness/tap.sh"

here=$VAHANA_SRCDIR/tests/capture
samples=$here/samples

write_forms() {
	[[ -x /usr/bin/python3 ]] || skip "PYTHON IS NOT INSTALLED"
	mkdir forms
	/usr/bin/python3 -B "$here/forms.py" "$samples/$1.pcap" forms
}

# expect_same_events SAMPLE FILE...
expect_same_events() {
	local file

	capture-dump "$samples/$1.pcap" events >clean
	[[ -s clean ]] || fail "$1 has no events"
	for file in "${@:2}"; do
		capture-dump "$file" events >wrapped || fail "$file cannot be read"
		cmp -s wrapped clean || fail "$file gives other events"
	done
}

test_roce_in_every_form() {
	write_forms roce-rping
	expect_same_events roce-rping forms/*
	rreplay --list -f forms/erf-infiniband >list
	expect_text list '^1 +infiniband +198\.51\.100\.1:[0-9]+ +198\.51\.100\.2:7174 '
}

test_iwarp_in_every_form() {
	write_forms siw-rping
	[[ -s forms/markers ]] || fail "there is no form with markers"
	expect_same_events siw-rping forms/*
}

test_markers_are_found_in_a_capture_that_begins_late() {
	local cut

	command -v editcap >/dev/null || skip "EDITCAP IS NOT INSTALLED"
	write_forms siw-rping
	for cut in 7 12 25; do
		editcap "$samples/siw-rping.pcap" plain "1-$cut"
		editcap forms/markers marked "1-$cut"
		capture-dump plain events >expected
		capture-dump marked events | cmp - expected
	done
}

# The forms are written by us too, so another reader must vouch for them.
test_tshark_reads_the_forms_alike() {
	local form

	command -v tshark >/dev/null || skip "TSHARK IS NOT INSTALLED"
	[[ ${VAHANA_FLAVOUR:-plain} == plain ]] || skip "this runs none of our code"
	write_forms roce-rping
	# It cannot read the first two, cannot guess at the next two, and cannot merge the rest.
	rm forms/{pcap-joined,infiniband,mpls-ethernet,mpls-control-word,erf-*,pcapng-*}
	rm forms/{every-frame-twice,fragments-stale}
	mergecap -a -w all.pcapng forms/*
	tshark -r all.pcapng -d udp.port==8472,vxlan \
		-Y 'infiniband.bth.opcode == 12' -T fields -e frame.number >reads
	form=(forms/*)
	(($(wc -l <reads) == 3 * ${#form[@]})) || fail "$(wc -l <reads) reads in ${#form[@]} forms"
}

test_compressed_and_archived() {
	cp "$samples/9p-lossy.pcap" plain
	gzip <plain >first
	{ head -c 70000 plain | gzip && tail -c +70001 plain | gzip; } >joined
	mkdir folder
	cp plain folder
	echo 'not a capture' >folder/notes
	tar -czf archive folder
	expect_same_events 9p-lossy first joined archive
	rreplay --list -f - <first >list
	expect_text list ' 133 +42499 +133 +46402$'
	command -v xz >/dev/null || skip "XZ IS NOT INSTALLED"
	xz <plain >second
	expect_same_events 9p-lossy second
}

test_a_compressed_file_that_is_cut_off_says_so() {
	{ cat "$samples/9p-lossy.pcap" && tail -c +25 "$samples/9p-lossy.pcap"; } | gzip >whole
	head -c -100 whole >short
	expect_status 61 rreplay --list -f short >list 2>list.err
	expect_text list.err 'cut off: it cannot be read to its end'
	expect_text list ' 133 +42499 +133 +46402$'
}

test_several_files_are_one_capture_in_any_order() {
	command -v editcap >/dev/null || skip "EDITCAP IS NOT INSTALLED"
	editcap -F pcap -c 100 "$samples/9p-ethernet.pcap" part
	set -- part*
	gzip "$2"
	: >unflushed
	rreplay --list -f "$4" -f "$1" -f unflushed -f "$3" -f "$2.gz" >list 2>list.err
	expect_text list ' 133 +42499 +133 +46402$'
	expect_text list.err 'in the order of their timestamps'
	rreplay --list -f part* | cmp - list
	rreplay --list -f "$1" "$3" "$4" >list
	expect_text list 'a hole'
}

# One direction of this sample has a clock that counts from boot, and begins the second file.
test_a_second_clock_does_not_reorder_a_set() {
	command -v editcap >/dev/null || skip "EDITCAP IS NOT INSTALLED"
	editcap -F pcap -c 20 "$samples/roce-rping.pcap" part
	rreplay --list --json -f "$samples/roce-rping.pcap" >expected
	rreplay --list --json -f part* | cmp - expected
}

test_every_packet_is_accounted_for() {
	command -v jq >/dev/null || skip "JQ IS NOT INSTALLED"
	write_forms roce-rping
	rreplay --list --json -f forms/pcapng-interfaces >list
	jq -e '.packets == 55 and .used == 53 and .skipped == {link_type: 2}' list
	jq -e '.streams[0].server | .reads == 3 and .read_bytes == 7500 and .writes == 3' list
	rreplay --list --json -f "$samples/9p-lossy.pcap" | jq -e '.skipped == {repeated: 35}'
	head -c "$(($(wc -c <forms/fragments-ipv4) / 2))" forms/fragments-ipv4 >half
	expect_status 61 rreplay --list --json -f half >list
	jq -e '.skipped.fragment > 0 and (.cut | test("inside a record"))' list
	rreplay --list -f forms/pcapng-interfaces >list 2>list.err
	expect_text list ' 6 +96 +6 +96$'
	expect_text list.err 'stream 1: the server has 3 writes of 7500 bytes, 3 reads of 7500 bytes$'
	expect_text list.err 'skipped 2 of 55 packets'
	expect_text list.err ' 2 of an unknown link type'
}

run_tests "$@"
