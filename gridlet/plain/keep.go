package plain

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"zing/gridlet"
)

// kept holds the protected files by path.
type kept map[string]earlier

// earlier is a protected file as it was before the command.
type earlier struct {
	// aside is where its content waits.
	aside string
	info  fs.FileInfo
	// copied means that the file itself stayed in place.
	copied bool
}

// untouched is the time on a stand-in file, which shows whether the command wrote to it.
var untouched = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// keep sets each file's content aside. A file for which that fails is left to the command, as it would be without Zing.
func keep(dir string, paths []string) kept {
	files := kept{}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		path, err := filepath.EvalSymlinks(path)
		if _, done := files[path]; err != nil || done {
			continue
		}
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		name := fmt.Sprintf(".zing-earlier-%d-%d%s", os.Getpid(), time.Now().UnixNano(), filepath.Ext(path))
		e := earlier{aside: filepath.Join(filepath.Dir(path), name), info: info, copied: mustStay(info)}
		if e.copied && e.copyFrom(path) || !e.copied && e.moveFrom(path) {
			files[path] = e
		}
	}
	return files
}

// moveFrom leaves an empty stand-in with the file's mode, so the command still finds a file there.
func (e earlier) moveFrom(path string) bool {
	if os.Rename(path, e.aside) != nil {
		return false
	}
	if os.WriteFile(path, nil, e.info.Mode().Perm()) == nil {
		_ = os.Chmod(path, e.info.Mode().Perm()) // Undoes the umask; some file systems have no modes.
		_ = os.Chtimes(path, time.Time{}, untouched)
	}
	return true
}

// copyFrom passes over a file that could not be written back.
func (e earlier) copyFrom(path string) bool {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return false
	}
	if errors.Join(file.Close(), overwrite(e.aside, path, 0o600)) != nil {
		_ = os.Remove(e.aside)
		return false
	}
	return true
}

func overwrite(to, from string, mode fs.FileMode) error {
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	return errors.Join(gridlet.CopyFile(file, from), file.Close())
}

func (e earlier) putBack(path string) error {
	if !e.copied {
		return os.Rename(e.aside, path)
	}
	if err := overwrite(path, e.aside, e.info.Mode().Perm()); err != nil {
		return fmt.Errorf("the earlier %s can't be put back, and is at %s: %w", path, e.aside, err)
	}
	_ = os.Chtimes(path, time.Time{}, e.info.ModTime()) // Only its owner may set it.
	return os.Remove(e.aside)
}

func (k kept) restore() error {
	var errs []error
	for path, e := range k {
		errs = append(errs, e.putBack(path))
	}
	return errors.Join(errs...)
}

// release drops the earlier content of each file that stayed or that the command did replace, and puts the others back.
func (k kept) release() error {
	var errs []error
	for path, e := range k {
		if info, err := os.Stat(path); e.copied || err == nil && !info.ModTime().Equal(untouched) {
			errs = append(errs, os.Remove(e.aside))
			delete(k, path)
		}
	}
	return errors.Join(append(errs, k.restore())...)
}
