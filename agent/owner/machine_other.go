//go:build !linux

package owner

import (
	"os"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"
	"github.com/shirou/gopsutil/v4/process"

	"zing/agent/sandbox"
)

// sensors read the machine, but for its temperature, which these systems don't give to ordinary programs.
type sensors struct {
	disk  string
	meter loadMeter
}

func systemSensors(disk string) *sensors { return &sensors{disk: disk} }

func totalMemory() int64 {
	if memory, err := mem.VirtualMemory(); err == nil {
		return int64(memory.Total)
	}
	return assumedMemory
}

func (*sensors) onBattery() bool { return onBattery() }

func (g *sensors) read(now time.Time) machine {
	m := machine{onBattery: onBattery(), freeDisk: FreeSpace(g.disk)}
	if memory, err := mem.VirtualMemory(); err == nil {
		m.freeMemory = int64(memory.Available)
	}
	// The kernel doesn't count time at low priority apart, so the guests' is taken off.
	all, allErr := cpu.Times(false)
	own, ownErr := (&process.Process{Pid: int32(os.Getpid())}).Times()
	if allErr == nil && ownErr == nil && len(all) == 1 {
		busy := all[0].User + all[0].Nice + all[0].System - own.User - own.System - sandbox.GuestTime().Seconds()
		m.load, m.loadKnown = g.meter.advance(busy, now)
	}
	return m
}
