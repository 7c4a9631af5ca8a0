//go:build !linux

package wake

// Lazily does nothing, as only Linux offers it.
func Lazily() {}

// Promptly has nothing to undo.
func Promptly() (undo func()) { return func() {} }
