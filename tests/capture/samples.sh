#!/bin/bash
# The reader on captures that other programs made. The answers were not made with it.
# shellcheck source=tests/harness/tap.sh
. "$VAHANA_SRCDIR/tests/harness/tap.sh"

samples=$VAHANA_SRCDIR/tests/capture/samples

# sample NAME CONVERSATIONS
sample() {
	file=$samples/$1.pcap
	capture-dump "$file" list >listing
	(($(wc -l <listing) == $2)) || fail "not $2 conversations: $(<listing)"
}

# expect_listed STREAM KIND CLIENT_COUNTS SERVER_PORT SERVER_COUNTS
expect_listed() {
	expect_text listing "^$1 $2 [0-9.:]+ $3 [0-9.]+:$4 $5\$"
}

# expect_hash SIDE STREAM SHA256
expect_hash() {
	capture-dump "$file" "$1" "$2" | sha256sum >sum
	expect_text sum "^$3 "
}

test_rmitm_small() {
	sample rmitm-small 1
	expect_listed 1 mooshika '5 27' 5000 '5 26'
	expect_hash client 1 20b6e264a2457806f326ce9b7127c1d0e8fdf60eb159a8524593bbce397ef1b5
	expect_hash server 1 25c9ef194d4a74ce2814b290622e2d0bbaa07aae002e31267d59ab06afa9bc63
}

test_rmitm_big() {
	sample rmitm-big 1
	expect_listed 1 mooshika '1 100000' 5010 '1 1'
	expect_hash client 1 fcb7cf7e4fdbcaf78bdff0f38bcf23d83b2d797803df309d19cd5b58c5b70e85
	expect_hash server 1 6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d
}

test_rmitm_truncated() {
	sample rmitm-truncated 1
	# The file has the first message down as 65475 bytes. The hash is of what it stores.
	expect_listed 1 mooshika '2 90475 truncated' 5020 '2 2'
	expect_hash client 1 73e558616de35c6ffc7ec172f509e548bfb9d152f68dcc09b0d199e3d21fe952
	expect_hash server 1 96a296d224f285c67bee93c30f8a309157f0daa35dc5b87e410b78630a09cfc7
}

test_rmitm_two_conns() {
	sample rmitm-two-conns 2
	expect_listed 1 mooshika '3 25' 5030 '3 3'
	expect_hash client 1 60496667733329ccc0142e46531a356098b91e6274199140c9b5d430901fed37
	expect_hash server 1 709e80c88487a2411e1ee4dfb9f22a861492d20c4765150c0c794abd70f8147c
	expect_listed 2 mooshika '2 17' 5030 '2 2'
	expect_hash client 2 99b18470c44e1c58b482ba8485824155e88c0b73d69e7c824da00e50e0d598f8
	expect_hash server 2 96a296d224f285c67bee93c30f8a309157f0daa35dc5b87e410b78630a09cfc7
}

test_9p_ethernet() {
	sample 9p-ethernet 1
	expect_listed 1 tcp/9p '133 42499' 564 '133 46402'
	expect_hash client 1 841cab12e42767650e52229598925eb68f7169f9a5cd6c1c3b3153a3b0cd4849
	expect_hash server 1 f7735589554ecc88fa44005fbdbd0593195992050d02b818a79a403eb00d38bf
}

test_9p_any_sll2() {
	sample 9p-any-sll2 1
	expect_listed 1 tcp/9p '133 42499' 564 '133 46402'
	expect_hash client 1 841cab12e42767650e52229598925eb68f7169f9a5cd6c1c3b3153a3b0cd4849
	expect_hash server 1 eec6263a99a20a4e44c785d4ddffb0c1f26e730d773193094e4f3c4109e03469
}

test_9p_lossy() {
	sample 9p-lossy 1
	expect_listed 1 tcp/9p '133 42499' 564 '133 46402'
	expect_hash client 1 8b784e76b913b159c1ecaf68130d7b261f021824365353acba053d9976a99247
	expect_hash server 1 ed5dc7949b5c0912fed10c7ece7d8c34ce1241521d1253f0c27198f0a0037c48
}

test_roce_rcat() {
	sample roce-rcat 1
	expect_listed 1 roce '3 10006' 1235 '3 3002'
	expect_hash client 1 a478ae221cbc353452827a466132481cc6996b19b31049dcc6dfc25eec18a1f1
	expect_hash server 1 5113d2fb9965713f08fbe32ec7f3e369d8abddcef408732e0f37127e1a449beb
}

test_siw_rping() {
	sample siw-rping 1
	expect_listed 1 iwarp '6 96' 7174 '6 96'
	expect_hash client 1 12f4a95071bac307b067b1cea4ec1ca9302decd1451977f2df11ebd06b512958
	expect_hash server 1 2ea9ab9198d1638007400cd2c3bef1cc745b864b76011a0e1bc52180ac6452d4
}

# libpcap refuses such a record unless the reader helps it.
test_mooshika_record_over_256_kib() {
	local big=$samples/rmitm-big.pcap

	random_file message 500000
	{
		head -c 32 "$big"
		printf '\x5c\xa1\x07\x00%.0s' caplen len # 500060
		head -c 100 "$big" | tail -c 60
		cat message
	} >long.pcap
	capture-dump - client 1 <long.pcap >got
	cmp got message
}

test_pcapng_from_a_pipe() {
	command -v editcap >/dev/null || skip "no editcap"
	capture-dump "$samples/9p-lossy.pcap" server 1 >expected
	editcap -F pcapng "$samples/9p-lossy.pcap" - | capture-dump - server 1 | cmp - expected
}

test_a_cut_file_yields_a_prefix() {
	capture-dump "$samples/9p-lossy.pcap" client 1 >whole
	head -c 100000 "$samples/9p-lossy.pcap" >cut.pcap
	expect_status 61 capture-dump cut.pcap client 1 >part 2>dump.err
	expect_one_line dump.err 'inside a record'
	[[ -s part ]] || fail "nothing came before the cut"
	cmp -n "$(wc -c <part)" part whole
}

test_refusals_name_their_cause() {
	: >empty
	expect_status 22 capture-dump empty list 2>dump.err
	expect_one_line dump.err 'empty is empty'
	expect_status 22 capture-dump "$samples/README.md" list 2>dump.err
	expect_one_line dump.err 'is not a capture'
	expect_status 2 capture-dump absent list 2>dump.err
	expect_one_line dump.err 'cannot open absent'
	expect_status 21 capture-dump . list 2>dump.err
	expect_one_line dump.err 'Is a directory'
}

run_tests "$@"
