//go:build !linux

package terminal

// isMovable is false where no donor can be given a view.
func isMovable() bool { return false }
