# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
# Fetches packages of any Debian release into the cache. apt gets lists and a status
# file of its own there, so the host's packages and sources stay as they are.

unavailable() {
	say "${0##*/}: $*"
	exit "$UNAVAILABLE"
}

# mirror [-security]: where this machine gets Debian, or its security updates, from.
mirror() {
	if [ -n "${KDAPL_MIRROR:-}" ]; then
		echo "${KDAPL_MIRROR%/}$1"
		return
	fi
	# shellcheck disable=SC2016
	apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' 2>/dev/null |
		awk -v name="$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" -v part="$1" \
			'($1 == name part || $1 == "stable" part) && $2 ~ /debian/ && !n++ { print $2 }' |
		grep . || unavailable "apt has no source for Debian's own packages here.
Set KDAPL_MIRROR to a mirror of Debian, or use this machine's kernel, whose name is 'host'."
}

# use_archive FOLDER ARCHITECTURE SUITE...: the later calls fetch from these suites.
use_archive() {
	local suite part uri

	archive=$1/apt
	mkdir -p "$archive"/{lists/partial,archives/partial,none}
	: >"$archive/status"
	cat >"$archive/conf" <<-END
		APT::Architecture "$2"; APT::Architectures { "$2"; };
		APT::Install-Recommends false; APT::Sandbox::User "$(id -un)"; Acquire::Languages none;
		Dir::Cache "$archive"; Dir::State::lists "$archive/lists";
		Dir::State::status "$archive/status"; Dir::State::extended_states "$archive/states";
		Dir::Etc::sourcelist "$archive/sources.list"; Dir::Etc::sourceparts "$archive/none";
		Dir::Etc::preferences "$archive/preferences"; Dir::Etc::preferencesparts "$archive/none";
		Debug::NoLocking true;
		#clear APT::Update;
	END
	# A backport is as good as any other package.
	printf 'Package: *\nPin: release o=Debian Backports\nPin-Priority: 500\n' >"$archive/preferences"
	for suite in "${@:3}"; do
		[[ $suite = *-security ]] && part=-security || part=
		uri=$(mirror "$part") || exit
		echo "deb [arch=$2] $uri $suite main"
	done >"$archive/sources.list"
	archive_get --error-on=any update
}

archive_get() {
	(cd "$archive/archives" && apt-get -c "$archive/conf" -y "$@") >"$archive/log" 2>&1 && return
	grep -E '^[EW]:' "$archive/log" >&2 || true
	unavailable "'apt-get $*' failed; the whole log is $archive/log"
}

# newest PREFIX PATTERN: the highest package name that is PREFIX and then matches PATTERN.
newest() {
	apt-cache -c "$archive/conf" pkgnames "$1" | grep -xE "$1$2" | sort -V | tail -n 1 | grep . ||
		unavailable "the mirror has no package like $1$2"
}

# unpack FOLDER PACKAGE...: unpack the packages and all that they depend on.
unpack() {
	say "Downloading ${*:2}"
	archive_get --download-only install "${@:2}"
	extract "$1"
}

# unpack_alone FOLDER PACKAGE...
unpack_alone() {
	say "Downloading ${*:2}"
	archive_get download "${@:2}"
	extract "$1"
}

# Older packages keep files in /lib and /bin that newer ones keep under /usr.
extract() {
	local folder

	for folder in bin lib lib64 sbin; do
		mkdir -p "$1/usr/$folder"
		ln -sfn "usr/$folder" "$1/$folder"
	done
	# shellcheck disable=SC2016
	printf '%s\0' "$archive"/archives/*.deb | xargs -0 -P "$(nproc)" -I {} bash -o pipefail -c \
		'dpkg-deb --fsys-tarfile "$1" | tar -C "$0" -x --keep-directory-symlink --no-same-owner \
			--exclude=./usr/share/{doc,locale,man}' "$1" {}
	(cd "$archive/archives" && printf '%s\n' ./*.deb | cut -c 3-) >>"$1/packages"
	rm -r "$archive"
}

# confine ROOT FILE...: make each program among the files run on the C library that is
# unpacked in ROOT, which may be newer than the host's.
confine() {
	local libraries=$1/usr/lib/x86_64-linux-gnu file

	for file in "${@:2}"; do
		[[ -f $file && -x $file && ! -L $file ]] || continue
		readelf -l "$file" 2>/dev/null | grep -F 'program interpreter' >/dev/null || continue
		mv "$file" "$file.elf"
		printf '#!/bin/bash\nexec %q --library-path %q %q "$@"\n' \
			"$libraries/ld-linux-x86-64.so.2" "$libraries" "$file.elf" >"$file"
		chmod +x "$file"
		# Debian's objtool and modpost start the program whose name extends their own.
		[[ $file != *.real-* ]] || ln -s "$file" "${file/.real-/.elf.real-}"
	done
}
