#!/usr/bin/env bash
# Starts three agents on loopback, transcodes a video through them, shows who did what, and cleans up.
set -euo pipefail

zing=$(cd "$(dirname "$0")/.." && pwd)/bin/zing
video=${1:+$(realpath -e -- "$1")}
work=$(mktemp -d)
agents=()
trap '((${#agents[@]})) && kill "${agents[@]}"; wait; rm -rf "$work"' EXIT
cd "$work"

on() { ZING_HOME=$work/$1 "$zing" "${@:2}"; }
step() { printf '\n== %s\n' "$*"; }

step "Starting three agents"
for name in laptop desktop server; do
	ZING_HOME=$work/$name "$zing" agent --listen /ip4/127.0.0.1/tcp/0 --donate always --slots 1 2>"$name.log" &
	agents+=($!)
	for _ in {1..100}; do on $name status >/dev/null 2>&1 && break || sleep 0.1; done
	on $name circle name $name || { cat "$name.log"; exit 1; }
done
on desktop join "$(on laptop invite)"
on server join "$(on laptop invite)"
on laptop peers

if [[ -z $video ]]; then
	step "Making a clip"
	video=$work/clip.mp4
	ffmpeg -nostdin -v error -f lavfi -i testsrc2=s=640x360:d=60 -f lavfi -i sine=d=60 -preset ultrafast "$video"
fi

step "zing ffmpeg -i $(basename "$video") -c:v libx264 out.mkv"
on laptop run --pieces 6 -- ffmpeg -v error -i "$video" -c:v libx264 out.mkv

step "Who did what"
on laptop job show "$(on laptop jobs | awk 'NR == 2 { print $1 }')"
echo
ffprobe -v error -show_entries format=filename,duration,size -of default=noprint_wrappers=1 out.mkv
