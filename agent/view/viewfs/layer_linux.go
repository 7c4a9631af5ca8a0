package viewfs

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// maxOpen bounds the layer's open files.
const maxOpen = 64

// layer holds the bytes of one attempt's files, each under its node's id.
type layer struct {
	dir  string
	size int64
	// open holds the files at hand, and made all that exist.
	open map[uint64]*os.File
	made map[string]bool
	// held are the files that are only in memory, where room is left for so many more bytes.
	held map[uint64][]byte
	room int64
}

// hold gives a file that is not on the disk at least a size in memory, if there is room.
func (l *layer) hold(n *node, size int64) bool {
	more := max(0, size-int64(len(l.held[n.id])))
	if more > l.room || len(l.made) > 0 && l.made[l.path(n)] {
		return false
	}
	l.held[n.id], l.room = append(l.held[n.id], make([]byte, more)...), l.room-more
	return true
}

func (l *layer) path(n *node) string { return filepath.Join(l.dir, strconv.FormatUint(n.id, 10)) }

// file puts it on the disk.
func (l *layer) file(n *node) (*os.File, error) {
	if file := l.open[n.id]; file != nil {
		return file, nil
	}
	if l.open == nil {
		l.open, l.made = map[uint64]*os.File{}, map[string]bool{}
	}
	if len(l.open) >= maxOpen {
		if err := l.closeFiles(); err != nil {
			return nil, err
		}
	}
	flags := os.O_RDWR
	if !l.made[l.path(n)] {
		flags |= os.O_CREATE | os.O_TRUNC
	}
	file, err := os.OpenFile(l.path(n), flags, 0o600)
	if err != nil {
		return nil, err
	}
	l.open[n.id], l.made[l.path(n)] = file, true
	_, err = file.WriteAt(l.held[n.id], 0)
	delete(l.held, n.id)
	return file, err
}

func (l *layer) readAt(n *node, p []byte, offset int64) (int, error) {
	if p = p[:max(0, min(int64(len(p)), n.upper.entry.Size-offset))]; len(p) == 0 {
		return 0, nil
	}
	if l.hold(n, n.upper.entry.Size) {
		return copy(p, l.held[n.id][offset:]), nil
	}
	file, err := l.file(n)
	if err != nil {
		return 0, err
	}
	return file.ReadAt(p, offset)
}

func (l *layer) writeAt(n *node, p []byte, offset int64) error {
	if l.hold(n, offset+int64(len(p))) {
		copy(l.held[n.id][offset:], p)
		return nil
	}
	file, err := l.file(n)
	if err == nil {
		_, err = file.WriteAt(p, offset)
	}
	return err
}

func (l *layer) truncate(n *node, size int64) error {
	if l.hold(n, size) {
		l.held[n.id] = l.held[n.id][:size]
		return nil
	}
	file, err := l.file(n)
	if err != nil {
		return err
	}
	return file.Truncate(size)
}

func (l *layer) remove(n *node) {
	l.room += int64(len(l.held[n.id]))
	delete(l.held, n.id)
	if file := l.open[n.id]; file != nil {
		file.Close()
		delete(l.open, n.id)
	}
	if name := l.path(n); l.made[name] && os.Remove(name) == nil {
		delete(l.made, name)
	}
}

func (l *layer) closeFiles() (err error) {
	for _, file := range l.open {
		err = errors.Join(err, file.Close())
	}
	clear(l.open)
	return err
}

// close removes all files but the changes'.
func (l *layer) close(changes []Change) error {
	err := l.closeFiles()
	for _, change := range changes {
		delete(l.made, change.Content)
	}
	for name := range l.made {
		err = errors.Join(err, os.Remove(name))
	}
	return err
}

// collect lists how the attempt has changed the submitter's folders.
func (a *attempt) collect(outcome *Outcome) {
	dirs := slices.DeleteFunc(slices.Clone(a.dirty), func(n *node) bool { return n.path == "" || !n.entry.Mode.IsDir() })
	slices.SortFunc(dirs, func(x, y *node) int { return len(x.path) - len(y.path) })
	for _, dir := range dirs {
		for _, name := range slices.Sorted(maps.Keys(dir.upper.names)) {
			full, old, n := path.Join(dir.path, name), dir.children[name], dir.upper.names[name]
			scratch := a.entries[full].Scratch || dir.entry.Scratch && old == nil || old != nil && old.entry.Scratch
			if n != nil && scratch {
				continue
			}
			if old != nil && old != n {
				outcome.Removed = append(outcome.Removed, full)
			}
			if n != nil {
				a.collectNode(outcome, full, dir, n)
			}
		}
	}
	slices.Reverse(outcome.Removed)
}

// isSparse reports whether a file would take far more of the submitter's disk than the plain command's, as its holes don't travel.
func isSparse(file *os.File, size int64) bool {
	const least, blockSize = 8 << 20, 512
	var stat unix.Stat_t
	if size < least || unix.Fstat(int(file.Fd()), &stat) != nil || stat.Blocks*blockSize > size/2 {
		return false
	}
	hole, err := file.Seek(0, unix.SEEK_HOLE) // A disk that compresses also counts few blocks.
	return err == nil && hole < size
}

func (a *attempt) collectNode(outcome *Outcome, full string, parent, n *node) {
	entry, special := n.upper.entry, n.entry.Mode&(fs.ModeSetuid|fs.ModeSetgid|fs.ModeSticky)
	if n.path == "" {
		special = parent.current().Mode & fs.ModeSetgid
	}
	change := Change{Path: full, Mode: entry.Mode, ModTime: time.Unix(0, entry.ModTime), Target: entry.Target}
	if n.path != "" && entry.Mode.IsDir() && !n.upper.dated {
		change.ModTime = time.Time{} // Others may have written there since.
	} else if n.path != "" || entry.AccessTime != n.entry.AccessTime {
		change.AccessTime = time.Unix(0, entry.AccessTime)
	}
	switch {
	case entry.Mode&(fs.ModeNamedPipe|fs.ModeSocket) != 0:
		a.report.Unsupported = "leaves a named pipe or a socket"
	case entry.Links > 1 && !entry.Mode.IsDir():
		a.report.Unsupported = "makes a hard link"
	case entry.Mode.IsDir() && entry.Mode&^(fs.ModeDir|fs.ModePerm) != special:
		a.report.Unsupported = "changes a folder's special permissions"
	case len(full) >= 4096:
		a.report.Unsupported = "makes a path of over 4095 bytes"
		return
	case entry.Mode.IsRegular() && a.layer.room > 0 && a.layer.hold(n, entry.Size):
		change.Inline, change.Size = a.layer.held[n.id][:entry.Size], entry.Size
	case entry.Mode.IsRegular():
		if file, err := a.layer.file(n); err != nil {
			a.fault = err
		} else if isSparse(file, entry.Size) {
			a.report.Unsupported = "leaves a sparse file"
		}
		change.Content, change.Size = a.layer.path(n), entry.Size
	}
	if outcome.Changes = append(outcome.Changes, change); n.path == "" {
		for _, name := range slices.Sorted(maps.Keys(n.upper.names)) {
			if child := n.upper.names[name]; child != nil {
				a.collectNode(outcome, full+"/"+name, n, child)
			}
		}
	}
}
