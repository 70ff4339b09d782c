# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
# Shared by the shell scripts in this folder.

TOP=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
CACHE=${KDAPL_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/kdapl}
PATH=$PATH:/usr/sbin:/sbin
# The exit status for a mirror that does not answer, or lacks what was asked for.
UNAVAILABLE=69

say() {
	printf '%s\n' "$*" >&2
}

die() {
	say "${0##*/}: $*"
	exit 1
}

digest() {
	sha256sum | cut -c 1-12
}

# logged LOG COMMAND...: run a long command quietly, and show why if it fails.
logged() {
	local log=$1
	shift
	"$@" >>"$log" 2>&1 && return
	tail -n 30 "$log" >&2
	die "'$*' failed; the whole log is $log"
}

# The project's own files, relative to $TOP, without what a build leaves.
project_files() {
	(cd "$TOP" && find . \( -name .git -o -name '.*_cache' -o -name __pycache__ \
		-o -path ./packages \) -prune -o -type f -printf '%P\n') |
		grep -vE -e '\.(k?o|o\.d|mod|mod\.c|cmd|gcno|symvers|probe|probe\.log)$' \
			-e '(^|/)(modules\.order|dat_probes\.h|cli/kdapltest)$' |
		LC_ALL=C sort
}
