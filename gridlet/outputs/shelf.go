package outputs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Shelf keeps a command's earlier outputs out of its way while it runs again, so that it starts as it
// did the first time: it neither appends to them nor refuses to replace them.
type Shelf struct {
	// Dir holds the files. The same Key gives the same shelf, so a later run finds what a crash left there.
	Dir, Key string
	// Resumable means that the command goes on after a kill, so Recover keeps the new files that it finds.
	Resumable bool
	// Journal is the folder that Recover is given after a kill, if any.
	Journal string `cbor:"-"`
}

func (s Shelf) folder() string {
	return filepath.Join(s.Dir, fmt.Sprintf(".zing-earlier-%.6x", sha256.Sum256([]byte(s.Key))))
}

// Put shelves the files that lie in Dir, and the folders (ending in a slash) that this empties. What can't be moved stays.
func (s Shelf) Put(names []string) {
	if len(names) == 0 {
		return
	}
	shelf := s.folder()
	_ = journal(s.Journal).add(shelf, entry{Shelf: &s}) // The next run restores it in any case.
	for _, name := range slices.Backward(slices.Sorted(slices.Values(names))) {
		from, to := filepath.Join(s.Dir, name), filepath.Join(shelf, name)
		switch {
		case !filepath.IsLocal(name):
		case strings.HasSuffix(name, "/"):
			if mode := Lstat(from).Mode; mode.IsDir() && os.MkdirAll(to, 0o700) == nil && os.Chmod(to, mode|0o700) == nil {
				_ = os.Remove(from)
			}
		case os.MkdirAll(filepath.Dir(to), 0o700) == nil:
			_ = os.Rename(from, to)
		}
	}
}

// KeepReplaced moves into a folder the shelved files whose places now hold something else, and returns their names.
// It takes only those that it is told to.
func (s Shelf) KeepReplaced(folder string, takes func(name string) bool) (names []string, err error) {
	shelf := s.folder()
	if !Lstat(shelf).Exists() {
		return nil, nil
	}
	err = filepath.WalkDir(shelf, func(path string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(path, shelf+string(filepath.Separator))
		if place := filepath.Join(s.Dir, name); err != nil || entry.IsDir() || !takes(name) || !Lstat(place).Exists() || VersionOf(place).Same(VersionOf(path)) {
			return err
		}
		if err := os.MkdirAll(filepath.Dir(filepath.Join(folder, name)), 0o700); err != nil {
			return err
		}
		names = append(names, name)
		return os.Rename(path, filepath.Join(folder, name))
	})
	return names, err
}

// PutBack restores those of some files that are shelved, over what has taken their places.
func (s Shelf) PutBack(names []string) (err error) {
	for _, name := range names {
		if from := filepath.Join(s.folder(), name); filepath.IsLocal(name) && Lstat(from).Exists() && !Lstat(from).Mode.IsDir() {
			err = errors.Join(err, os.Rename(from, filepath.Join(s.Dir, name)))
		}
	}
	return err
}

// Restore puts back each file whose place is empty, or with over all of them, and removes the shelf.
func (s Shelf) Restore(over bool) error {
	shelf := s.folder()
	if _, err := os.Lstat(shelf); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err := filepath.WalkDir(shelf, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		place := filepath.Join(s.Dir, strings.TrimPrefix(path, shelf))
		if entry.IsDir() {
			return MakeFolders(place, Lstat(path).Mode.Perm())
		}
		if Lstat(place).Exists() && !over {
			return nil
		}
		return os.Rename(path, place)
	})
	if err != nil {
		return fmt.Errorf("can't put the earlier files back from %s: %w", shelf, err)
	}
	defer journal(s.Journal).remove(shelf)
	return os.RemoveAll(shelf)
}
