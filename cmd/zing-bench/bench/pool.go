package bench

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"zing/agent/network/lab"
)

// layout describes the machines of one row.
type layout struct {
	donors []donor
	// pinned holds the submitter to the first core.
	pinned bool
	// bitsPerSecond limits every link, if set.
	bitsPerSecond int64
	// roundTrip delays the submitter's link, if set.
	roundTrip time.Duration
	// bare donors see no file but Zing's.
	bare  bool
	allow []string
	// bin, if set, is first in every PATH, and descriptors are every machine's own, by file name.
	bin         string
	descriptors map[string]string
}

type donor struct {
	slots int
	// share is the part of one core that it is held to, and core which. With 0 it is not held.
	share float64
	core  int
}

func (s *session) pinnedPair() layout {
	return layout{donors: []donor{{1, 1, s.cores[0]}, {1, 1, s.cores[1]}}, allow: []string{"octave-cli"}}
}

// oneHelper is a machine of one core, with a peer like it.
func (s *session) oneHelper() layout {
	return layout{donors: []donor{{1, 1, s.cores[1]}}, pinned: true, allow: []string{"octave-cli", "echo"}}
}

// unequalFour fit on two cores, so their shares are real on any machine.
func (s *session) unequalFour() layout {
	return layout{donors: []donor{{1, 1, s.cores[0]}, {1, 0.5, s.cores[1]}, {1, 0.25, s.cores[1]}, {1, 0.12, s.cores[1]}}}
}

func unpinned(donors, slots int, allow string) layout {
	return layout{donors: slices.Repeat([]donor{{slots: slots}}, donors), allow: []string{allow}}
}

// pool is a submitter that doesn't donate, and donors in its circle, each in its own namespace.
type pool struct {
	*session
	dir, bin string
	// work is the submitter's current folder.
	work   string
	me     *machine
	donors []*machine
	// cleanups run last to first.
	cleanups []func() error
}

type machine struct {
	donor
	host          *lab.Host
	address, home string
	donate        string
	bare          bool
	// quota is its cgroup, if it has one.
	quota       string
	agent, sshd *exec.Cmd
}

// withPool sets up a layout, measures on it, and takes it down again.
func (s *session) withPool(l layout, measure func(*pool) ([]figure, error)) (figures []figure, err error) {
	p := &pool{session: s, bin: l.bin}
	defer func() {
		for _, cleanup := range slices.Backward(p.cleanups) {
			err = errors.Join(err, cleanup())
		}
	}()
	if err := p.build(l); err != nil {
		return nil, err
	}
	if err := p.formCircle(l.allow); err != nil {
		return nil, err
	}
	return measure(p)
}

func (p *pool) later(cleanup func() error) { p.cleanups = append(p.cleanups, cleanup) }

func (p *pool) build(l layout) (err error) {
	if p.dir, err = os.MkdirTemp(p.scratch, ""); err != nil {
		return err
	}
	p.later(func() error { return os.RemoveAll(p.dir) })
	p.work = filepath.Join(p.dir, "work")
	if err := os.Mkdir(p.work, 0o700); err != nil {
		return err
	}
	network := lab.New()
	p.later(func() error { network.Close(); return nil })
	hub := network.Switch()
	submitter := donor{slots: 1}
	if l.pinned {
		submitter.share, submitter.core = 1, p.cores[0]
	}
	for i, terms := range append([]donor{submitter}, l.donors...) {
		m := &machine{donor: terms, host: network.Host(), donate: "always", bare: l.bare && i > 0}
		m.address, m.home = fmt.Sprintf("10.77.0.%d", i+1), filepath.Join(p.dir, strconv.Itoa(i))
		if i == 0 && l.roundTrip > 0 {
			m.host.PlugFar(hub, m.address+"/24", l.roundTrip/2)
		} else {
			m.host.Plug(hub, m.address+"/24")
		}
		if l.bitsPerSecond > 0 {
			m.host.Limit(l.bitsPerSecond)
		}
		if m.share > 0 && m.share < 1 {
			if m.quota, err = newQuota(fmt.Sprintf("zing-bench-%d-%d", os.Getpid(), i), m.share); err != nil {
				return err
			}
			p.later(func() error { return p.until("empty cgroup", func() error { return os.Remove(m.quota) }) })
		}
		if i == 0 {
			p.me, m.donate = m, "never"
		} else {
			p.donors = append(p.donors, m)
		}
		if err := errors.Join(network.Err(), os.MkdirAll(filepath.Join(m.home, "descriptors"), 0o700)); err != nil {
			return err
		}
		for name, text := range l.descriptors {
			if err := os.WriteFile(filepath.Join(m.home, "descriptors", name), []byte(text), 0o600); err != nil {
				return err
			}
		}
		if err := p.startAgent(m); err != nil {
			return err
		}
		p.later(func() error { stop(m.agent); return nil })
	}
	return nil
}

// command runs on a machine: in its namespace, on its core and within its quota.
func (m *machine) command(argv ...string) *exec.Cmd {
	if m.share > 0 {
		argv = onCore(m.core, argv)
	}
	cmd := m.host.Command(argv...)
	if m.share > 0 {
		cmd.Env = append(cmd.Environ(), oneThread)
	}
	if m.quota != "" {
		cmd.Args = slices.Concat([]string{"sh", "-c", `echo $$ > "$0/cgroup.procs" && exec "$@"`, m.quota, cmd.Path}, cmd.Args[1:])
		cmd.Path = "/bin/sh"
	}
	return cmd
}

func onCore(core int, argv []string) []string {
	return append([]string{"taskset", "-c", strconv.Itoa(core)}, argv...)
}

func (p *pool) zingOn(m *machine, args ...string) *exec.Cmd {
	argv := append([]string{p.zing}, args...)
	if m.bare && args[0] == "agent" {
		argv = append(p.bareMachine(m), argv...)
	}
	cmd := m.command(argv...)
	cmd.Dir = p.work
	cmd.Env = append(cmd.Environ(), "ZING_HOME="+m.home)
	if p.bin != "" {
		cmd.Env = append(cmd.Env, "PATH="+p.bin+":"+os.Getenv("PATH"))
	}
	return cmd
}

func (p *pool) ask(m *machine, args ...string) (outcome, error) {
	return p.timed(p.zingOn(m, args...), p.work)
}

func (p *pool) startAgent(m *machine) error {
	log, err := os.OpenFile(m.home+".log", os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	m.agent = p.zingOn(m, "agent", "--listen", "/ip4/"+m.address+"/tcp/4242", "--donate", m.donate, "--slots", strconv.Itoa(m.slots))
	m.agent.Stdout, m.agent.Stderr = log, log
	return m.agent.Start()
}

// stop ends a server, if it still runs.
func stop(server *exec.Cmd) {
	if server.Process == nil || server.ProcessState != nil {
		return
	}
	_ = server.Process.Signal(syscall.SIGTERM)
	impatience := time.AfterFunc(10*time.Second, func() { _ = server.Process.Kill() })
	defer impatience.Stop()
	_ = server.Wait() // it was told to end, so its exit code says nothing
}

// kill ends a server at once, if it still runs.
func kill(server *exec.Cmd) error {
	if server.ProcessState != nil {
		return nil
	}
	err := server.Process.Kill()
	_ = server.Wait() // it reports the kill
	return err
}

func (p *pool) machines() []*machine { return append([]*machine{p.me}, p.donors...) }

func (p *pool) formCircle(allow []string) error {
	for _, m := range p.machines() {
		err := p.until("answer from an agent", func() error { _, err := p.ask(m, "status"); return err })
		if err == nil && len(allow) > 0 {
			_, err = p.ask(m, append([]string{"allow"}, allow...)...)
		}
		if err != nil {
			return err
		}
	}
	for _, m := range p.donors {
		invite, err := p.ask(p.me, "invite")
		if err == nil {
			_, err = p.ask(m, "join", strings.TrimSpace(invite.stdout))
		}
		if err != nil {
			return err
		}
	}
	return p.awaitCircle()
}

func (p *pool) awaitCircle() error {
	return p.until("full circle", func() error {
		if _, err := p.ask(p.me, "status"); err != nil {
			return err // or `peers` would start an agent of its own
		}
		peers, err := p.ask(p.me, "peers", "--json")
		var list []struct{ Online bool }
		if err = errors.Join(err, json.Unmarshal([]byte(peers.stdout), &list)); err != nil {
			return err
		}
		if len(list) < len(p.donors) || slices.Contains(list, struct{ Online bool }{false}) {
			return errors.New(peers.stdout)
		}
		return nil
	})
}

func (p *pool) until(what string, try func() error) error {
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		err := try()
		if err == nil {
			return nil
		}
		if time.Now().After(deadline) || p.ctx.Err() != nil {
			return fmt.Errorf("no %s: %w", what, err)
		}
	}
}

// jobReport is what --report writes.
type jobReport struct{ Gridlets []struct{ Peer string } }

func (r jobReport) peers() int {
	peers := map[string]bool{}
	for _, gridlet := range r.Gridlets {
		peers[gridlet.Peer] = true
	}
	return len(peers)
}

// report gives `zing run --remote-only` further arguments.
func (p *pool) report(args []string) (report jobReport, ran outcome, err error) {
	path := filepath.Join(p.dir, "report.json")
	ran, err = p.ask(p.me, append([]string{"run", "--remote-only", "--report", path}, args...)...)
	if err != nil {
		return report, ran, err
	}
	text, err := os.ReadFile(path)
	err = errors.Join(err, json.Unmarshal(text, &report))
	return report, ran, err
}

// share runs a command on the donors, and fails if a job of full size did not split among them.
func (p *pool) share(argv []string) (seconds float64, pieces int, err error) {
	report, ran, err := p.report(append([]string{"--"}, argv...))
	if err == nil && p.scale == 1 && report.peers() < 2 {
		err = fmt.Errorf("%s ran on one machine", argv[0])
	}
	return ran.wall, len(report.Gridlets), err
}

// peakMegabytes is the most memory that a machine's agent has had resident.
func (m *machine) peakMegabytes() (float64, error) { return peakMegabytes(m.agent.Process.Pid) }

func peakMegabytes(pid int) (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(line, &kibibytes)
	return kibibytes * 1024 / 1e6, err
}
