package terminal

import (
	"strings"
	"testing"

	"zing/agent/api"
)

func running() *api.Job {
	return &api.Job{
		State: api.Running, Unit: "frame", Units: 100, Seconds: 3, Fraction: 0.5, SecondsLeft: 75,
		Peers: []api.JobPeer{{Local: true, Running: 2, Units: 75}, {Name: "den\x1b[2J", Running: 1, Units: 25}, {Name: "idle"}},
	}
}

func showAll(t *testing.T, d *display, events ...api.Event) {
	t.Helper()
	for _, event := range events {
		if err := d.show(event); err != nil {
			t.Fatal(err)
		}
	}
}

func TestBarGivesWayToOutput(t *testing.T) {
	var screen strings.Builder
	d := &display{stdout: &screen, stderr: &screen, shared: true, width: func() int { return 100 }}
	showAll(t, d, api.Event{Job: running()}, api.Event{Stdout: []byte("half a ")}, api.Event{Job: running()}, api.Event{Stdout: []byte("line\n")})
	want := "\r██████████░░░░░░░░░░ 50%, 1m15s left, on this machine ×2, den\\x1b[2J\x1b[K" + "\r\x1b[K" + "half a line\n"
	if screen.String() != want {
		t.Fatalf("got  %q\nwant %q", screen.String(), want)
	}
}

func TestPlainLinesWithoutATerminal(t *testing.T) {
	var log strings.Builder
	d := &display{stderr: &log}
	done := running()
	done.State, done.Fraction, done.Gridlets = api.Done, 1, 4
	showAll(t, d, api.Event{Job: running()}, api.Event{Job: running()}, api.Event{Job: done})
	want := `zing: 50%, 1m15s left, on this machine ×2, den\x1b[2J
zing: 100 frames in 4 gridlets, 3.0s: this machine 75%, den\x1b[2J 25%
`
	if err := d.conclude(); err != nil || log.String() != want {
		t.Fatalf("error %v, log:\n%s", err, &log)
	}
}
