package batch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/moby/sys/atomicwriter"

	"zing/agent/forms"
	"zing/agent/wire"
	"zing/gridlet/outputs"
)

const (
	// ledgerVersion is in each ledger's name, so that another version's are passed over.
	ledgerVersion = 1
	maxEntrySize  = 64 << 10
)

// entry says that a file, as it was then, has been made into an output.
type entry struct {
	Input, Output, Job string
	Was                outputs.Version
	// Made is the output as it was placed.
	Made version
}

type entryKey struct{ input, into string }

func (e entry) key() entryKey { return entryKey{e.Input, filepath.Dir(e.Output)} }

// stillHolds reports whether the input has the content that it had. Some disks give it another inode at each mount.
func (e entry) stillHolds(path string) bool {
	now := outputs.VersionOf(path, e.Was)
	now.Inode, now.Mode = e.Was.Inode, e.Was.Mode
	return now.Same(e.Was)
}

// ledger is what one recipe has made. It is a file that grows by an entry for each output: a write to the state
// file would wait for the disk.
type ledger struct {
	path string

	mu      sync.Mutex
	entries map[entryKey]entry
	made    map[string]bool
}

func readLedger(folder, recipe string) (*ledger, error) {
	l := &ledger{path: filepath.Join(folder, fmt.Sprintf("%s.%d", recipe, ledgerVersion)), entries: map[entryKey]entry{}, made: map[string]bool{}}
	data, err := os.ReadFile(l.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []entry
	source, whole := bytes.NewReader(data), true
	for source.Len() > 0 && whole {
		e, err := wire.Read[entry](source, maxEntrySize)
		if whole = err == nil; whole {
			l.keep(e)
			all = append(all, e)
		}
	}
	if whole {
		return l, nil
	}
	// A power cut has torn its end, behind which nothing could be read.
	return l, l.rewrite(all)
}

func (l *ledger) rewrite(entries []entry) error {
	file, err := atomicwriter.New(l.path, 0o600)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	for _, e := range entries {
		err = errors.Join(err, wire.Write(buffered, e))
	}
	// An empty write lets it replace the file with nothing.
	_, errEmpty := file.Write(nil)
	return errors.Join(err, errEmpty, buffered.Flush(), file.Close())
}

func (l *ledger) keep(e entry) { l.entries[e.key()], l.made[e.Output] = e, true }

// add notes an output that has just been placed.
func (l *ledger) add(file forms.File, output, job string) error {
	e := entry{Input: file.Path, Output: output, Job: job, Was: outputs.VersionOf(file.Path), Made: versionOf(outputs.Lstat(output))}
	if e.Was.Stamp != file.Stamp {
		e.Was = outputs.Version{Stamp: file.Stamp} // It has changed since the output was begun.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.keep(e)
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	log, err := os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(wire.Write(log, e), log.Close())
}

// find returns the entry for a file that is unchanged, and whose output is still there.
func (l *ledger) find(file forms.File) (e entry, done bool) {
	l.mu.Lock()
	e, done = l.entries[entryKey{file.Path, file.Into}]
	l.mu.Unlock()
	if !done || !e.stillHolds(file.Path) {
		return e, false
	}
	// An output that is shorter, though nobody has changed it since, was torn by a power cut.
	now := outputs.Lstat(e.Output)
	return e, now.Exists() && (now.Size >= e.Made.Size || now.Modified > e.Made.Modified)
}

func (l *ledger) isOutput(path string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.made[path]
}
