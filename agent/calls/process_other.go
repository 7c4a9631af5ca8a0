//go:build !linux

package calls

import (
	"errors"
	"net"
	"time"
)

// Argv is known only on Linux.
func (Process) Argv() []string { return nil }

func isWorking(int) bool { return false }

// Client is the process that stands in for a call.
type Client struct{ Lineage []Process }

// ClientOf needs Linux.
func ClientOf(*net.UnixConn) (*Client, error) { return nil, errors.ErrUnsupported }

// ClientAt does too.
func ClientAt(int) (*Client, error) { return nil, errors.ErrUnsupported }

// IsLimited is never called.
func (*Client) IsLimited() bool { return false }

// Ended is never called.
func (*Client) Ended() bool { return true }

// ExitsKnown needs Linux.
func ExitsKnown() bool { return false }

// Wait is never called.
func (*Client) Wait() int { return 0 }

// Terminate is never called.
func (*Client) Terminate() {}

// Close is never called.
func (*Client) Close() {}

func processorTime() time.Duration { return 0 }
