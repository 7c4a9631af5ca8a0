package each

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// sampled is how many tasks are looked at to guess the size of all.
const sampled = 8

// Bag is a gridlet.Job whose units are separate tasks.
type Bag struct {
	*command
	*sweep
}

// command makes the tasks of one command line.
type command struct {
	tasks   *tasks
	program *program
}

// sweep is what a command and its fallback share.
type sweep struct {
	spec   *Spec
	site   gridlet.Site
	folder folder
	// variables is the user's environment, and env the part of it that travels.
	variables map[string]string
	env       []string
	// variableOf holds, for each program, a variable that it may read and that doesn't travel, or "".
	variableOf sync.Map
	path       *searchPath
	cheaper    *command
	common     *common
	outline    gridlet.Outline
	open       atomic.Bool

	attempts    *attempts
	learnt      learnt
	checkpoints checkpoints
	slots       slotNumbers
	halting     haltGate
	footprints  footprints

	// Only Merge changes these.
	history history
	printer printer
	tally   tally
	joblog  *os.File
	wrote   []string
	seen    outputs.Seen
}

// New plans a bag. Until Start, it writes only in the scratch folder.
func New(spec *Spec, site gridlet.Site) (*Bag, error) {
	where, err := newFolder(site.Dir)
	if err != nil {
		return nil, err
	}
	if site.Env == nil {
		site.Env = os.Environ()
	}
	b := &Bag{sweep: &sweep{
		spec: spec, site: site, folder: where, variables: map[string]string{}, seen: outputs.Seen{},
		attempts: newAttempts(), learnt: learnt{byTask: map[int]map[string]request{}},
		printer: printer{stdout: site.Stdout, stderr: site.Stderr, scratch: site.Scratch, early: map[int]*printout{}},
		tally:   tally{Halt: spec.Halt},
	}}
	b.halting.tally, b.halting.unmerged = b.tally, map[int]int{}
	b.open.Store(spec.Stream)
	for _, pair := range site.Env {
		name, value, _ := strings.Cut(pair, "=")
		if b.variables[name] = value; travels(name) {
			b.env = append(b.env, pair)
		}
	}
	b.path = &searchPath{folder: where, folders: filepath.SplitList(cmp.Or(b.variables["PATH"], b.variables["Path"], os.Getenv("PATH")))}
	if err := b.planCommands(); err != nil {
		return nil, err
	}
	b.outline = gridlet.Outline{
		Program: b.program.name(), Fingerprint: b.program.fingerprint, HereOnly: cmp.Or(b.program.hereOnly, b.common.obstacle),
		Unit: "task", Shape: gridlet.Shape{MaxUnits: 1, MaxRunning: spec.Jobs},
	}
	b.outline.HereOnly = cmp.Or(b.whyInPlace(), b.outline.HereOnly)
	if spec.Call {
		b.outline.HereOnly = "a whole command brings its own program"
	}
	if b.outline.HereOnly == "" {
		b.outline.Shared, err = b.common.share(site.Scratch)
	}
	if len(spec.Variables) > 0 {
		b.outline.HereOnly = cmp.Or(b.outline.HereOnly, "--env needs peers that run this machine's own program")
	}
	b.planCost()
	return b, err
}

// whyInPlace names the option, if any, that keeps all tasks on this machine.
func (b *Bag) whyInPlace() string {
	switch {
	case b.tasks.usesSlotNumber():
		return "{%} numbers this machine's slots"
	case b.spec.Jobs == 1 && !b.site.RemoteOnly:
		return "-j 1 runs one task after another"
	}
	return ""
}

func (b *Bag) planCommands() (err error) {
	if b.command, err = b.newCommand(*b.spec); err != nil {
		return err
	}
	commands := []*command{b.command}
	if fallback := *b.spec; len(fallback.Fallback) > 0 {
		fallback.Command = fallback.Fallback
		if b.cheaper, err = b.newCommand(fallback); err != nil {
			return err
		}
		if b.cheaper.program.fingerprint != b.program.fingerprint {
			return errors.New("the fallback must run the same program, as donors grant their slots for one")
		}
		commands = append(commands, b.cheaper)
	}
	b.common = b.selectCommon(commands...)
	return nil
}

func (b *Bag) newCommand(spec Spec) (*command, error) {
	tasks, err := newTasks(&spec)
	if err != nil {
		return nil, err
	}
	program, err := b.path.resolve(tasks.program())
	return &command{tasks, program}, err
}

// complete starts a task's words as a donor needs them: with a bare name, and then any script.
func (c *command) complete(t *task) *task {
	t.program = c.program
	start := []string{c.program.name()}
	if c.program.script != nil {
		start = append(start, c.program.interpreter[1:]...)
		start = append(start, t.refer(t.typed[0], &t.common))
	}
	t.respelled = !slices.Equal(t.argv, t.typed) || strings.HasPrefix(start[len(start)-1], markPrefix)
	t.argv = append(start, t.argv[1:]...)
	return t
}

// Cheaper is the same job with its fallback command. Either may merge the other's results.
func (b *Bag) Cheaper() *Bag { return &Bag{cmp.Or(b.cheaper, b.command), b.sweep} }

// planCost guesses the tasks' sizes from a few.
func (b *Bag) planCost() {
	count, bytes := b.tasks.count(), int64(0)
	samples := min(count, sampled)
	for i := 0; i < samples && b.outline.HereOnly == ""; i++ {
		files := b.selectFiles(b.task(i * count / samples))
		_, size := b.inputs(files)
		if pipe := b.spec.Pipe; pipe != nil && pipe.Records == 0 {
			size += int64(pipe.Size)
		}
		if bytes += size / int64(samples); count == 1 && !b.spec.Stream {
			b.outline.HereOnly = files.obstacle
		}
	}
	b.outline.Cost = func(span gridlet.Span) gridlet.Cost {
		moved := bytes * int64(span.Len())
		return gridlet.Cost{CPU: float64(span.Len()), Up: moved, Down: moved}
	}
}

// Start opens the job log, and reads what was committed before a restart.
func (b *Bag) Start(context.Context) (err error) {
	for _, note := range b.spec.Notes {
		fmt.Fprintln(b.site.Stderr, "zing:", note)
	}
	if b.site.StateDir != "" {
		b.history.path = filepath.Join(b.site.StateDir, "commits")
		err = b.history.load()
	}
	if err == nil && len(b.spec.Joblog) > 0 {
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

func (b *Bag) task(index int) *task { return b.complete(b.tasks.at(index, b.folder)) }

func (b *Bag) checkSpan(span gridlet.Span) error {
	if span.Len() != 1 || span.From < 0 || span.To > b.tasks.count() {
		return fmt.Errorf("span %v is not one task of this job", span)
	}
	return nil
}

// startable returns a span's task, if running it now would neither repeat it nor mix versions of a program.
func (b *Bag) startable(span gridlet.Span) (*task, error) {
	if err := b.checkSpan(span); err != nil {
		return nil, err
	}
	if r, known := b.history.earlier[span.From]; known && !r.Refused {
		return nil, fmt.Errorf("task %d's files were put in place before a restart, and its stored result is damaged; check them, and run the remaining tasks again", span.To)
	}
	err := b.program.checkUnchanged()
	if !b.spec.Once {
		for _, helper := range b.path.found.Range {
			err = cmp.Or(err, helper.(executable).checkUnchanged())
		}
	}
	return b.task(span.From), err
}

// Cut makes the gridlet for one task. An input may have the name of a shared file: it is then
// the task's own copy, which it may change.
func (b *Bag) Cut(_ context.Context, span gridlet.Span, _ int) (gridlet.Gridlet, error) {
	t, err := b.startable(span)
	if err != nil {
		return gridlet.Gridlet{}, err
	}
	a := &attempt{task: t, files: b.selectFiles(t), sent: map[string]bool{}, respelled: t.respelled}
	var inputs []gridlet.Input
	inputs, a.size = b.inputs(a.files)
	if why := cmp.Or(b.outline.HereOnly, a.files.obstacle, b.attempts.whyAllStay()); why != "" {
		return gridlet.Gridlet{}, &gridlet.Void{Why: why, Here: !b.site.RemoteOnly}
	}
	for _, input := range inputs {
		a.sent[input.Name], a.respelled = true, a.respelled || strings.HasPrefix(input.Name, markPrefix)
	}
	a.files.settle()
	b.attempts.begin(a)
	command := gridlet.Command{Argv: t.argv, Env: b.env, Umask: &b.site.Umask, Helpers: a.files.helpers}
	piece := gridlet.Gridlet{Command: command, Inputs: inputs, Timeout: b.spec.Timeout}
	b.spec.Pipe.attach(t.block, &piece)
	b.checkpoints.attach(t, b.site, &piece)
	return piece, nil
}

// Check accepts any result: nothing is known of what the program should give.
func (b *Bag) Check(context.Context, gridlet.Span, gridlet.Result) error { return nil }

// Merge delivers a task's files at once and its output in turn.
func (b *Bag) Merge(_ context.Context, span gridlet.Span, result gridlet.Result) error {
	if err := b.checkSpan(span); err != nil {
		return err
	}
	late := b.tally.halted && (!b.tally.Soon || span.From > b.tally.decider)
	if !late && !b.printer.has(span.From) {
		if err := b.accept(span.From, result); err != nil {
			return err
		}
	}
	if b.tally.halted && (!b.tally.Soon || b.printer.next > b.tally.decider) {
		return gridlet.ErrHalt
	}
	return nil
}

func (b *Bag) accept(index int, result gridlet.Result) error {
	d := &delivery{Bag: b, attempt: b.attempts.take(index), result: result, saved: b.checkpoints.close(index)}
	if result.Seen != nil {
		d.attempt = d.viewAttempt(index)
	}
	cut := d.attempt != nil
	if !cut {
		d.attempt = &attempt{task: b.task(index)}
	}
	refused, err := d.deliverAfterOutput(cut)
	if result = d.result; err != nil {
		return err
	}
	b.attempts.end(index, !result.InPlace && !refused)
	t := d.attempt.task
	b.learnt.forget(index)
	b.noteReads(result)
	b.spec.Pipe.release(t.block)
	if refused {
		result = gridlet.Result{Peer: result.Peer, Exit: 1, Stderr: result.Stderr, Started: result.Started, Elapsed: result.Elapsed}
	}
	for _, file := range result.Files {
		if name := unstaged(file.Name); b.spec.Noting && file.Mode.IsDir() {
			b.wrote = append(b.wrote, name+"/")
		} else if b.spec.Noting {
			b.wrote = append(b.wrote, name)
		}
	}
	exit := result.Exit
	if result.TimedOut {
		exit, d.notes = cmp.Or(exit, 1), append(d.notes, fmt.Sprintf("stopped after %v (--timeout)", b.spec.Timeout))
	}
	d.keepFootprint(index, exit == 0)
	if b.joblog != nil {
		if err := logTask(b.joblog, t.number, b.tasks.line(t.row), result, exit, d.attempt.size); err != nil {
			return err
		}
	}
	if b.tally.count(index, exit, b.tasks.count(), b.open.Load()) {
		d.notes = append(d.notes, fmt.Sprintf("exited with %d, which halts the job (--halt)", exit))
	}
	b.halting.merged(index, b.tally)
	out := &printout{result.Stdout, result.Stderr, t.number, b.tasks.tagOf(t.row), d.notes, t.respelled && !result.InPlace}
	if b.tasks.results != nil {
		if err := saveResults(b.folder, b.tasks.resultPaths(t.row), out, b.site.Umask); err != nil {
			return err
		}
	}
	return b.printer.add(index, out)
}

// Finish returns the number of tasks that failed, 101 for more than 100, or what --halt calls for.
func (b *Bag) Finish(context.Context) (int, error) {
	if b.spec.Once {
		return b.tally.lastFailure, b.printer.flush()
	}
	return b.tally.exitCode(), errors.Join(b.printer.flush(), b.spec.Pipe.Remove())
}

// Close closes the job's logs. Delivered files stay, as those of plain commands would.
func (b *Bag) Close() (err error) {
	for _, file := range []*os.File{b.joblog, b.history.file} {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	b.joblog, b.history.file = nil, nil
	return err
}
