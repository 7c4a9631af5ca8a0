package each

import (
	"bytes"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"zing/gridlet"
)

// A delivery puts one result's files where the plain command would have left them.
// Whatever it won't put there, and any old file that it is unsure of, goes to the job's kept folder.
type delivery struct {
	*Bag
	task   *task
	result gridlet.Result
	// since is when the task's inputs were read.
	since time.Time
	// notes tell the user what was kept aside, and incomplete that something is not in its place.
	notes      []string
	incomplete bool
	roots      map[string]*os.Root
}

// A spot is a place for a staged name, below the deepest folder that the user named on the way.
// That folder may be anywhere, but below it no link is followed.
type spot struct {
	root *os.Root
	// below is the rest of the name, and foreign means that root is outside the command's folder.
	below   string
	foreign bool
}

func (d *delivery) run() error {
	d.roots = map[string]*os.Root{}
	defer func() {
		for _, root := range d.roots {
			root.Close()
		}
	}()
	d.noteChangedInputs()
	for _, file := range d.result.Files {
		if err := d.bring(file); err != nil {
			return fmt.Errorf("can't save %q from task %d: %w", unstaged(file.Name), d.task.index+1, err)
		}
	}
	// An input goes only once all that was made from it is in place. Folders go after their files.
	removed := slices.Sorted(slices.Values(d.result.Removed))
	for _, name := range slices.Backward(removed) {
		if !d.incomplete {
			d.remove(name)
		}
	}
	return nil
}

// noteChangedInputs warns of a result that was made from an input as it no longer is.
func (d *delivery) noteChangedInputs() {
	for _, name := range d.task.own {
		info, err := os.Stat(d.folder.path(unstaged(name)))
		returned := slices.ContainsFunc(d.result.Files, func(file gridlet.File) bool { return file.Name == name })
		if err == nil && info.Mode().IsRegular() && d.changed(info) && !returned && !slices.Contains(d.result.Removed, name) {
			d.note("%q changed while the task ran, so its result may be out of date", unstaged(name))
		}
	}
}

func (d *delivery) locate(name string) (spot, error) {
	anchor := "."
	consider := func(dir string) {
		if dir != "." && dir != name && within(name, dir) && (anchor == "." || len(dir) > len(anchor)) {
			if info, err := os.Stat(d.folder.path(unstaged(dir + "/"))); err == nil && info.IsDir() {
				anchor = dir
			}
		}
	}
	for _, named := range slices.Concat(d.task.own, d.task.common, d.commonTops) {
		consider(named)
		consider(path.Dir(named))
	}
	below := strings.TrimPrefix(name, anchor+"/")
	if !fs.ValidPath(strings.ToValidUTF8(below, "?")) || unstaged(below+"/") != below+"/" {
		return spot{}, errors.New("it lies outside the folders that the command names")
	}
	dir, err := filepath.EvalSymlinks(d.folder.path(unstaged(anchor + "/")))
	if err != nil {
		return spot{}, err
	}
	if d.roots[dir] == nil {
		root, err := os.OpenRoot(dir)
		if err != nil {
			return spot{}, err
		}
		d.roots[dir] = root
	}
	at := spot{d.roots[dir], below, !within(filepath.ToSlash(dir), string(d.folder))}
	for parent := path.Dir(below); parent != "."; parent = path.Dir(parent) {
		if info, err := at.root.Lstat(parent); err == nil && !info.IsDir() {
			return spot{}, errors.New("a link or a file is in the way")
		}
	}
	return at, nil
}

func (d *delivery) bring(file gridlet.File) error {
	at, err := d.locate(file.Name)
	if err == nil {
		err = d.put(file, at)
	}
	if name := unstaged(file.Name); err == nil && d.spec.Noting {
		if file.Mode.IsDir() {
			name += "/"
		}
		d.wrote = append(d.wrote, name)
	}
	if err == nil || file.Mode.IsDir() {
		return nil // a folder holds nothing to lose, and its files speak for themselves
	}
	kept, keepErr := d.keep("task-"+strconv.Itoa(d.task.index+1), file.Name, d.source(file), file)
	// A program's own dotfile is no part of what the user asked for.
	d.incomplete = d.incomplete || !errors.Is(err, errHidden)
	d.note("%q was not put in place, as %v; it is at %q", unstaged(file.Name), err, kept)
	return keepErr
}

var errHidden = errors.New("it is hidden and the command doesn't name it")

// put returns why a file can't go to its spot, if it can't.
func (d *delivery) put(file gridlet.File, at spot) error {
	if d.site.Claim != nil && !file.Mode.IsDir() && d.task.mayHide(file.Name, at.below) {
		if err := d.site.Claim(unstaged(file.Name)); err != nil {
			return err
		}
	}
	claim := d.task.claim(file.Name, at.below)
	old, err := at.root.Lstat(at.below)
	exists := err == nil
	switch {
	case exists && old.Mode().IsRegular() && !file.Mode.IsDir() && sameContent(at, old, d.source(file)):
		d.written[d.key(at)] = struct{}{}
		if d.task.owns(file.Name) {
			return stamp(at.root, at.below, file.Mode, file.ModTime) // it went with its mode, so a new one is meant
		}
		if claim == certain && !d.shared[file.Name] {
			return stamp(at.root, at.below, old.Mode(), file.ModTime)
		}
		return nil
	case !d.task.mayHide(file.Name, at.below):
		return errHidden
	case at.foreign && claim == none:
		return errors.New("it lies outside this folder and the command doesn't name it")
	case file.Mode.IsDir():
		return at.root.MkdirAll(at.below, 0o777&^d.site.Umask|0o700)
	case exists:
		if err := d.makeWay(file, at, old, claim); err != nil {
			return err
		}
	}
	d.written[d.key(at)] = struct{}{}
	return d.copyTo(at.root, at.below, d.source(file), file)
}

// makeWay returns why an existing file must not be replaced, if it must not.
func (d *delivery) makeWay(file gridlet.File, at spot, old fs.FileInfo, claim claim) error {
	_, written := d.written[d.key(at)]
	switch {
	case !old.Mode().IsRegular():
		return errors.New("a link or a folder has that name")
	case written:
		return errors.New("another task wrote a different file of that name")
	case d.changed(old):
		return errors.New("the file here changed while the task ran")
	case claim == none, d.shared[file.Name] && !d.task.madeEarlier(file.Name):
		return errors.New("it would replace a file that the command doesn't give to this task")
	case claim == likely:
		earlier := gridlet.File{Mode: old.Mode(), ModTime: old.ModTime()}
		kept, err := d.keep("earlier", file.Name, filepath.Join(at.root.Name(), at.below), earlier)
		if err != nil {
			return err
		}
		d.note("%q was replaced; the earlier file is at %q", unstaged(file.Name), kept)
	}
	return nil
}

func (d *delivery) remove(name string) {
	at, err := d.locate(name)
	if err != nil || !d.task.owns(name) {
		return
	}
	old, err := at.root.Lstat(at.below)
	_, written := d.written[d.key(at)]
	switch {
	case err != nil:
	case old.IsDir():
		_ = at.root.Remove(at.below) // one that holds more than the task saw stays
	case written || d.changed(old):
		d.note("%q was not removed, as it changed while the task ran", unstaged(name))
	default:
		if err := at.root.Remove(at.below); err != nil {
			d.incomplete = true
			d.note("%q was not removed: %v", unstaged(name), err)
		}
	}
}

// changed reports whether a file was written here after the task's inputs were read.
func (d *delivery) changed(info fs.FileInfo) bool {
	return info.ModTime().After(d.since) && info.ModTime().Before(time.Now().Add(time.Minute))
}

func (d *delivery) key(at spot) uint64 {
	return maphash.String(d.seed, filepath.Join(at.root.Name(), at.below))
}

func (d *delivery) source(file gridlet.File) string { return filepath.Join(d.result.Dir, file.Name) }

func (d *delivery) note(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf("zing: task %d: ", d.task.index+1)+fmt.Sprintf(format, args...))
}

// keep copies a file into a part of the job's kept folder, and returns where it is.
func (d *delivery) keep(part, name, source string, file gridlet.File) (string, error) {
	root, err := os.OpenRoot(string(d.folder))
	if err != nil {
		return "", err
	}
	defer root.Close()
	kept := path.Join("zing-kept-"+d.site.JobID, part, path.Clean("/"+name))
	return kept, d.copyTo(root, kept, source, file)
}

// copyTo makes a file appear whole or not at all.
func (d *delivery) copyTo(root *os.Root, name, source string, file gridlet.File) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	if dir := path.Dir(name); dir != "." {
		if err := root.MkdirAll(dir, 0o777&^d.site.Umask|0o700); err != nil {
			return err
		}
	}
	// The name is the same after a restart, which so clears away what a crash left.
	partial := path.Join(path.Dir(name), ".zing-"+d.site.JobID+".part")
	_ = root.Remove(partial)
	to, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	mode, replaces := file.Mode&^d.site.Umask, len(d.result.Removed) > 0
	if old, err := root.Lstat(name); err == nil {
		mode, replaces = old.Mode()|file.Mode&0o100, true // a file that is written over keeps its permissions
	}
	if err == nil && replaces {
		err = to.Sync() // it is about to be the only copy
	}
	if err = errors.Join(err, to.Close(), stamp(root, partial, mode, file.ModTime)); err == nil {
		err = root.Rename(partial, name)
	}
	if err != nil {
		_ = root.Remove(partial)
	}
	return err
}

// stamp sets a file's permissions and time. A donor's clock may be ahead of this one.
func stamp(root *os.Root, name string, mode fs.FileMode, modified time.Time) error {
	_ = root.Chmod(name, mode.Perm()) // some file systems have no modes
	if now := time.Now(); modified.IsZero() || modified.After(now) {
		modified = now
	}
	return root.Chtimes(name, time.Time{}, modified)
}

func sameContent(at spot, old fs.FileInfo, source string) bool {
	if info, err := os.Stat(source); err != nil || info.Size() != old.Size() {
		return false
	}
	ours, err := at.root.Open(at.below)
	if err != nil {
		return false
	}
	defer ours.Close()
	theirs, err := os.Open(source)
	if err != nil {
		return false
	}
	defer theirs.Close()
	size := min(old.Size()+1, 256<<10)
	a, b := make([]byte, size), make([]byte, size)
	for {
		n, errA := io.ReadFull(ours, a)
		m, errB := io.ReadFull(theirs, b)
		if !bytes.Equal(a[:n], b[:m]) {
			return false
		}
		if errA != nil || errB != nil {
			return errors.Is(errA, errB) && (errors.Is(errA, io.EOF) || errors.Is(errA, io.ErrUnexpectedEOF))
		}
	}
}
