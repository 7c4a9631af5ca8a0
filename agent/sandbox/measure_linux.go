package sandbox

import (
	"cmp"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
)

const (
	// slowWatchInterval serves while a box is too far from its caps to reach one that soon.
	slowWatchInterval = 500 * time.Millisecond
	// fastestGrowth is the bytes a second that a command is taken to fill at most, in memory or on disk.
	fastestGrowth = 4 << 30
)

// inspect names a cap that the box is over, and keeps a frozen box frozen.
func (b *Box) inspect() string {
	b.mu.Lock()
	if b.thawed != nil {
		b.signalLocked(unix.SIGSTOP)
	}
	b.mu.Unlock()
	began := time.Now()
	limit, pause := b.exceeded()
	b.watch.Reset(max(pause, nextWatch(began)))
	return limit
}

// exceeded also says how long the box can safely be left alone.
func (b *Box) exceeded() (limit string, pause time.Duration) {
	limits := b.setup.Limits
	if limits == (Limits{}) {
		return "", slowWatchInterval
	}
	members := b.tree.descendants()
	var threads, memory int64
	for _, pid := range members {
		status := procfs.Read(pid, "status")
		threads += sumFields(status, "Threads")
		memory += sumFields(status, "RssAnon", "RssShmem", "VmSwap") << 10
	}
	if limits.Memory > 0 && memory > limits.Memory {
		if memory -= doubleCounted(members); memory > limits.Memory {
			b.memory.Store(0) // It is about to be killed, so no other guest should be evicted for its memory.
			return LimitMemory, 0
		}
	}
	var scratch int64
	if limits.Scratch > 0 {
		if scratch = unlinkedBytes(members); b.setup.Layout.Work != "" {
			scratch += DiskUse(b.setup.Layout.Work, limits.Scratch)
		}
	}
	switch b.memory.Store(memory); {
	case limits.Processes > 0 && threads > int64(limits.Processes):
		return LimitProcesses, 0
	case limits.Scratch > 0 && scratch > limits.Scratch:
		return LimitScratch, 0
	case limits.Processes > 0 && threads > int64(limits.Processes)/2:
		return "", 0
	}
	room := min(cmp.Or(limits.Memory, math.MaxInt64)-memory, cmp.Or(limits.Scratch, math.MaxInt64)-scratch)
	return "", time.Duration(min(float64(room)/fastestGrowth*float64(time.Second), float64(slowWatchInterval)))
}

// doubleCounted is how far adding up processes overstates their memory, since forks share pages.
// It is slow to find out, so it is asked only before a kill.
func doubleCounted(members []int) (size int64) {
	for _, pid := range members {
		if rollup := procfs.Read(pid, "smaps_rollup"); rollup != "" {
			counted := sumFields(procfs.Read(pid, "status"), "RssAnon", "RssShmem")
			size += max(0, counted-sumFields(rollup, "Pss_Anon", "Pss_Shmem")) << 10
		}
	}
	return size
}

// sumFields adds up the numbers on lines such as "RssAnon:  12 kB".
func sumFields(text string, fields ...string) (sum int64) {
	for _, field := range fields {
		_, rest, _ := strings.Cut(text, "\n"+field+":")
		for word := range strings.FieldsSeq(rest) {
			value, _ := strconv.ParseInt(word, 10, 64)
			sum += value
			break
		}
	}
	return sum
}

// unlinkedBytes is the space in files that are open but have no name.
func unlinkedBytes(members []int) (size int64) {
	seen := map[[2]uint64]bool{}
	for _, pid := range members {
		folder := procfs.Path(pid, "fd/")
		entries, _ := os.ReadDir(folder) // It may have gone.
		for _, entry := range entries {
			// Without DONT_SYNC the agent could wait for its own FUSE server, and be unkillable meanwhile.
			var stat unix.Statx_t
			err := unix.Statx(unix.AT_FDCWD, folder+entry.Name(), unix.AT_STATX_DONT_SYNC, unix.STATX_NLINK|unix.STATX_BLOCKS|unix.STATX_INO, &stat)
			if id := [2]uint64{unix.Mkdev(stat.Dev_major, stat.Dev_minor), stat.Ino}; err == nil && stat.Nlink == 0 && !seen[id] {
				seen[id] = true
				size += int64(stat.Blocks) * 512
			}
		}
	}
	return size
}

// Memory is what the running command used when last measured, if the box has limits.
func (b *Box) Memory() int64 { return b.memory.Load() }
