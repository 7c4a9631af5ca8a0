//go:build !linux

package viewfs

import (
	"context"
	"errors"
	"io/fs"

	"zing/agent/sandbox"
	"zing/gridlet"
)

// FS is never mounted on this system, where a sandbox can't have a root.
type FS struct{ config Config }

func newFS(config Config) *FS                                                    { return &FS{config} }
func (*FS) serve(int, []sandbox.MountPoint) error                                { return errors.ErrUnsupported }
func (*FS) suits(gridlet.Ticket) bool                                            { return false }
func (*FS) begin(ctx context.Context, _ gridlet.Ticket, _ int64) context.Context { return ctx }
func (*FS) end(sandbox.Exit) (Outcome, error)                                    { return Outcome{}, errors.ErrUnsupported }
func (*FS) peek(string) (string, fs.FileMode, gridlet.Report)                    { return "", 0, gridlet.Report{} }
