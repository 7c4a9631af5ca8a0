//go:build lab

package lab_test

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"zing/agent/api"
	"zing/agent/network/lab"
	nt "zing/agent/network/networktest"
)

var zing string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "zing-lab")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	zing = filepath.Join(dir, "zing")
	if err := build(zing); err != nil {
		panic(err)
	}
	m.Run()
}

func build(program string, flags ...string) error {
	command := exec.Command("go", slices.Concat([]string{"build", "-o", program}, flags, []string{"zing/cmd/zing"})...)
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("build zing: %w\n%s", err, output)
	}
	return nil
}

// world is a lab and the real agents in it.
type world struct {
	testing.TB
	*lab.Lab
	// internet uses addresses kept for documentation, which count as public and lead nowhere.
	internet *lab.Switch
	homes    int
	// program is what new agents run.
	program string
}

func newWorld(t testing.TB) *world {
	w := &world{TB: t, Lab: lab.New(), program: zing}
	t.Cleanup(w.Close)
	w.internet = w.Switch()
	return w
}

func (w *world) server() *lab.Host { return w.Host().Plug(w.internet, "198.51.100.1/32").Backbone() }

// home returns a machine at 192.168.N.2 and its router at 198.51.100.10N.
func (w *world) home(nat lab.NAT, delay time.Duration) (machine, router *lab.Host) {
	w.homes++
	inside, gateway := w.Switch(), fmt.Sprintf("192.168.%d.1", w.homes)
	router = w.Host().Plug(inside, gateway+"/24")
	if outside := fmt.Sprintf("198.51.100.%d/32", 100+w.homes); delay > 0 {
		router.PlugFar(w.internet, outside, delay)
	} else {
		router.Plug(w.internet, outside)
	}
	return w.Host().Plug(inside, fmt.Sprintf("192.168.%d.2/24", w.homes)).Via(gateway), router.Backbone().Router(nat)
}

// lan returns machines on one switch, at 10.1.0.1 and up.
func (w *world) lan(size int) []*lab.Host {
	hosts, s := make([]*lab.Host, size), w.Switch()
	for i := range hosts {
		hosts[i] = w.Host().Plug(s, fmt.Sprintf("10.1.0.%d/24", i+1))
	}
	return hosts
}

// agent is `zing agent` with its default listeners, mDNS and port mapping.
type agent struct {
	*lab.Host
	t       testing.TB
	id      string
	program string
	home    string
	donate  string
	process *exec.Cmd
	stop    func()
}

func (w *world) agent(host *lab.Host, donate string) *agent {
	nt.Must(w, w.Err())
	home, err := os.MkdirTemp("", "zl")
	nt.Must(w, err)
	a := &agent{Host: host, t: w.TB, program: w.program, home: home, donate: donate}
	w.Cleanup(func() {
		if log, _ := os.ReadFile(filepath.Join(home, "log")); w.Failed() {
			w.Logf("log of %s:\n%s", a.id, log[max(0, len(log)-3000):])
		}
		_ = os.RemoveAll(home)
	})
	a.start()
	return a
}

func (w *world) donor(host *lab.Host) *agent {
	a := w.agent(host, "always")
	a.run("allow", "sh")
	return a
}

func (a *agent) command(args ...string) *exec.Cmd {
	command := a.Command(append([]string{a.program}, args...)...)
	command.Env = append(os.Environ(), "ZING_HOME="+a.home)
	return command
}

func (a *agent) start() {
	log, err := os.OpenFile(filepath.Join(a.home, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	nt.Must(a.t, err)
	defer log.Close()
	process := a.command("agent", "--donate", a.donate, "--slots", "1", "--verbose")
	process.Stdout, process.Stderr = log, log
	nt.Must(a.t, process.Start())
	a.process, a.stop = process, sync.OnceFunc(func() {
		defer time.AfterFunc(10*time.Second, func() { _ = process.Process.Kill() }).Stop()
		_ = process.Process.Signal(syscall.SIGCONT)
		_ = process.Process.Signal(syscall.SIGTERM)
		_ = process.Wait()
	})
	a.t.Cleanup(a.stop)
	eventually(a.t, "answer from the agent", func() bool { return a.command("status").Run() == nil })
	a.id = ask[api.AgentStatus](a, "status").ID
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	nt.Eventually(t, what, func() bool {
		time.Sleep(40 * time.Millisecond) // Each look starts a process.
		return holds()
	})
}

func output(command *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Start(); err != nil {
		return "", err
	}
	defer time.AfterFunc(3*time.Minute, func() { _ = command.Process.Kill() }).Stop()
	if err := command.Wait(); err != nil {
		return "", fmt.Errorf("%.200s: %w: %s", strings.Join(command.Args[4:], " "), err, &stderr)
	}
	return stdout.String(), nil
}

func (a *agent) run(args ...string) string {
	a.t.Helper()
	text, err := output(a.command(args...))
	nt.Must(a.t, err)
	return text
}

func ask[T any](a *agent, args ...string) (value T) {
	a.t.Helper()
	nt.Must(a.t, json.Unmarshal([]byte(a.run(append(args, "--json")...)), &value))
	return value
}

func (a *agent) admit(newcomers ...*agent) {
	a.t.Helper()
	for _, newcomer := range newcomers {
		newcomer.run("join", a.run("invite"))
	}
}

func (a *agent) awaitPeer(other *agent, relayed bool) {
	a.t.Helper()
	eventually(a.t, fmt.Sprintf("connection with relayed=%v", relayed), func() bool {
		return slices.ContainsFunc(ask[[]api.Peer](a, "peers"), func(p api.Peer) bool { return p.ID == other.id && p.Online && p.Relayed == relayed })
	})
}

func (a *agent) sent() int64 {
	sent, err := a.Sent()
	nt.Must(a.t, err)
	return sent
}

// job is a set of tasks that each run a script on one shared input.
type job struct {
	dir, script, answer string
	tasks               int
}

// newJob makes a job whose tasks prove that they got the whole input, unless given a script that prints nothing.
func newJob(t testing.TB, size int64, tasks int, script string) job {
	j := job{dir: t.TempDir(), script: cmp.Or(script, "sha256sum input"), tasks: tasks}
	input, err := os.Create(filepath.Join(j.dir, "input"))
	nt.Must(t, err)
	defer input.Close()
	sum := sha256.New()
	_, err = io.CopyN(io.MultiWriter(input, sum), rand.NewChaCha8([32]byte{}), size)
	nt.Must(t, err)
	if strings.Contains(j.script, "sha256sum") {
		j.answer = fmt.Sprintf("%x  input\n", sum.Sum(nil))
	}
	return j
}

// try runs the job on others, and returns how many took part.
func (a *agent) try(j job) (int, error) {
	report := filepath.Join(a.home, "report.json")
	args, want := []string{"each", "--remote-only", "--pieces", fmt.Sprint(j.tasks), "--report", report, "--with", "input", "--", "sh", "-c", j.script + "; echo $0", "{}", ":::"}, ""
	for task := range j.tasks {
		args, want = append(args, fmt.Sprint(task)), want+fmt.Sprintln(j.answer+fmt.Sprint(task))
	}
	command := a.command(args...)
	command.Dir = j.dir
	if got, err := output(command); err != nil {
		return 0, err
	} else if got != want {
		return 0, fmt.Errorf("the job printed %q, not %q", got, want)
	}
	data, err := os.ReadFile(report)
	if err != nil {
		return 0, err
	}
	var parsed struct{ Gridlets []struct{ Peer string } }
	err = json.Unmarshal(data, &parsed)
	donors := map[string]bool{}
	for _, gridlet := range parsed.Gridlets {
		donors[gridlet.Peer] = true
	}
	return len(donors), err
}

func (a *agent) submit(j job) int {
	a.t.Helper()
	donors, err := a.try(j)
	nt.Must(a.t, err)
	return donors
}
