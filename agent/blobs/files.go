package blobs

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync/atomic"

	"zing/gridlet/outputs"
)

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

// files is a copy's content on disk, which fills leaf by leaf in any order.
type files struct {
	*layout
	dir  *os.Root
	have []atomic.Bool
}

func (s *entry) open(l *layout) (*files, error) {
	dir, err := os.OpenRoot(filepath.Join(s.dir, filesFolder))
	return &files{l, dir, make([]atomic.Bool, len(l.leaves))}, err
}

// stamps describes the files as they are now.
func (f *files) stamps() []outputs.Stamp {
	stamps := make([]outputs.Stamp, len(f.files))
	for i, wanted := range f.files {
		stamps[i] = outputs.Lstat(filepath.Join(f.dir.Name(), wanted.name))
	}
	return stamps
}

// removeStrays removes whatever isn't one of the files, and restores the modes of those that are.
func (f *files) removeStrays() error {
	modes := map[string]fs.FileMode{".": fs.ModeDir}
	for _, wanted := range f.files {
		modes[wanted.name] = wanted.mode()
		for folder := path.Dir(wanted.name); modes[folder] == 0; folder = path.Dir(folder) {
			modes[folder] = fs.ModeDir
		}
	}
	return filepath.WalkDir(f.dir.Name(), func(found string, entry fs.DirEntry, err error) error {
		name, _ := filepath.Rel(f.dir.Name(), found)
		mode, wanted := modes[filepath.ToSlash(name)]
		if err != nil || mode.IsDir() && entry.IsDir() {
			return err
		}
		if wanted && mode.IsRegular() && entry.Type().IsRegular() {
			if info, err := entry.Info(); err == nil && info.Mode()&0o700 == mode&0o700 {
				return nil
			}
			return os.Chmod(found, mode)
		}
		if err := os.RemoveAll(found); err != nil || !entry.IsDir() {
			return err
		}
		return fs.SkipDir
	})
}

// create makes every file at its full size, and leaves alone what is in them.
func (f *files) create() error {
	for _, wanted := range f.files {
		if err := f.dir.MkdirAll(path.Dir(wanted.name), 0o755); err != nil {
			return err
		}
		made, err := f.dir.OpenFile(wanted.name, os.O_WRONLY|os.O_CREATE, wanted.mode())
		if err != nil {
			return err
		}
		if err := errors.Join(made.Truncate(wanted.size), made.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (f *files) readAt(at place, data []byte) error {
	content, err := f.dir.Open(f.files[at.file].name)
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = content.ReadAt(data, at.offset)
	return err
}

// write puts a leaf's content in all its places.
func (f *files) write(index int, data []byte) error {
	if len(data) != f.leaves[index].size {
		return errMalformed
	}
	if f.have[index].Load() {
		return nil
	}
	for _, at := range f.leaves[index].places {
		content, err := f.dir.OpenFile(f.files[at.file].name, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = content.WriteAt(data, at.offset)
		if err := errors.Join(err, content.Close()); err != nil {
			return err
		}
	}
	f.have[index].Store(true)
	return nil
}

// reuse takes the missing leaves that another copy, or this one from an earlier attempt,
// turns out to hold. It takes only those whose hashes match.
func (f *files) reuse(ctx context.Context, from *files) error {
	buffer := make([]byte, blockSize)
	for index, wanted := range f.leaves {
		there, shared := from.leafAt[wanted.id]
		if !shared || f.have[index].Load() {
			continue
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		data := buffer[:wanted.size]
		if from.readAt(from.leaves[there].places[0], data) != nil {
			continue
		}
		if id, err := leafPrefix().Sum(data); err != nil || id != wanted.id {
			continue
		}
		if from == f && len(wanted.places) == 1 {
			f.have[index].Store(true)
		} else if err := f.write(index, data); err != nil {
			return err
		}
	}
	return nil
}

// missingLeaves lists the leaves of a chunk that are not here yet.
func (f *files) missingLeaves(chunk int) []int {
	var indexes []int
	for index := f.chunks[chunk][0]; index < f.chunks[chunk][1]; index++ {
		if !f.have[index].Load() {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

func (f *files) heldChunks() []int {
	var held []int
	for chunk := range f.chunks {
		if len(f.missingLeaves(chunk)) == 0 {
			held = append(held, chunk)
		}
	}
	return held
}
