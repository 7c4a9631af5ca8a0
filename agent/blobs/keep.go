package blobs

import (
	"context"
	"os"
	"path/filepath"
	"strconv"

	"zing/gridlet"
)

// Keep moves files into the cache. A bundle that soon asks for the same content finds it here,
// and this machine then passes it on in place of the submitter.
func (s *Store) Keep(ctx context.Context, paths []string) error {
	s.keeping.Lock()
	defer s.keeping.Unlock()
	var files []gridlet.Shared
	for i, path := range paths {
		files = append(files, gridlet.Shared{Name: strconv.Itoa(i), Path: path})
	}
	l, _, err := s.importFiles(ctx, files)
	if err != nil {
		return err
	}
	entry := s.cache.takeNew(l.root)
	if entry == nil {
		return nil
	}
	defer s.cache.put(entry)
	defer func() { <-entry.writer }()
	if err := s.cache.reserve(entry, l); err != nil {
		return err
	}
	for _, file := range files {
		if err := os.Rename(file.Path, filepath.Join(entry.dir, filesFolder, file.Name)); err != nil {
			return err
		}
	}
	return nil
}

// awaitKeeping lets a Keep that is under way finish.
func (s *Store) awaitKeeping() {
	s.keeping.Lock()
	defer s.keeping.Unlock()
}
