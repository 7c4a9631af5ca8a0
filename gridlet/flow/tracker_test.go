package flow

import (
	"os/exec"
	"reflect"
	"testing"

	"zing/gridlet/outputs"
)

func shell(t *testing.T, in Folder, script string) {
	command := exec.Command("sh", "-ec", script)
	command.Dir = string(in)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", script, err, output)
	}
}

func newTracker(t *testing.T) *Tracker {
	tracker := &Tracker{In: Folder(t.TempDir()), Writers: &Writers{Graph: &Graph{Steps: make([]Step, 2)}}}
	shell(t, tracker.In, "mkdir sub; echo 1 | tee in sub/config old idle")
	return tracker
}

func TestAnUntracedStepOwnsOnlyWhatItNames(t *testing.T) {
	for script, want := range map[string]Effects{
		"mkdir d; cat in sub/config > d/new; echo > old": {Wrote: []string{"d/", "d/new"}, Maybe: []string{"old"}, Existed: []string{"old"}, Read: []string{"in", "sub/config"}},
		"cat in; echo edited > in":                       {Wrote: []string{"in"}, Existed: []string{"in"}, Uncertain: true},
	} {
		tracker := newTracker(t)
		trace := tracker.Begin(0, []string{"in", "d"}, t.TempDir())
		trace.Watch()
		shell(t, tracker.In, script)
		if got := trace.End(); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v", script, got)
		}
	}
}

func TestStepsSideBySideAreToldApartByTheirNames(t *testing.T) {
	tracker := newTracker(t)
	a, b := tracker.Begin(0, []string{"in", "a.txt"}, t.TempDir()), tracker.Begin(1, []string{"old", "f%03d.png"}, t.TempDir())
	a.Watch()
	shell(t, tracker.In, "cat in old | tee a.txt a.log f001.png whose")
	want := Effects{Wrote: []string{"a.log", "a.txt"}, Maybe: []string{"whose"}, Read: []string{"in"}}
	if got, idle := a.End(), b.End(); !reflect.DeepEqual(got, want) || !reflect.DeepEqual(idle, Effects{}) {
		t.Errorf("%+v and %+v", got, idle)
	}
}

func TestAResumedStepPassesOnWhatItWroteBefore(t *testing.T) {
	tracker, state := newTracker(t), t.TempDir()
	shell(t, tracker.In, "sleep 0.02")
	first := tracker.Begin(0, nil, state)
	first.Watch()
	shell(t, tracker.In, "echo > early")
	first.End()
	if got := tracker.Begin(0, nil, state).End(); !reflect.DeepEqual(got, Effects{Maybe: []string{"early"}, Uncertain: true}) {
		t.Errorf("%+v", got)
	}
}

func TestAMemoOfTheFirstReleaseStandsUntilItsProgramChanges(t *testing.T) {
	in, bin := Folder(t.TempDir()), Folder(t.TempDir())
	shell(t, bin, "echo 1 > tool")
	shell(t, in, "echo > out")
	out, program := in.Stamp([]string{"out"})["out"], []string{string(bin) + "/tool"}
	old := Memo{Command: "c", Wrote: Stamps{"out": {Stamp: outputs.Stamp{Size: out.Size, Modified: out.Modified}}}}
	if !old.Holds(Rerun{In: in}, "c", in.Stamp(program)) {
		t.Error("it doesn't stand")
	}
	if shell(t, bin, "echo 2 > tool"); old.Holds(Rerun{In: in}, "c", in.Stamp(program)) {
		t.Error("it stands with a new program")
	}
}
