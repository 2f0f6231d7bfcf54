# shellcheck shell=bash
# Running several copies of a command at once.

# side_by_side COUNT COMMAND...: under pipefail, it fails if any copy does.
#
# The copies form a pipeline, though nothing flows through it. Background jobs would ignore an
# interrupt from the terminal, and would pass that on to the programs under test.
side_by_side() {
	if (($1 == 1)); then
		"${@:2}"
	else
		{ "${@:2}" >&3 3>&- | side_by_side $(($1 - 1)) "${@:2}" 3>&-; } 3>&1
	fi
}
