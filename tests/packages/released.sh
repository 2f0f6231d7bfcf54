# shellcheck shell=bash
# The programs of the last release, built as they were then, and run on the library of this tree.

release=a21f91a13af57d31a7e21550283169fc5379ebf1

# Left out are the suites that inspect a build, and those that have the library compiled in or do
# not use it. Wireshark sees nothing of shared memory, so its suite runs without.
released_suites=(tests/bin/{faults,scale}{,@socket} tests/bin/tcp-peers
	tests/tools/{rreplay,rreplay-files,rmitm,rmitm-tshark,rperf,rlink}.sh
	tests/tools/rcat-{transfer,failures,multi,old-peer,options,wire}.sh
	tests/examples/{append-log,gateway,refusals}.sh tests/docs/readme.sh
	tests/faults/network.sh@socket tests/interop/tshark.sh@socket)
# These count the threads of the process, and an admin socket has one of its own.
thread_counting_suites=(tests/bin/{contract,additions,chaos}{,@socket} tests/examples/echo.sh)
released_guest_suites=(tests/bin/{contract,additions} tests/interop/rping.sh
	tests/tools/{rcat-wire,rperf}.sh tests/examples/echo.sh)
old_and_new=tests/packages/old-and-new.sh

# The released tests that may fail, each with its reason. A test belongs here only if it asserts a
# result that was wrong, or something that was never promised.
excused_tests() {
	cat <<-'END'
		frames_that_are_out_of_place		A Send with Invalidate now gets the Terminate code that is meant for it.
		frames_with_one_byte_spoilt		A frame with a wrong CRC is now blamed for that, and not for its header.
		the_connection_drops_at_every_step	It counts an answer that races with the client's drop.
	END
}

# Afterwards the released library is in old-library/, where no program looks by itself.
build_release() {
	mkdir "${work:?}/old"
	cd "$work/old" || return
	git -C "${top:?}" archive $release | tar -x
	# The released harness can miss the end of a job on a busy machine, and is not under test.
	cp "$top/tests/harness/tap.sh" tests/harness
	./autogen.sh
	./configure
	make -j"${cores:?}" check-programs
	mv .libs "$work/old-library"
}

build_present() {
	mkdir "$work/new"
	cd "$work/new" || return
	unpack
	install_here
}

# The loader itself is asked what each program gets.
expect_new_library_loaded() {
	local program count=0

	for program in "$work"/old/bin/.libs/* "$work"/old/tests/bin/*; do
		[[ $(readelf -d "$program") == *libvahana.so* ]] || continue
		ldd -r "$program" >ldd.err 2>&1
		grep -qF "libvahana.so.0 => $work/new/prefix/lib/libvahana.so.0 " ldd.err
		expect_status 1 grep -E 'undefined symbol|not found' ldd.err
		count=$((count + 1))
	done
	rm -f ldd.err
	((count > 0)) || fail "no released program uses the library"
	note "$count released programs load the new library"
}

# The first case to ask builds both trees.
use_release() {
	git -C "$top" cat-file -e "$release^{commit}" ||
		skip "this tree lacks the history with commit ${release:0:7}"
	[[ -d $work/old ]] || (build_release)
	[[ -d $work/new ]] || (build_present)
	export LD_LIBRARY_PATH=$work/new/prefix/lib VAHANA_OLD_LIBRARY=$work/old-library
	export VAHANA_OLD_TOOLS=$work/old/bin/.libs VAHANA_NEW_TOOLS=$work/new/prefix/bin
	expect_new_library_loaded
	released_path=$VAHANA_OLD_TOOLS:$work/old/tests/bin
	# The runner takes a suite from the released tree if that has it, and else from its own.
	run_suites=("$work/new/tests/harness/suites.sh" "$work/old" "$PWD/results")
}

# unexcused_failures LOG: a suite in which a test has failed also exits with 1.
unexcused_failures() {
	awk 'NR == FNR { excused[$1]; next }
		/^FAIL: / && $NF in excused { failed = 1; next }
		/^ERROR: .* exited with status 1$/ && failed { next }
		/^(FAIL|ERROR|XPASS): /' <(excused_tests) "$1"
}

note_outcome() {
	local name reason

	note "$(awk '/^(PASS|SKIP): / { n[$1]++ }
		END { print n["PASS:"] + 0, "tests passed, and", n["SKIP:"] + 0, "were skipped" }' results/*.log)"
	excused_tests | while read -r name reason; do
		! grep -q "^FAIL: .* $name\$" results/*.log || note "$name failed, but is excused. $reason"
	done
}

# expect_released_suites_passed SUITE...
expect_released_suites_passed() {
	local suite log faults=0

	for suite; do
		log=results/${suite//\//-}.log
		grep -qE '^(PASS|SKIP): ' "$log" && [[ ! $(unexcused_failures "$log") ]] && continue
		grep -aEv '^(ok |PASS: )' "$log" | tail -n 40 >"${suite##*/}.err" || true
		echo "$suite has failed"
		faults=$((faults + 1))
	done
	note_outcome
	((faults == 0))
}

# expect_on_host SUITE...
expect_on_host() {
	use_release
	PATH=$released_path:$PATH "${run_suites[@]}" "$@" >/dev/null
	expect_released_suites_passed "$@"
}

test_released_programs() {
	expect_on_host "${released_suites[@]}" "${thread_counting_suites[@]}" "$old_and_new"{,@socket}
}

# The library makes the directory, which shows that it has heeded the variable.
test_released_programs_with_an_admin_socket() {
	VAHANA_ADMIN=$PWD/admin expect_on_host "${released_suites[@]}" "$old_and_new"
	[[ -d admin ]]
}

test_released_programs_on_verbs() {
	local suites=("${released_guest_suites[@]}" "$old_and_new") status=0

	use_release
	"$top/tests/guest/boot.sh" --one-cpu --timeout 1800 --share "$work" --share "$PWD" \
		--path "$released_path" -- env LD_LIBRARY_PATH="$LD_LIBRARY_PATH" \
		"${run_suites[@]}" "${suites[@]}" >/dev/null 2>guest.err || status=$?
	[[ $status != 125 || -d results || ${CI:-} ]] || skip "the guest could not start"
	((status == 0)) || fail "the guest ended with status $status"
	expect_released_suites_passed "${suites[@]}"
}
