package viewfs

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"zing/agent/sandbox"
	"zing/gridlet"
)

// Box is a sandbox whose root is a view. It runs one attempt at a time.
type Box struct {
	*sandbox.Box
	files *FS
}

// Start builds a box.
func Start(ctx context.Context, box sandbox.Config, config Config) (*Box, error) {
	if err := os.MkdirAll(config.Layer, 0o700); err != nil {
		return nil, err
	}
	config.confined = box.Work != ""
	files, setup := newFS(config), config.Setup
	box.Root = &sandbox.Root{UID: setup.UID, GID: setup.GID, Groups: setup.Groups, Host: setup.Host, Owners: config.Owners, Serve: files.serve}
	started, err := sandbox.Start(ctx, box)
	if err != nil {
		return nil, err
	}
	return &Box{started, files}, nil
}

// Suits reports whether an attempt can run in this box. If not, it needs a new one.
func (b *Box) Suits(ticket gridlet.Ticket) bool { return b.files.suits(ticket) }

// Attempt runs a command, and stops it early if it can no longer count. After an error, close the box.
// Up to memory bytes of what it writes never reach the disk, or Peek.
func (b *Box) Attempt(ctx context.Context, ticket gridlet.Ticket, command sandbox.Command, memory int64) (sandbox.Exit, Outcome, error) {
	exit, err := b.Run(b.files.begin(ctx, ticket, memory), command)
	if b.files.config.confined {
		exit.Tried = ""
	}
	outcome, fault := b.files.end(exit)
	switch {
	case fault != nil:
		err = fault
	case ctx.Err() != nil, errors.Is(err, sandbox.ErrClosed):
	case outcome.OutOfRoom:
		exit.Limit, err = sandbox.LimitScratch, nil
	case outcome.Report.Void():
		err = nil
	}
	return exit, outcome, err
}

// Check mounts an empty view, and says why that fails.
func Check(ctx context.Context) error {
	files := newFS(Config{})
	box, err := sandbox.Start(ctx, sandbox.Config{Root: &sandbox.Root{UID: os.Getuid(), GID: os.Getgid(), Serve: files.serve}})
	if err != nil {
		return err
	}
	return box.Close()
}

// Peek returns where the bytes are of a file that the running attempt has written, and what it has seen so far.
// content is empty if it has not written that file.
func (b *Box) Peek(full string) (content string, mode fs.FileMode, report gridlet.Report) {
	return b.files.peek(full)
}
