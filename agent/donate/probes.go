package donate

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"zing/agent/sandbox"
	"zing/agent/store"
	"zing/gridlet"
	"zing/gridlet/vet"
	"zing/gridlet/wake"
)

const (
	probeLimit = time.Minute
	// A pass is tried again in time, since an app's libraries can change without its own file.
	passLasts    = 24 * time.Hour
	failureLasts = time.Minute
)

// probes runs each app's known-answer test, and remembers the outcome.
type probes struct {
	donor  *Donor
	passed store.Table[proof]

	mu sync.Mutex
	// latest holds each program's running or last probe, by path.
	latest map[string]*probe
}

// proof is a passed probe as stored.
type proof struct {
	// Subject names the program's file and its descriptor as they were.
	Subject     string
	Fingerprint string
	Version     string
	At          time.Time
}

type probe struct {
	subject string
	done    chan struct{}
	// These are set before done is closed.
	proof
	err error
}

func newProbes(d *Donor) *probes {
	return &probes{donor: d, passed: store.NewTable[proof](d.DB, "probes"), latest: map[string]*probe{}}
}

// fingerprint waits for the program's probe. The probe goes on if ctx ends, so the next job finds it done.
func (p *probes) fingerprint(ctx context.Context, target program, env []string) (string, error) {
	subject := fmt.Sprint(target.stamp, target.source.Hash())
	p.mu.Lock()
	current := p.latest[target.path]
	if current == nil || current.subject != subject || current.stale() {
		current = &probe{subject: subject, done: make(chan struct{})}
		p.latest[target.path] = current
		p.donor.helpers.Go(func() { p.run(current, target, env) })
	}
	p.mu.Unlock()
	select {
	case <-current.done:
		return current.Fingerprint, current.err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func (p *probe) stale() bool {
	return wake.IsClosed(p.done) && (time.Since(p.At).Abs() > passLasts || p.err != nil && time.Since(p.At) > failureLasts)
}

func (p *probes) run(current *probe, target program, env []string) {
	d := p.donor
	stored, found, _ := p.passed.Get(target.path) // An unreadable record only costs a probe.
	if found && stored.Subject == current.subject && time.Since(stored.At).Abs() < passLasts {
		current.proof = stored
		close(current.done)
		return
	}
	runner := &versionSpotter{Runner: sandbox.Runner{Env: env, Hide: d.Home.Private()}}
	fingerprint, err := p.try(target, runner)
	current.proof = proof{Subject: current.subject, Fingerprint: fingerprint, Version: runner.version, At: time.Now()}
	if err != nil {
		current.err = fmt.Errorf("%s failed its probe on %s: %w", target.name, d.Membership.Name(d.Membership.Self()), err)
	}
	close(current.done)
	if err == nil {
		d.warn("store a probe", p.passed.Put(target.path, current.proof))
	}
}

func (p *probes) try(target program, runner gridlet.Runner) (string, error) {
	d := p.donor
	ctx, cancel := context.WithTimeout(d.ctx, probeLimit)
	defer cancel()
	dir, err := os.MkdirTemp(d.Home.Scratch(), "probe")
	if err != nil {
		return "", err
	}
	defer func() { d.warn("remove a probe's files", sandbox.RemoveAll(dir)) }()
	return vet.Probe(ctx, target.app, target.name, runner, dir)
}

// version is the one that the program's last probe printed, if any.
func (p *probes) version(target program) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.latest[target.path]; target.app != nil && last != nil && wake.IsClosed(last.done) {
		return last.Version
	}
	return ""
}

// failed reports whether the program's last probe did.
func (p *probes) failed(target program) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := p.latest[target.path]
	return target.app != nil && last != nil && wake.IsClosed(last.done) && last.err != nil
}
