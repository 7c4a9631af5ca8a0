package gridlet

import (
	"errors"
	"io"
	"os"
)

// CopyFile writes the content of the file at path to w.
func CopyFile(w io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(w, file)
	return err
}

// Duplicate makes a new file with another's content, permissions and modification time.
func Duplicate(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_ = target.Chmod(info.Mode().Perm()) // Some disks keep none.
	return errors.Join(CopyFile(target, from), target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}
