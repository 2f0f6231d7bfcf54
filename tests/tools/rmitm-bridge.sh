#!/bin/bash
# rmitm between the two providers, each way round. It needs a device.

# shellcheck source=tests/tools/capture-lib.sh
. "$(dirname "$0")/capture-lib.sh"

# bridge CLIENT-PROVIDER SERVER-PROVIDER
bridge() {
	random_file up 2000000
	random_file down 1000000
	VAHANA_PROVIDER=$2 rcat_server <down >up.copy
	start_proxy --listen-provider "$1" --target-provider "$2"
	VAHANA_PROVIDER=$1 rcat_client <up >down.copy
	expect_copies
	stop_proxy
	expect_text client.err "$1 provider"
	expect_text server.err "$2 provider"
}

test_from_tcp_to_verbs() {
	bridge tcp verbs
}

test_from_verbs_to_tcp() {
	bridge verbs tcp
}

run_tests "$@"
