package sandbox

import (
	"os"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
)

// signalRounds bounds the chase after processes that fork as they are signalled.
const signalRounds = 16

// tree is the processes of one box. None can leave its session, and orphans go to its launcher.
// The session is the launcher's own, or that of the zygote with other boxes in it.
type tree struct{ session, launcher int }

// members leaves out the launcher.
func (t tree) members() (members []int) {
	for _, pid := range procfs.Processes() {
		if session, err := unix.Getsid(pid); err == nil && pid != t.launcher && session == t.session && (session == t.launcher || t.holds(pid)) {
			members = append(members, pid)
		}
	}
	return members
}

// listsChildren is false for a kernel without CONFIG_PROC_CHILDREN.
var listsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/thread-self/children")
	return err == nil
})

// descendants is members at a cost that doesn't grow with the machine's other processes.
// It may miss one whose parent or sibling is just ending, so it serves for measuring and never for signals.
func (t tree) descendants() []int {
	if !listsChildren() {
		return t.members()
	}
	found, seen := []int{t.launcher}, map[int]bool{}
	for i := 0; i < len(found); i++ {
		for _, thread := range procfs.ThreadIDs(found[i]) {
			for _, pid := range procfs.Children(found[i], thread) {
				if !seen[pid] {
					found, seen[pid] = append(found, pid), true
				}
			}
		}
	}
	return found[1:]
}

// holds reports whether a process or thread descends from the launcher.
func (t tree) holds(pid int) bool {
	for pid > 1 && pid != t.session {
		if pid = parent(pid); pid == t.launcher {
			return true
		}
	}
	return false
}

// parent is 0 for a process that has gone.
func parent(pid int) int {
	_, fields := procfs.Stat(pid, "stat")
	if fields == nil {
		return 0
	}
	id, _ := strconv.Atoi(fields[procfs.Parent])
	return id
}

// holdsGroup reports whether a process group is one of the box's. No group reaches outside a box.
func (t tree) holdsGroup(group int) bool {
	return slices.ContainsFunc(t.members(), func(pid int) bool {
		actual, err := unix.Getpgid(pid)
		return err == nil && actual == group && group != t.launcher
	})
}

func (t tree) signal(signal unix.Signal) {
	signalled := map[int]bool{}
	for range signalRounds {
		before := len(signalled)
		for _, pid := range t.members() {
			if signalled[pid] {
				continue
			}
			signalled[pid] = true
			// Signalling a group is atomic with respect to fork. Either target may be gone by now.
			if group, err := unix.Getpgid(pid); err == nil && group > 1 && group != t.launcher {
				_ = unix.Kill(-group, signal)
			}
			_ = unix.Kill(pid, signal)
		}
		if len(signalled) == before {
			return
		}
	}
}
