//go:build lab

package lab_test

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"zing/agent/network/lab"
	nt "zing/agent/network/networktest"
)

// Each benchmark measures one run, so use -benchtime 1x. It fails if it misses its target.

const gigabit = 1e9

func atMost(b *testing.B, value, limit float64, unit string) {
	b.Helper()
	if b.ReportMetric(value, unit); value > limit {
		b.Errorf("%.3g %s is over the target of %.3g", value, unit, limit)
	}
}

func atLeast(b *testing.B, value, limit float64, unit string) {
	b.Helper()
	if b.ReportMetric(value, unit); value < limit {
		b.Errorf("%.3g %s is under the target of %.3g", value, unit, limit)
	}
}

// BenchmarkJoin times the hard case: an invite made behind one NAT and used behind another, 100 ms away.
func BenchmarkJoin(b *testing.B) {
	w := newWorld(b)
	first, _ := w.home(lab.Ordinary, 0)
	second, _ := w.home(lab.Ordinary, 50*time.Millisecond)
	server, me, newcomer := w.agent(w.server(), "never"), w.agent(first, "never"), w.agent(second, "never")
	server.admit(me)
	code, began := me.run("invite"), time.Now()
	newcomer.run("join", code)
	atMost(b, time.Since(began).Seconds(), 3, "s")
}

func gigabitCircle(b *testing.B, donors int) *agent {
	w := newWorld(b)
	hosts := w.lan(donors + 1)
	me := w.agent(hosts[0].Limit(gigabit), "never")
	for _, host := range hosts[1:] {
		me.admit(w.donor(host.Limit(gigabit)))
	}
	return me
}

func BenchmarkSpread(b *testing.B) {
	const size, donors = 200e6, 8
	me, j := gigabitCircle(b, donors), newJob(b, size, 2*donors, "sleep 2")
	before := me.sent()
	atLeast(b, float64(me.submit(j)), donors, "donors")
	first := me.sent()
	me.submit(j)
	atMost(b, float64(first-before)/size, 1.5, "copies")
	atMost(b, float64(me.sent()-first)/size*100, 1, "%-resent")
}

// BenchmarkLink counts the input's own bytes, from the first of them on the wire to the last.
func BenchmarkLink(b *testing.B) {
	const size, margin = 1e9, 256 << 10
	me, j := gigabitCircle(b, 1), newJob(b, size, 2, "true")
	ended := make(chan error, 1)
	before := me.sent()
	go func() {
		_, err := me.try(j)
		ended <- err
	}()
	var began, last time.Time
	for seen := before; len(ended) == 0; time.Sleep(5 * time.Millisecond) {
		if now := me.sent(); now > seen+margin {
			if seen, last = now, time.Now(); began.IsZero() {
				began = last
			}
		}
	}
	nt.Must(b, <-ended)
	atLeast(b, size*8/last.Sub(began).Seconds()/gigabit*100, 90, "%-of-link")
}

// BenchmarkCrowd grows one circle to 50 agents and then to 200, of which every tenth has the app.
func BenchmarkCrowd(b *testing.B) {
	const small, large = 50, 200
	// Four times the agents may cost log(200)/log(50) times as much, plus a margin for chance.
	const growth = 1.35 * 1.25
	w := newWorld(b)
	var agents []*agent
	var figures []idleFigures
	for i, host := range w.lan(large) {
		if i%10 == 5 {
			agents = append(agents, w.donor(host))
		} else {
			agents = append(agents, w.agent(host, "never"))
		}
		if i > 0 {
			agents[i/2].admit(agents[i])
		}
		if len(agents) == small || len(agents) == large {
			figures = append(figures, measureIdle(b, agents))
			b.Logf("%d agents after %s: %+v", len(agents), b.Elapsed(), figures[len(figures)-1])
		}
	}
	b.ReportMetric(figures[0].connections, "connections@50")
	b.ReportMetric(figures[0].traffic, "idle-B/s@50")
	atMost(b, figures[1].connections, growth*figures[0].connections, "connections@200")
	atMost(b, figures[1].traffic, growth*figures[0].traffic, "idle-B/s@200")
	atMost(b, figures[1].cpu, 0.2, "idle-%CPU")
	atMost(b, figures[1].memory, 60, "idle-MB")

	me, one, many := agents[large-1], newJob(b, 1, 1, "true"), newJob(b, 1, 60, "sleep 1")
	began := time.Now()
	me.submit(one)
	atMost(b, time.Since(began).Seconds(), 1, "s-to-first-result")
	atLeast(b, float64(me.submit(many)), 19, "found-of-20")

	var stopping sync.WaitGroup
	for _, a := range agents {
		stopping.Go(a.stop)
	}
	stopping.Wait()
}

// idleFigures are means per agent.
type idleFigures struct{ connections, traffic, cpu, memory float64 }

func measureIdle(b *testing.B, agents []*agent) idleFigures {
	// Connections made while joining linger for 20 s, and keep-alives come every 15 s.
	const settling, window = 35 * time.Second, 30 * time.Second
	time.Sleep(settling)
	before := totals(b, agents)
	time.Sleep(window)
	after, count := totals(b, agents), float64(len(agents))
	return idleFigures{
		connections: after.connections / count, memory: after.memory / count / 1e6,
		traffic: (after.traffic - before.traffic) / count / window.Seconds(),
		cpu:     (after.cpu - before.cpu) / count / window.Seconds() * 100,
	}
}

func totals(b *testing.B, agents []*agent) (sum idleFigures) {
	const established = " 01 "
	for _, a := range agents {
		p, err := process.NewProcess(int32(a.process.Process.Pid))
		nt.Must(b, err)
		times, err := p.Times()
		nt.Must(b, err)
		memory, err := p.MemoryInfo()
		nt.Must(b, err)
		sockets, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/tcp", p.Pid))
		nt.Must(b, err)
		sum.connections += float64(strings.Count(string(sockets), established))
		sum.traffic += float64(a.sent())
		sum.cpu += times.User + times.System
		sum.memory += float64(memory.RSS)
	}
	return sum
}
