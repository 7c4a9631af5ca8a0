package progress

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"zing/gridlet/wake"
)

const readSize = 256 << 10

// Log is a job's standard output or error. It is a file, so a client may be slow or absent.
// A resumed job writes the same bytes again from the start, which keeps clients' offsets true.
//
// The file stays open until Close, so a cleaner that empties the cache takes nothing from a reader.
type Log struct {
	path    string
	changed *wake.Broadcast

	mu   sync.Mutex
	file *os.File
	// size is what was written. rewind means that the next Write starts anew.
	size   int64
	rewind bool
	// A bounded log overwrites what its reader has consumed. drained fires when that grows.
	bounded  bool
	consumed int64
	drained  wake.Broadcast
	// draft may follow the first draftAt bytes.
	draft   []byte
	draftAt int64
}

func newLog(path string, changed *wake.Broadcast) *Log {
	return &Log{path: path, changed: changed, rewind: true}
}

// Recall takes up the log of an earlier agent, which held at least so many bytes.
func (l *Log) Recall(size int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size = size; size == 0 {
		if info, err := os.Stat(l.path); err == nil {
			l.size = info.Size()
		}
	}
}

// Rewind empties the log for a new pass of its job.
func (l *Log) Rewind() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.size, l.rewind = 0, true
}

func (l *Log) Write(p []byte) (n int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(p) == 0 {
		return 0, nil
	}
	if l.rewind {
		if err := errors.Join(l.close(), os.MkdirAll(filepath.Dir(l.path), 0o700)); err != nil {
			return 0, err
		}
		if l.file, err = os.OpenFile(l.path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
			return 0, err
		}
		l.size, l.rewind = 0, false
	}
	defer l.changed.Fire()
	position, _ := l.place(l.size)
	n, err = l.file.WriteAt(p, position)
	l.size += int64(n)
	return n, err
}

// Size is the bytes written so far.
func (l *Log) Size() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.size
}

// ReadAt reads what has been written. It fails if any of that is gone.
func (l *Log) ReadAt(p []byte, offset int64) (n int, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if offset >= l.size {
		return 0, io.EOF
	}
	if l.bounded && offset < l.consumed {
		return 0, errors.New("the job's output went to its pipe, and was not kept")
	}
	file := l.file
	if file == nil {
		if file, err = os.Open(l.path); err == nil {
			defer file.Close()
		}
	}
	if err == nil {
		position, room := l.place(offset)
		n, err = file.ReadAt(p[:min(int64(len(p)), l.size-offset, room)], position)
	}
	if err != nil {
		return n, fmt.Errorf("the job's output is no longer whole in Zing's cache (%v); run the command again", err) //nolint:errorlint // An EOF must not pass for the end.
	}
	return n, nil
}

// SendFrom passes on what has been written since offset, and moves offset past it.
func (l *Log) SendFrom(offset *int64, send func([]byte) error) error {
	end := l.Size()
	if end <= *offset {
		return nil
	}
	buffer := make([]byte, min(end-*offset, readSize))
	for *offset < end {
		n, err := l.ReadAt(buffer, *offset)
		if errors.Is(err, io.EOF) {
			return nil // It was rewound.
		}
		if err == nil {
			err = send(buffer[:n])
		}
		if err != nil {
			return err
		}
		*offset += int64(n)
	}
	return nil
}

// Close lets go of the file, once nothing more will be written in this pass.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.close()
}

func (l *Log) close() error {
	file := l.file
	if l.file, l.rewind, l.draft = nil, true, nil; file == nil {
		return nil
	}
	return file.Close()
}

// Remove drops the output.
func (l *Log) Remove() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.size = 0
	return errors.Join(l.close(), os.RemoveAll(l.path))
}
