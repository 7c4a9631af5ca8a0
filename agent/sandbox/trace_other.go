//go:build !linux

package sandbox

import (
	"errors"
	"net"
	"os/exec"
)

// Trace needs Linux.
func Trace(*exec.Cmd, func(path string, opened bool)) (release func(), err error) {
	return nil, errors.ErrUnsupported
}

// Traced is the command itself.
func Traced(_ int, path string, argv []string) (string, []string) { return path, argv }

// FollowTrace has nothing to follow.
func FollowTrace(*net.UnixConn, func(path string, opened bool)) {}

// CheckRoot says why a box can't have a Root here.
func CheckRoot() error { return errors.New("it needs Linux") }
