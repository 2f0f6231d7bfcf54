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

# Git still lists a file that was removed but not yet committed.
[[ -f $file ]] || exit 0
case $file in
*.h) check clang-format --dry-run -Werror "$file" ;;
*.c)
	check clang-format --dry-run -Werror "$file"
	check clang-tidy --quiet -p "$LINT_BUILD" "$file"
	[[ $file == tests/* ]] || analyze
	;;
*.sh | run | .ci/run | tests/guest/init) check shellcheck -x "$file" ;;
*.py)
	check /usr/bin/flake8 --max-line-length 100 "$file"
	check /usr/bin/mypy --strict --cache-dir "$LINT_BUILD/mypy/$(basename "$file")" "$file"
	;;
docs/man/*.[1-9]) check mandoc -T lint -W warning "$file" ;;
esac
exit $status
