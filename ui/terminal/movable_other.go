//go:build !linux

package terminal

import "time"

// isMovable is false where no donor can be given a view.
func isMovable(time.Duration) bool { return false }
