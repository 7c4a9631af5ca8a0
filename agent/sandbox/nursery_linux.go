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
// Even the least session gets 1.5% of what another does, so a session for each of 16 guests
// would slow the owner by a fifth. All guests' launchers therefore start from one process,
// the nursery, whose session is the least.

// nursery is the agent's handle on that process, which runs while any guest's box is open.
var nursery nurseryClient

type nurseryClient struct {
	mu      sync.Mutex
	control *net.UnixConn
	pid     int
	boxes   int
}

// birth answers a request, which is a kind, for a launcher.
type birth struct {
	Pid     int
	Failure string
}

// launch starts a launcher. Call release when its box is closed.
func (n *nurseryClient) launch(of kind, control, lifeline *os.File) (tree, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	born, err := n.ask(of, control, lifeline)
	if err == nil && born.Failure == "" {
		n.boxes++
		return tree{session: n.pid, launcher: born.Pid}, nil
	}
	if err != nil || n.boxes == 0 {
		n.dismiss()
	}
	return tree{}, errors.Join(err, reply{Failure: born.Failure}.failure())
}

func (n *nurseryClient) ask(of kind, control, lifeline *os.File) (birth, error) {
	if n.control == nil {
		ours, theirs, err := socketPair()
		if err != nil {
			return birth{}, err
		}
		n.control = ours
		n.pid, err = startInOwnSession(nurseryName, &unix.SysProcAttr{}, theirs.Fd())
		if err := errors.Join(err, theirs.Close()); err != nil {
			return birth{}, err
		}
	}
	if err := errors.Join(n.control.SetDeadline(time.Now().Add(time.Minute)), sendWithFiles(n.control, of, control, lifeline)); err != nil {
		return birth{}, err
	}
	return wire.Read[birth](n.control, maxMessage)
}

func (n *nurseryClient) release() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.boxes--; n.boxes == 0 {
		n.dismiss()
	}
}

func (n *nurseryClient) dismiss() {
	if n.control != nil {
		_ = n.control.Close()
		n.control = nil
	}
}

// serveNursery starts launchers until the agent hangs up, and returns once they have all ended.
func serveNursery(control *net.UnixConn) error {
	yieldToOwner()
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	type order struct {
		of    kind
		files received
	}
	orders, deaths := make(chan order), make(chan os.Signal, 1)
	signal.Notify(deaths, unix.SIGCHLD)
	go func(orders chan<- order) {
		defer close(orders)
		for {
			of, files, err := receiveWithFiles[kind](control)
			if err != nil {
				return
			}
			orders <- order{of, files}
		}
	}(orders)
	var launchers []int
	for orders != nil || len(launchers) > 0 {
		select {
		case <-deaths:
			launchers = bury(launchers)
		case next, open := <-orders:
			if !open {
				orders = nil
				continue
			}
			attributes := launcherAttributes(next.of)
			attributes.Setpgid = true
			pid, err := startSelf(launcherName, attributes, next.files[:2]...)
			next.files.close()
			born := birth{Pid: pid}
			if err != nil {
				born.Failure = err.Error()
			} else {
				launchers = append(launchers, pid)
			}
			_ = wire.Write(control, born) // If the agent is gone, the next read says so.
		}
	}
	return nil
}

// bury reaps the dead, kills the commands that a killed launcher left behind, and returns the launchers that live.
func bury(launchers []int) []int {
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

// yieldToOwner makes this session the least, and its processes the first to go if memory runs out.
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
