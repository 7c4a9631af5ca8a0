package plan

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
)

// staging is the hidden folders in which outputs grow.
type staging struct {
	jobID string
	mutex sync.Mutex
	made  map[string]bool
	files atomic.Int64
}

// next numbers the staged files.
func (s *staging) next() int { return int(s.files.Add(1)) }

// pathFor names a destination's staging folder without making it.
func (s *staging) pathFor(d *destination) string { return StagingFolder(d.home, s.jobID) }

// StagingFolder is where a job's outputs for a folder grow until they are whole.
func StagingFolder(dir, jobID string) string { return filepath.Join(dir, ".zing-"+jobID) }

// folderFor makes a destination's staging folder on first use, clearing what an earlier run of the job left.
func (s *staging) folderFor(d *destination) (string, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	folder := s.pathFor(d)
	if s.made[folder] {
		return folder, nil
	}
	if err := errors.Join(os.RemoveAll(folder), os.Mkdir(folder, 0o700)); err != nil {
		return "", err
	}
	if s.made == nil {
		s.made = map[string]bool{}
	}
	s.made[folder] = true
	return folder, nil
}

func (s *staging) clear() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var errs []error
	for folder := range s.made {
		errs = append(errs, os.RemoveAll(folder))
	}
	clear(s.made)
	return errors.Join(errs...)
}
