#!/bin/bash
# A program that was compiled with mooshika's own header is refused, and no other is.

source=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=tests/harness/tap.sh
. "$source/tests/harness/tap.sh"

libraries=$VAHANA_BUILDDIR/.libs
export LD_LIBRARY_PATH=$libraries
read -ra cc <<<"${CC:-cc}"

# Our header without the symbol's other name is that of version 0.1.0. To the linker it is also
# mooshika's, for a program that keeps to the functions of that library.
other_header() {
	mkdir other
	sed 's/ __asm__("vahana_init")//' "$source/include/mooshika.h" >other/mooshika.h
	expect_status 1 cmp -s other/mooshika.h "$source/include/mooshika.h"
}

# program INIT [STATEMENT]: one that exits with the result of the function INIT.
program() {
	cat >program.c <<-END
		#include <dlfcn.h>
		#include <mooshika.h>
		int main(void)
		{
			int (*volatile init)(msk_trans_t **, msk_trans_attr_t *) = $1;
			msk_trans_attr_t attr = { .node = "", .port = "" };
			msk_trans_t *t;
			int err = init(&t, &attr);

			${2:-};
			msk_destroy_trans(&t);
			return err;
		}
	END
}

# link OPTION...
link() {
	"${cc[@]}" -D_GNU_SOURCE program.c "$@" -L"$libraries" -lvahana -ldl -o program
}

test_a_program_with_the_other_header_is_told_so() {
	local options

	other_header
	program msk_init 'msk_post_n_send(t, 0, 0, 0, 0, 0)'
	echo 'void on_msk_recv(void) {}' >>program.c
	for options in '' '-fno-pie -no-pie' -Wl,--hash-style=sysv -rdynamic; do
		# shellcheck disable=SC2086 # a list of words
		link -Iother $options
		expect_status 8 ./program 2>err
		expect_one_line err "this program was not compiled with this library's <mooshika.h>"
	done
}

test_a_program_with_our_header_runs() {
	program msk_init
	link -I"$source/include"
	./program
}

test_a_program_that_was_linked_with_the_first_version_runs() {
	other_header
	program msk_init
	mkdir first
	echo 'VAHANA_1.0 { global: msk_*; };' >map
	"${cc[@]}" -shared -fPIC -Wl,--version-script=map,-soname,libvahana.so.0 -o first/libvahana.so \
		-x c - <<<'void msk_init(void) {} void msk_destroy_trans(void) {}'
	link -Iother -Lfirst
	nm -D program | grep 'msk_init@VAHANA_1.0'
	./program
}

test_an_old_object_that_uses_what_mooshika_lacks_can_be_linked_again() {
	other_header
	program msk_init 'msk_post_send(t, 0, 0, 0, 0)'
	link -Iother
	./program
	link -Iother -fno-pie -no-pie
	./program
}

test_dlsym_finds_a_function_that_works() {
	program 'dlsym(RTLD_DEFAULT, "msk_init")'
	link -I"$source/include"
	./program
}

test_a_configure_check_links() {
	echo 'char msk_init(void); int main(void) { return msk_init(); }' >program.c
	link -Werror -Wl,--fatal-warnings
}

test_the_tour_of_the_other_tests_has_every_function() {
	local name

	while read -r name; do
		expect_text "$source/tests/embedding/tour.c" "\\b$name\\("
	done < <(sed -n 's/^\t\(msk_.*\);/\1/p' "$source/abi/vahana.map")
}

run_tests "$@"
