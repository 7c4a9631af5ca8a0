//go:build !linux

package sandbox

import (
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

func (b *Box) exceeded(f *processGroup) string {
	var threads, memory int64
	for _, id := range f.members() {
		// One that has gone counts for nothing.
		member := process.Process{Pid: id}
		if info, err := member.MemoryInfo(); err == nil {
			memory += int64(info.RSS)
		}
		count, _ := member.NumThreads()
		threads += int64(count)
	}
	b.memory.Store(memory)
	switch limits := b.config.Limits; {
	case limits.Memory > 0 && memory > limits.Memory:
		return LimitMemory
	case limits.Processes > 0 && threads > int64(limits.Processes):
		return LimitProcesses
	case limits.Scratch > 0 && b.confinement.scratchUse(b.config.Work, limits.Scratch) > limits.Scratch:
		return LimitScratch
	}
	return ""
}

// guests adds up the processor time of guests' commands.
var guests struct {
	sync.Mutex
	ended time.Duration
	// running holds the last reading of each process, which still counts when the process has gone.
	running map[*processGroup]map[int32]time.Duration
}

// meter counts a guest's command until it has ended.
func meter(f *processGroup) (end func(Exit)) {
	guests.Lock()
	defer guests.Unlock()
	if guests.running == nil {
		guests.running = map[*processGroup]map[int32]time.Duration{}
	}
	guests.running[f] = map[int32]time.Duration{}
	return func(exit Exit) {
		guests.Lock()
		defer guests.Unlock()
		guests.ended += max(exit.CPU, timeUsed(f))
		delete(guests.running, f)
	}
}

func timeUsed(f *processGroup) (total time.Duration) {
	readings := guests.running[f]
	for _, id := range f.members() {
		if times, err := (&process.Process{Pid: id}).Times(); err == nil {
			readings[id] = time.Duration((times.User + times.System) * float64(time.Second))
		}
	}
	for _, used := range readings {
		total += used
	}
	return total
}

// GuestTime is the processor time that guests have had from this process.
func GuestTime() time.Duration {
	guests.Lock()
	defer guests.Unlock()
	total := guests.ended
	for f := range guests.running {
		total += timeUsed(f)
	}
	return total
}
