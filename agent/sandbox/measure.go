package sandbox

import (
	"io/fs"
	"os"
	"path/filepath"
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
	sawAll := walk(parent, filepath.Base(folder), func(info fs.FileInfo) bool {
		size += max(diskShare(info), minFileCost)
		return size <= most
	})
	if !sawAll {
		return max(size, most+1)
	}
	return size
}
