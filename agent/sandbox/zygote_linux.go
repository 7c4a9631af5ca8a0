package sandbox

import (
	"errors"
	"net"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"zing/agent/wire"
)

// The kernel shares the processor among sessions (autogroups) before it looks at SCHED_IDLE.
// Even a session at nice 19 gets 1.5% of what another does, so a session for each of 16 guests
// would slow the owner by a fifth. All guests' launchers therefore start from one process,
// the zygote, whose session is at nice 19.

// zygote is the agent's handle on that process, which runs while any guest's box is open.
var zygote zygoteClient

type zygoteClient struct {
	mu      sync.Mutex
	control *net.UnixConn
	pid     int
	boxes   int
}

// launchReply answers a request for a launcher.
type launchReply struct {
	Pid     int
	Failure string
}

// launch starts a launcher. Call release when its box is closed.
func (n *zygoteClient) launch(boxKind kind, control, lifeline *os.File) (tree, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	launched, err := n.ask(boxKind, control, lifeline)
	if err == nil && launched.Failure == "" {
		n.boxes++
		return tree{session: n.pid, launcher: launched.Pid}, nil
	}
	if err != nil || n.boxes == 0 {
		n.stop()
	}
	return tree{}, errors.Join(err, reply{Failure: launched.Failure}.failure())
}

func (n *zygoteClient) ask(boxKind kind, control, lifeline *os.File) (launchReply, error) {
	if n.control == nil {
		ours, theirs, err := socketPair()
		if err != nil {
			return launchReply{}, err
		}
		n.control = ours
		n.pid, err = startInOwnSession(zygoteName, &unix.SysProcAttr{}, theirs.Fd())
		if err := errors.Join(err, theirs.Close()); err != nil {
			return launchReply{}, err
		}
	}
	if err := errors.Join(n.control.SetDeadline(time.Now().Add(time.Minute)), sendWithFiles(n.control, boxKind, control, lifeline)); err != nil {
		return launchReply{}, err
	}
	return wire.Read[launchReply](n.control, maxMessage)
}

func (n *zygoteClient) release() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.boxes--; n.boxes == 0 {
		n.stop()
	}
}

func (n *zygoteClient) stop() {
	if n.control != nil {
		_ = n.control.Close()
		n.control = nil
	}
}

// serveZygote starts launchers until the agent hangs up, and returns once they have all ended.
func serveZygote(control *net.UnixConn) error {
	yieldToOwner()
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	type launchRequest struct {
		boxKind kind
		files   received
	}
	requests, exits := make(chan launchRequest), make(chan os.Signal, 1)
	signal.Notify(exits, unix.SIGCHLD)
	go func(requests chan<- launchRequest) {
		defer close(requests)
		for {
			boxKind, files, err := receiveWithFiles[kind](control)
			if err != nil {
				return
			}
			requests <- launchRequest{boxKind, files}
		}
	}(requests)
	var launchers []int
	for requests != nil || len(launchers) > 0 {
		select {
		case <-exits:
			launchers = reapLaunchers(launchers)
		case next, open := <-requests:
			if !open {
				requests = nil
				continue
			}
			attributes := launcherAttributes(next.boxKind)
			attributes.Setpgid = true
			pid, err := startSelf(launcherName, attributes, next.files[:2]...)
			next.files.close()
			launched := launchReply{Pid: pid}
			if err != nil {
				launched.Failure = err.Error()
			} else {
				launchers = append(launchers, pid)
			}
			_ = wire.Write(control, launched) // If the agent is gone, the next read says so.
		}
	}
	return nil
}

// reapLaunchers collects ended children, kills the commands that a killed launcher left behind, and returns the launchers still running.
func reapLaunchers(launchers []int) []int {
	abandoned := false
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG, nil)
		if pid <= 0 || err != nil {
			break
		}
		abandoned = abandoned || status != 0
		launchers = slices.DeleteFunc(launchers, func(launcher int) bool { return launcher == pid })
	}
	if self := os.Getpid(); abandoned {
		for _, pid := range (tree{self, self}).members() {
			// Its children come here in turn when it dies.
			if parent(pid) == self && !slices.Contains(launchers, pid) {
				tree{self, pid}.signal(unix.SIGKILL)
				_ = unix.Kill(pid, unix.SIGKILL)
			}
		}
	}
	return launchers
}

// yieldToOwner gives this session nice 19, and makes its processes the first to go if memory runs out.
// A kernel may have neither setting.
func yieldToOwner() {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	go func() {
		autogroup, err := unix.Open("/proc/self/autogroup", unix.O_WRONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return
		}
		defer unix.Close(autogroup)
		// The kernel takes one such change in 100 ms from all users together.
		for {
			if _, err := unix.Write(autogroup, []byte("19")); !errors.Is(err, unix.EAGAIN) {
				return
			}
			time.Sleep(25 * time.Millisecond)
		}
	}()
}
