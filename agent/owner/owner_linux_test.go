package owner

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"zing/agent/lease"
)

// patience is far more than anything takes, for the sake of loaded machines.
const patience = 30 * time.Second

var visitor = Guest{Peer: "peer", App: "app", Program: "app"}

// TestMain keeps every test off the desktop of whoever runs it.
func TestMain(m *testing.M) {
	for _, name := range []string{"DISPLAY", "WAYLAND_DISPLAY", "XDG_SESSION_TYPE", "XAUTHORITY"} {
		os.Unsetenv(name)
	}
	for _, name := range []string{"DBUS_SESSION_BUS_ADDRESS", "DBUS_SYSTEM_BUS_ADDRESS"} {
		os.Setenv(name, "none:")
	}
	os.Exit(m.Run())
}

// running starts an owner of a machine with no load.
func running(t testing.TB, settings string, overrides Overrides) *Owner {
	o, err := Open(string(fileWith(t, settings)), overrides)
	must(t, err)
	o.sensors = newSensors(fstest.MapFS{"proc/stat": {Data: []byte("cpu 0")}}, os.TempDir())
	o.sensors.read(time.Now())
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() { defer close(done); o.Run(ctx) }()
	t.Cleanup(func() { cancel(); <-done })
	return o
}

func await(t testing.TB, o *Owner, phase Phase, reason string) {
	t.Helper()
	for deadline := time.After(patience); ; {
		changed := o.Changed()
		if state := o.State(); state.Phase == phase && strings.Contains(state.Reason, reason) {
			return
		}
		select {
		case <-changed:
		case <-deadline:
			t.Fatalf("the state is %v, want %v and %q", o.State(), phase, reason)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no " + what)
		}
	}
}

func admit(t testing.TB, o *Owner) *Admission {
	t.Helper()
	admission, err := o.Admit(visitor)
	must(t, err)
	return admission
}

func TestNoDisplayGoesByLoad(t *testing.T) { await(t, running(t, "\n", Overrides{}), Opened, "idle") }

func TestOverridesHoldUntilTheOwnerSetsAnew(t *testing.T) {
	o := running(t, "slots: 5", Overrides{Slots: 3, Donate: Always})
	must(t, o.file.Set("cache", "1 GB"))
	must(t, o.Reload("cache"))
	if s := o.Settings(); s.Slots != 3 || s.Donate != Always || s.Cache != 1e9 {
		t.Errorf("got %+v", s)
	}
	must(t, o.file.Set("slots", "4"))
	must(t, o.Reload("donate"))
	if s := o.Settings(); s.Slots != 4 || s.Donate != Idle {
		t.Errorf("got %+v", s)
	}
}

func TestAFaultyEditStopsGuests(t *testing.T) {
	if testing.Short() {
		t.Skip("waits for the file to be polled")
	}
	t.Parallel()
	o := running(t, "donate: always", Overrides{})
	admission := admit(t, o)
	must(t, os.WriteFile(string(o.file), []byte("donate: nevr"), 0o600))
	if await(t, o, Closed, "nevr"); admission.State().Phase != Closed {
		t.Errorf("the guest is %v", admission.State())
	}
	must(t, o.file.Set("donate", "always"))
	await(t, o, Opened, "always")
}

func TestRefusals(t *testing.T) {
	o := running(t, `
donate: always
allow: [/opt/x/tool]
deny_peers: [foe]
deny_apps: [banned]
rules: [require: peer == "friend" or free_disk < 0 or program != "heavy", require: program != "never" or free_disk < 0]`, Overrides{})
	for guest, want := range map[Guest]string{
		{Peer: "a", Program: "tool"}:                     "",
		{Peer: "a", Program: "/tmp/tool"}:                "zing allow",
		{Peer: "a", Program: "sh"}:                       "zing allow sh",
		{Peer: "foe", Program: "tool"}:                   "leave this peer out",
		{Peer: "a", App: "banned", Program: "banned"}:    `leave "banned" out`,
		{Peer: "friend", App: "heavy", Program: "heavy"}: "",
		{Peer: "a", App: "heavy", Program: "heavy"}:      `ask that (program != "heavy") and (program != "never")`,
	} {
		_, err := o.Admit(guest)
		if refusal, _ := errors.AsType[*lease.Refusal](err); (want == "") != (err == nil) || err != nil && !strings.Contains(refusal.Why, want) {
			t.Errorf("%+v gave %v, want %q", guest, err, want)
		}
	}
	for program, want := range map[string]bool{"heavy": true, "never": false, "banned": false} {
		if o.Offers(program, program) != want {
			t.Errorf("offering %s: want %v", program, want)
		}
	}
}

func TestARuleIsRecheckedAndRunsItsCommand(t *testing.T) {
	t.Parallel()
	mark := filepath.Join(t.TempDir(), "mark")
	o := running(t, "donate: always\nrules: [{require: job_minutes < 0.001, action: evict, command: [touch, "+mark+"]}]", Overrides{})
	admission := admit(t, o)
	eventually(t, "eviction and command", func() bool {
		_, err := os.Stat(mark)
		return err == nil && admission.State().Phase == Closed
	})
}
