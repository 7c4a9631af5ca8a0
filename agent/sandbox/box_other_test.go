//go:build !linux

package sandbox

import "testing"

func TestGuestsAreMeasuredAndCapped(t *testing.T) {
	box, before := unconfined(t, Config{Guest: true, Limits: Limits{Memory: 100 << 20}}), GuestTime()
	box.watch, box.meter = box.exceeded, meter
	exit, err := box.Run(t.Context(), act("hog"))
	must(t, err)
	if exit.Limit != LimitMemory || GuestTime() <= before {
		t.Errorf("it ended with %+v after %v", exit, GuestTime()-before)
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
