package network_test

import (
	"errors"
	"io"
	"testing"

	nt "zing/agent/network/networktest"
)

// BenchmarkRoundTrip is the least that a task on a lease's stream can cost, at both ends together.
func BenchmarkRoundTrip(b *testing.B) {
	machines, _ := nt.Circle(b, 2)
	s := echo(b, machines[0], machines[1])
	for b.Loop() {
		nt.Must(b, roundTrip(s))
	}
}

// BenchmarkRestart is what the network adds to a command that runs with no agent.
func BenchmarkRestart(b *testing.B) {
	machines, _ := nt.Circle(b, 6)
	for b.Loop() {
		machines[0].Stop()
		machines[0].Resume(b)
		machines[0].Settled(b.Context())
	}
}

// BenchmarkBulk moves bytes there and back, at both ends together.
func BenchmarkBulk(b *testing.B) {
	machines, _ := nt.Circle(b, 2)
	s, chunk := echo(b, machines[0], machines[1]), make([]byte, 128<<10)
	b.SetBytes(2 * int64(len(chunk)))
	for b.Loop() {
		_, errWrite := s.Write(chunk)
		_, errRead := io.ReadFull(s, chunk)
		nt.Must(b, errors.Join(errWrite, errRead))
	}
}
