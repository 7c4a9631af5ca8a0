package outputs

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
)

const stagingPrefix = ".zing-"

// Staging is a job's hidden folders, in which outputs grow beside their destinations.
// It is safe for concurrent use.
type Staging struct {
	JobID string
	// Journal is the folder that Recover is given after a kill, if any.
	Journal string

	mutex sync.Mutex
	// made holds each reserved folder, and whether Folder has made it.
	made map[string]bool
	open []*os.File
}

// StagingFolder is the name of a job's staging folder in dir.
func StagingFolder(dir, jobID string) string { return filepath.Join(dir, stagingPrefix+jobID) }

// Reserve names the staging folder in dir, for the caller to make if it needs it. Close removes it.
func (s *Staging) Reserve(dir string) string {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.reserve(dir)
}

func (s *Staging) reserve(dir string) string {
	folder := StagingFolder(dir, s.JobID)
	if _, known := s.made[folder]; !known {
		if s.made == nil {
			s.made = map[string]bool{}
		}
		s.made[folder] = false
		_ = journal(s.Journal).add(folder, entry{Staging: folder}) // Without it, a kill only leaves the folder behind.
	}
	return folder
}

// Folder makes the staging folder in dir on first use, clearing what an earlier run of the job left.
func (s *Staging) Folder(dir string) (string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	folder := s.reserve(dir)
	if !s.made[folder] {
		if err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700)); err != nil {
			return "", err
		}
		s.made[folder] = true
	}
	return folder, nil
}

// nameless makes a file on a folder's disk, which lasts until Close unless it is given a name. It is nil if the disk has no such files.
func (s *Staging) nameless(dir string) (file *os.File, path string) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if file, path = openNameless(dir); file != nil {
		s.open = append(s.open, file)
	}
	return file, path
}

// Close removes the folders and all that is left in them.
func (s *Staging) Close() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var errs []error
	for _, file := range s.open {
		errs = append(errs, file.Close())
	}
	s.open = nil
	for folder := range s.made {
		if err := os.RemoveAll(folder); err != nil {
			errs = append(errs, err)
		} else {
			journal(s.Journal).remove(folder)
		}
	}
	clear(s.made)
	return errors.Join(errs...)
}
