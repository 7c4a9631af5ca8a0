#!/usr/bin/env bash
# Runs a command where Wine 10 is installed. Go's programs don't start on the Wine 8 of Debian 12,
# so on first use this puts Debian 13 with its Wine in a folder, which takes root and 1.1 GB.
set -euo pipefail

debian=/var/cache/zing-wine
if [[ ! -e $debian/usr/bin/wine ]]; then
	mmdebstrap --variant apt --include wine,wine64 trixie "$debian.new" >&2 || { rm -rf "$debian.new"; exit 1; }
	mv "$debian.new" "$debian"
fi
temp=${TMPDIR:-/tmp}
exec bwrap --bind "$debian" / --dev-bind /dev /dev --bind /proc /proc --bind /sys /sys --bind /tmp /tmp --bind "$temp" "$temp" "$@"
