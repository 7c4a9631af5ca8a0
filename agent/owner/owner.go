// Package owner decides when, for whom and within what limits this machine works for others.
// It follows the owner's settings and rules, and watches for the owner's return.
package owner

import (
	"cmp"
	"context"
	"log/slog"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"zing/gridlet/outputs"
	"zing/gridlet/wake"
)

const (
	// slowInterval is how often the settings file and the hardware are read.
	slowInterval = 2 * time.Second
	// fastInterval is how often the display is asked for input while guests run.
	fastInterval = 80 * time.Millisecond
	// desktopTimeout is the wait for the desktop's answer, after which it counts as in use.
	desktopTimeout = time.Second
	// commandTimeout ends a rule's command.
	commandTimeout = time.Minute
)

// Overrides come from the agent's command line. Each holds until the owner sets that setting anew.
type Overrides struct {
	Slots  int
	Donate Mode
}

// Owner stands for the machine's owner. It is safe for concurrent use.
type Owner struct {
	file    File
	sensors *sensors
	// brokenRules are the rules that have just broken. When it is full, more are dropped.
	brokenRules chan Rule
	wake        chan struct{}

	mu         sync.Mutex
	overrides  Overrides
	written    Settings      // As in the file, without overrides.
	stamp      outputs.Stamp // Of the file when it was last read.
	fault      error         // Why the file can't be used as it is now.
	current    conditions
	history    history
	state      State
	admissions map[*Admission]bool
	changed    wake.Broadcast
}

// Open reads the settings file at path, and writes a commented one if there is none.
// A broken file is no error: the owner's own jobs run, and no guest does.
func Open(path string, overrides Overrides) (*Owner, error) {
	o := &Owner{
		file: File(path), sensors: systemSensors(filepath.Dir(path)), overrides: overrides,
		brokenRules: make(chan Rule, 16), wake: make(chan struct{}, 1),
		history: history{phase: Closed}, admissions: map[*Admission]bool{},
	}
	if overrides.Donate != "" {
		if err := o.overrides.Donate.UnmarshalText([]byte(overrides.Donate)); err != nil {
			return nil, err
		}
	}
	if err := o.file.Create(); err != nil {
		slog.Warn("could not write the default settings", "cause", err)
	}
	o.current.machine, o.current.presence = o.sensors.read(time.Now()), presence{unknown: true}
	_ = o.Reload("") // The state gives the reason.
	return o, nil
}

// Reload reads the settings now. key names the setting that the owner has just set, if any.
// While the file is faulty the earlier settings stay, and no guest runs.
func (o *Owner) Reload(key string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	first := o.written.Version == 0
	o.stamp = outputs.Stat(string(o.file))
	var settings Settings
	if settings, o.fault = o.file.Read(); o.fault == nil {
		if key == "slots" || !first && settings.Slots != o.written.Slots {
			o.overrides.Slots = 0
		}
		if key == "donate" || !first && settings.Donate != o.written.Donate {
			o.overrides.Donate = ""
		}
		o.written = settings
	} else if first {
		settings = o.file.salvaged()
	}
	if o.fault == nil || first {
		settings.Slots = cmp.Or(o.overrides.Slots, settings.Slots, runtime.NumCPU())
		settings.Donate = cmp.Or(o.overrides.Donate, settings.Donate)
		o.current.settings = settings
	}
	o.history.causes = nil
	for admission := range o.admissions {
		admission.history.causes = nil
	}
	o.decide()
	o.changed.Fire()
	wake.Nudge(o.wake)
	return o.fault
}

// Settings returns those in force: overrides are applied, and Slots is never 0. Don't change their lists.
func (o *Owner) Settings() Settings {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.current.settings
}

// State is the machine's. A guest's own may be stricter.
func (o *Owner) State() State {
	o.mu.Lock()
	defer o.mu.Unlock()
	state := o.state
	if state.Reason == busyReason {
		state.Reason += o.current.loadFigures()
	}
	return state
}

// Changed is closed at the next change of the settings, the machine's state or any guest's.
// Take it before reading those.
func (o *Owner) Changed() <-chan struct{} { return o.changed.Next() }

func (o *Owner) decide() {
	o.current.now = time.Now()
	state, broken := o.current.machineState(&o.history)
	if o.fault != nil {
		state = State{Closed, o.fault.Error(), "its settings are faulty; `zing status` there names the line"}
	}
	changed := state != o.state
	o.state = state
	for admission := range o.admissions {
		own, alsoBroken := o.current.guestState(admission.guest, state, &admission.history)
		changed, broken = changed || own != admission.state, append(broken, alsoBroken...)
		admission.state = own
	}
	for _, rule := range broken {
		select {
		case o.brokenRules <- rule:
		default:
		}
	}
	if changed {
		o.changed.Fire()
	}
}

// Run keeps the states up to date until ctx ends.
func (o *Owner) Run(ctx context.Context) {
	o.warnIfBroken()
	var acting sync.WaitGroup
	defer acting.Wait()
	acting.Go(func() { o.act(ctx) })
	watcher := newDesktopWatcher(ctx)
	measured := time.Now().Add(slowInterval/4 - slowInterval) // The load needs two readings, so take the second soon.
	for {
		watchDesktop, hosting := o.needs()
		present := presence{unknown: true}
		if watchDesktop {
			present = watcher.read(ctx)
		}
		if now := time.Now(); now.Sub(measured) >= slowInterval {
			measured = now
			o.measure(now)
		}
		o.mu.Lock()
		o.current.presence = present
		o.decide()
		o.mu.Unlock()
		pause := time.Until(measured.Add(slowInterval))
		if watchDesktop && hosting && present.idle != forever {
			pause = min(pause, fastInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-o.wake:
		case <-time.After(pause):
		}
	}
}

// needs says whether input matters, and whether there are guests to freeze.
func (o *Owner) needs() (watchDesktop, hosting bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	settings := o.current.settings
	asksIdle := func(rule Rule) bool { return slices.Contains(rule.Require.Names(), "idle_minutes") }
	return settings.Donate == Idle || slices.ContainsFunc(settings.Rules, asksIdle), len(o.admissions) > 0
}

func (o *Owner) measure(now time.Time) {
	reading := o.sensors.read(now)
	o.mu.Lock()
	o.current.machine = reading
	before := o.stamp
	o.mu.Unlock()
	if outputs.Stat(string(o.file)) != before {
		_ = o.Reload("")
		o.warnIfBroken()
	}
}

func (o *Owner) warnIfBroken() {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.fault != nil {
		slog.Warn("not donating until the settings are corrected", "cause", o.fault)
	}
}

// act tells the owner of broken rules and runs their commands, one at a time.
func (o *Owner) act(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case rule := <-o.brokenRules:
			slog.Info("a rule broke", "rule", rule.Require)
			if err := rule.act(ctx); err != nil {
				slog.Warn("a rule's action failed", "rule", rule.Require, "cause", err)
			}
		}
	}
}

func (r Rule) act(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	var err error
	if r.Action == Notify {
		err = notifyDesktop(ctx, "Zing: this no longer holds: "+string(r.Require))
	}
	if len(r.Command) > 0 {
		err = cmp.Or(exec.CommandContext(ctx, r.Command[0], r.Command[1:]...).Run(), err)
	}
	return err
}
