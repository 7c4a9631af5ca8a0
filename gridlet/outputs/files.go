package outputs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// AtomicFile gets its name only once it is whole. It isn't synced, as what it is
// made from still exists, and waiting for the disk would double the time.
type AtomicFile struct {
	*os.File
	path string
}

// Create starts an AtomicFile beside path.
func Create(path string) (*AtomicFile, error) {
	file, err := os.OpenFile(filepath.Join(filepath.Dir(path), ".zing-"+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("can't write %q: %w", path, failure.Err)
	}
	return &AtomicFile{file, path}, err
}

// Commit closes the file, if it is still open, and gives it its name.
func (f *AtomicFile) Commit() error {
	if err := f.Close(); err != nil && !errors.Is(err, os.ErrClosed) {
		return err
	}
	return os.Rename(f.Name(), f.path)
}

// Discard removes the file, unless it was committed.
func (f *AtomicFile) Discard() {
	_ = f.Close()
	_ = os.Remove(f.Name())
}

func copyTo(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// overwrite writes into a file, which so keeps its mode, its owner and its other names.
func overwrite(to, from string, mode fs.FileMode) error {
	file, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}
	return errors.Join(copyTo(file, from), file.Close())
}

// MakeFolders is os.MkdirAll under the user's umask, which need not be the agent's.
func MakeFolders(folder string, mode fs.FileMode) error {
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := MakeFolders(filepath.Dir(folder), mode); err != nil {
		return err
	}
	if err := os.Mkdir(folder, mode); err != nil {
		return err
	}
	return setFolderMode(folder, mode)
}

// setFolderMode keeps the setgid bit that a new folder inherits.
func setFolderMode(folder string, mode fs.FileMode) error {
	info, err := os.Stat(folder)
	if err != nil || info.Mode().Perm() == mode {
		return err
	}
	return os.Chmod(folder, mode|info.Mode()&fs.ModeSetgid)
}

// PlaceNew gives a staged file or folder a name that must be free.
func PlaceNew(staged, path string) error {
	// Unlike a rename, a link never replaces. Folders and some file systems take none.
	if os.Link(staged, path) == nil {
		return os.Remove(staged)
	}
	if Lstat(path).Exists() {
		return &fs.PathError{Op: "create", Path: path, Err: fs.ErrExist}
	}
	return os.Rename(staged, path)
}

// Write makes a file whole or not at all, and the folders for it.
func Write(path string, umask fs.FileMode, fill func(io.Writer) error) error {
	if err := MakeFolders(filepath.Dir(path), 0o777&^umask); err != nil {
		return err
	}
	file, err := Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	_ = file.Chmod(0o666 &^ umask) // Some file systems have no modes.
	if err := fill(file); err != nil {
		return err
	}
	return file.Commit()
}
