// Package chore deals with work that no user waits for, such as clearing up.
package chore

import "log/slog"

// Warn logs a chore's failure, if there is one. doing completes "could not".
func Warn(log *slog.Logger, doing string, err error) {
	if err != nil {
		log.Warn("could not "+doing, "error", err)
	}
}
