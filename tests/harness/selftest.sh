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

test_a_case_stops_at_its_first_failing_command() {
	expect_results 'FAIL ERROR' <<<". '$here/tap.sh'; test_it() { false; true; }; run_tests"
}

run_tests "$@"
