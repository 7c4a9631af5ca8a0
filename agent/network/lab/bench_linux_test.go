//go:build lab

package lab_test

import (
	"testing"
	"time"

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
