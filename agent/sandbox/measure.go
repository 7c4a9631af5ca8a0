package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"
)

// Desktop users seldom have cgroups to hand, so the agent measures a box from outside.
const (
	watchInterval    = 100 * time.Millisecond
	maxWatchInterval = time.Second
	// watchShare keeps measuring to about one part in so many of a core.
	watchShare = 200
	// minFileCost makes a flood of empty files count against the scratch space.
	minFileCost = 1 << 10
)

// listable is what a folder must allow for its size to be known.
const listable = 0o500

var unlocked atomic.Int64

// Unlocked counts the times that DiskUse has had to change a folder's mode. If that happens while
// a command runs, the modes of its folders may not be those that it set.
func Unlocked() int64 { return unlocked.Load() }

// nextWatch is the pause after a measurement that has just ended.
func nextWatch(began time.Time) time.Duration {
	return min(max(watchInterval, watchShare*time.Since(began)), maxWatchInterval)
}

// DiskUse is the bytes on disk under a folder that commands write in. It stops counting once past most.
func DiskUse(folder string, most int64) (size int64) {
	parent, err := os.OpenRoot(filepath.Dir(folder))
	if err != nil {
		return 0
	}
	defer parent.Close()
	sawAll := walk(parent, filepath.Base(folder), listable, func(info fs.FileInfo) bool {
		if info.IsDir() && info.Mode()&listable != listable {
			unlocked.Add(1)
		}
		size += max(diskShare(info), minFileCost)
		return size <= most
	})
	if !sawAll {
		return max(size, most+1)
	}
	return size
}
