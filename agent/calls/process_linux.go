package calls

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
)

// processorTime is what this process has used.
func processorTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used) // Every Linux has this clock.
	return time.Duration(used.Nano())
}

// lastLineage spares the next call of the same caller from reading all of its ancestors.
var lastLineage atomic.Pointer[[]Process]

func lineage(pid int) (processes []Process) {
	const deepest = 24
	defer func() { lastLineage.Store(&processes) }()
	last := *cmp.Or(lastLineage.Load(), new([]Process))
	for pid > 0 && len(processes) < deepest {
		name, fields := procfs.Stat(pid, "stat")
		if fields == nil {
			break
		}
		group, _ := strconv.Atoi(fields[procfs.Group])
		process := Process{ID: pid, Group: group, Started: fields[procfs.Started], Name: name}
		processes = append(processes, process)
		pid, _ = strconv.Atoi(fields[procfs.Parent])
		if at := slices.Index(last, process) + 1; at > 0 && at < len(last) && last[at].ID == pid {
			return append(processes, last[at:]...)
		}
	}
	return processes
}

// Argv is the start of its command line.
func (p Process) Argv() []string {
	return strings.Split(strings.TrimSuffix(procfs.Head(p.ID, "cmdline"), "\x00"), "\x00")
}

// isWorking reports whether a process, or one that it started, uses the processor or the disk.
func isWorking(pid int) bool {
	_, fields := procfs.Stat(pid, "stat")
	if fields == nil {
		return false
	}
	threads := []int{pid}
	if fields[procfs.Threads] != "1" {
		threads = procfs.ThreadIDs(pid)
	}
	working := func(thread int) bool {
		_, fields := procfs.Stat(pid, "task/"+strconv.Itoa(thread)+"/stat")
		return fields != nil && strings.ContainsAny(fields[procfs.State], "RDZ")
	}
	return strings.ContainsAny(fields[procfs.State], "RD") || slices.ContainsFunc(threads, func(thread int) bool {
		return slices.ContainsFunc(procfs.Children(pid, thread), isWorking) || working(thread) // A child that has just ended has woken it.
	})
}

// Client is the process that stands in for a call.
type Client struct {
	Lineage []Process
	handle  *os.File
}

// ClientOf is the process at the other end of a socket. It fails for one that this process can't see.
func ClientOf(conn *net.UnixConn) (*Client, error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var peer *unix.Ucred
	if controlErr := raw.Control(func(fd uintptr) { peer, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED) }); controlErr != nil || err != nil {
		return nil, errors.Join(controlErr, err)
	}
	return ClientAt(int(peer.Pid))
}

// ClientAt is the process with a number.
func ClientAt(pid int) (*Client, error) {
	processes := lineage(pid)
	if len(processes) < 2 {
		return nil, errors.ErrUnsupported
	}
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return &Client{processes, os.NewFile(uintptr(fd), "process")}, nil
}

// ExitsKnown reports whether the kernel tells how another's child has ended, as Linux does since 6.15.
var ExitsKnown = sync.OnceValue(func() bool {
	var system unix.Utsname
	var major, minor int
	if unix.Uname(&system) == nil {
		_, _ = fmt.Sscanf(unix.ByteSliceToString(system.Release[:]), "%d.%d", &major, &minor) // Then it is taken to be old.
	}
	return major > 6 || major == 6 && minor >= 15
})

// Wait returns once the process has ended, or Close is called. exit is 0 unless it is known.
func (c *Client) Wait() (exit int) {
	raw, err := c.handle.SyscallConn()
	if err != nil {
		return 0
	}
	// The code is known once its parent has collected it, which is mostly at once.
	const collectWait = 50 * time.Millisecond
	_ = raw.Read(func(fd uintptr) bool {
		if !hasEnded(fd) {
			return false
		}
		info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
		if !ExitsKnown() || unix.IoctlPidfdInfo(int(fd), &info) != nil {
			return true
		}
		if info.Mask&unix.PIDFD_INFO_EXIT == 0 {
			return c.handle.SetReadDeadline(time.Now().Add(collectWait)) != nil
		}
		status := syscall.WaitStatus(info.Exit_code)
		if exit = status.ExitStatus(); status.Signaled() {
			exit = signalBase + int(status.Signal())
		}
		return true
	})
	return exit
}

// IsLimited reports whether ulimit bounds its files, time or memory, as it wouldn't on a donor.
func (c *Client) IsLimited() bool {
	return slices.ContainsFunc([]int{unix.RLIMIT_FSIZE, unix.RLIMIT_CPU, unix.RLIMIT_AS, unix.RLIMIT_DATA}, func(resource int) bool {
		var limit unix.Rlimit
		return unix.Prlimit(c.Lineage[0].ID, resource, nil, &limit) == nil && limit.Cur != unix.RLIM_INFINITY
	})
}

// Ended reports whether the process has.
func (c *Client) Ended() (ended bool) {
	if raw, err := c.handle.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { ended = hasEnded(fd) })
	}
	return ended
}

func hasEnded(pidfd uintptr) bool {
	ready := []unix.PollFd{{Fd: int32(pidfd), Events: unix.POLLIN}}
	for {
		if _, err := unix.Poll(ready, 0); err != unix.EINTR {
			return ready[0].Revents != 0
		}
	}
}

// Terminate asks the process to end, if it still runs.
func (c *Client) Terminate() {
	if raw, err := c.handle.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.PidfdSendSignal(int(fd), unix.SIGTERM, nil, 0) })
	}
}

// Close lets go of the process.
func (c *Client) Close() { c.handle.Close() }
