//go:build !linux

package sandbox

import "testing"

func TestAGuestsMemoryIsCapped(t *testing.T) {
	box := newProcessBox(t, Config{Guest: true, Limits: Limits{Memory: 100 << 20}})
	box.watch, box.meter = box.exceeded, meter
	exit, err := box.Run(t.Context(), act("hog"))
	must(t, err)
	if exit.Limit != LimitMemory {
		t.Errorf("it ended with %+v", exit)
	}
}

func TestOnlyAProvenSandboxStarts(t *testing.T) {
	_, checkErr := Check(t.Context(), t.TempDir())
	box, err := Start(t.Context(), Config{Work: t.TempDir()})
	if err == nil {
		must(t, box.Close())
	}
	if t.Log("the self-test:", checkErr); (err == nil) != (checkErr == nil) {
		t.Errorf("starting gave %v", err)
	}
}
