package outputs

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// mostNameless bounds the files that a Commit holds open.
const mostNameless = 64

// Commit is a set of changes whose files are staged beside their places.
type Commit struct {
	staging *Staging
	changes []Change
	staged  map[string]stagedFile
	// Durable means that the changes end a file, so that what replaces it was synced.
	Durable bool
}

// stagedFile is a file or link in a staging folder, or a file that has no name yet.
type stagedFile struct {
	path  string
	place func(from, to string) error
}

func (f stagedFile) size(change Change) int64 {
	if change.Mode.IsRegular() {
		return Stat(f.path).Size
	}
	return int64(len(change.Target))
}

// Stage copies the changes' files into a Staging, which the caller closes. It alters nothing else.
func Stage(staging *Staging, changes []Change) (*Commit, error) {
	c := &Commit{staging: staging, changes: changes, staged: map[string]stagedFile{}}
	c.Durable = slices.ContainsFunc(changes, func(change Change) bool { return Lstat(change.Path).Exists() && !change.Mode.IsDir() })
	for i, change := range changes {
		if change.Remove || change.Mode.IsDir() {
			continue
		}
		if err := c.stage(staging, change, fmt.Sprint(i)); err != nil {
			return nil, fmt.Errorf("can't save %q: %w", change.Path, err)
		}
	}
	return c, nil
}

func (c *Commit) stage(staging *Staging, change Change, name string) error {
	// A file with no name needs no folder and no journal, as a kill leaves nothing of it. It can't replace another.
	if !c.Durable && change.Mode.IsRegular() && len(c.staged) < mostNameless {
		if file, path := staging.nameless(filepath.Dir(change.Path)); file != nil {
			c.staged[change.Path] = stagedFile{path, giveName}
			if err := change.fill(file); err != nil {
				return err
			}
			return change.setDate(path)
		}
	}
	home := filepath.Dir(change.Path)
	for home != filepath.Dir(home) && !Lstat(home).Exists() {
		home = filepath.Dir(home)
	}
	folder, err := staging.Folder(home)
	if err != nil {
		return err
	}
	c.staged[change.Path] = stagedFile{filepath.Join(folder, name), os.Rename}
	return change.write(filepath.Join(folder, name), c.Durable)
}

func (change Change) write(path string, durable bool) error {
	if change.Mode&fs.ModeSymlink != 0 {
		return cmp.Or(os.Symlink(change.Target, path), change.setDate(path))
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = change.fill(file); err == nil && durable {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return change.setDate(path)
}

func (change Change) fill(file *os.File) (err error) {
	if change.Inline != nil {
		_, err = file.Write(change.Inline)
	} else {
		err = copyTo(file, change.Source)
	}
	_ = file.Chmod(change.Mode.Perm()) // Some file systems have no modes.
	return err
}

// setDate takes a date just ahead of this clock for another machine's present.
func (change Change) setDate(path string) error {
	if ahead := time.Until(change.ModTime); ahead > 0 && ahead < time.Hour {
		return nil
	}
	if change.Mode&fs.ModeSymlink != 0 {
		dateLink(path, change.ModTime)
		return nil
	}
	return os.Chtimes(path, change.AccessTime, change.ModTime)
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
		switch now, staged := Lstat(change.Path), c.staged[change.Path]; {
		case change.Remove:
		case change.Mode.IsDir():
			if err = os.Mkdir(change.Path, 0o700); now.Mode.IsDir() {
				err = nil
			}
		case now == before[change.Path]:
			err = staged.place(staged.path, change.Path)
		case now.Size != staged.size(change):
			err = fmt.Errorf("%q changed while a task's files were put in place", change.Path)
		}
		if err != nil {
			return err
		}
	}
	// Its folders would keep others from being removed, and would change their dates as they go.
	if err := c.staging.Close(); err != nil {
		return err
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
			_ = change.setDate(change.Path)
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
