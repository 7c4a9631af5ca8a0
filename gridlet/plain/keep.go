package plain

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// kept maps each protected file to where its earlier content waits.
type kept map[string]string

// keep moves each file aside and leaves an empty one with its mode, so the command still finds a file there.
// A file that can't be moved is left to the command, as it would be without Zing.
func keep(dir string, paths []string) kept {
	files := kept{}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		path, err := filepath.EvalSymlinks(path)
		if err != nil || files[path] != "" {
			continue
		}
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		aside := filepath.Join(filepath.Dir(path), fmt.Sprintf(".zing-earlier-%d-%d%s", os.Getpid(), time.Now().UnixNano(), filepath.Ext(path)))
		if os.Rename(path, aside) != nil {
			continue
		}
		files[path] = aside
		if os.WriteFile(path, nil, info.Mode().Perm()) == nil {
			_ = os.Chmod(path, info.Mode().Perm()) // Undoes the umask; some file systems have no modes.
			_ = os.Chtimes(path, time.Time{}, untouched)
		}
	}
	return files
}

// untouched is the time on a stand-in file, which shows whether the command wrote to it.
var untouched = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

func (k kept) restore() error {
	var errs []error
	for path, aside := range k {
		errs = append(errs, os.Rename(aside, path))
	}
	return errors.Join(errs...)
}

// release drops the earlier content of each file that the command did replace, and puts the others back.
func (k kept) release() error {
	var errs []error
	for path, aside := range k {
		if info, err := os.Stat(path); err == nil && !info.ModTime().Equal(untouched) {
			errs = append(errs, os.Remove(aside))
			delete(k, path)
		}
	}
	return errors.Join(append(errs, k.restore())...)
}
