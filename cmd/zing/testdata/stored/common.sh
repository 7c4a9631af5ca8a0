# Shared by make.sh and open.sh, which run in namespaces of their own, so that paths,
# names and ports are the same on every machine.
set -eu
mount -t tmpfs none /srv
ip link set lo up
export PATH=/srv/bin:/usr/bin:/bin HOME=/srv LC_ALL=C.UTF-8 TZ=UTC
unset TMPDIR

on() {
	home=$1
	shift
	ZING_HOME=/srv/$home zing "$@"
}

await() {
	for _ in $(seq 900); do
		if "$@" >/dev/null 2>&1; then return; fi
		sleep 0.1
	done
	echo "never true: $*" >&2
	exit 1
}

prints() {
	pattern=$1
	shift
	"$@" | grep -q "$pattern"
}

start() {
	ZING_HOME=/srv/$1 zing agent --listen /ip4/127.0.0.1/tcp/0 &
	eval "$1=$!"
	await on "$1" status
}

# show writes what the commands say of the stored state. The attic is off, so nothing moves.
show() {
	mkdir -p "$1"
	for words in 'circle list' peers favours config 'descriptors repositories' 'descriptors trust'; do
		on study $words --json >"$1/$(echo $words | tr ' ' -).json"
	done
	for job in done failed cancelled paused; do
		on study job show --json "$(cat /srv/ids/$job)" >"$1/job-$job.json"
	done
	# These two go on changing until a job ends.
	sed -i -E '/^  "(seconds|efficiency)":/d' "$1/job-paused.json"
}
