#!/usr/bin/env bash
# Runs the systemd unit under a real user manager, in namespaces and a control group of its own. It needs root.
set -euo pipefail

if [[ ${1:-} != inside ]]; then
	group=$(findmnt -n -t cgroup2 -o TARGET | head -n 1)$(sed -n 's/^0:://p' /proc/self/cgroup)/zing-test-unit-$$
	mkdir "$group"
	trap 'find "$group" -depth -type d -delete' EXIT
	# shellcheck disable=SC2016
	sh -c 'echo $$ > "$0/cgroup.procs" && exec "$@"' "$group" unshare --cgroup --mount --net --pid --fork --mount-proc "$0" inside
	exit
fi

mount -t tmpfs none /run
mount -t tmpfs none /sys/fs/cgroup
mount -t cgroup2 none /sys/fs/cgroup
mkdir -p /run/systemd/system /run/user/0 /tmp/.X11-unix
mount -t tmpfs none /tmp/.X11-unix
chmod 700 /run/user/0
source cmd/packaging/checks.sh

units=$work/.config/systemd/user
mkdir -p "$units/default.target.wants"
sed "s|@PREFIX@|$PWD|" cmd/packaging/zing.service >"$units/zing.service"
user=(env -i "HOME=$work" "PATH=$PWD/bin:/usr/bin:/bin" XDG_RUNTIME_DIR=/run/user/0 LANG=C.UTF-8)
"${user[@]}" zing config idle_after 1s
"${user[@]}" zing config max_load 100
ln -s ../zing.service "$units/default.target.wants"

"${user[@]}" /lib/systemd/systemd --user --log-target=console >"$work/manager.log" 2>&1 &
agents+=($!)
check "the unit starts at login" eventually says 'Donating +open' "${user[@]}" zing status
check "a guest that runs out of memory doesn't stop it" says OOMPolicy=continue "${user[@]}" systemctl --user show zing.service
check "it has no display yet" says 'idle detection +no display' "${user[@]}" zing doctor

# log_in starts a display that needs its cookie, and tells the manager as a desktop does.
log_in() {
	xauth -q -f "$work/cookie$1" add ":$1" . "$(mcookie)" 2>/dev/null
	Xvfb ":$1" -nolock -nolisten tcp -noreset -auth "$work/cookie$1" -screen 0 64x64x8 2>"$work/x.log" &
	display=$!
	desktop=(env "DISPLAY=:$1" "XAUTHORITY=$work/cookie$1")
	eventually "${desktop[@]}" xdotool getmouselocation
	"${user[@]}" "${desktop[@]}" systemctl --user import-environment DISPLAY XAUTHORITY
}

typing_is_seen() { "${desktop[@]}" xdotool key a && says 'there was input' "${user[@]}" zing status; }

for number in 71 72; do
	log_in $number
	check "it sees input on a display that came later" eventually typing_is_seen
	check "it donates once that stops" eventually says 'Donating +open' "${user[@]}" zing status
	kill $display
	wait $display || true
	sleep 3
	check "it donates after the logout" eventually says 'Donating +open' "${user[@]}" zing status
done

check "it stops" "${user[@]}" systemctl --user stop zing.service
check "and does so cleanly" says Result=success "${user[@]}" systemctl --user show zing.service
conclude
