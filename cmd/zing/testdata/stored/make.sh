#!/bin/sh
# Usage: make.sh ZING >vN.tar.gz
#
# Has that binary write every stored format, in two homes. Run it for a release that changes
# a format, and keep the older archives. Their keys belong to no real machine.
[ $$ = 1 ] || exec env -i PATH=/usr/bin:/bin:/usr/sbin unshare -rmnupf --mount-proc sh "$0" "$@"
. "$(dirname "$0")/common.sh"
exec 3>&1 >&2
hostname localhost
mkdir -p /srv/bin /srv/crooked /srv/ids /srv/work/shelf
cp "$1" /srv/bin/zing
cd /srv/work

printf '#!/bin/sh\nsleep 0.3\nexec /usr/bin/rev "$@"\n' >/srv/bin/rev
printf '#!/bin/sh\necho 1 2 "$1"\n' >/srv/crooked/cksum
chmod 755 /srv/bin/rev /srv/crooked/cksum
seq 2000 >numbers
for name in 1 2 3 4 5 6; do echo $name >$name; done
cat >shelf/rev.yaml <<'END'
version: 1
about: {author: Zing, licence: Apache-2.0, version: 1}
app:
  name: rev
  operands: {source: {role: input}}
  split: {files: source, format: lines, run: [rev, '{inputs}'], outputs: {to: '-', merge: concatenate}}
END
cat >ended.yaml <<'END'
steps:
  make:  {run: [sh, -c, "head -n 100 numbers > made"]}
  count: {run: [sh, -c, "wc -l < made > count"], needs: make}
END
cat >broken.yaml <<'END'
steps:
  stamp: {run: [sh, -c, "date +%N > stamp; echo stamp"]}
  rest:  {run: [sh, -c, "sleep 1; echo rest"], needs: stamp}
END

for home in study attic cellar; do
	on $home config donate always
	on $home config slots 1
	on $home allow sh cksum
done
on study config memory 4 GB
on study config tags gpu office
on study config rules '[require: free_memory >= 2 * GB]'
on study config idle_after 7m
start study
start attic
PATH=/srv/crooked:$PATH start cellar
for home in study attic cellar; do on $home circle name $home; done
on attic join "$(on study invite)"
on cellar join "$(on study invite)"
await prints '2' sh -c 'ZING_HOME=/srv/study zing peers --json | grep -c "online.: true"'

# A ban, forfeited credit and a removal.
on study each --pieces 6 --verify=all -- cksum {} ::: 1 2 3 4 5 6
on study circle remove cellar
kill "$cellar"
on study circle new town --open

# A repository, a publication and a trusted author.
on study descriptors add shelf --yes
on study descriptors publish rev
on attic descriptors trust study
on study descriptors trust attic
on study run --remote-only -- rev numbers >/dev/null

# Work each way, a cached shared input, and the memos of a flow.
on attic each --remote-only -- sh -c 'sleep 0.1' ::: 1
head -c 3000000 /dev/zero >shared
on study each --remote-only --detach --with shared -- sh -c 'echo $0 $(wc -c <shared)' ::: a b >/srv/ids/done
on study job wait "$(cat /srv/ids/done)"
on study flow --remote-only ended.yaml
on study each --detach -- sh -c 'exit 3' ::: 1 >/srv/ids/failed
on study job wait "$(cat /srv/ids/failed)" || true
on study each --detach -- sh -c 'sleep 100' ::: 1 >/srv/ids/cancelled
on study job cancel "$(cat /srv/ids/cancelled)"

# Unfinished jobs: two paused with finished pieces, and a flow whose agent is killed.
on study each --remote-only --detach -- sh -c 'sleep 0.3; echo $0 $(date +%N)' ::: 1 2 3 4 5 >/srv/ids/paused
await prints '^3 ' on study job logs "$(cat /srv/ids/paused)"
on study job pause "$(cat /srv/ids/paused)"
on study job logs "$(cat /srv/ids/paused)" >before-paused
on study run --remote-only --detach --pieces 4 -- rev numbers >/srv/ids/described
await prints '"gridlets": [12],' on study job show --json "$(cat /srv/ids/described)"
on study job pause "$(cat /srv/ids/described)"
on study flow --remote-only --detach broken.yaml >/srv/ids/killed
await prints stamp on study job logs "$(cat /srv/ids/killed)"
cp stamp before-stamp
kill "$attic"
wait "$attic"
await prints 'online.: false' on study peers --json
sleep 2 # The ledger is saved within a second.
show /srv/shown
kill -KILL "$study"
wait

rm -r /srv/bin/zing /srv/cellar /srv/crooked /srv/study/run /srv/attic/run
tar -C /srv -c --format=posix --sort=name --owner=0 --group=0 --numeric-owner . | gzip -9 >&3
