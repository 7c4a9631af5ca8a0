package donate

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"zing/gridlet"
)

// copies are a lease's own copies of its shared inputs, for programs that have no descriptor.
// Such programs may pass over symbolic links, as `grep -r` and `tar` do, so they get hard links,
// and those must not lead to the cache or to the user's files, which they could then change.
type copies struct {
	mu   sync.Mutex
	made map[string]madeCopy
	next int
}

type madeCopy struct {
	path string
	info fs.FileInfo
}

// link puts a file at target, from a copy in dir that is made anew if a task has changed it.
func (c *copies) link(dir string, file gridlet.Shared, target string) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	made, known := c.made[file.Name]
	if known {
		if now, err := os.Lstat(made.path); err == nil && unchanged(made.info, now) {
			return os.Link(made.path, target)
		}
		_ = os.Remove(made.path) // It goes with the lease at the latest.
	}
	c.next++
	made.path = filepath.Join(dir, "shared"+strconv.Itoa(c.next))
	if err := gridlet.Duplicate(file.Path, made.path); err != nil {
		return err
	}
	if made.info, err = os.Lstat(made.path); err != nil {
		return err
	}
	if c.made == nil {
		c.made = map[string]madeCopy{}
	}
	c.made[file.Name] = made
	return os.Link(made.path, target)
}
