#!/usr/bin/env bash
# Puts what is built in $BIN under $DESTDIR$PREFIX, or takes it away again.
# Usage: install.sh command|desktop|remove
set -euo pipefail
umask 022

# Not every shell expands the tilde of PREFIX=~/.local.
prefix=${PREFIX/#\~/$HOME}
[[ $prefix == /* ]] || prefix=$PWD/$prefix
prefix=${prefix%/}
root=${DESTDIR:-}$prefix
bin=${BIN:-bin}

# Under a home, systemd looks for units only in share.
unit=share/systemd/user/zing.service
[[ $prefix != /usr && $prefix != /usr/local ]] || unit=lib/systemd/user/zing.service
entry=share/applications/zing.desktop
icon=share/icons/hicolor/scalable/apps/zing.svg
bash=share/bash-completion/completions/zing
fish=share/fish/vendor_completions.d/zing.fish
zsh=share/zsh/site-functions/_zing
[[ $prefix != /usr || ! -e /etc/debian_version ]] || zsh=share/zsh/vendor-completions/_zing

# put writes its input to a new file, so that a running program can be replaced.
put() {
	mkdir -p "$(dirname "$root/$1")"
	rm -f "$root/$1"
	cat >"$root/$1"
	chmod "${2:-644}" "$root/$1"
}

with_prefix() {
	local text
	text=$(<"$1")
	printf '%s\n' "${text%%@PREFIX@*}${prefix//\%/%%}${text#*@PREFIX@}"
}

case ${1:-} in
command)
	put bin/zing 755 <"$bin/zing"
	with_prefix cmd/packaging/zing.service | put "$unit"
	for shell in bash fish zsh; do "$bin/zing" completion $shell | put "${!shell}"; done
	for page in bin/man/*.1; do gzip -9n <"$page" | put "share/man/man1/${page##*/}.gz"; done
	for file in README.md CHANGELOG.md docs/*.*; do put "share/doc/zing/$file" <"$file"; done
	put share/doc/zing/copyright <LICENSE
	;;
desktop)
	put bin/zing-desktop 755 <"$bin/zing-desktop"
	with_prefix cmd/packaging/zing.desktop | put $entry
	put $icon <cmd/packaging/zing.svg
	;;
remove)
	for file in bin/zing bin/zing-desktop "$unit" $entry $icon $bash $fish $zsh; do rm -f "$root/$file"; done
	rm -f "$root"/share/man/man1/zing{,-*}.1.gz
	rm -rf "$root/share/doc/zing"
	;;
*)
	echo "usage: $0 command|desktop|remove" >&2
	exit 2
	;;
esac
