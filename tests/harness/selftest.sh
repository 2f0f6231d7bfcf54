#!/bin/bash
# The harness must not let a broken suite pass.
here=$(cd "$(dirname "$0")" && pwd)
# shellcheck source=tests/harness/tap.sh
. "$here/tap.sh"

# expect_results RESULTS: run the suite whose text is on stdin.
expect_results() {
	local results

	cat <(echo '#!/bin/bash') - >suite
	chmod +x suite
	"$here/suites.sh" "$PWD" "$PWD/results" suite
	results=$(sed -n 's/^:test-result: //p' results/suite.trs | uniq | xargs)
	[[ $results == "$1" ]] || fail "got '$results', not '$1'"
}

test_a_crash_after_the_last_case_fails() {
	expect_results 'PASS ERROR' <<<'echo 1..1; echo ok 1; kill -KILL $$'
}

test_a_missing_plan_fails() {
	expect_results 'PASS ERROR' <<<'echo ok 1'
}

test_a_hang_fails() {
	VAHANA_TEST_TIMEOUT=0.1 expect_results ERROR <<<'exec sleep 1000'
}

test_a_skip_by_cmocka_is_a_skip() {
	expect_results SKIP <<<'echo 1..1; echo "not ok 1 # SKIP name"'
}

test_a_sanitizer_report_from_an_ignored_process_fails() {
	echo 'void *malloc(unsigned long); int main(void) { return ((char *)malloc(1))[1]; }' >bad.c
	cc -fsanitize=address bad.c -o bad || skip "the compiler has no ASan"
	expect_results 'PASS ERROR' <<<'./bad; echo 1..1; echo ok 1'
}

# shellcheck disable=SC2016 # the suite expands it
test_a_leak_check_that_is_cut_short_passes_unless_it_has_found_something() {
	local suite='file=${ASAN_OPTIONS##*log_path=}; echo 1..1; echo ok 1; exec >"${file%%:*}.1"
		echo "==2==Unable to get registers from thread 1."'

	expect_results PASS <<<"$suite"
	rm -r results
	expect_results 'PASS ERROR' <<<"$suite; echo 'ERROR: LeakSanitizer: detected memory leaks'"
}

test_a_case_stops_at_its_first_failing_command() {
	expect_results 'FAIL ERROR' <<<". '$here/tap.sh'; test_it() { false; true; }; run_tests"
}

# Each of the two suites ends only once the other has begun, and prints before and after that.
test_suites_run_side_by_side_in_separate_networks_and_print_in_one_piece() {
	local name other

	"$here/isolate.sh" true || skip "NO NETWORK NAMESPACE CAN BE MADE"
	for name in a:b b:a; do
		other=${name#*:} name=${name%:*}
		cat >"$name" <<-END
			#!/bin/bash
			. '$here/tap.sh'
			test_1() { readlink /proc/self/ns/net >'$PWD/$name.net'; }
			test_2() { wait_until test -s '$PWD/$other.net'; }
			run_tests
		END
		chmod +x "$name"
	done
	VAHANA_JOBS=2 "$here/suites.sh" "$PWD" "$PWD/results" a b >out
	(($(grep -c ^PASS: out) == 4))
	(($(awk '{ print substr($3, 1, 1) }' out | uniq | wc -l) == 2))
	expect_status 1 cmp -s a.net b.net
}

test_runners_that_share_their_results_run_each_suite_once() {
	local runner

	printf '#!/bin/sh\necho ran >>runs; echo 1..1; echo ok 1\n' >suite
	chmod +x suite
	"$here/suites.sh" "$PWD" "$PWD/results" suite &
	runner=$!
	"$here/suites.sh" "$PWD" "$PWD/results" suite
	expect_exit 0 "$runner"
	expect_one_line runs ran
}

test_the_summary_ends_with_what_has_failed() {
	printf '%s\n' '#!/bin/sh' 'echo 1..99; seq -f "ok %g # SKIP" 99' >skips
	printf '%s\n' '#!/bin/sh' 'echo 1..1; echo "Bail out! The cause"; seq 99' >fails
	chmod +x skips fails
	"$here/suites.sh" "$PWD" "$PWD/results/plain" skips fails
	top=$here/../.. builds=$PWD
	# shellcheck source=scripts/results.sh
	. "$top/scripts/results.sh"
	expect_status 1 summarise >summary
	tail -n 2 summary | diff - <(printf '%s\n' 'ERROR: plain fails - Bail out! The cause' \
		'0 passed, 1 failed')
}

test_the_summary_has_the_last_words_of_each_guest_that_has_stopped() {
	top=$here/../.. builds=$PWD
	# shellcheck source=scripts/results.sh
	. "$top/scripts/results.sh"
	top=$PWD
	printf '%s\n' '#!/bin/sh' "echo Oops: \$5 >&2; exit 125" >run
	chmod +x run
	mkdir -p results/guest
	VAHANA_TEST_TIMEOUT=1 run_guest guest ''
	VAHANA_TEST_TIMEOUT=2 run_guest guest ''
	expect_status 1 summarise >summary
	expect_text summary '^Oops: 5$'
	expect_text summary '^Oops: 10$'
	expect_text summary '^0 passed, 2 failed$'
}

run_tests "$@"
