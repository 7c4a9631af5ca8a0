package each

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"zing/gridlet"
)

// sampled is how many tasks are looked at to guess the size of all.
const sampled = 8

// Bag is a gridlet.Job whose units are separate tasks.
type Bag struct {
	spec    *Spec
	site    gridlet.Site
	folder  folder
	tasks   *tasks
	open    atomic.Bool
	env     []string
	outline gridlet.Outline

	// shared holds the common files' staged names, and byStem the same by firstStem.
	shared map[string]bool
	byStem map[string][]string
	// commonDirs are the common folders with nothing in them to travel, and commonTops the outermost of all.
	commonDirs, commonTops []string

	cuts sync.Map // task index → cut, from a task's first Cut until its Merge

	printer printer
	tally   tally
	joblog  *os.File
	// written holds a hash of each path that a task has delivered.
	written map[uint64]struct{}
	seed    maphash.Seed
	wrote   []string
}

// cut records the reading of a task's inputs.
type cut struct {
	at    time.Time
	bytes int64
	// trouble is why some could not be sent. It fails the task, not the job.
	trouble error
}

// New plans a bag. It writes nothing until Start.
func New(spec *Spec, site gridlet.Site) (*Bag, error) {
	where, err := newFolder(site.Dir)
	if err != nil {
		return nil, err
	}
	tasks, err := newTasks(spec)
	if err != nil {
		return nil, err
	}
	b := &Bag{
		spec: spec, site: site, folder: where, tasks: tasks,
		shared: map[string]bool{}, byStem: map[string][]string{},
		printer: printer{stdout: site.Stdout, stderr: site.Stderr, scratch: site.Scratch, early: map[int]*printout{}},
		tally:   tally{Halt: spec.Halt},
		written: map[uint64]struct{}{}, seed: maphash.MakeSeed(),
	}
	b.open.Store(spec.Stream)
	// These change what ordinary programs print, and hold no secret.
	for _, pair := range site.Env {
		name, _, _ := strings.Cut(pair, "=")
		if name == "LANG" || name == "TZ" || strings.HasPrefix(name, "LC_") {
			b.env = append(b.env, pair)
		}
	}
	b.outline = gridlet.Outline{Program: tasks.words[0][0].text, Unit: "task", Shape: gridlet.Shape{MaxUnits: 1}}
	b.planCommon()
	b.planCost()
	return b, nil
}

func (b *Bag) planCommon() {
	common := b.spec.Common.Words()
	for i, entry := range common {
		name, isDir := strings.CutSuffix(entry, "/")
		full := b.folder.path(unstaged(name))
		if isDir {
			if len(b.commonTops) == 0 || !within(name, b.commonTops[len(b.commonTops)-1]) {
				b.commonTops = append(b.commonTops, name)
			}
			if i+1 == len(common) || !within(common[i+1], name) {
				b.commonDirs = append(b.commonDirs, name)
			}
		} else if _, err := os.Stat(full); err == nil {
			b.shared[name] = true
			b.byStem[firstStem(name)] = append(b.byStem[firstStem(name)], name)
			b.outline.Shared = append(b.outline.Shared, gridlet.Shared{Name: name, Path: full})
		}
	}
}

// planCost guesses the tasks' sizes from a few, and picks the files whose change voids stored results.
// A file that tasks may change is not among those, or a restart would run them on their own output.
func (b *Bag) planCost() {
	count, bytes := b.tasks.count(), int64(0)
	samples := min(count, sampled)
	changesShared := b.spec.Stream || b.spec.Once
	for i := range samples {
		inputs, size, _ := b.inputs(b.tasks.at(i*count/samples, b.folder)) // its Merge reports any trouble
		bytes += size / int64(samples)
		changesShared = changesShared || slices.ContainsFunc(inputs, func(in gridlet.Input) bool { return b.shared[in.Name] })
	}
	b.outline.Cost = func(span gridlet.Span) gridlet.Cost {
		moved := bytes * int64(span.Len())
		return gridlet.Cost{CPU: float64(span.Len()), IO: 2 * bytes, Up: moved, Down: moved}
	}
	for _, file := range b.outline.Shared {
		if !changesShared || !b.spec.Once && slices.Contains(b.spec.Command.Words(), unstaged(file.Name)) {
			b.outline.Sources = append(b.outline.Sources, file.Path)
		}
	}
}

// Start opens the job log.
func (b *Bag) Start(context.Context) (err error) {
	for _, note := range b.spec.Notes {
		fmt.Fprintln(b.site.Stderr, "zing:", note)
	}
	if len(b.spec.Joblog) > 0 {
		b.joblog, err = openJoblog(b.folder.path(string(b.spec.Joblog)), b.spec.JoblogKeep)
	}
	return err
}

// Add takes further values for a bag that streams them, and returns how many tasks
// there now are. It may run beside any other method.
func (b *Bag) Add(values []string, more bool) (units int) {
	if b.open.Load() {
		b.tasks.add(values)
		b.open.Store(more)
	}
	return b.tasks.count()
}

// Outline describes the bag as it stands.
func (b *Bag) Outline() gridlet.Outline {
	outline := b.outline
	outline.Open = b.open.Load()
	outline.Units = b.tasks.count()
	return outline
}

func (b *Bag) task(span gridlet.Span) (*task, error) {
	if span.Len() != 1 || span.From < 0 || span.To > b.tasks.count() {
		return nil, fmt.Errorf("span %v is not one task of this job", span)
	}
	return b.tasks.at(span.From, b.folder), nil
}

// Cut makes the gridlet for one task. An input may have the name of a shared file: it is then
// the task's own copy, which it may change.
func (b *Bag) Cut(_ context.Context, span gridlet.Span, _ int) (gridlet.Gridlet, error) {
	t, err := b.task(span)
	if err != nil {
		return gridlet.Gridlet{}, err
	}
	now := time.Now()
	inputs, size, trouble := b.inputs(t)
	b.cuts.LoadOrStore(t.index, cut{now, size, trouble})
	command := gridlet.Command{Argv: t.argv, Env: b.env}
	return gridlet.Gridlet{Command: command, Inputs: inputs, Timeout: b.spec.Timeout}, nil
}

// inputs lists a task's own files, and the folders that its words count on.
func (b *Bag) inputs(t *task) (inputs []gridlet.Input, size int64, trouble error) {
	listed := map[string]bool{".": true}
	addFolder := func(name string) {
		if !listed[name] {
			listed[name] = true
			inputs = append(inputs, gridlet.Input{Name: name, Mode: fs.ModeDir | 0o755})
		}
	}
	names := slices.Clone(t.own)
	for _, value := range t.values {
		for _, name := range b.byStem[firstStem(value)] {
			if t.madeEarlier(name) {
				names = append(names, name)
			}
		}
	}
	for _, name := range slices.Concat(t.own, t.common) {
		addFolder(path.Dir(name))
	}
	for _, name := range slices.Concat(b.commonDirs, t.crossed) {
		addFolder(name)
	}
	for _, name := range names {
		err := b.folder.walk(name, func(name string, info fs.FileInfo) {
			if info.IsDir() || listed[name] {
				addFolder(name)
				return
			}
			if b.spec.Once && b.shared[name] {
				return
			}
			file, err := os.Open(b.folder.path(unstaged(name)))
			if err != nil {
				trouble = cmp.Or(trouble, err)
				return
			}
			file.Close()
			listed[name] = true
			size += info.Size()
			inputs = append(inputs, gridlet.Input{
				Name: name, Mode: info.Mode().Perm(), ModTime: info.ModTime(),
				Write: func(w io.Writer) error { return gridlet.CopyFile(w, file.Name()) },
			})
		})
		if err != nil {
			return nil, 0, err
		}
	}
	return inputs, size, trouble
}

// Check accepts any result: nothing is known of what the program should give.
func (b *Bag) Check(context.Context, gridlet.Span, gridlet.Result) error { return nil }

// Merge delivers a task's files at once and its output in turn, whatever its exit code.
func (b *Bag) Merge(_ context.Context, span gridlet.Span, result gridlet.Result) error {
	t, err := b.task(span)
	if err != nil {
		return err
	}
	late := b.tally.halted && (!b.tally.Soon || t.index > b.tally.decider)
	if !late && !b.printer.has(t.index) {
		if err := b.accept(t, result); err != nil {
			return err
		}
	}
	if b.tally.halted && (!b.tally.Soon || b.printer.next > b.tally.decider) {
		return gridlet.ErrHalt
	}
	return nil
}

func (b *Bag) accept(t *task, result gridlet.Result) error {
	read := cut{at: result.Started} // after a restart, the nearest thing known
	if record, ok := b.cuts.LoadAndDelete(t.index); ok {
		read = record.(cut)
	}
	d := delivery{Bag: b, task: t, result: result, since: read.at}
	if read.trouble != nil {
		d.incomplete = true
		d.note("it ran without some of its input: %q", read.trouble)
	}
	if err := d.run(); err != nil {
		return err
	}
	exit := result.Exit
	if result.TimedOut {
		d.note("stopped after %v (--timeout)", b.spec.Timeout)
	}
	if exit == 0 && (result.TimedOut || d.incomplete) {
		exit = 1
	}
	if b.joblog != nil {
		if err := logTask(b.joblog, t, result, exit, read.bytes); err != nil {
			return err
		}
	}
	open := b.open.Load()
	if b.tally.count(t.index, exit, b.tasks.count(), open) {
		d.note("exited with %d, which halts the job (--halt)", exit)
	}
	return b.printer.add(t.index, &printout{result.Stdout, result.Stderr, d.notes, t.leavesFolder()})
}

// Finish returns the number of tasks that failed, 101 for more than 100, or what --halt calls for.
func (b *Bag) Finish(context.Context) (int, error) {
	if b.spec.Once {
		return b.tally.lastFailure, b.printer.flush()
	}
	return b.tally.exitCode(), b.printer.flush()
}

// Close closes the job log. Delivered files stay, as those of plain commands would.
func (b *Bag) Close() error {
	log := b.joblog
	if b.joblog = nil; log == nil {
		return nil
	}
	return log.Close()
}
