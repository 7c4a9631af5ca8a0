package outputs

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// heartbeat is how often a Protection shows in its journal that its command still runs.
const heartbeat = 500 * time.Millisecond

// untouched is the date on a stand-in file, which shows whether the command wrote to it.
var untouched = time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)

// Protection can put files back as they were before a command wrote them. End it with Release or Restore.
type Protection struct {
	journal journal
	backups []backup
	ended   chan struct{}
}

// backup is one protected file.
type backup struct {
	Path string
	// Aside is where its content waits. It is empty if there was no file.
	Aside string
	// Copied means that the file itself stayed in place.
	Copied   bool
	Mode     fs.FileMode
	Modified int64
	stamp    Stamp
}

// Protect sets aside the content of each absolute path that exists. With absent, Restore also removes
// those that don't exist yet. A file that can't be set aside is left to the command, as it would be
// without Zing. journalDir is the folder that Recover is given after a kill, if any.
func Protect(journalDir string, paths []string, absent bool) *Protection {
	p := &Protection{journal: journal(journalDir), ended: make(chan struct{})}
	for _, path := range paths {
		if b, wanted := planBackup(path, absent); wanted {
			p.add(b)
		}
	}
	return p.start()
}

// Guard copies files that a command may read, and must not change. End it with RestoreChanged.
func Guard(journalDir string, paths []string) (*Protection, error) {
	p := &Protection{journal: journal(journalDir), ended: make(chan struct{})}
	for _, path := range paths {
		b, wanted := planBackup(path, false)
		if b.Copied = true; wanted && !p.add(b) {
			return nil, errors.Join(fmt.Errorf("can't keep a copy of %s beside it", path), p.Release())
		}
	}
	return p.start(), nil
}

func (p *Protection) add(b backup) (kept bool) {
	if slices.ContainsFunc(p.backups, func(other backup) bool { return other.Path == b.Path }) {
		return true
	}
	if p.journal.add(b.Path, entry{Backup: &b}) != nil || !b.take() {
		p.journal.remove(b.Path)
		return false
	}
	p.backups = append(p.backups, b)
	return true
}

func (p *Protection) start() *Protection {
	if p.journal != "" && len(p.backups) > 0 {
		go p.beat()
	}
	return p
}

func (p *Protection) beat() {
	ticker := time.NewTicker(heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-p.ended:
			return
		case now := <-ticker.C:
			for _, b := range p.backups {
				_ = os.Chtimes(p.journal.file(b.Path), time.Time{}, now) // Recover then keeps both files.
			}
		}
	}
}

func planBackup(path string, absent bool) (b backup, wanted bool) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return backup{Path: path}, absent
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return b, false
	}
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() || !Writable(path) {
		return b, false
	}
	// A new file can't stand in for one with other hard links, another owner or another group.
	inode := InodeOf(info)
	return backup{
		Path: path, Aside: filepath.Join(filepath.Dir(path), ".zing-earlier-"+rand.Text()[:10]+filepath.Ext(path)),
		Copied: inode.Links > 1 || inode.User != os.Geteuid() || inode.Group != os.Getegid(),
		Mode:   info.Mode().Perm(), Modified: info.ModTime().UnixNano(), stamp: StampOf(info),
	}, true
}

// partial is where a copy grows, so that Aside is never less than whole.
func (b backup) partial() string { return b.Aside + ".part" }

func (b backup) take() bool {
	switch {
	case b.Aside == "":
	case b.Copied:
		b.stamp.Settle()
		if overwrite(b.partial(), b.Path, 0o600) != nil || os.Rename(b.partial(), b.Aside) != nil {
			_ = os.Remove(b.partial())
			return false
		}
	case os.Rename(b.Path, b.Aside) != nil:
		return false
	case os.WriteFile(b.Path, nil, b.Mode) == nil: // An empty stand-in, so that the command still finds a file.
		_ = os.Chmod(b.Path, b.Mode) // Undoes the umask; some file systems have no modes.
		_ = os.Chtimes(b.Path, time.Time{}, untouched)
	}
	return true
}

func (b backup) restore() error {
	switch {
	case b.Aside == "":
		if now := Lstat(b.Path); now.Exists() && now.Mode.IsRegular() {
			return os.Remove(b.Path)
		}
		return nil
	case !b.Copied:
		return os.Rename(b.Aside, b.Path)
	}
	if err := overwrite(b.Path, b.Aside, b.Mode); err != nil {
		return fmt.Errorf("the earlier %s can't be put back, and is at %s: %w", b.Path, b.Aside, err)
	}
	_ = os.Chtimes(b.Path, time.Time{}, time.Unix(0, b.Modified)) // Only its owner may set it.
	return os.Remove(b.Aside)
}

func (b backup) release() error {
	if b.Aside == "" {
		return nil
	}
	if now := Stat(b.Path); b.Copied || now.Exists() && now.Modified != untouched.UnixNano() {
		return os.Remove(b.Aside)
	}
	return b.restore()
}

// recover restores a file after a kill. One that has changed since the last heartbeat may be
// the user's own work, so it stays, and the earlier content gets a visible name beside it.
func (b backup) recover(lastBeat int64) error {
	if b.Aside != "" && !Lstat(b.Aside).Exists() {
		return os.RemoveAll(b.partial())
	}
	if now := Lstat(b.Path); max(now.Changed, now.Modified) <= lastBeat+int64(2*heartbeat) {
		return b.restore()
	}
	if b.Aside == "" {
		return nil
	}
	stem := strings.TrimSuffix(b.Path, filepath.Ext(b.Path))
	return os.Rename(b.Aside, stem+strings.TrimPrefix(filepath.Base(b.Aside), ".zing"))
}

// Restore puts every file back as it was.
func (p *Protection) Restore() error { return p.end(backup.restore) }

// RestoreChanged puts back the guarded files that were changed or removed, and returns their paths.
func (p *Protection) RestoreChanged() (paths []string, err error) {
	err = p.end(func(b backup) error {
		if Stat(b.Path) == b.stamp {
			return b.release()
		}
		paths = append(paths, b.Path)
		return b.restore()
	})
	return paths, err
}

// Release keeps what the command wrote, and puts back the files that it didn't write.
func (p *Protection) Release() error { return p.end(backup.release) }

func (p *Protection) end(settle func(backup) error) error {
	close(p.ended)
	var errs []error
	for _, b := range p.backups {
		if err := settle(b); err != nil {
			errs = append(errs, err)
		} else {
			p.journal.remove(b.Path)
		}
	}
	return errors.Join(errs...)
}
