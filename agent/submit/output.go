package submit

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"zing/gridlet/wake"
)

const (
	// keptOutput is how much of an output stays for `zing job logs` once its owner has had all of it.
	keptOutput = 1 << 20
	readSize   = 256 << 10
)

// outputLog is a job's standard output or error. It is a file, so a client may be slow or absent.
// A resumed job writes the same bytes again from the start, which keeps clients' offsets true.
type outputLog struct {
	path    string
	changed *wake.Broadcast

	mu   sync.Mutex
	file *os.File
}

func (l *outputLog) Write(p []byte) (n int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(p) == 0 {
		return 0, nil
	}
	if l.file == nil {
		if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
			return 0, err
		}
		if l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return 0, err
		}
	}
	defer l.changed.Fire()
	return l.file.Write(p)
}

// close ends this pass. The next Write starts the log anew.
func (l *outputLog) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	file := l.file
	if l.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

func (l *outputLog) size() int64 {
	info, err := os.Stat(l.path)
	if err != nil {
		return 0
	}
	return info.Size()
}

// sendFrom passes on what has been written since offset, and moves offset past it.
func (l *outputLog) sendFrom(offset *int64, send func([]byte) error) error {
	left := l.size() - *offset
	if left <= 0 {
		return nil
	}
	file, err := os.Open(l.path)
	if err != nil {
		return err
	}
	defer file.Close()
	buffer := make([]byte, min(left, readSize))
	for left > 0 {
		n, err := file.ReadAt(buffer, *offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		if n == 0 {
			break
		}
		if err := send(buffer[:n]); err != nil {
			return err
		}
		*offset += int64(n)
		left -= int64(n)
	}
	return nil
}

// trim drops a long output that has been delivered.
func (l *outputLog) trim() error {
	if l.size() <= keptOutput {
		return nil
	}
	if err := os.Remove(l.path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
