package donate

import (
	"bytes"
	"context"
	"io"
	"math"
	"runtime"
	"sync"
	"time"

	"zing/agent/lease"
	"zing/descriptors/expression"
	"zing/gridlet"
	"zing/gridlet/placement"
)

// Advert is what this machine would say of itself to one of its owner's jobs.
func (d *Donor) Advert(ctx context.Context, request lease.Request, env []string) *placement.Advert {
	p, err := d.resolve(d.Library, request, env, true)
	if err == nil {
		_, _ = d.prove(ctx, p, env) // An app that fails its probe has no version.
	}
	return d.advert(d.probes.version(p))
}

func (d *Donor) advert(version string) *placement.Advert {
	settings := d.Owner.Settings()
	return &placement.Advert{
		Name: d.Membership.Name(d.Membership.Self()), OS: runtime.GOOS, Arch: runtime.GOARCH,
		Cores: runtime.NumCPU(), Slots: settings.Slots, Memory: int64(settings.Memory), Speed: coreSpeed(),
		Version: version, AlwaysOn: settings.AlwaysOn, Tags: settings.Tags,
	}
}

// coreSpeed times a chain of steps that can't overlap. The best of many short runs is one that nothing interrupted.
var coreSpeed = sync.OnceValue(func() float64 {
	const runs, steps = 20, 100_000
	best, state := time.Hour, uint64(1)
	for range runs {
		began := time.Now()
		for range steps {
			state = state*6364136223846793005 + 1
		}
		best = min(best, time.Since(began))
	}
	runtime.KeepAlive(state)
	return math.Round(100*steps/float64(max(best, 1))) / 100
})

// versionSpotter keeps the first version number that a probe's commands print.
type versionSpotter struct {
	gridlet.Runner
	version string
}

func (v *versionSpotter) Run(ctx context.Context, run gridlet.Run) (int, error) {
	var stdout, stderr opening
	run.Stdout, run.Stderr = stdout.tee(run.Stdout), stderr.tee(run.Stderr)
	exit, err := v.Runner.Run(ctx, run)
	if v.version == "" {
		v.version = expression.Regex(`\d+(\.\d+)+`).Compiled().FindString(stdout.text.String() + "\n" + stderr.text.String())
	}
	return exit, err
}

// opening keeps the start of a stream.
type opening struct{ text bytes.Buffer }

func (o *opening) Write(p []byte) (int, error) {
	const kept = 4 << 10
	o.text.Write(p[:min(len(p), kept-o.text.Len())])
	return len(p), nil
}

func (o *opening) tee(w io.Writer) io.Writer {
	if w == nil {
		return o
	}
	return io.MultiWriter(w, o)
}
