package owner

import (
	"os"
	"testing"
	"testing/fstest"
	"time"
)

func TestGauges(t *testing.T) {
	root := fstest.MapFS{}
	set := func(pairs ...string) {
		for i := 0; i < len(pairs); i += 2 {
			root[pairs[i]] = &fstest.MapFile{Data: []byte(pairs[i+1] + "\n")}
		}
	}
	const power, sensors = "sys/class/power_supply/", "sys/class/hwmon/"
	set("proc/stat", "cpu  1000 0 0 0", "proc/self/stat", "7 (a) b) S 1 1 1 0 -1 0 0 0 0 0 100 0", "proc/meminfo", "MemAvailable:  2 kB",
		sensors+"0/name", "k10temp", sensors+"0/temp1_input", "61500", sensors+"1/name", "nvme", sensors+"1/temp1_input", "99000",
		power+"AC/type", "Mains", power+"AC/online", "1",
		power+"mouse/type", "Battery", power+"mouse/scope", "Device", power+"mouse/status", "Discharging")
	g := newSensors(root, os.TempDir())
	if m := g.read(mondayNoon); m.loadKnown || m.onBattery || m.temperature != 61.5 || m.freeMemory != 2048 || m.freeDisk == 0 {
		t.Errorf("at first: %+v", m)
	}
	// In two seconds: one of the owner's, half of the agent's, and nine of guests'.
	set("proc/stat", "cpu  1150 900 0 0", "proc/self/stat", "7 (a) b) S 1 1 1 0 -1 0 0 0 0 0 150 0",
		power+"AC/online", "0", power+"BAT0/type", "Battery", power+"BAT0/status", "Discharging")
	if m := g.read(mondayNoon.Add(2 * time.Second)); m.load != 0.5 || !m.onBattery {
		t.Errorf("then: %+v", m)
	}
}
