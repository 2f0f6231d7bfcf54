# shellcheck shell=bash
# Check the format and run the static checkers; leave a compile_commands.json
#
# usage: ./run lint [FILE|DIRECTORY...]
# C gets -Werror, clang-format and clang-tidy, and outside tests/ GCC's analyzer too. Shell gets
# ShellCheck, Python gets flake8 and mypy, and manual pages get mandoc. The library's includes and
# calls must not go up a layer, or round in a circle.

# shellcheck source=scripts/lib.sh
. "$VAHANA_TOP/scripts/lib.sh"

dir=$builds/lint
failed=0

list_files() {
	if (($#)); then
		find "$@" -type f -exec realpath --relative-to="$top" {} +
	else
		git -C "$top" ls-files --cached --others --exclude-standard
	fi
}

# Bear sees only what gets compiled, so a full run starts from nothing.
compile() {
	mkdir -p "$dir"
	configure_flavour lint
	if (($# == 0)); then
		logged "$dir/clean.out" make -C "$dir" clean
		rm -f "$dir/compile_commands.json"
	fi
	# Bear talks to itself over loopback, and would do so through a proxy.
	env -u http_proxy -u https_proxy bear --append --output "$dir/compile_commands.json" -- \
		make -s -k -C "$dir" -j"$cores" check-programs >"$dir/make.out" || failed=1
	cp "$dir/compile_commands.json" "$top"
}

need build lint
files=$(list_files "$@")
compile "$@"
cd "$top"
/usr/bin/python3 -B scripts/check_layers.py "$top" "$dir" || failed=1
LINT_BUILD=$dir LINT_CFLAGS=$(make_variable lint COMPILE_FLAGS) \
	xargs -r -d '\n' -n 1 -P "$cores" bash scripts/lint-file.sh <<<"$files" || failed=1
((failed == 0)) || die "lint failed"
say "lint passed"
