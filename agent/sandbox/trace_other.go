//go:build !linux

package sandbox

import (
	"errors"
	"os/exec"
)

// Trace needs Linux.
func Trace(*exec.Cmd, func(path string, opened bool)) (release func(), err error) {
	return nil, errors.ErrUnsupported
}

// CheckRoot says why a box can't have a Root here.
func CheckRoot() error { return errors.New("it needs Linux") }
