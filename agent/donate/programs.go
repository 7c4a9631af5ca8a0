package donate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"zing/agent/lease"
	"zing/agent/owner"
	"zing/agent/sandbox"
	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/each"
	"zing/gridlet/outputs"
	"zing/gridlet/vet"
	"zing/gridlet/wake"
)

// surveyEvery is how often a donor looks for apps that were installed or removed.
const surveyEvery = time.Minute

// program is what a job runs.
type program struct {
	name, path string
	stamp      outputs.Stamp
	// app is nil for a program that has no descriptor.
	app    *descriptors.App
	source *descriptors.Source
	// brought means that it is the submitter's own, in a view.
	brought bool
	// watched means that its tasks' look-ups are reported.
	watched bool
}

// resolve finds a requested program on this machine, and this machine's own descriptor for it.
func (d *Donor) resolve(library *descriptors.Library, request lease.Request, env []string, own bool) (p program, err error) {
	p.name = request.Program
	file := p.name
	if request.App != "" {
		var descriptor *descriptors.Descriptor
		if p.source, err = library.SourceFor(p.name); err == nil {
			descriptor, err = p.source.Load()
		}
		if err != nil || p.source.Name() != request.App || descriptor.App == nil {
			return p, fmt.Errorf("it has no descriptor for %s; add the same one there, or offer it with `zing descriptors publish`", p.name)
		}
		p.app = descriptor.App
	}
	// A descriptor can't vouch for a script that comes with the job.
	if !own && (p.app == nil || p.app.Scripted) {
		if in, err := d.Membership.FindCircle(request.Circle); request.Circle != "" && err == nil && in.Open {
			return p, fmt.Errorf("%s runs a job's own code, which an open circle doesn't allow", p.name)
		}
		var allowed bool
		if file, allowed = d.Owner.Settings().Allowed(p.name); !allowed {
			return p, fmt.Errorf("its owner has not allowed %s; run `zing allow %[1]s` there", p.name)
		}
	}
	if p.path, err = sandbox.LookPath(file, env); err != nil {
		return p, fmt.Errorf("%s is not installed there", p.name)
	}
	p.stamp, p.watched = outputs.Stat(p.path), p.app == nil && !own && needsWatching(p.path)
	return p, nil
}

func (p program) sameFile(other program) bool { return p.path == other.path && p.stamp == other.stamp }

// permit checks a gridlet's command against what the job was admitted for.
func (p program) permit(command gridlet.Command) error {
	if len(command.Argv) == 0 || command.Argv[0] != p.name && !p.brought {
		return fmt.Errorf("the job is for %s only", p.name)
	}
	for _, name := range []string{command.Stdin, command.Stdout} {
		if name != "" && !lease.LocalName(name) {
			return fmt.Errorf("%q is not inside the gridlet's folder", name)
		}
	}
	if p.brought {
		return nil
	}
	if p.app == nil {
		return permitEnv(command.Env)
	}
	if err := vet.Permit(p.app, command); err != nil {
		return fmt.Errorf("this machine's descriptor doesn't permit the command: %w", err)
	}
	return nil
}

// permitEnv lets a task set only its language and time zone. With LD_PRELOAD or the like,
// allowing one program would allow any code.
func permitEnv(env []string) error {
	for _, pair := range env {
		name, _, _ := strings.Cut(pair, "=")
		if name != "LANG" && name != "TZ" && !strings.HasPrefix(name, "LC_") {
			return fmt.Errorf("a task may not set %.80q", name)
		}
	}
	return nil
}

// Fingerprint proves the app that the owner's command would run, and returns what its pieces may be mixed with.
func (d *Donor) Fingerprint(ctx context.Context, request lease.Request, own Own) (string, error) {
	p, err := d.resolve(own.Library, request, own.Env, true)
	if err != nil {
		return "", err
	}
	return d.prove(ctx, p, own.Env)
}

// prove checks that a program can run here in the sandbox, and that a described one gives its known answer.
func (d *Donor) prove(ctx context.Context, p program, env []string) (string, error) {
	if _, err := d.Confinement(); err != nil {
		return "", fmt.Errorf("no sandbox works on %s: %w", d.Membership.Name(d.Membership.Self()), err)
	}
	if p.app == nil {
		return each.Fingerprint(p.path)
	}
	return d.probes.fingerprint(ctx, p, env)
}

// ProveEarly runs the sandbox's self-test and the quick probes, so that the first job doesn't wait for them.
// ownJobs counts the owner's jobs under way.
func (d *Donor) ProveEarly(ctx context.Context, ownJobs func() int) {
	if _, err := d.Confinement(); err != nil {
		return
	}
	// They wait for a lull, so as not to slow a job that comes at once.
	const lull = 2 * time.Second
	for busy := true; busy; busy = d.hasGuests() || ownJobs() > 0 {
		if !wake.Sleep(ctx, lull) {
			return
		}
	}
	for _, app := range d.Library.Apps() {
		if !app.Probe.Early {
			continue
		}
		for _, name := range app.Programs {
			// A failure is remembered, and told to whoever asks for the app.
			_, _ = d.Fingerprint(ctx, lease.Request{App: app.Name, Program: name}, Own{Env: os.Environ(), Library: d.Library})
		}
	}
}

// advertise keeps this machine's provider records in step with its apps and its settings.
func (d *Donor) advertise() {
	survey := time.NewTicker(surveyEvery)
	defer survey.Stop()
	var last []string
	for {
		changed := d.Owner.Changed()
		if keys := d.offers(); !slices.Equal(keys, last) {
			d.Node.Providers.Advertise(keys)
			last = keys
		}
		select {
		case <-changed:
		case <-survey.C:
		case <-d.ctx.Done():
			return
		}
	}
}

// offers lists what is installed and allowed here, and has not failed its probe.
// Most apps are probed when they are first asked for, so that an idle agent does no work.
func (d *Donor) offers() (keys []string) {
	settings := d.Owner.Settings()
	if settings.Donate == owner.Never {
		return nil
	}
	if _, err := d.Confinement(); err != nil {
		if !errors.Is(err, context.Canceled) {
			d.Log.Debug("not donating: no sandbox works here", "error", err)
		}
		return nil
	}
	if settings.AllowAny && d.HostsViews() == nil {
		keys = append(keys, lease.AnyKey)
	}
	var requests []lease.Request
	library := d.Library.Now()
	for _, app := range library.Apps() {
		for _, name := range app.Programs {
			requests = append(requests, lease.Request{App: app.Name, Program: name})
		}
	}
	for _, entry := range settings.Allow {
		requests = append(requests, lease.Request{Program: filepath.Base(entry)})
	}
	for _, request := range requests {
		p, err := d.resolve(library, request, os.Environ(), false)
		if err == nil && d.Owner.Offers(request.App, request.Program) && !d.probes.failed(p) {
			keys = append(keys, request.Key())
		}
	}
	return keys
}
