//go:build !linux

package sandbox

import (
	"context"
	"errors"
)

var errNoSandbox = errors.New("the sandbox needs Linux")

// Box can't be built on this system.
type Box struct{}

// Init has no launcher to become.
func Init() {}

// Start always fails.
func Start(context.Context, Config) (*Box, error) { return nil, errNoSandbox }

// KeepSpares does nothing.
func KeepSpares(int) {}

// Check always fails.
func Check(context.Context, string) (string, error) { return "", errNoSandbox }

// Run always fails.
func (*Box) Run(context.Context, Command) (Exit, error) { return Exit{}, errNoSandbox }

// Freeze does nothing.
func (*Box) Freeze() {}

// Thaw does nothing.
func (*Box) Thaw() {}

// Close does nothing.
func (*Box) Close() error { return nil }

// Memory is always 0.
func (*Box) Memory() int64 { return 0 }

// DiskUse is always 0, since no command writes anything.
func DiskUse(string, int64) int64 { return 0 }
