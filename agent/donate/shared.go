package donate

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"zing/agent/blobs"
	"zing/agent/lease"
	"zing/gridlet"
)

// fetch brings the shared inputs and the program here, and keeps them until the job ends.
func (s *session) fetch(setup lease.Setup) {
	opened := make(chan error, 1)
	if setup.View == nil {
		opened <- nil
	} else {
		s.helpers.Go(func() { opened <- s.openView(*setup.View) })
	}
	if setup.Shared != "" {
		held, err := s.donor.Blobs.Fetch(s.ctx, blobs.Want{Root: setup.Shared, From: s.peer, Pace: s.donor.bandwidth.paceIn, PaceOut: s.donor.bandwidth.paceOut})
		if err == nil {
			defer held.Release()
			s.readable, s.checkShared = []string{held.Dir()}, held.Check
			s.shared, err = listShared(held.Dir())
		}
		if err != nil {
			s.end(&lease.Refusal{Why: "it could not fetch the shared inputs: " + err.Error()})
			return
		}
	}
	if err := <-opened; err != nil {
		s.end(&lease.Refusal{Why: "it could not reach this machine's files: " + err.Error(), Passing: true})
		return
	}
	s.queue.update(func() { s.queue.ready = true })
	s.conn.Send(lease.Message{Ready: true})
	<-s.ctx.Done()
}

func (s *session) checkInputs() error {
	var ready bool
	if s.queue.locked(func() { ready = s.queue.ready }); !ready || s.checkShared == nil {
		return nil
	}
	return s.checkShared()
}

func listShared(dir string) (files []gridlet.Shared, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, err := filepath.Rel(dir, path)
		files = append(files, gridlet.Shared{Name: filepath.ToSlash(name), Path: path})
		return err
	})
	return files, err
}

// linkShared points to each shared input from dir, unless the task brought its own copy.
func (l *lane) linkShared(dir string) (err error) {
	s, made := l.session, "."
	isAttributes := func(file gridlet.Shared) bool { return file.Name == gridlet.AttributesName }
	if at := slices.IndexFunc(s.shared, isAttributes); at >= 0 {
		if err := s.copies.readAttributes(s.shared[at].Path); err != nil {
			return err
		}
	}
	for _, file := range s.shared {
		if parent := path.Dir(file.Name); parent != made {
			if err := os.MkdirAll(filepath.Join(dir, parent), 0o755); err != nil {
				return err
			}
			made = parent
		}
		switch target := filepath.Join(dir, file.Name); {
		case isAttributes(file):
		case s.program.app == nil:
			err = s.copies.link(l, s.dir, file, target)
		default:
			err = os.Symlink(file.Path, target)
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}
