package donate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/fxamacker/cbor/v2"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// copies are a job's own copies of its shared inputs, for programs that have no descriptor.
// Such programs may pass over symbolic links, as `grep -r` and `tar` do, so they get hard links,
// and those must not lead to the cache or to the user's files, which they could then change.
type copies struct {
	mu         sync.Mutex
	attributes map[string]gridlet.Attributes
	made       map[string]*sharedCopy
	next       int
}

type sharedCopy struct {
	path string
	info fs.FileInfo
	// user is the only lane that has had it, or nil if several have.
	user *lane
}

// readAttributes takes the modes and dates that the copies are to have.
func (c *copies) readAttributes(path string) error {
	const longest = 64 << 20
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.attributes != nil {
		return nil
	}
	if outputs.Stat(path).Size > longest {
		return errors.New("the list of shared files is over 64 MiB")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	mode, err := cbor.DecOptions{MaxArrayElements: 1 << 18}.DecMode()
	if err != nil {
		return err
	}
	var list []gridlet.Attributes
	if err := mode.Unmarshal(data, &list); err != nil {
		return err
	}
	c.attributes = map[string]gridlet.Attributes{}
	for _, file := range list {
		c.attributes[string(file.Name)] = file
	}
	return nil
}

// link puts a file at target, from a copy in dir that is made anew if a task has changed it.
func (c *copies) link(l *lane, dir string, file gridlet.Shared, target string) (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place := os.Link
	if runtime.GOOS == "windows" {
		place = gridlet.Duplicate // Links share one access list, which each box would rewrite for itself.
	}
	if made := c.made[file.Name]; made != nil {
		if now, err := os.Lstat(made.path); err == nil && unchanged(made.info, now) {
			if made.user != l {
				made.user = nil
			}
			return place(made.path, target)
		}
		_ = os.Remove(made.path) // It goes with the job at the latest.
	}
	c.next++
	made := &sharedCopy{path: filepath.Join(dir, "shared"+strconv.Itoa(c.next)), user: l}
	if err := gridlet.Duplicate(file.Path, made.path); err != nil {
		return err
	}
	if a, known := c.attributes[file.Name]; known {
		if err := errors.Join(os.Chmod(made.path, a.Mode.Perm()|0o400), os.Chtimes(made.path, time.Time{}, a.ModTime())); err != nil {
			return err
		}
	}
	if made.info, err = os.Lstat(made.path); err != nil {
		return err
	}
	if c.made == nil {
		c.made = map[string]*sharedCopy{}
	}
	c.made[file.Name] = made
	return place(made.path, target)
}

// isOnlyUser reports whether a file is a copy that only this lane's task can have changed, and has not linked to.
func (c *copies) isOnlyUser(l *lane, name string, info fs.FileInfo) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	made := c.made[name]
	return made != nil && made.user == l && os.SameFile(made.info, info) && outputs.InodeOf(info).Links == 2
}
