package jobs

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"early.zing/call"

	"zing/agent/calls"
	"zing/agent/intercept"
	"zing/agent/shims"
)

// socketClient is a process of Zing's that stands in for a call.
type socketClient struct {
	// agent ends when that stops.
	agent   context.Context
	conn    *net.UnixConn
	process *calls.Client
	tracer  *intercept.Tracer
}

func (s *socketClient) send(kind call.Kind, data []byte) {
	_ = call.Write(s.conn, kind, data) // A client that can't be told is gone, which shows otherwise.
}

func (s *socketClient) accepts(string) bool { return true }

func (s *socketClient) print(line string) { s.send(call.Stderr, []byte(line)) }

func (s *socketClient) exit(code int) {
	_ = call.WriteNumber(s.conn, call.Exit, code) // As in send.
}

func (s *socketClient) attach(c *calls.Call, gone func()) (detach func()) {
	signals, stopListening := make(chan syscall.Signal, 8), func() {}
	c.Signals, c.Stdout, c.Stderr = signals, stream{s.conn, call.Stdout}, stream{s.conn, call.Stderr}
	// A compile's client need not wake. A signal ends both with no effects, and a second run writes the same files.
	isCompile := sync.OnceValue(func() bool { return shims.IsCompiler(c.Argv[0], c.Program) })
	tell := func(kind call.Kind) func() {
		return func() {
			if !isCompile() {
				s.send(kind, nil)
			}
		}
	}
	c.Leaving, c.Committing = tell(call.Leaving), tell(call.Committing)
	rooms := make(chan bool, 1)
	c.Waiting = func() { stopListening = s.listen(signals, rooms, gone) }
	c.Repeats, c.HasRoom = true, func(stdout, stderr int64) bool {
		s.send(call.Room, call.Encode(&call.Sizes{int(stdout), int(stderr)}))
		return <-rooms
	}
	return func() { stopListening() }
}

// listen passes on the client's signals and answers, and calls gone if it ends, until it is stopped.
func (s *socketClient) listen(signals chan<- syscall.Signal, rooms chan<- bool, gone func()) (stop func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer close(rooms)
		defer gone()
		for {
			kind, data, err := call.Read(s.conn)
			if err == nil && kind == call.Room && len(rooms) == 0 {
				rooms <- call.Number(data) == 1
				continue
			} else if err != nil || kind != call.Signal {
				return
			}
			select {
			case signals <- syscall.Signal(call.Number(data)):
			default: // The kernel, too, merges signals that come at once.
			}
		}
	}()
	return func() {
		_ = s.conn.SetReadDeadline(time.Now())
		<-done
		if s.agent.Err() == nil {
			_ = s.conn.SetReadDeadline(time.Time{})
		}
	}
}

func (s *socketClient) follow() error {
	s.send(call.Follow, nil)
	kind, data, _ := call.Read(s.conn)
	if kind != call.Follow {
		return errors.New("its process has gone")
	}
	return s.tracer.Follow(s.process.Lineage[0].ID, call.Number(data))
}

func (s *socketClient) run(command call.Command) (exit int) {
	if s.send(call.Here, call.Encode(&command)); !command.Child {
		return s.process.Wait()
	}
	if kind, data, _ := call.Read(s.conn); kind == call.Exit {
		return call.Number(data)
	}
	return signalBase + int(syscall.SIGKILL)
}

// stream is one of a moved call's outputs.
type stream struct {
	conn io.Writer
	kind call.Kind
}

// Write takes no notice of a client that has gone, as the plain command would have.
func (s stream) Write(p []byte) (int, error) {
	const most = 1 << 20
	for rest := p; len(rest) > 0 && call.Write(s.conn, s.kind, rest[:min(most, len(rest))]) == nil; {
		rest = rest[min(most, len(rest)):]
	}
	return len(p), nil
}
