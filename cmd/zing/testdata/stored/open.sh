# Usage: open.sh ARCHIVE FOLDER
#
# Takes up the state that make.sh left. It writes what the commands said of it then to
# FOLDER/then, and what they say now to FOLDER/now.
zing=$(command -v zing)
. "$(dirname "$0")/common.sh"
tar -C /srv -xzf "$1"
ln -s "$zing" /srv/bin/zing
cd /srv/work
set -x

start study
cp -r /srv/shown "$2/then"
cp /srv/study/state.db "$2"
show "$2/now"
test "$(on study job logs "$(cat /srv/ids/done)" | xargs)" = 'a 3000000 b 3000000'

# The members know each other, and the jobs go on from their finished pieces.
start attic
on study job resume "$(cat /srv/ids/paused)"
on study job resume "$(cat /srv/ids/described)"
for job in killed paused described; do
	on study job wait "$(cat /srv/ids/$job)"
	on study job logs "$(cat /srv/ids/$job)" >after-$job
done
cmp stamp before-stamp
test "$(xargs <after-killed)" = 'stamp rest'
test "$(cut -d ' ' -f 1 after-paused | xargs)" = '1 2 3 4 5'
test "$(head -n 3 after-paused)" = "$(head -n 3 before-paused)"
/usr/bin/rev numbers | cmp - after-described

on study flow --remote-only ended.yaml 2>&1 | grep '2 unchanged'
on attic descriptors search rev | grep installed
on study descriptors update | grep 'up to date'

# The donor still has the shared input.
job=$(on study each --remote-only --detach --with shared -- sh -c 'cmp -n 3000000 shared /dev/zero' ::: a b)
on study job wait "$job"
on study job show --json "$job" | grep -E '"shared_bytes_sent": [0-9]{1,4},'
