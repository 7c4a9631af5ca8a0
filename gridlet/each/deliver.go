package each

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// A delivery commits a donor's result if all that the attempt saw is unchanged and the command
// vouches for the names. It doesn't ask how the attempt's files were chosen.
type delivery struct {
	*Bag
	attempt *attempt
	result  gridlet.Result
	changes []outputs.Change
	// names holds the staged name of each change's path.
	names map[string]string
	notes []string
	// saved is the checkpoint that was put in place while it ran.
	saved outputs.Seen
}

// A rejection is why a result doesn't count.
type rejection struct {
	why string
	// retry means that another run on a donor may count, and contended that it lost to another writer.
	retry, contended bool
	// suspect is a file that a run here may show to be the task's.
	suspect string
}

func (r *rejection) Error() string { return r.why }

func reject(name, why string) *rejection {
	return &rejection{why: fmt.Sprintf("%q %s", unstaged(name), why)}
}

// deliverAfterOutput is deliver. But a whole command might not get as far as its changes if its output can't be written,
// so one that may not run here has that written first, unless it fits.
func (d *delivery) deliverAfterOutput(cut bool) (refused bool, err error) {
	r, site := &d.result, d.site
	if !cut || !d.spec.Call || site.HasRoom == nil || !site.RemoteOnly || len(r.Files)+len(r.Removed) == 0 || site.HasRoom(r.Stdout.Size, r.Stderr.Size) {
		return d.deliver(cut)
	}
	respelled := d.attempt.task.respelled
	if err := errors.Join(printStream(site.Stdout, r.Stdout, respelled), printStream(site.Stderr, r.Stderr, respelled)); err != nil {
		return false, err
	}
	if r.Stdout, r.Stderr = (gridlet.Output{}), (gridlet.Output{}); !site.HasRoom(0, 0) {
		return false, errors.New("its output could not be written, so no file was changed")
	}
	refused, err = d.deliver(cut)
	if void, again := errors.AsType[*gridlet.Void](err); again {
		return true, d.refuse(void.Why + ", and its output has been written; run it again")
	}
	return refused, err
}

// deliver settles a result's files, and reports whether they were left out. cut means that what the attempt saw is known.
func (d *delivery) deliver(cut bool) (refused bool, err error) {
	result, number := d.result, d.attempt.task.index+1
	if result.Damaged && (!result.Stdout.Intact() || !result.Stderr.Intact()) {
		return false, fmt.Errorf("task %d has run, but its stored output was damaged or removed; run the remaining tasks again", number)
	}
	if r, known := d.history.earlier[number-1]; known && !cut && !result.InPlace {
		if d.notes = r.Notes.Words(); r.Before != nil {
			err = d.resume(r)
		}
		return r.Refused, err
	}
	hasFiles := len(result.Files)+len(result.Removed) > 0
	switch {
	case result.InPlace, result.Replayed:
		return false, nil
	case !cut && hasFiles && d.listChanges() == nil && outputs.Applied(d.changes):
		return false, nil // Zing 0.1 kept no history.
	case !cut && hasFiles:
		return false, &gridlet.Void{Why: "the agent restarted before its files were put in place"}
	case !d.site.RemoteOnly && !result.TimedOut && (result.Exit != 0 || result.Seen == nil && complains(result, denied, "No such file", "not found", "not permitted")):
		// It may have lacked something that is here.
		return false, &gridlet.Void{Why: fmt.Sprintf("task %d failed on a peer", number), Here: true}
	case !cut:
		return false, nil
	case (result.Exit != 0 || result.TimedOut) && d.attempts.retry(number-1, d.spec.Tries):
		return false, &gridlet.Void{Why: fmt.Sprintf("task %d failed (--retries)", number)}
	}
	err = d.commit()
	if c, ok := errors.AsType[*clash](err); ok {
		return true, d.refuse(c.why)
	}
	r, ok := errors.AsType[*rejection](err)
	if !ok {
		return false, err
	}
	if void := d.attempts.void(d.attempt, r, d.site.RemoteOnly); void != nil {
		return false, void
	}
	return true, d.refuse(r.why + ", so it must run on this machine; leave out --remote-only")
}

// listChanges puts each folder before what it holds.
func (d *delivery) listChanges() error {
	d.names = map[string]string{}
	add := func(name string, change outputs.Change) {
		change.Path = d.folder.locate(name)
		d.changes, d.names[change.Path] = append(d.changes, change), name
	}
	for _, name := range d.result.Removed {
		add(name, outputs.Change{Remove: true})
	}
	for _, file := range d.result.Files {
		if isByteCode(file.Name) && len(d.result.Removed) == 0 && outputs.Lstat(d.folder.locate(file.Name)).Exists() {
			continue
		}
		change := outputs.Change{
			Mode: file.Mode, ModTime: file.ModTime, AccessTime: file.AccessTime, Source: filepath.Join(d.result.Dir, file.Name), Inline: file.Inline,
		}
		if file.Mode&fs.ModeSymlink != 0 && file.Inline != nil {
			change.Target = string(file.Inline)
		} else if file.Mode&fs.ModeSymlink != 0 {
			change.Target = string(readStart(change.Source, 4096))
		}
		add(file.Name, change)
	}
	slices.SortFunc(d.changes, func(a, b outputs.Change) int { return cmp.Compare(a.Path, b.Path) })
	for _, name := range d.names {
		if staged(unstaged(name)) != name || strings.Contains(path.Base(name), markPrefix) {
			return reject(name, "has a name that the task built from a path outside the folder")
		}
	}
	return nil
}

// isByteCode tells the cache that every task of a sweep writes anew. The copy that is here will do.
func isByteCode(name string) bool { return strings.Contains("/"+name+"/", "/__pycache__/") }

const denied = "Permission denied"

// complains reports whether the start of a result's standard error holds any of the messages.
func complains(result gridlet.Result, messages ...string) bool {
	said := result.Stderr.Inline
	if result.Stderr.Path != "" {
		said = readStart(result.Stderr.Path, textProbe)
	}
	return slices.ContainsFunc(messages, func(message string) bool { return bytes.Contains(said, []byte(message)) })
}

func (d *delivery) commit() error {
	if os.Geteuid() == 0 && d.result.Seen == nil && complains(d.result, denied) {
		return &rejection{why: "it was denied a permission that root has"}
	}
	if err := d.listChanges(); err != nil {
		return err
	}
	seen, err := d.seen()
	// A view's result has just been verified, and apply looks at all that it saw once more.
	if err == nil && (d.result.Seen == nil || len(d.changes) == 0 || len(outputs.CheckChanges(seen, d.changes)) > 0) {
		err = d.resolve(outputs.Check(seen, d.changes))
	}
	if err == nil {
		err = cmp.Or(d.checkRespelling(), d.checkLocked(), d.checkLookups())
	}
	if err != nil || len(d.changes) == 0 {
		return err
	}
	d.changes = slices.DeleteFunc(d.changes, func(c outputs.Change) bool {
		return c.Mode.IsDir() && !seen[c.Path].Exists() && outputs.Lstat(c.Path).Exists() && !d.needsFolder(c.Path)
	})
	var backups []string
	for _, change := range d.changes {
		backUp, err := d.vouch(change, seen[change.Path].Exists())
		if err != nil {
			return err
		} else if backUp {
			backups = append(backups, change.Path)
		}
	}
	staging := &outputs.Staging{JobID: d.site.JobID, Journal: d.site.Scratch}
	commit, err := outputs.Stage(staging, d.changes)
	if errors.Is(err, fs.ErrNotExist) {
		err = &rejection{why: "its result was removed from the cache", retry: true}
	} else if err == nil {
		err = d.apply(commit, seen, backups)
	}
	return errors.Join(err, staging.Close())
}

// apply keeps tasks from starting here between its last look at the files and its changes to them.
func (d *delivery) apply(commit *outputs.Commit, seen outputs.Seen, backups []string) error {
	d.attempts.starting.Lock()
	defer d.attempts.starting.Unlock()
	for _, other := range d.attempts.runningHere() {
		named := d.selectNames(other)
		for _, change := range d.changes {
			name := d.names[change.Path]
			if !change.Mode.IsDir() && (slices.Contains(named, name) || seen[change.Path].Exists() && other.trustByName(name) >= spelled) {
				return reject(name, "is also used by a task that runs here")
			}
		}
	}
	before := commit.Stamps()
	if err := d.resolve(outputs.Check(seen, d.changes)); err != nil {
		return err
	}
	for _, change := range d.changes {
		if d.site.Claim != nil && !change.Mode.IsDir() && !change.Remove {
			if err := d.site.Claim(unstaged(d.names[change.Path])); err != nil {
				return &clash{reject(d.names[change.Path], "was not put in place, as "+err.Error())}
			}
		}
	}
	for _, file := range backups {
		kept, err := d.keep("earlier", d.names[file], file)
		if err != nil {
			return err
		}
		d.notes = append(d.notes, fmt.Sprintf("%q was replaced; the earlier file is at %q", unstaged(d.names[file]), kept))
	}
	r := record{Task: d.attempt.task.index, Before: before, Notes: listOf(d.notes...)}
	if err := d.history.add(r, commit.Durable); err != nil {
		return err
	}
	if err := commit.Apply(before); err != nil {
		return err
	}
	r.Before = nil
	return d.history.add(r, false)
}

// A clash is a rejection that no other run would mend: another step of the flow writes the file.
type clash struct{ *rejection }

// resume finishes a commit that a kill interrupted.
func (d *delivery) resume(r record) error {
	if err := d.listChanges(); err != nil {
		return err
	}
	d.changes = slices.DeleteFunc(d.changes, func(c outputs.Change) bool { _, begun := r.Before[c.Path]; return !begun })
	staging := &outputs.Staging{JobID: d.site.JobID, Journal: d.site.Scratch}
	commit, err := outputs.Stage(staging, d.changes)
	if err == nil {
		err = commit.Apply(r.Before)
	}
	if r.Before = nil; err == nil {
		err = d.history.add(r, false)
	}
	return errors.Join(err, staging.Close())
}

// seen gathers what the attempt was given, by path. Of the common folders, only what it changed must be as it was.
func (d *delivery) seen() (outputs.Seen, error) {
	if d.result.Seen != nil {
		maps.Copy(d.result.Seen, d.saved)
		return d.result.Seen, nil
	}
	seen := outputs.Seen{}
	for name, e := range d.attempt.files.entries {
		full := d.folder.locate(name)
		if other, changed := d.names[full]; changed && other != name {
			return nil, reject(name, "was given to the task under two names")
		}
		seen[full] = e.stamp
	}
	for full, name := range d.names {
		if _, known := seen[full]; !known && d.common.entries[name].stamp.Exists() {
			seen[full] = d.common.entries[name].stamp
		}
	}
	maps.Copy(seen, d.saved)
	return seen, nil
}

// checkLocked rejects a result that may depend on the mode of a read-only folder, which is writable on a donor.
func (d *delivery) checkLocked() error {
	if d.result.Seen != nil || !slices.ContainsFunc(d.result.Files, func(file gridlet.File) bool { return file.Mode.IsDir() }) {
		return nil
	}
	for _, files := range []*selection{d.attempt.files, d.common.selection} {
		for name, e := range files.entries {
			if e.expanded && e.stamp.Mode.IsDir() && e.stamp.Mode&0o700 != 0o700 {
				return reject(name, "is a read-only folder, which the task may have copied")
			}
		}
	}
	return nil
}

// checkRespelling rejects a result that records a path as it was spelled for the donor.
// In printed text, the printer gives back the path as it was typed.
func (d *delivery) checkRespelling() error {
	if !d.attempt.respelled {
		return nil
	}
	for _, change := range d.changes {
		if change.Mode.IsRegular() && !change.Remove && holdsMark(gridlet.Output{Path: change.Source}, false) {
			return reject(d.names[change.Path], "records a path from outside the folder, which is spelled differently on a peer")
		}
	}
	if restored := d.attempt.task.respelled; holdsMark(d.result.Stdout, restored) || holdsMark(d.result.Stderr, restored) {
		return &rejection{why: "its output records a path from outside the folder, which is spelled differently on a peer"}
	}
	return nil
}

// holdsMark searches a stream for a staged path. With unlessText, it passes over a stream of text.
func holdsMark(stream gridlet.Output, unlessText bool) bool {
	from, err := stream.Open()
	if err != nil {
		return false
	}
	defer from.Close()
	buffer := make([]byte, textProbe+len(rootMark))
	for first := true; err == nil; first = false {
		var n int
		n, err = io.ReadFull(from, buffer[len(rootMark):])
		read := buffer[:len(rootMark)+n]
		if first && unlessText && isText(read[len(rootMark):]) {
			return false
		}
		if bytes.Contains(read, []byte(rootMark)) || bytes.Contains(read, []byte(upMark)) {
			return true
		}
		copy(buffer, read[n:])
	}
	return false
}

// keep copies a file into a part of the job's kept folder, and returns where it is.
func (d *delivery) keep(part, name, source string) (string, error) {
	kept := path.Join("zing-kept-"+d.site.JobID, part, path.Clean("/"+name))
	return kept, outputs.SaveCopy(d.folder.path(kept), source, d.site.Umask)
}

// refuse fails a task that can't run again. Its work is not thrown away.
func (d *delivery) refuse(why string) error {
	part, kept := fmt.Sprint("task-", d.attempt.task.index+1), false
	for _, file := range d.result.Files {
		if source := filepath.Join(d.result.Dir, file.Name); file.Mode.IsRegular() {
			if _, err := d.keep(part, file.Name, source); err != nil {
				return err
			}
			kept = true
		}
	}
	if kept {
		why += fmt.Sprintf("; its files are in %q", path.Join("zing-kept-"+d.site.JobID, part))
	}
	d.notes = []string{why}
	return d.history.add(record{Task: d.attempt.task.index, Refused: true, Notes: listOf(why)}, false)
}
