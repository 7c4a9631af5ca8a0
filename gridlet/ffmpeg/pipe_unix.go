//go:build unix

package ffmpeg

import (
	"os"
	"syscall"
)

const hasNamedPipes = true

// namedPipe makes one, and opens both ends. The reader sees its end once w is closed too.
func namedPipe(path string) (r, w *os.File, err error) {
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		return nil, nil, err
	}
	// With both modes, this doesn't wait for a reader, and the reader then needn't wait for it.
	if w, err = os.OpenFile(path, os.O_RDWR, 0); err != nil {
		return nil, nil, err
	}
	r, err = os.Open(path)
	return r, w, err
}
