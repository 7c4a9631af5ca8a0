package owner

import (
	"time"

	"github.com/shirou/gopsutil/v4/disk"
)

// assumedMemory stands in where the system doesn't say how much there is.
const assumedMemory = 4 << 30

// machine is one reading of the hardware.
type machine struct {
	// load is in cores, and leaves out the agent and its guests.
	load      float64
	loadKnown bool
	// temperature is the processor's in degrees Celsius, or 0 if it has no sensor.
	temperature          float64
	onBattery            bool
	freeMemory, freeDisk int64
}

// FreeSpace is the bytes that can still be written to a folder's disk, or 0 if that is unknown.
func FreeSpace(folder string) int64 {
	usage, err := disk.Usage(folder)
	if err != nil {
		return 0
	}
	return int64(usage.Free)
}

// loadMeter turns a running total of processor time into cores in use.
type loadMeter struct {
	busy float64 // Seconds of others' work up to at.
	at   time.Time
}

func (m *loadMeter) advance(busy float64, now time.Time) (cores float64, known bool) {
	before := *m
	m.busy, m.at = busy, now
	if before.at.IsZero() || !now.After(before.at) {
		return 0, false
	}
	return max(0, busy-before.busy) / now.Sub(before.at).Seconds(), true
}
