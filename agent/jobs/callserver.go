package jobs

import (
	"context"
	"net"
	"time"

	"early.zing/call"

	"zing/agent/calls"
	"zing/agent/dispatch"
	"zing/agent/intercept"
	"zing/agent/sandbox"
	"zing/agent/shims"
)

// CallServer takes calls in: from the socket, and from the builds that it traces.
type CallServer struct {
	jobs    *Manager
	callers *callers
	tracer  *intercept.Tracer
}

func newCallServer(jobs *Manager) *CallServer {
	s := &CallServer{jobs: jobs, callers: newCallers(jobs)}
	s.tracer = intercept.New(intercept.Config{Choose: shims.InBuild, Serve: func(p *intercept.Process) {
		jobs.unlessClosing(func() {
			if !s.serveHeld(p) {
				p.Resume()
			}
		}, p.Resume)
	}})
	return s
}

// Serve answers calls until the listener is closed.
func (s *CallServer) Serve(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		s.jobs.unlessClosing(func() { s.serveSocket(conn.(*net.UnixConn)) }, func() { conn.Close() })
	}
}

// serveSocket hangs up on a command that is no call. Its client then submits a job.
func (s *CallServer) serveSocket(conn *net.UnixConn) {
	defer conn.Close()
	defer context.AfterFunc(s.jobs.ctx, func() { _ = conn.SetDeadline(time.Now().Add(time.Second)) })()
	kind, data, err := call.Read(conn)
	if err != nil {
		return
	}
	client, err := calls.ClientOf(conn)
	if err != nil {
		return
	}
	defer client.Close()
	c := &conversation{manager: s.jobs, callers: s.callers, client: client, standIn: &socketClient{s.jobs.ctx, conn, client, s.tracer}}
	switch {
	case kind == call.Watch:
		if watch := s.callers.watchOf(client); watch != nil {
			sandbox.FollowWatch(conn, watch)
		}
	case kind == call.Ask && call.Decode(data, &c.request) == nil && len(c.request.Argv) > 0:
		c.serve()
	}
}

// serveHeld reports whether a build's compiler was taken as a call.
func (s *CallServer) serveHeld(p *intercept.Process) bool {
	request, err := p.Describe()
	if err != nil {
		return false
	}
	client, err := calls.ClientAt(p.ID)
	if err != nil {
		return false
	}
	defer client.Close()
	request.Quiet, request.Env = true, call.WithPath(request.Env, call.WithoutShims(dispatch.SearchPath(request.Env)))
	h := &heldCompiler{held: p, process: client, env: request.Env}
	return (&conversation{manager: s.jobs, callers: s.callers, standIn: h, client: client, request: request}).serve()
}
