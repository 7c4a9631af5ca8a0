//go:build !linux

package call

import "time"

// Placed is a call that is to run here.
type Placed struct{ Command }

// Place takes no call: only Linux can move one.
func Place(string, Request) *Placed { return nil }

// OpenFiles describes files that keep a command here.
func OpenFiles(time.Duration) Files { return Files{Input: true} }

// Fit is never called.
func (Sizes) Fit(int, int) bool { return false }

// Environ is never called.
func (*Placed) Environ() []string { return nil }

// Become is never called.
func (*Placed) Become() {}

// Ended is never called.
func (*Placed) Ended(int) {}
