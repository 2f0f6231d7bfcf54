# shellcheck shell=bash
# What any installation must be good for, whichever way it was made. The caller has set the paths.

consumer=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)/consumer.c
strict=(-Wall -Wextra -Werror)
read -ra cc <<<"${CC:-cc}"
read -ra cxx <<<"${CXX:-c++}"

# public_functions CFLAG...
public_functions() {
	"${cc[@]}" -E -P "$@" - <<<'#include <vahana-calls.h>' | grep -Eo '\bmsk_[a-z_]+\(' | tr -d '(' | sort -u
}

# expect_consumer_runs 'FLAGS' COMPILER...
# shellcheck disable=SC2086 # a list of words
expect_consumer_runs() {
	public_functions $1 >functions
	sed 's/.*/FUNCTION(&)/' functions >functions.h
	"${@:2}" "${strict[@]}" -I. "$consumer" $1 -o consumer
	nm -u consumer | sed s/vahana_init/msk_init/ | grep -Eo 'msk_[a-z_]+' | sort | diff - functions
	./consumer >out
	expect_one_line out '^API 5, port [1-9][0-9]*$'
}

# configure_with_cmake LANGUAGE CMAKE-OPTION...: the project in cmake/, afresh, in project/.
configure_with_cmake() {
	rm -rf project
	cmake -S "${consumer%/*}/cmake" -B project -DLANGUAGE="$1" "${@:2}" >cmake.err 2>&1
}

# expect_cmake_consumer_runs LANGUAGE ROOT CMAKE-OPTION...: with the headers and the library that are
# under ROOT, though nothing but the package says where they are.
expect_cmake_consumer_runs() (
	unset CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH MAKEFLAGS
	configure_with_cmake "$1" "${@:3}"
	cmake --build project --verbose >build.err 2>&1
	grep -e ' -c ' build.err | grep -F "$2/"
	grep -e ' -o consumer ' build.err | grep -F "$2/"
	project/consumer >out
	expect_one_line out '^API 5, port [1-9][0-9]*$'
)

expect_installation_works() {
	local package

	for package in vahana libmooshika; do
		expect_consumer_runs "$(pkg-config --cflags --libs $package)" "${cc[@]}" -std=c99
		expect_consumer_runs "$(pkg-config --cflags --libs $package)" "${cxx[@]}" -x c++
	done
	pkg-config --exact-version 1.1 libmooshika
	random_file file 3000000
	serve "$1/rcat" -S 127.0.0.1 -p 0 </dev/null >copy
	"$1/rcat" -c 127.0.0.1 -p "${port:?}" <file
	expect_exit 0 "${server:?}"
	cmp file copy
}
