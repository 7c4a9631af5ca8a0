#!/usr/bin/env bash
# Runs the Windows build under Wine: it joins a circle on loopback, and a Linux donor works for it.
# Wine has no AppContainer, so this also shows what a machine does whose sandbox fails its self-test.
set -euo pipefail
source cmd/packaging/checks.sh

export WINEPREFIX=$work/wine WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=' XDG_RUNTIME_DIR=$work
unset DISPLAY WAYLAND_DISPLAY ZING_HOME
in_wine=$PWD/cmd/packaging/wine.sh
linux=(env "ZING_HOME=$work/linux" "$PWD/bin/zing")
windows=("$in_wine" wine "$work/zing.exe")
trap '"$in_wine" wineserver -k || true; stop_agents; rm -rf "$work"' EXIT

GOOS=windows GOARCH=amd64 CGO_ENABLED=0 ${GO:-go} build -o "$work" ./cmd/zing
GOOS=windows GOARCH=amd64 CGO_ENABLED=0 ${GO:-go} test -c -o "$work" ./agent/sandbox ./agent/api
cd "$work"
"$in_wine" sh -c 'wineboot --init && wineserver -w && wineserver -p && wineboot' </dev/null >wineboot.log 2>&1

check "it is the Windows build" says windows/amd64 "${windows[@]}" version
check "job objects stop, cap and end commands, and the self-test catches an open box" says ^PASS "$in_wine" wine sandbox.test.exe
check "the local API works over a named pipe" says ^PASS "$in_wine" wine api.test.exe

exits() { "${@:2}" </dev/null && return 1 || (($? == $1)); }
idleness() { "${windows[@]}" config donate idle && "${windows[@]}" doctor || true; }
fails_saying() { says "$1" exits 1 "${@:2}"; }

# A described app needs the sandbox to be split, so here it runs whole. cmd stands in for it.
mkdir -p job/tools 'job/sub folder' elsewhere
cp "$WINEPREFIX/drive_c/windows/system32/cmd.exe" job/tools/xz.exe
on_drive="Z:${work//\//\\}"
export WINEPATH=$on_drive\\job\\tools
cd job
check "with no agent, a command gives its plain exit code" exits 7 "${windows[@]}" xz /c exit 7
check "with no peer, tasks run here" says 'task b' "${windows[@]}" each -- cmd /c echo task {} ::: a b

start_agent linux "${linux[@]}"
start_agent windows "${windows[@]}"
"${linux[@]}" allow gzip sha256sum sort
check "Windows joins the circle" "${windows[@]}" join "$("${linux[@]}" invite)"
check "Linux sees it" eventually says '"online": true' "${linux[@]}" peers --json

seq 1 200000 >one.txt
seq 2 200000 >'sub folder/two.txt'
seq 3 200000 >../elsewhere/three.txt
sha256sum one.txt 'sub folder/two.txt' >../sums
check "a wildcard and a path with backslashes reach the donor" \
	cmp ../sums <("${windows[@]}" each --remote-only --report report.json -- sha256sum ::: '*.txt' 'sub folder\two.txt' </dev/null)
check "the report names the Linux donor" grep -qF "$("${linux[@]}" status --json | grep -om1 '12D3[[:alnum:]]*')" report.json
check "files come back, also to a path with a drive" "${windows[@]}" each -- gzip -k ::: one.txt "$on_drive\\elsewhere\\three.txt"
check "they hold what they should" cmp <(zcat one.txt.gz ../elsewhere/three.txt.gz) <(cat one.txt ../elsewhere/three.txt)
cat >flow.yaml <<'END'
steps:
  sort: {run: [sort, -r, -o, sorted.txt, one.txt]}
  back: {run: [sort, -o, again.txt, sorted.txt], needs: [sort]}
END
check "a flow runs" "${windows[@]}" flow --remote-only flow.yaml
check "its last step saw the first one's file" cmp again.txt <(LC_ALL=C sort one.txt)
check "Windows counts the favour" says '"received": (0\.0*)?[1-9]' "${windows[@]}" favours --json
check "a described app runs whole, and says why" says 'running whole: no sandbox works' "${windows[@]}" run --pieces 2 -- xz -0 -k one.txt

"${windows[@]}" allow cmd
check "with no proven sandbox, Windows doesn't donate" says 'Donating +closed.*AppContainer' "${windows[@]}" status
check "and tells Linux why" fails_saying 'no sandbox works' "${linux[@]}" each --remote-only -- cmd ::: /c
check "it senses input" says 'idle detection +Windows' idleness
conclude
