package execute

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"zing/agent/api"
	"zing/agent/lease"
	"zing/agent/pool"
	"zing/agent/progress"
	"zing/agent/store"
	"zing/gridlet"
	"zing/gridlet/schedule"
	"zing/gridlet/wake"
)

const here = "here"

// fakePool has machines of one slot, on which a unit takes a second.
type fakePool struct {
	changed chan struct{}
	running sync.WaitGroup
	// silent means that the app reports no progress.
	silent bool
	// answer may spoil what a machine returns.
	answer func(machine string, span gridlet.Span, result *gridlet.Result) error

	mu       sync.Mutex
	machines []*fakeMachine
	only     []string
	credited map[string]bool
	banned   []string
}

type fakeMachine struct {
	pool.Machine
	sessions int
	// last is closed when the machine's latest attempt has ended, and lose ends its session.
	last    chan struct{}
	session context.Context
	lose    context.CancelFunc
}

func newFakePool(names ...string) *fakePool {
	p := &fakePool{changed: make(chan struct{}, 1), credited: map[string]bool{}}
	for _, name := range names {
		m := &fakeMachine{Machine: pool.Machine{Known: schedule.Donor{ID: name}, Name: name, Local: name == here, Answered: true}}
		p.machines = append(p.machines, m)
		p.arrive(name)
	}
	return p
}

func (p *fakePool) change(name string, apply func(*fakeMachine)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply(p.machines[slices.IndexFunc(p.machines, func(m *fakeMachine) bool { return m.Name == name })])
	wake.Nudge(p.changed)
}

func (p *fakePool) arrive(name string) {
	p.change(name, func(m *fakeMachine) {
		m.sessions++
		m.Session, m.Offered, m.Slots, m.Ready, m.last = m.sessions, 1, 1, true, nil
		m.session, m.lose = context.WithCancel(context.Background())
	})
}

func (p *fakePool) leave(name, refusal string) {
	p.change(name, func(m *fakeMachine) {
		m.Session, m.Offered, m.Slots, m.Why, m.Refused = 0, 0, 0, refusal, refusal != ""
		m.lose()
	})
}

func (p *fakePool) Begin(work pool.Work) { p.only = work.Only }
func (p *fakePool) Admit(name string)    { p.only = append(p.only, name) }

func (p *fakePool) Status() pool.Status {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := pool.Status{Answered: true, Here: schedule.Donor{ID: here}}
	for _, m := range p.machines {
		machine := m.Machine
		if p.only != nil && !slices.Contains(p.only, m.Name) {
			machine.Slots = 0
		}
		status.Machines, status.Granted = append(status.Machines, machine), status.Granted || !m.Refused
	}
	return status
}

func (p *fakePool) Start(ctx context.Context, a pool.Attempt) {
	p.change(a.Machine, func(m *fakeMachine) {
		if m.Session != a.Session {
			return
		}
		before, done, session := m.last, make(chan struct{}), m.session
		m.last = done
		p.running.Go(func() {
			defer close(done)
			if before != nil {
				<-before
			}
			ctx, cancel := context.WithCancel(ctx)
			defer cancel()
			defer context.AfterFunc(session, cancel)()
			p.run(ctx, a)
		})
	})
}

func (p *fakePool) run(ctx context.Context, a pool.Attempt) {
	piece, err := a.Cut(ctx)
	if ctx.Err() != nil {
		return
	}
	if err != nil {
		a.Ended(gridlet.Result{}, 0, &pool.LocalError{Err: err})
		return
	}
	var span gridlet.Span
	_, _ = fmt.Sscanf(piece.Command.Argv[1], "%d-%d", &span.From, &span.To)
	a.Started()
	// Each unit adds a byte to the piece's file.
	for done := range span.Len() {
		if !wake.Sleep(ctx, time.Second) {
			return
		}
		if !p.silent {
			a.Progressed(float64(done+1) / float64(span.Len()))
		}
		if a.Partial != nil {
			_ = a.Partial.Take(lease.Growth{Name: "units", Offset: int64(done)}, []byte{0})
		}
	}
	result := gridlet.Result{Peer: a.Machine, Dir: a.Dir, Elapsed: time.Duration(span.Len()) * time.Second, Stdout: printed(piece.Command.Argv[0])}
	if p.answer != nil {
		err = p.answer(a.Machine, span, &result)
	}
	a.Ended(result, 0, err)
}

func printed(text string) gridlet.Output {
	return gridlet.Output{Inline: []byte(text), Size: int64(len(text))}
}

func (p *fakePool) Changed() <-chan struct{}        { return p.changed }
func (p *fakePool) Contended() bool                 { return false }
func (p *fakePool) Demand(pool.Demand) bool         { return false }
func (p *fakePool) Assigned()                       {}
func (p *fakePool) Occupy(int)                      {}
func (p *fakePool) Remember([]schedule.DonorStatus) {}
func (p *fakePool) Close()                          { p.running.Wait() }
func (p *fakePool) Credit(name string, _ float64)   { p.credited[name] = true }
func (p *fakePool) Banned(name string) bool         { return slices.Contains(p.banned, name) }

func (p *fakePool) Ban(name string) error {
	p.banned = append(p.banned, name)
	return nil
}

// fakeJob prints its name for each piece, and remembers what was merged.
type fakeJob struct {
	name    string
	outline gridlet.Outline
	// judge may turn a result down.
	judge    func(gridlet.Span, gridlet.Result) error
	merged   map[int][]gridlet.Result
	finished bool
}

func newFakeJob(name string, units int) *fakeJob {
	cost := func(span gridlet.Span) gridlet.Cost { return gridlet.Cost{CPU: float64(span.Len())} }
	return &fakeJob{
		name: name, merged: map[int][]gridlet.Result{},
		outline: gridlet.Outline{Shape: gridlet.Shape{Units: units, MaxUnits: 1, Cost: cost}, Program: "app"},
	}
}

func (j *fakeJob) Outline() gridlet.Outline { return j.outline }
func (j *fakeJob) Close() error             { return nil }

func (j *fakeJob) Cut(_ context.Context, span gridlet.Span, _ int) (gridlet.Gridlet, error) {
	return gridlet.Gridlet{Command: gridlet.Command{Argv: []string{j.name, span.String()}}}, nil
}

func (j *fakeJob) Check(context.Context, gridlet.Span, gridlet.Result) error { return nil }

func (j *fakeJob) Salvage(_ context.Context, _ gridlet.Span, partial gridlet.Result) (int, gridlet.Result, error) {
	return int(partial.Files[0].Size), partial, nil
}

func (j *fakeJob) Count(_ gridlet.Span, partial gridlet.Result) int {
	return int(partial.Files[0].Size)
}

func (j *fakeJob) Merge(_ context.Context, span gridlet.Span, result gridlet.Result) error {
	if j.judge != nil {
		if err := j.judge(span, result); err != nil {
			return err
		}
	}
	for unit := span.From; unit < span.To; unit++ {
		j.merged[unit] = append(j.merged[unit], result)
	}
	return nil
}

func (j *fakeJob) Finish(context.Context) (int, error) {
	j.finished = true
	return 0, nil
}

// newSalvageableJob is one whose pieces are so long that it has only two.
func newSalvageableJob(units int) *fakeJob {
	job := newFakeJob("app", units)
	job.outline.MaxUnits, job.outline.MaxPieces, job.outline.Salvageable = 0, 2, true
	return job
}

// count is how many units were merged from results that match.
func (j *fakeJob) count(match func(gridlet.Result) bool) (n int) {
	for _, results := range j.merged {
		if match(results[0]) {
			n++
		}
	}
	return n
}

func (j *fakeJob) from(peer string) int {
	return j.count(func(result gridlet.Result) bool { return result.Peer == peer })
}

// fakeTasks counts the starts and the ends of each task that runs in place.
type fakeTasks struct {
	*fakeJob
	takes          time.Duration
	mu             sync.Mutex
	started, ended map[int]int
}

func newFakeTasks(units int, takes time.Duration) *fakeTasks {
	return &fakeTasks{fakeJob: newFakeJob("task", units), takes: takes, started: map[int]int{}, ended: map[int]int{}}
}

func (j *fakeTasks) RunHere(ctx context.Context, span gridlet.Span, _ int, _ string) (gridlet.Result, error) {
	j.mu.Lock()
	j.started[span.From]++
	j.mu.Unlock()
	if !wake.Sleep(ctx, j.takes) {
		return gridlet.Result{}, ctx.Err()
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.ended[span.From]++
	return gridlet.Result{Elapsed: j.takes}, nil
}

// bench is what lasts from one run of a job to the next.
type bench struct {
	*testing.T
	checkpoints Checkpoints
	tracker     *progress.Tracker
}

func newBench(t *testing.T) *bench {
	db, err := store.Open(filepath.Join(t.TempDir(), "state.db"), nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return &bench{t, NewCheckpoints(db), progress.NewTracker(api.Job{Started: time.Now()}, t.TempDir(), nil)}
}

// run fills in what config lacks.
func (b *bench) run(ctx context.Context, job gridlet.Job, machines *fakePool, config Config) (Summary, error) {
	b.Helper()
	checkpoint, err := b.checkpoints.Open("job", nil)
	b.must(err)
	config.Job, config.Outline, config.Pool, config.Checkpoint = job, job.Outline(), machines, checkpoint
	config.Dir, config.Tracker, config.Log = b.TempDir(), b.tracker, slog.New(slog.DiscardHandler)
	_, config.Incremental = job.(gridlet.InPlace)
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	return Run(ctx, config)
}

// complete runs a job, which must end with each of its units merged once.
func (b *bench) complete(job gridlet.Job, record *fakeJob, machines *fakePool, config Config) Summary {
	b.Helper()
	summary, err := b.run(b.Context(), job, machines, config)
	b.must(err)
	for unit := range record.outline.Units {
		if n := len(record.merged[unit]); n != 1 || !record.finished {
			b.Fatalf("unit %d was merged %d times; finished: %v", unit, n, record.finished)
		}
	}
	return summary
}

func (b *bench) must(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b *bench) file(content string) string {
	path := filepath.Join(b.TempDir(), "file")
	b.must(os.WriteFile(path, []byte(content), 0o600))
	return path
}
