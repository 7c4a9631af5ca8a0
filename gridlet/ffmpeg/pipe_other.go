//go:build !unix

package ffmpeg

import (
	"errors"
	"os"
)

const hasNamedPipes = false

func namedPipe(string) (r, w *os.File, err error) { return nil, nil, errors.ErrUnsupported }
