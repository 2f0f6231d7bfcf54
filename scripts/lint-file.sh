# shellcheck shell=bash
# Check one file for ./run lint, and print the findings in one piece, as several run at once.
set -u

file=$1 status=0

check() {
	local output

	output=$("$@" 2>&1) && return
	printf '%s\n' "$output"
	status=1
}

# The flags are relative to the build directory.
analyze() {
	# shellcheck disable=SC2086 # a list of words
	check env -C "$LINT_BUILD" gcc $LINT_CFLAGS -O0 -fanalyzer -c -o /dev/null "$PWD/$file"
}

# References are tests/docs/manual.sh's to check: mandoc looks only among the installed pages.
# shellcheck disable=SC2317 # check calls it
lint_page() {
	! mandoc -T lint "$1" 2>&1 | grep -v -e 'referenced manual not found' -e 'outdated mandoc.db'
}

# Git still lists a file that was removed but not yet committed.
[[ -f $file ]] || exit 0
case $file in
*.h) check clang-format --dry-run -Werror "$file" ;;
*.c)
	check clang-format --dry-run -Werror "$file"
	check clang-tidy --quiet -p "$LINT_BUILD" "$file"
	[[ $file == tests/* ]] || analyze
	;;
*.sh | run | .ci/run | completion/* | tests/guest/init) check shellcheck -x "$file" ;;
*.py)
	check /usr/bin/flake8 --max-line-length 100 "$file"
	check /usr/bin/mypy --strict --cache-dir "$LINT_BUILD/mypy/$(basename "$file")" "$file"
	;;
docs/man/*.[1-9]) check lint_page "$file" ;;
esac
exit $status
