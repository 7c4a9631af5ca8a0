package plan

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"zing/gridlet/outputs"
)

// delivery puts a job's outputs in place: those of one unit or one file as they finish, and the rest at the end.
type delivery struct {
	*planner
	journal *journal
	// early means that outputs need not wait for Finish.
	early bool
	// files is set if the command is a batch, from which a finished file can be left out.
	files []cutFile
	// unplaced holds the outputs of each part that has any left.
	unplaced map[int][]*target
	// exclusive means that the app doesn't simply replace an output that exists.
	exclusive bool
	// irreversible is set once the plain command would no longer start from the same files.
	irreversible bool
}

func (j *job) planDelivery() error {
	d, targets := &j.delivery, slices.Concat(j.targets...)
	rule, err := j.overwriteRule()
	if err != nil {
		return err
	}
	d.exclusive, d.unplaced = rule != overwriteReplace, map[int][]*target{}
	for _, t := range targets {
		if !t.forAll && t.destination.Path != "" {
			d.unplaced[t.part] = append(d.unplaced[t.part], t)
		}
	}
	consumes := slices.ContainsFunc(targets, func(t *target) bool { return t.consumes })
	files, isBatch := j.splitter.(*byFiles)
	switch {
	// A later piece may yet show that only the plain command is right, and a script might add to what it finds.
	case j.split.Agree != "" || j.app.Scripted || len(d.unplaced) < 2:
	// With no journal, a resumed job would take its own outputs for the user's files.
	case (consumes || d.exclusive) && j.site.StateDir == "":
	case !isBatch:
		d.early = !consumes
		d.irreversible = d.exclusive && len(d.journal.placements) > 0
	// A resumed batch starts anew on the files that are left, which would waste the pieces of a large one.
	case !files.hasLargeCut() && j.canLeaveOut(files, targets):
		d.early, d.files = true, files.files
		if consumes {
			return j.replaceSources(len(files.files))
		}
	}
	return nil
}

// canLeaveOut reports whether each file is one argument, and has nothing but outputs of its own.
func (j *job) canLeaveOut(files *byFiles, targets []*target) bool {
	counts := map[string]int{}
	for _, word := range j.request.Argv[1:] {
		counts[word]++
	}
	return len(j.delivery.unplaced) == len(files.files) &&
		!slices.ContainsFunc(files.files, func(file cutFile) bool { return counts[file.typed] != 1 }) &&
		!slices.ContainsFunc(targets, func(t *target) bool { return t.forAll || t.destination.Path == "" })
}

// replaceSources swaps the first sources, which the job itself will change, for a file that holds their stamps.
// That file changes only if a resumed job finds them different.
func (j *job) replaceSources(count int) error {
	stamps := []byte(outputs.StampFiles(j.summary.Sources[:count]))
	file := filepath.Join(j.site.StateDir, "inputs")
	j.summary.Sources = append([]string{file}, j.summary.Sources[count:]...)
	if old, err := os.ReadFile(file); err == nil && bytes.Equal(old, stamps) {
		return nil
	}
	if err := os.MkdirAll(j.site.StateDir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(file, stamps, 0o600)
}

// isPlaced reports whether an earlier run of the job made an output from this very piece.
func (d *delivery) isPlaced(t *target, piece string) bool {
	p, ok := d.journal.placed(d.user.path(t.typed))
	return ok && d.early && string(p.Piece) == piece
}

// placeFinished places the outputs of those parts that have all of theirs. The last part waits for Finish.
func (d *delivery) placeFinished(parts []int) error {
	var ready []*target
	for _, part := range parts {
		if targets := d.unplaced[part]; d.early && len(d.unplaced) > 1 && !slices.ContainsFunc(targets, (*target).isIncomplete) {
			ready = append(ready, targets...)
			delete(d.unplaced, part)
		}
	}
	return d.placeAll(ready, false)
}

func (d *delivery) placeAll(targets []*target, last bool) error {
	targets = slices.DeleteFunc(targets, func(t *target) bool { return t.placed })
	var batch []placement
	for _, t := range targets {
		output := filepath.Clean(d.user.path(t.typed))
		p := placement{Output: []byte(output), Before: outputs.Lstat(output), Piece: []byte(t.lastPiece)}
		if d.files != nil {
			file := &d.files[t.part]
			if outputs.Stat(file.path) != file.stamp {
				return fmt.Errorf("%q changed while the job ran", file.typed)
			}
			p.Word, p.Input, p.Last = []byte(file.typed), []byte(file.path), last
		}
		if d.early && t.destination.Path != "" {
			batch = append(batch, p)
		}
	}
	if err := d.journal.add(batch, slices.ContainsFunc(targets, func(t *target) bool { return t.consumes })); err != nil {
		return err
	}
	for _, t := range targets {
		before := outputs.Lstat(t.destination.Path)
		err := d.place(t.staged, t.destination)
		// Even a failure may have changed the file, or printed part of it.
		changed := t.destination.Path == "" || outputs.Lstat(t.destination.Path) != before
		d.irreversible = d.irreversible || changed && (t.consumes || d.exclusive || t.destination.Path == "" || d.app.Scripted)
		if err != nil {
			return err
		}
		t.placed = true
	}
	return nil
}

// Delivered reports whether it would be wrong to run the planned command plainly now.
func (j *job) Delivered() bool { return j.delivery.irreversible }

// Remainder is the plain command that does what the job has not yet delivered, or nil if there is no such command.
func (j *job) Remainder() []string {
	switch d := &j.delivery; {
	case d.files != nil:
		return d.journal.remainder(j.request.Argv)
	case d.irreversible:
		return nil
	}
	return j.request.Argv
}

// hideOwnOutputs makes a resumed job's expressions see the files as its first run did.
func (p *planner) hideOwnOutputs() {
	journal := openJournal(p.site)
	if len(journal.placements) == 0 {
		return
	}
	isOwn := func(typed string) bool {
		placed, ok := journal.placed(p.user.path(typed))
		return ok && !placed.Before.Exists()
	}
	for _, name := range []string{"exists", "isFile"} {
		if test, ok := p.scope[name].(func(string) bool); ok {
			p.scope[name] = func(typed string) bool { return !isOwn(typed) && test(typed) }
		}
	}
	p.scope["stat"] = func(typed string) map[string]any {
		if isOwn(typed) {
			typed = ""
		}
		return p.user.describe(typed)
	}
}
