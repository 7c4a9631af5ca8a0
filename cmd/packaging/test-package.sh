#!/usr/bin/env bash
# Installs Zing outside the checkout, by `make install` and from the .deb in dist/,
# and has an ordinary user transcode a clip on a second agent with each.
set -euo pipefail
source cmd/packaging/checks.sh

checkout=$PWD
chmod 755 "$work"
as_user=()
((EUID != 0)) || as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)

frames() { ffmpeg -nostdin -v error -i "$1" -f framemd5 -; }

# try NAME PREFIX
try() {
	local name=$1 prefix=$2 home=$work/$1
	mkdir "$home"
	((EUID != 0)) || chown 65534:65534 "$home"
	cd "$home"
	local user=("${as_user[@]}" env -i "HOME=$home" "PATH=$prefix/bin:/usr/bin:/bin" LANG=C.UTF-8)
	local first=("${user[@]}" zing) second=("${user[@]}" "ZING_HOME=$home/second" zing)

	check "$name: zing is the installed one" says "^$prefix/bin/zing$" "${user[@]}" sh -c 'command -v zing'
	check "$name: it has a version" says '"version": "[0-9]' "${first[@]}" version --json
	check "$name: the desktop app loads" says Usage "${user[@]}" zing-desktop --help
	check "$name: the desktop entry is valid" desktop-file-validate "$prefix/share/applications/zing.desktop"
	check "$name: it has its icon" test -s "$prefix/share/icons/hicolor/scalable/apps/zing.svg"
	check "$name: man finds the manual" says 'the task.s number' "${user[@]}" man zing-each
	check "$name: bash completes" says __start_zing bash -c "source '$prefix/share/bash-completion/completions/zing' && complete -p zing"

	start_agent "$name-first" "${first[@]}"
	start_agent "$name-second" "${second[@]}"
	check "$name: the second joins" "${second[@]}" join "$("${first[@]}" invite)"
	"${user[@]}" ffmpeg -nostdin -v error -f lavfi -i testsrc2=s=320x180:d=12 -g 25 -preset ultrafast in.mp4
	"${user[@]}" ffmpeg -nostdin -v error -i in.mp4 -c:v ffv1 plain.mkv
	check "$name: the second transcodes" "${first[@]}" run --remote-only --pieces 3 -- ffmpeg -nostdin -v error -i in.mp4 -c:v ffv1 out.mkv
	check "$name: the frames are the plain command's" test "$(frames out.mkv)" = "$(frames plain.mkv)"
	check "$name: state is in the user's folders" test -s "$home/.config/zing/state.db"
	stop_agents
	cd "$checkout"
}

no_files_in() { [[ -z $(find "$1" -type f) ]]; }

make -s install-desktop PREFIX="$work/prefix"
check "the unit starts the installed zing" grep -qF "ExecStart=\"$work/prefix/bin/zing\" agent" "$work/prefix/share/systemd/user/zing.service"
try make "$work/prefix"
make -s uninstall PREFIX="$work/prefix"
check "uninstalling leaves no file" no_files_in "$work/prefix"

# The package goes into a root of its own, so this machine stays as it is.
mkdir -p "$work/root/var/lib/dpkg"
dpkg=(dpkg --root "$work/root" --log /dev/null --force-not-root --force-bad-path --force-script-chrootless)
check "dpkg installs the package" "${dpkg[@]}" --install dist/zing_*.deb
check "its unit starts /usr/bin/zing" grep -qF 'ExecStart="/usr/bin/zing" agent' "$work/root/usr/lib/systemd/user/zing.service"
try deb "$work/root/usr"
profiles=$work/root/etc/apparmor.d
check "without AppArmor 4 it adds no profile" test ! -L "$profiles/zing"
mkdir -p "$profiles/abi" && touch "$profiles/abi/4.0"
check "dpkg installs it again" "${dpkg[@]}" --install dist/zing_*.deb
check "with AppArmor 4 it grants user namespaces" grep -qw userns, "$profiles/zing"
check "dpkg removes it" "${dpkg[@]}" --remove zing
check "removing leaves no file" test ! -e "$work/root/usr/bin" -a ! -L "$profiles/zing"
conclude
