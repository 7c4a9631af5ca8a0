package pool

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"zing/agent/lease"
	"zing/gridlet"
)

// checkpointReceiver takes the copies of its saved progress that a running task sends. Each is a File, its Data and an End.
type checkpointReceiver struct {
	// save is the gridlet's.
	save func(gridlet.Progress) error
	file *os.File
	mode fs.FileMode
	size int64
	// receiving means that Data belongs to a copy, even one that has been given up.
	receiving bool
}

// take reports whether a message was part of a checkpoint. A copy that can't be stored only costs progress, so it is dropped.
func (c *checkpointReceiver) take(t *Attempt, message lease.Message, data []byte) bool {
	if message.File != nil {
		c.discard()
		if c.receiving = message.File.Stream == lease.Checkpoint; c.receiving && c.save != nil && os.MkdirAll(filepath.Dir(t.Dir), 0o700) == nil {
			c.file, _ = os.Create(t.Dir + ".checkpoint")
			c.mode, c.size = message.File.Mode, 0
		}
	}
	if !c.receiving || c.file == nil {
		return c.receiving
	}
	_, err := c.file.Write(data)
	if c.size += int64(len(data)); err == nil && message.End {
		_ = errors.Join(c.file.Close(), c.save(gridlet.Progress{Path: c.file.Name(), Mode: c.mode, Report: message.Report}))
	}
	if err != nil || message.End || c.size > t.Limit {
		c.discard()
	}
	return true
}

func (c *checkpointReceiver) discard() {
	if c.file != nil {
		_ = c.file.Close()
		_ = os.Remove(c.file.Name()) // Its folder goes when the job ends.
		c.file = nil
	}
}
