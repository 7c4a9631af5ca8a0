package donate

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"zing/agent/lease"
	"zing/gridlet"
	"zing/gridlet/outputs"
)

const (
	// rereadSize is the largest input that is compared by content. A larger one is known by a settled stamp.
	rereadSize = 256 << 10
	// mostRemoved bounds the bytes of removed names, which share one message.
	mostRemoved = 3 << 20
)

var errManyFiles = &gridlet.LimitError{Limit: fmt.Sprint(lease.MaxFiles, " files")}

// listing is what a gridlet's folder holds, by slash-separated name.
type listing map[string]fs.FileInfo

// stage makes a task's folder in the lane, and returns what is in it. No guest runs in the lane meanwhile.
func (l *lane) stage(t *task) (listing, error) {
	if len(t.inputs) == 0 && len(l.session.shared) == 0 {
		if err := l.root.Mkdir(folderName, folderMode); !errors.Is(err, fs.ErrExist) {
			return nil, err
		}
		return nil, nil // The last task left it as new.
	}
	if err := l.root.Remove(folderName); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := os.MkdirAll(t.filesDir(), 0o755); err != nil {
		return nil, err
	}
	if err := l.linkShared(t.filesDir()); err != nil {
		return nil, err
	}
	// Links come last, so that nothing is written through one, and each folder after what it holds.
	for _, input := range slices.Backward(t.inputs) {
		if err := finishInput(filepath.Join(t.filesDir(), input.Name), input); err != nil {
			return nil, err
		}
	}
	before, err := list(t.filesDir(), len(l.session.shared)+2*lease.MaxFiles)
	if err != nil {
		return nil, err
	}
	for _, input := range t.inputs {
		if input.Size > rereadSize && l.session.program.app == nil {
			outputs.StampOf(before[input.Name]).Settle()
		}
	}
	return before, os.Rename(t.filesDir(), l.folder())
}

// finishInput gives an input what it couldn't have while files still arrived.
func finishInput(path string, input gridlet.File) error {
	switch {
	case input.Mode&fs.ModeSymlink != 0 && input.Size < 4096:
		target, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		return errors.Join(os.Remove(path), os.Symlink(string(target), path))
	case input.Mode.IsDir() && input.Mode.Perm() != 0:
		return errors.Join(os.Chmod(path, input.Mode.Perm()|0o700), os.Chtimes(path, time.Time{}, input.ModTime))
	case input.Mode.IsRegular() && input.ModTime.IsZero():
		// File times are coarse, so only an old one shows that a quick task changed the file.
		return os.Chtimes(path, time.Time{}, time.Now().Add(-time.Minute))
	}
	return nil
}

// list follows no link.
func list(dir string, limit int) (listing, error) {
	files := listing{}
	return files, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		if len(files) > limit {
			return errManyFiles
		}
		files[filepath.ToSlash(path[len(dir)+1:])], err = entry.Info()
		return err
	})
}

// collect moves a task's folder out of the guest's reach, and notes what the run made, changed and removed.
func (l *lane) collect(t *task, before listing) error {
	if len(before) == 0 && l.folderIsAsNew() {
		return nil
	}
	if err := os.MkdirAll(t.dir, 0o700); err != nil {
		return err
	}
	if err := os.Rename(l.folder(), t.filesDir()); err != nil {
		return err
	}
	after, err := list(t.filesDir(), len(before)+lease.MaxFiles)
	if err != nil {
		return err
	}
	isTask, inputs := l.session.program.app == nil, map[string]gridlet.File{}
	for _, input := range t.inputs {
		inputs[input.Name] = input
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		was, info := before[name], after[name]
		input, isOwn := inputs[name]
		if unchanged(was, info) && (!isTask || !isOwn || !info.Mode().IsRegular() || hasContent(t.filesDir(), input, was, info)) {
			continue
		}
		file := lease.File{Name: name, Mode: info.Mode(), ModTime: info.ModTime()}
		switch {
		case !lease.LocalName(name):
			return &gridlet.LimitError{Limit: "2048 bytes in a file's path"}
		case !isTask && !info.IsDir() && !info.Mode().IsRegular():
			continue
		case isTask && !l.travels(name, was, info):
			file.Mode = fs.ModeIrregular
		default:
			t.outputSize += info.Size()
		}
		t.outputs = append(t.outputs, file)
	}
	removedBytes := 0
	for name := range before {
		if _, isOwn := inputs[name]; after[name] == nil && (isOwn || isTask) {
			t.outcome.Removed, removedBytes = append(t.outcome.Removed, name), removedBytes+len(name)+3
		}
	}
	switch {
	case len(t.outputs) > lease.MaxFiles || len(t.outcome.Removed) > lease.MaxFiles:
		return errManyFiles
	case removedBytes > mostRemoved:
		return &gridlet.LimitError{Limit: "3 MiB in the names of removed files"}
	}
	return nil
}

// travels reports whether a file's content and permissions are all that the submitter needs to make it again.
func (l *lane) travels(name string, was, info fs.FileInfo) bool {
	switch mode := info.Mode(); {
	case mode&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink) != 0:
		return false
	case mode.IsDir() || outputs.InodeOf(info).Links == 1:
		return !os.SameFile(was, info) || mode.IsDir() || outputs.InodeOf(was).Links == 1
	}
	return l.session.copies.isOnlyUser(l, name, info)
}

func hasContent(dir string, input gridlet.File, was, info fs.FileInfo) bool {
	if input.Size > rereadSize {
		return outputs.StampOf(was) == outputs.StampOf(info)
	}
	return gridlet.Output{Path: filepath.Join(dir, input.Name), Size: input.Size, Sum: input.Sum}.Intact()
}

// folderIsAsNew lets a task that left nothing pass its folder on: making one costs a tenth of a small task.
func (l *lane) folderIsAsNew() bool {
	info, err := l.root.Lstat(folderName)
	if err != nil || info.Mode() != fs.ModeDir|folderMode {
		return false
	}
	folder, err := l.root.Open(folderName)
	if err != nil {
		return false
	}
	defer folder.Close()
	_, err = folder.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// unchanged leaves out the change time, which another lane's link to a shared file moves.
func unchanged(before, after fs.FileInfo) bool {
	if before == nil || before.Mode() != after.Mode() {
		return false
	}
	return before.IsDir() || os.SameFile(before, after) && before.Size() == after.Size() && before.ModTime().Equal(after.ModTime())
}
