#!/bin/bash
# The object store, which is the example of <vahana-calls.h>.
# shellcheck source=tests/examples/lib.sh
. "$(dirname "$0")/lib.sh"

client=''
examples=$(cd "$(dirname "$0")/../../examples" && pwd)

store() {
	example-object-store "$1" "$address" "$port" "${@:2}"
}

test_it_is_under_200_lines() {
	(($(wc -l <"$examples/object-store.c") < 200))
}

test_objects_of_any_size_are_put_got_replaced_and_deleted() {
	local size

	for size in 0 1 4096 4097 1500000; do
		random_file object$size $size
	done
	serve example-object-store server "$address" 0
	store put object*
	store get object* | cmp - <(cat object*)
	echo changed >object1
	store put object1
	[[ $(store get object1) == changed ]]
	store delete object1
	expect_status 1 store get object0 object1 2>get.err
	expect_one_line get.err 'object1: No such file or directory$'
	kill "$server"
	expect_exit 0 "$server"
}

test_an_object_that_is_too_large_is_refused_and_the_others_are_kept() {
	truncate -s 257M huge
	echo kept >small
	serve example-object-store server "$address" 0
	expect_status 1 store put huge small 2>put.err
	expect_one_line put.err 'huge: File too large$'
	[[ $(store get small) == kept ]]
}

test_a_client_waits_for_a_server_that_restarts() {
	echo waited >object
	serve example-object-store server "$address" 0
	kill_server
	start client example-object-store put "$address" "$port" object
	serve example-object-store server "$address" "$port"
	expect_exit 0 "$client"
	[[ $(store get object) == waited ]]
}

run_tests "$@"
