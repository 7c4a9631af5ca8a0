//go:build !linux || !amd64

package intercept

import (
	"errors"
	"io"
	"syscall"

	"early.zing/call"
)

// Tracer follows nothing on this system.
type Tracer struct{}

// New returns one.
func New(Config) *Tracer { return &Tracer{} }

// Close has nothing to end.
func (*Tracer) Close() {}

// Follow always fails.
func (*Tracer) Follow(int, int) error { return errors.New("that needs Linux on x86-64") }

// Process is never held, so its methods are never called.
type Process struct {
	ID             int
	Argv           []string
	Stdout, Stderr io.Writer
}

func (*Process) program() string                 { return "" }
func (*Process) Describe() (call.Request, error) { return call.Request{}, errors.ErrUnsupported }
func (*Process) HasRoom(int64, int64) bool       { return false }
func (*Process) Pending() syscall.Signal         { return 0 }
func (*Process) Resume()                         {}
func (*Process) Exit(int)                        {}
func (*Process) Exec(string, []string, []string) {}
