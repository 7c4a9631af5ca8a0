//go:build lab

package lab_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"zing/agent/api"
	nt "zing/agent/network/networktest"
)

var crowd = flag.Int("crowd", 200, "how many agents BenchmarkCrowd ends with")

// BenchmarkCrowd grows one circle to 50 agents and then to 200, of which every tenth has the app.
func BenchmarkCrowd(b *testing.B) {
	small, large := *crowd/4, *crowd
	needNeighbours(b, large*large)
	w := newWorld(b)
	var agents []*agent
	b.Cleanup(func() { stopAll(agents) })
	var figures []crowdFigures
	var before crowdFigures
	joined, began := 0, time.Now()
	for i, host := range w.lan(large) {
		if i%10 == 5 {
			agents = append(agents, w.donor(host))
		} else {
			agents = append(agents, w.agent(host, "never"))
		}
		if i > 0 {
			agents[i/2].admit(agents[i])
		}
		if len(agents) != small && len(agents) != large {
			continue
		}
		took := time.Since(began)
		settled, idle := measureIdle(b, agents)
		joins := float64(len(agents) - joined)
		b.Logf("%d agents: a join took %.2f s, and %.0f ms of CPU in all; idle, each has %+.3v", len(agents),
			took.Seconds()/joins, (settled.cpu-before.cpu)/joins*1000, idle)
		figures, before, joined, began = append(figures, idle), totals(b, agents), len(agents), time.Now()
	}
	growth := math.Log(float64(large)) / math.Log(float64(small)) * 1.25 // The margin is for chance.
	b.ReportMetric(figures[0].connections, fmt.Sprint("connections@", small))
	b.ReportMetric(figures[0].traffic, fmt.Sprint("idle-B/s@", small))
	atMost(b, figures[1].connections, growth*figures[0].connections, fmt.Sprint("connections@", large))
	atMost(b, figures[1].traffic, growth*figures[0].traffic, fmt.Sprint("idle-B/s@", large))
	atMost(b, figures[1].cpu, 0.2, "idle-%CPU")
	atMost(b, figures[1].memory, 60, "idle-MB")

	// The first job meets donors that it has never dialled. Its time takes in the whole of one task.
	me, donors := agents[large-1], large/10
	began = time.Now()
	me.submit(newJob(b, 1, 1, "true"))
	atMost(b, time.Since(began).Seconds(), 1, "s-to-first-result")
	atLeast(b, float64(me.submit(newJob(b, 1, 3*donors, "sleep 1"))), float64(donors-1), fmt.Sprint("found-of-", donors))
	if known := len(ask[[]api.Peer](agents[0], "peers")); known != large-1 {
		b.Errorf("the founder knows %d others of %d", known, large-1)
	}
	stopAll(agents)
}

// needNeighbours checks the kernel's table of link addresses, which all namespaces share. A full one drops packets.
func needNeighbours(b *testing.B, entries int) {
	text, err := os.ReadFile("/proc/sys/net/ipv4/neigh/default/gc_thresh3")
	nt.Must(b, err)
	if room, _ := strconv.Atoi(strings.TrimSpace(string(text))); room < entries {
		b.Fatalf("the kernel has room for %d neighbours; run `sysctl net.ipv4.neigh.default.gc_thresh{2,3}=%d`", room, entries)
	}
}

func stopAll(agents []*agent) {
	var stopping sync.WaitGroup
	for _, a := range agents {
		stopping.Go(a.stop)
	}
	stopping.Wait()
}

type crowdFigures struct{ connections, traffic, cpu, memory float64 }

// measureIdle returns the totals once the crowd has settled, and then the means per agent and second.
func measureIdle(b *testing.B, agents []*agent) (settled, idle crowdFigures) {
	// Connections made while joining linger for 20 s, and keep-alives come every 15 s.
	const settling, window = 35 * time.Second, 30 * time.Second
	time.Sleep(settling)
	settled = totals(b, agents)
	time.Sleep(window)
	after, count := totals(b, agents), float64(len(agents))
	return settled, crowdFigures{
		connections: after.connections / count, memory: after.memory / count / 1e6,
		traffic: (after.traffic - settled.traffic) / count / window.Seconds(),
		cpu:     (after.cpu - settled.cpu) / count / window.Seconds() * 100,
	}
}

func totals(b *testing.B, agents []*agent) (sum crowdFigures) {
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
