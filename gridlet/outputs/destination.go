package outputs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Destination is where one output ends up.
type Destination struct {
	// Path has no links in it.
	Path string
	// Home is the nearest folder above Path that exists. The output is staged there, so that a rename can place it.
	Home string

	// model is the file whose mode and owner the output takes, if any.
	model     fs.FileInfo
	keepTimes bool
	remove    string
	// durable means that placing the output ends another file, so it must be on disk first.
	durable bool
}

// Placing is how an app writes an output, where it doesn't just open and fill it.
type Placing struct {
	// Like is a file whose mode, owner and date the output takes, and Remove one to delete afterwards.
	Like, Remove string
	// Mkdir makes missing folders. Anew removes an existing file rather than writing into it.
	Mkdir, Anew bool
}

// Unplaceable says why renaming a staged file would differ from what the app does.
type Unplaceable struct {
	Why string
	// Fails means that the app can't write it either.
	Fails bool
}

func (u *Unplaceable) Error() string { return u.Why }

// Resolve finds the destination for an absolute path, which messages call typed. Any error is an *Unplaceable.
func Resolve(path, typed string, how Placing) (*Destination, error) {
	refuse := func(fails bool, format string) (*Destination, error) {
		return nil, &Unplaceable{fmt.Sprintf(format, typed), fails}
	}
	d := &Destination{remove: how.Remove}
	folder, name := filepath.Split(path)
	for {
		var err error
		if d.Home, err = filepath.EvalSymlinks(folder); err == nil {
			break
		}
		if !how.Mkdir || !errors.Is(err, fs.ErrNotExist) {
			return refuse(true, "there is no folder for the output %q")
		}
		var missing string
		folder, missing = filepath.Split(strings.TrimRight(folder, "/"))
		name = filepath.Join(missing, name)
	}
	d.Path = filepath.Join(d.Home, name)
	existing, err := os.Lstat(d.Path)
	d.durable = existing != nil || d.remove != ""
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return refuse(true, "the output %q can't be written")
	case how.Like != "":
		d.model, _ = os.Stat(how.Like)
		d.keepTimes = d.model != nil
		if existing != nil && existing.IsDir() {
			return refuse(true, "the output %q is a folder")
		}
	case existing == nil, how.Anew && existing.Mode().IsRegular() && Writable(d.Path):
	default:
		// The app would write into the file, which keeps its mode, its owner and the links to it.
		if d.Path, err = filepath.EvalSymlinks(d.Path); err == nil {
			d.Home = filepath.Dir(d.Path)
			d.model, err = os.Stat(d.Path)
		}
		switch {
		case err != nil || !d.model.Mode().IsRegular():
			return refuse(false, "the output %q is not a plain file")
		case !Writable(d.Path):
			return refuse(true, "the output %q can't be written")
		case InodeOf(d.model).Links > 1:
			return refuse(false, "the output %q has other hard links")
		case InodeOf(d.model).User != os.Geteuid() && os.Geteuid() != 0:
			return refuse(false, "the output %q belongs to another user")
		}
	}
	if !Writable(d.Home) {
		return refuse(false, "the folder of the output %q can't be written")
	}
	return d, nil
}

// Place makes a staged file the output.
func (d *Destination) Place(staged string, umask fs.FileMode) error {
	if info, err := os.Lstat(staged); err != nil || !info.Mode().IsRegular() {
		return fmt.Errorf("no file was made for %s", d.Path)
	}
	if err := d.setAttributes(staged, umask); err != nil {
		return err
	}
	if err := MakeFolders(filepath.Dir(d.Path), 0o777&^umask); err != nil {
		return err
	}
	if err := os.Rename(staged, d.Path); err != nil || d.remove == "" {
		return err
	}
	return os.Remove(d.remove)
}

func (d *Destination) setAttributes(staged string, umask fs.FileMode) error {
	file, err := os.OpenFile(staged, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	mode := 0o666 &^ umask
	if d.model != nil {
		mode = d.model.Mode().Perm()
		owner := InodeOf(d.model)
		if file.Chown(owner.User, owner.Group) != nil && file.Chown(-1, owner.Group) != nil {
			// The group is now another, so it gets no more than anyone does.
			mode &^= 0o070 &^ (mode << 3)
		}
	}
	if d.durable {
		if err := file.Sync(); err != nil {
			return err
		}
	}
	_ = file.Chmod(mode) // Some file systems, such as FAT, have no modes to set.
	if d.keepTimes {
		return os.Chtimes(staged, time.Time{}, d.model.ModTime())
	}
	return nil
}
