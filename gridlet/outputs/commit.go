package outputs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// Commit is a set of changes whose files are staged beside their places.
type Commit struct {
	changes []Change
	// staged holds each file's and link's path in the staging folder.
	staged map[string]string
	// Durable means that the changes end a file, so that what replaces it was synced.
	Durable bool
}

// Stage copies the changes' files into staging folders, which the caller closes. It alters nothing else.
func Stage(staging *Staging, changes []Change) (*Commit, error) {
	c := &Commit{changes: changes, staged: map[string]string{}}
	c.Durable = slices.ContainsFunc(changes, func(change Change) bool { return Lstat(change.Path).Exists() && !change.Mode.IsDir() })
	for i, change := range changes {
		if change.Remove || change.Mode.IsDir() {
			continue
		}
		home := filepath.Dir(change.Path)
		for home != filepath.Dir(home) && !Lstat(home).Exists() {
			home = filepath.Dir(home)
		}
		folder, err := staging.Folder(home)
		if err != nil {
			return nil, err
		}
		c.staged[change.Path] = filepath.Join(folder, fmt.Sprint(i))
		if err := change.write(c.staged[change.Path], c.Durable); err != nil {
			return nil, fmt.Errorf("can't save %q: %w", change.Path, err)
		}
	}
	return c, nil
}

func (change Change) write(path string, durable bool) error {
	if change.Mode&fs.ModeSymlink != 0 {
		return os.Symlink(change.Target, path)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err = copyTo(file, change.Source); err == nil && durable {
		err = file.Sync()
	}
	if err != nil {
		return err
	}
	_ = file.Chmod(change.Mode.Perm()) // Some file systems have no modes.
	if err := file.Close(); err != nil {
		return err
	}
	return change.setDate(path)
}

// setDate takes a date just ahead of this clock for another machine's present.
func (change Change) setDate(path string) error {
	if ahead := time.Until(change.ModTime); ahead > 0 && ahead < time.Hour {
		return nil
	}
	return os.Chtimes(path, time.Time{}, change.ModTime)
}

// Stamps holds what is now at each of the changes' paths. Store it before Apply.
func (c *Commit) Stamps() Seen {
	stamps := Seen{}
	for _, change := range c.changes {
		stamps[change.Path] = Lstat(change.Path)
	}
	return stamps
}

// Apply makes the changes, which must have each folder before what it holds. It passes over files that
// are no longer as in before, so it can finish what a kill interrupted. Nothing is removed until all else is in place.
func (c *Commit) Apply(before Seen) error {
	for _, change := range c.changes {
		var err error
		switch now := Lstat(change.Path); {
		case change.Remove:
		case change.Mode.IsDir():
			if err = os.Mkdir(change.Path, 0o700); now.Mode.IsDir() {
				err = nil
			}
		case now == before[change.Path]:
			err = os.Rename(c.staged[change.Path], change.Path)
		case now.Size != Lstat(c.staged[change.Path]).Size:
			err = fmt.Errorf("%q changed while a task's files were put in place", change.Path)
		}
		if err != nil {
			return err
		}
	}
	for _, change := range slices.Backward(c.changes) {
		switch now := Lstat(change.Path); {
		case change.Remove && now.Mode.IsDir():
			_ = os.Remove(change.Path) // One that has just gained a file stays.
		case change.Remove && now.Exists() && now == before[change.Path]:
			if err := os.Remove(change.Path); err != nil {
				return err
			}
		}
	}
	for _, change := range slices.Backward(c.changes) {
		if change.Mode.IsDir() {
			_ = setFolderMode(change.Path, change.Mode.Perm()) // Some file systems have no modes.
			if !before[change.Path].Exists() {
				_ = change.setDate(change.Path)
			}
		}
	}
	return nil
}

// Applied reports whether the files already have the sizes and dates that the changes would give them.
func Applied(changes []Change) bool {
	return !slices.ContainsFunc(changes, func(change Change) bool {
		now := Lstat(change.Path)
		if change.Remove || !change.Mode.IsRegular() {
			return now.Exists() == change.Remove
		}
		return now.Size != Lstat(change.Source).Size || now.Modified != change.ModTime.UnixNano()
	})
}

// SaveCopy keeps a copy of a file at path, and makes the folders for it.
func SaveCopy(path, source string, umask fs.FileMode) error {
	if err := MakeFolders(filepath.Dir(path), 0o777&^umask|0o700); err != nil {
		return err
	}
	return overwrite(path, source, Stat(source).Mode.Perm()|0o600)
}
