package each

import (
	"cmp"
	"context"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// ViewSpec says what all tasks name.
func (b *Bag) ViewSpec() gridlet.ViewSpec {
	spec := gridlet.ViewSpec{Program: b.program.path, Variables: b.spec.Variables}
	for _, name := range slices.Concat(b.spec.Common.Words(), b.spec.Own.Words()) {
		spec.With = append(spec.With, unstaged(name+"/"))
	}
	for _, c := range slices.DeleteFunc([]*command{b.command, b.cheaper}, func(c *command) bool { return c == nil }) {
		if c.program.script != nil {
			spec.With, spec.Words = append(spec.With, c.program.script.path), append(spec.Words, c.program.script.path)
		}
		words := c.tasks.words[1:]
		if b.spec.Shell != "" {
			words = []word{{{text: "-c"}}, slices.Concat(c.tasks.words...)}
		}
		for _, w := range words {
			if !w.varies() {
				spec.Words = append(spec.Words, w.text(row{}))
				continue
			}
			// What stands around the values is text for every task, but names no path by itself.
			var text strings.Builder
			for _, p := range w {
				if text.WriteString(" "); !p.slot {
					text.WriteString(p.text)
				}
			}
			spec.Words = append(spec.Words, text.String()+" ")
		}
	}
	return spec
}

// naming lists the words that are the task's own.
func (c *command) naming(t *task) gridlet.Naming {
	naming := gridlet.Naming{Values: t.values}
	if c.tasks.spec.Shell != "" {
		naming.Words = append(naming.Words, t.typed[2])
	} else {
		for _, w := range c.tasks.wordsFor(t.row) {
			if w.varies() {
				naming.Words = append(naming.Words, w.expand(t.row)...)
			}
		}
	}
	if t.checkpoint != "" {
		naming.Words = append(naming.Words, unstaged(t.checkpoint))
	}
	for _, name := range t.own {
		if typed := strings.TrimSuffix(unstaged(name+"/"), "/"); !c.tasks.spec.Once && !slices.Contains(naming.Words, typed) {
			naming.Words = append(naming.Words, typed)
		}
	}
	return naming
}

// CutForView makes the gridlet for a donor that sees the user's folder: the command as it was typed.
func (b *Bag) CutForView(_ context.Context, span gridlet.Span, _ int) (gridlet.Gridlet, error) {
	t, err := b.startable(span)
	if err != nil {
		return gridlet.Gridlet{}, err
	}
	if why := cmp.Or(b.whyInPlace(), b.attempts.whyAllStay()); why != "" {
		return gridlet.Gridlet{}, &gridlet.Void{Why: why, Here: !b.site.RemoteOnly}
	}
	command := gridlet.Command{Argv: slices.Concat(t.program.interpreter, t.typed), Umask: &b.site.Umask, Streams: b.spec.Streams}
	piece := gridlet.Gridlet{Command: command, Naming: b.naming(t), Timeout: b.spec.Timeout}
	if t.checkpoint != "" {
		t.checkpoint = b.stagedName(b.folder.locate(t.checkpoint))
	}
	b.spec.Pipe.attach(t.block, &piece)
	b.checkpoints.attach(t, b.site, &piece)
	return piece, nil
}

// viewAttempt describes a run in a view, so that its result is vouched for like any other. Such a
// result has one name for each path, however the command spelled that.
func (d *delivery) viewAttempt(index int) *attempt {
	a := &attempt{task: d.task(index), files: newSelection(d.folder, 0, nil), sent: map[string]bool{}, commits: d.attempts.commitsAtLastVoid(index)}
	if a.task.respelled = false; len(d.result.Files)+len(d.result.Removed) == 0 {
		return a
	}
	a.files = d.selectAmong(a.task, d.changedPaths())
	canonical := func(name string) string { return d.stagedName(d.folder.locate(name)) }
	for _, entries := range []map[string]entry{maps.Clone(a.files.entries), d.common.marked} {
		for name, e := range entries {
			if other := canonical(name); other != name && e.trust >= a.files.entries[other].trust {
				a.files.entries[other] = e
			}
		}
	}
	for _, names := range [][]string{a.files.named, a.task.own, a.task.common} {
		for i, name := range names {
			names[i] = canonical(name)
		}
	}
	for _, names := range []*[]string{&a.task.own, &a.task.common} {
		for _, name := range *names {
			if parent := realFolder(d.folder.locate(name)); parent != "" {
				if direct := d.stagedName(path.Join(parent, path.Base(name))); direct != name && path.Base(name) != upMark {
					*names = append(*names, direct)
				}
			}
		}
	}
	for _, name := range d.result.Removed {
		a.sent[name] = true
	}
	for _, file := range d.result.Files {
		a.sent[file.Name] = true
	}
	return a
}

// changedPaths holds those that a call has changed, and their folders. It spares each compile a walk of its headers.
func (d *delivery) changedPaths() map[string]bool {
	if !d.spec.Call || d.site.RemoteOnly {
		return nil // A link in a named folder may vouch for a name, and then no run here can.
	}
	paths := map[string]bool{}
	add := func(name string) {
		for full := d.folder.locate(name); !paths[full]; full = filepath.Dir(full) {
			paths[full] = true
		}
	}
	for _, name := range d.result.Removed {
		add(name)
	}
	for _, file := range d.result.Files {
		add(file.Name)
	}
	return paths
}

// noteReads keeps the paths that a step's tasks were seen to depend on.
func (b *Bag) noteReads(result gridlet.Result) {
	for name, stamp := range result.Seen {
		if b.spec.Noting && !stamp.Mode.IsDir() && !isByteCode(name) {
			b.seen[name] = stamp
		}
	}
}

// Read lists the files that a step's tasks have read through a view.
func (b *Bag) Read() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.seen)), func(name string) bool { return !isFile(b.seen[name]) })
}

// Looked holds the links that they met there, and the paths that they found missing.
func (b *Bag) Looked() outputs.Seen {
	looked := maps.Clone(b.seen)
	maps.DeleteFunc(looked, func(_ string, stamp outputs.Stamp) bool { return isFile(stamp) })
	return looked
}

func isFile(stamp outputs.Stamp) bool { return stamp.Exists() && stamp.Mode.IsRegular() }
