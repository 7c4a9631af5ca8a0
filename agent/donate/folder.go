package donate

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"zing/agent/lease"
)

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
	for _, input := range t.inputs {
		// File times are coarse, so only an old one shows that a quick task changed the file.
		if input.ModTime.IsZero() && !input.Mode.IsDir() {
			if err := os.Chtimes(filepath.Join(t.filesDir(), input.Name), time.Time{}, time.Now().Add(-time.Minute)); err != nil {
				return nil, err
			}
		}
	}
	if err := l.session.linkShared(t.filesDir()); err != nil {
		return nil, err
	}
	before, err := list(t.filesDir())
	if err != nil {
		return nil, err
	}
	return before, os.Rename(t.filesDir(), l.folder())
}

// list follows no link.
func list(dir string) (listing, error) {
	files := listing{}
	return files, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir {
			return err
		}
		if len(files) > 2*lease.MaxFiles {
			return errors.New("it left too many files")
		}
		files[filepath.ToSlash(path[len(dir)+1:])], err = entry.Info()
		return err
	})
}

// collect moves a task's folder out of the guest's reach, and notes what the run made, changed and removed.
// It returns the names of things that can't travel, such as links.
func (l *lane) collect(t *task, before listing) (left []string, err error) {
	if len(before) == 0 && l.folderIsAsNew() {
		return nil, nil
	}
	if err := os.MkdirAll(t.dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.Rename(l.folder(), t.filesDir()); err != nil {
		return nil, err
	}
	after, err := list(t.filesDir())
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(after)) {
		switch info := after[name]; {
		case unchanged(before[name], info):
		case lease.LocalName(name) && (info.IsDir() || info.Mode().IsRegular()):
			t.outputs = append(t.outputs, lease.File{Name: name, Mode: info.Mode(), ModTime: info.ModTime()})
			t.outputSize += info.Size()
		default:
			left = append(left, name)
		}
	}
	for _, input := range t.inputs {
		if after[input.Name] == nil {
			t.outcome.Removed = append(t.outcome.Removed, input.Name)
		}
	}
	for _, file := range l.session.shared {
		// A flow's step may own a large shared file. The small ones can be too many to list.
		was := before[file.Name]
		if l.session.program.app == nil && after[file.Name] == nil && was != nil && was.Size() >= lease.KeptSize && !slices.Contains(t.outcome.Removed, file.Name) {
			t.outcome.Removed = append(t.outcome.Removed, file.Name)
		}
	}
	return left, nil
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

func unchanged(before, after fs.FileInfo) bool {
	if before == nil || before.IsDir() && after.IsDir() {
		return before != nil
	}
	return os.SameFile(before, after) && before.Size() == after.Size() &&
		before.Mode() == after.Mode() && before.ModTime().Equal(after.ModTime())
}
