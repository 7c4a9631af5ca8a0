# What the tests of installed programs share. Each has its own folder, $work, and its agents stay on loopback.
# shellcheck shell=bash

work=$(mktemp -d)
agents=()
passed=0
trap 'stop_agents; rm -rf "$work"' EXIT

# check NAME COMMAND… ends the test unless the command succeeds.
check() {
	if ! "${@:2}"; then
		echo "FAIL: $1" >&2
		tail -n 20 "$work"/*.log >&2 || true
		exit 1
	fi
	echo "ok: $1"
	passed=$((passed + 1))
}

# says PATTERN COMMAND… holds if the command succeeds and prints a match.
says() {
	local said
	said=$("${@:2}" 2>&1 </dev/null) && grep -Eq -- "$1" <<<"$said" && return
	echo "$said" >&2
	return 1
}

eventually() {
	for ((deadline = SECONDS + 60; SECONDS < deadline; )); do
		"$@" >/dev/null 2>&1 && return
		sleep 0.2
	done
	"$@"
}

# start_agent NAME ZING… starts an agent that always donates, with a command that ends in the program.
start_agent() {
	"${@:2}" agent --listen /ip4/127.0.0.1/tcp/0 --donate always --slots 1 </dev/null >"$work/$1.log" 2>&1 &
	agents+=($!)
	check "the agent $1 starts" eventually says Agent "${@:2}" status
}

stop_agents() {
	((${#agents[@]})) || return 0
	kill "${agents[@]}" 2>/dev/null || true
	wait "${agents[@]}" || true
	agents=()
}

conclude() { echo "$passed passed, 0 failed"; }
