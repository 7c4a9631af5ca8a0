//go:build lab

package lab_test

import (
	"bufio"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"zing/agent/api"
	nt "zing/agent/network/networktest"
)

// pairer is someone at `zing pair`.
type pairer struct {
	*exec.Cmd
	t      *testing.T
	keys   io.Writer
	screen *bufio.Scanner
}

func startPairing(t *testing.T, a *agent) *pairer {
	p := &pairer{Cmd: a.command("pair"), t: t}
	keys, err := p.StdinPipe()
	nt.Must(t, err)
	said, err := p.StderrPipe()
	nt.Must(t, err)
	nt.Must(t, p.Start())
	timeout := time.AfterFunc(time.Minute, func() { _ = p.Process.Kill() })
	t.Cleanup(func() { _, _, _ = timeout.Stop(), p.Process.Kill(), p.Wait() })
	p.keys, p.screen = keys, bufio.NewScanner(said)
	return p
}

func (p *pairer) reads(pattern string) []string {
	p.t.Helper()
	for p.screen.Scan() {
		if p.t.Log(p.screen.Text()); regexp.MustCompile(pattern).MatchString(p.screen.Text()) {
			return regexp.MustCompile(pattern).FindStringSubmatch(p.screen.Text())
		}
	}
	p.t.Fatalf("it never said %q", pattern)
	return nil
}

func TestPairingOnOneNetwork(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hosts := w.lan(3)
	me, laptop, bystander := w.agent(hosts[0], "never"), w.agent(hosts[1], "never"), w.agent(hosts[2], "never")
	laptop.run("circle", "name", "Küche 2")
	// This one has been announced, and is no longer.
	gone := startPairing(t, bystander)
	here := startPairing(t, me)
	here.reads(`Type 1 .*\(10\.1\.0\.3\)`)
	nt.Must(t, gone.Process.Kill())

	there := startPairing(t, laptop)
	fmt.Fprintln(here.keys, here.reads(`Type (\d) to pair with Küche 2 \(10\.1\.0\.2\)`)[1])
	if a, b := here.reads(`the code (\d{3} \d{3})`)[1], there.reads(`the code (\d{3} \d{3})`)[1]; a != b {
		t.Fatalf("the codes are %s and %s", a, b)
	}
	before, err := hosts[2].Sent()
	nt.Must(t, err)
	fmt.Fprintln(here.keys, "y")
	time.Sleep(40 * time.Second) // Longer than a stranger's connection lasts otherwise.
	if after, err := hosts[2].Sent(); err != nil || after-before > 600 {
		t.Errorf("a machine that is not being paired sent %d bytes (%v)", after-before, err)
	}
	fmt.Fprintln(there.keys, "y")
	here.reads("and Küche 2 are in the circle")
	there.reads("are in the circle")
	me.awaitPeer(laptop, false)
	if peers := ask[[]api.Peer](bystander, "peers"); len(peers) > 0 {
		t.Errorf("the bystander has joined %v", peers)
	}
}
