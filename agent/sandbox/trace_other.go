//go:build !linux

package sandbox

import (
	"errors"
	"net"
	"os/exec"

	"zing/gridlet"
)

// Trace needs Linux.
func Trace(*exec.Cmd, gridlet.Observer) (release func(), err error) {
	return nil, errors.ErrUnsupported
}

// Watched is never called.
func Watched(string, string, []string) []string { return nil }

// FollowWatch has nothing to follow.
func FollowWatch(*net.UnixConn, func(path string, opened bool)) {}

// CheckRoot says why a box can't have a Root here.
func CheckRoot() error { return errors.New("it needs Linux") }
