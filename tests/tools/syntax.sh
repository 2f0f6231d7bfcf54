#!/bin/bash
# The parser that all tools share: places, sizes and times. Nothing here touches the network.

# shellcheck source=tests/harness/tap.sh
. "$(dirname "$0")/../harness/tap.sh"

# each_gives KIND: each line of stdin has a value and, after a bar, its result or "!" and its error.
each_gives() {
	local text expected words

	set -f
	while IFS='|' read -r text expected; do
		words=("$text")
		[[ $1 != place ]] || read -ra words <<<"$text"
		if [[ $expected == '!'* ]]; then
			expect_status 22 parse "$1" "${words[@]}" 2>parse.err
			expect_one_line parse.err "${expected:1}"
		else
			[[ $(parse "$1" "${words[@]}" 2>&1) == "$expected" ]] ||
				fail "'$text' does not give '$expected'"
		fi
	done
}

test_places_to_connect_to() {
	each_gives place <<-'END'
		-c host:7100|host 7100
		-c host 7100|host 7100
		-chost 7100|host 7100
		host 7100|host 7100
		host:7100|host 7100
		-c host -p 7100|host 7100
		-p 7100 -c host|host 7100
		-p 1 -p 7100 -c other -c host|host 7100
		-c host:7100 -p 7100|host 7100
		-c [::1]:7100|::1 7100
		-c [::1] 7100|::1 7100
		-c ::1 7100|::1 7100
		-c ::1:2 7100|::1:2 7100
		-c ::1:2 -p 7100|::1:2 7100
		-c ::1:17100|::1 17100
		-c [fe80::1%eth0]:7100|fe80::1%eth0 7100
		-c fe80::1%eth0:7100|fe80::1%eth0 7100
		-c fe80::1%eth0 7100|fe80::1%eth0 7100
		-c ::ffff:192.0.2.1 7100|::ffff:192.0.2.1 7100
		-c 0 7100|0 7100
		-c 2130706433 -p 7100|2130706433 7100
		-c other 1 -c host 7100|host 7100
		-c other 1 -c host:7100|host 7100
		-c-host 7100|-host 7100
		-c *:7100|* 7100
	END
}

test_places_to_listen_on() {
	each_gives place <<-'END'
		-s 7100|all 7100
		-s 0|all 0
		-s :7100|all 7100
		-s *:7100|:: 7100
		-s :::7100|:: 7100
		-s -p 7100|all 7100
		-s host:7100|host 7100
		-s host 7100|host 7100
		-s host -p 7100|host 7100
		-S host 7100|host 7100
		-S [::1]:7100|::1 7100
		-S 0 -p 7100|0 7100
	END
}

test_service_names() {
	getent services ssh/tcp || skip "this host has no list of services"
	each_gives place <<-'END'
		-c host:ssh|host ssh
		-c host ssh -p 22|host 22
		-s ssh|all ssh
		-s ssh -p 7100|ssh 7100
		-S ssh 7100|ssh 7100
		-c host:ssh -p 23|!given twice, as ssh and as 23
	END
}

test_mistakes_in_places() {
	each_gives place <<-'END'
		-c ::1:7100|!'::1:7100' is an IPv6 address with no port; .* write \[::1\]:7100$
		-c 2001:db8::1|!needs an address and a port
		-c host:1 -p 2|!given twice, as 1 and as 2
		-c host:1 2|!given twice, as 1 and as 2
		-s 1 -p 2|!given twice, as 1 and as 2
		-c :7100|!host to connect to is missing
		7100|!host to connect to is missing
		-S 7100|!-S needs an address
		-S -p 7100|!-S needs an address
		-S :7100|!-S needs an address
		-S 7100 -s -p 1|!-S needs an address
		-c 2001:db8::1:a|!needs an address and a port
		-s host|!port for 'host' is missing
		-c host:|!port must be a number
		-c host:0|!port must be a number from 1
		-c host:65536|!port must be a number
		-c host:no-such-service|!neither a number nor a known service
		-c [::1:7100|!must have the form
		-c [::1]7100|!must have the form
		-c a:b:7100|!is not HOST:PORT
		host 1 2|!unexpected argument '2'
	END
	each_gives place <<<"$(printf 'h%01024d' 0):1|!host name is too long"
}

test_sizes() {
	each_gives size <<-'END'
		4096|4096
		4096B|4096
		64k|65536
		64KB|65536
		64 KB|65536
		 64Ki |65536
		1MiB|1048576
		1mb|1048576
		.5M|524288
		1.5G|1610612736
		2.000|2
		0.0009765625k|1
		8388607.5T|9223371487098961920
		1.1k|!whole number of bytes, but '1.1k' is between 1126 and 1127
		0|!must be from 1 to
		8388608T|!must be from 1 to
		1.00000000000000000000001|!must be a number of bytes
		16777217T|!must be from 1 to
		99999999999999999999|!must be from 1 to
		|!must be a number of bytes
		-1|!must be a number of bytes
		k|!must be a number of bytes
		1,5G|!must be a number of bytes
		1Mbit|!must be a number of bytes
		1 k b|!must be a number of bytes
	END
}

# spelled KIND RESULT UNIT...: one of each UNIT gives RESULT.
spelled() {
	local unit

	for unit in "${@:3}"; do
		echo "1$unit|$2"
	done | each_gives "$1"
}

test_each_unit_of_the_manual() {
	spelled size 1024 k K KB Ki KiB
	spelled size 1048576 m M MB Mi MiB
	spelled size 1073741824 g G GB Gi GiB
	spelled size 1099511627776 t T TB Ti TiB
	spelled time 1e-06 us usec
	spelled time 0.001 ms msec
	spelled time 1 s S second seconds
	spelled time 60 m min minute minutes
	spelled time 3600 h hr hour hours
}

test_times() {
	each_gives time <<-'END'
		10|0.01
		1e3|1
		10s|10
		10 sec|10
		1.5s|1.5
		250ms|0.25
		100us|0.0001
		100µs|0.0001
		1000ns|1e-06
		2m|120
		2min|120
		1h|3600
		3600000|3600
		3600001|!must be from
		0.9999999999999us|1e-06
		61min|!must be from 1e-06s to 3600s
		-1s|!must be from
		nan|!must be from
		|!must be a time
		s|!must be a time
		10x|!must be a time
		1m30s|!must be a time
	END
}

run_tests "$@"
