package each

import (
	"errors"
	"io/fs"
	"path/filepath"
	"sync"

	"zing/gridlet"
	"zing/gridlet/outputs"
)

// checkpoints puts the progress that tasks save on donors in its place among the user's files,
// where the next attempt finds it like any other input. It is safe for concurrent use.
type checkpoints struct {
	mutex sync.Mutex
	tasks map[int]*checkpoint
}

type checkpoint struct {
	path string
	// stamp is the file as the task's first attempt saw it, or as it was last saved.
	stamp outputs.Stamp
	// closed means that no further copy may be put in place.
	closed bool
}

// attach asks a gridlet's donor for the task's checkpoint.
func (c *checkpoints) attach(t *task, site gridlet.Site, piece *gridlet.Gridlet) {
	if t.checkpoint == "" {
		return
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.tasks == nil {
		c.tasks = map[int]*checkpoint{}
	}
	state := c.tasks[t.index]
	if state == nil {
		path := t.folder.locate(t.checkpoint)
		state = &checkpoint{path: path, stamp: outputs.Lstat(path)}
		c.tasks[t.index] = state
	}
	piece.Command.Checkpoint = t.checkpoint
	piece.Save = func(copied gridlet.Progress) error {
		c.mutex.Lock()
		defer c.mutex.Unlock()
		return state.save(copied.Path, copied.Mode, site)
	}
}

// save leaves alone a file that anything else has changed.
func (c *checkpoint) save(source string, mode fs.FileMode, site gridlet.Site) error {
	changes := []outputs.Change{{Path: c.path, Mode: mode.Perm(), Source: source}}
	for dir := filepath.Dir(c.path); !outputs.Lstat(dir).Exists(); dir = filepath.Dir(dir) {
		changes = append([]outputs.Change{{Path: dir, Mode: fs.ModeDir | 0o777&^site.Umask}}, changes...)
	}
	if c.closed || len(outputs.Check(outputs.Seen{c.path: c.stamp}, changes)) > 0 {
		return nil
	}
	staging := &outputs.Staging{JobID: site.JobID + "-saving", Journal: site.Scratch}
	commit, err := outputs.Stage(staging, changes)
	if err == nil {
		err = commit.Apply(commit.Stamps())
		c.stamp = outputs.Lstat(c.path)
	}
	return errors.Join(err, staging.Close())
}

// close takes no more of a task's progress. It returns the file as last saved, which its result may replace as if it had seen it.
func (c *checkpoints) close(index int) outputs.Seen {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	state := c.tasks[index]
	if state == nil {
		return nil
	}
	delete(c.tasks, index)
	state.closed = true
	return outputs.Seen{state.path: state.stamp}
}
