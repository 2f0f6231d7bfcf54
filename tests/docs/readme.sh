#!/bin/bash
# The programs in the README compile, and do what it says.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/harness/tap.sh
. "$here/../harness/tap.sh"

has_port() {
	port=$(sed -n 's/^port //p' server.err)
	[[ $port ]]
}

test_the_client_gets_its_answer() {
	start server readme-server
	wait_until has_port
	readme-client "$address" "$port" >out
	expect_one_line out '^HELLO$'
	expect_exit 0 "$server"

	expect_status 1 readme-client "$address" "$port" 2>refused
	expect_one_line refused 'Connection refused'
}

run_tests "$@"
