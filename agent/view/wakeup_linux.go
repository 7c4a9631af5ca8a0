package view

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
)

// askForShortTurns lets this process answer a donor at once while the user's commands fill every core, and not
// when one of their turns ends. It gets no more processor time for that, and what it starts inherits nothing.
// Linux has it since 6.12, and earlier kernels ignore the length.
func askForShortTurns() {
	const shortest = 100 * time.Microsecond
	for _, id := range procfs.ThreadIDs(os.Getpid()) { // Any failure here only makes answers slower.
		if attr, err := unix.SchedGetAttr(id, 0); err == nil && attr.Policy == unix.SCHED_NORMAL && attr.Runtime != uint64(shortest) {
			attr.Runtime, attr.Flags = uint64(shortest), unix.SCHED_FLAG_RESET_ON_FORK
			_ = unix.SchedSetAttr(id, attr, 0)
		}
	}
}
