//go:build !linux

package sandbox

import (
	"context"
	"errors"
	"os"
	"sync"
	"syscall"
)

// Box is a sandbox that runs one command at a time.
type Box = ProcessBox

// Init must come first in main and in TestMain. In a process that this package started it never returns.
func Init() { runSelfTest() }

// selfTested keeps every command out of the sandbox until it has passed its self-test on this machine.
var selfTested = sync.OnceValue(func() error {
	ctx, cancel := context.WithTimeout(context.Background(), selfTestTimeout)
	defer cancel()
	return selfTest(ctx, os.TempDir(), start)
})

// Check returns the mode that works here, or why none does.
func Check(context.Context, string) (mode string, err error) { return confinementMode, selfTested() }

// Start builds a box.
func Start(_ context.Context, config Config) (*Box, error) {
	if config.Root != nil {
		return nil, CheckRoot()
	}
	if err := selfTested(); err != nil {
		return nil, err
	}
	return start(config)
}

func start(config Config) (*Box, error) {
	box, err := unconfined(config)
	if err != nil {
		return nil, err
	}
	if box.confinement, err = newConfinement(config); err != nil {
		return nil, errors.Join(err, box.Close())
	}
	if config.Guest {
		box.watch, box.meter = box.exceeded, meter
	}
	return box, nil
}

// Signal reaches no command: only those on a Root are sent any.
func (*Box) Signal(syscall.Signal) bool { return false }

// KeepSpares has none to keep: no process waits in these boxes.
func KeepSpares(int) {}
