package flow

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

// Shelf keeps a step's earlier outputs out of its way while it runs again, so that it starts as it
// did the first time: it neither appends to them nor refuses to replace them.
type Shelf struct {
	in  Folder
	dir string
}

// Shelf is the same for every run of a step, so the next one finds what a crash left there.
func (f Folder) Shelf(step string) Shelf {
	return Shelf{f, f.path(fmt.Sprintf(".zing-earlier-%.6x", sha256.Sum256([]byte(step))))}
}

// Put shelves the files that lie in the folder, and their folders if that empties them. What can't be moved stays.
func (s Shelf) Put(names []string) {
	for _, name := range slices.Backward(slices.Sorted(slices.Values(names))) {
		to := filepath.Join(s.dir, name)
		switch {
		case !filepath.IsLocal(name):
		case strings.HasSuffix(name, "/"):
			if os.MkdirAll(to, 0o777) == nil {
				_ = os.Remove(s.in.path(name))
			}
		case os.MkdirAll(filepath.Dir(to), 0o777) == nil:
			_ = os.Rename(s.in.path(name), to)
		}
	}
}

// Restore puts back each file whose place is empty, or with over all of them, and removes the shelf.
func (s Shelf) Restore(over bool) error {
	if _, err := os.Lstat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	err := filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		place := filepath.Join(string(s.in), strings.TrimPrefix(path, s.dir))
		if entry.IsDir() {
			return os.MkdirAll(place, 0o777)
		}
		if _, err := os.Lstat(place); err == nil && !over {
			return nil
		}
		return os.Rename(path, place)
	})
	if err != nil {
		return fmt.Errorf("can't put the earlier files back from %s: %w", s.dir, err)
	}
	return os.RemoveAll(s.dir)
}
