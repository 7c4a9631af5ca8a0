package pool

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/donate"
	"zing/agent/lease"
)

const (
	dialWait = 20 * time.Second
	// linger is how long a lease outlives its last job.
	linger = 30 * time.Second
)

// leaseTable has at most one live lease with each machine.
type leaseTable struct {
	mu   sync.Mutex
	live map[peer.ID]*donorLease
}

// donorLease is the submitter's end of one lease.
type donorLease struct {
	// ctx ends with the lease, and its cause says why. conn is set before dialled is closed, unless that fails.
	ctx     context.Context
	end     context.CancelCauseFunc
	dialled chan struct{}
	conn    *lease.Conn

	mu       sync.Mutex
	sessions map[int]*session
	lastJob  int
	// known are the terms last given for each kind of request. A job like an earlier one starts on them.
	known map[lease.Request]lease.Terms
	idle  *time.Timer
}

// leaseWith returns the lease with a machine, and opens one if there is none.
func (p *Pool) leaseWith(ctx context.Context, id peer.ID) (*donorLease, error) {
	t := &p.leases
	t.mu.Lock()
	l := t.live[id]
	if l == nil || l.ctx.Err() != nil {
		l = &donorLease{dialled: make(chan struct{}), sessions: map[int]*session{}, known: map[lease.Request]lease.Terms{}}
		l.ctx, l.end = context.WithCancelCause(p.ctx)
		l.idle = time.AfterFunc(linger, l.endIfIdle)
		if t.live == nil {
			t.live = map[peer.ID]*donorLease{}
		}
		t.live[id] = l
		p.running.Go(func() { p.maintainLease(id, l) })
	}
	t.mu.Unlock()
	select {
	case <-l.dialled:
		return l, context.Cause(l.ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *Pool) maintainLease(id peer.ID, l *donorLease) {
	var err error
	if l.conn, err = p.dial(id, l); err != nil {
		l.end(err)
	}
	if close(l.dialled); err == nil {
		p.running.Go(func() { l.conn.KeepAlive(l.ctx, lease.SubmitterBeat) })
		l.end(l.receive())
	}
	l.idle.Stop()
	p.leases.mu.Lock()
	defer p.leases.mu.Unlock()
	if p.leases.live[id] == l {
		delete(p.leases.live, id)
	}
}

// dial reaches a machine's donor. This machine's own is at the end of a pipe.
func (p *Pool) dial(id peer.ID, l *donorLease) (*lease.Conn, error) {
	if id == p.config.Membership.Self() {
		near, far := net.Pipe()
		abort := func() { near.Close(); far.Close() }
		p.running.Go(func() { p.config.Donor.ServeOwn(lease.NewConn(far, abort), l.own) })
		return lease.NewConn(near, abort), nil
	}
	ctx, cancel := context.WithTimeout(l.ctx, dialWait)
	defer cancel()
	stream, err := p.config.Node.Open(ctx, id, lease.Protocol)
	if err != nil {
		return nil, err
	}
	return lease.NewConn(stream, func() { _ = stream.Reset() }), nil
}

// receive hands each message to its job until the lease ends, and returns why it did.
func (l *donorLease) receive() error {
	for {
		message, data, err := l.conn.Receive()
		if err != nil {
			return err
		}
		if s := l.session(message.Job); s != nil {
			s.receive(message, data)
		}
	}
}

func (l *donorLease) session(number int) *session {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.sessions[number]
}

func (l *donorLease) own(number int) *donate.Own {
	if s := l.session(number); s != nil {
		return s.own
	}
	return nil
}

// open sends a job's request. It returns the terms that the last such job had, if the lease remembers any.
func (l *donorLease) open(s *session, request lease.Request) (known lease.Terms, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastJob++
	s.lease, s.number, s.channel = l, l.lastJob, l.conn.Channel(l.lastJob)
	l.sessions[s.number] = s
	s.channel.Send(lease.Message{Request: &request})
	known, ok = l.known[kindOf(request)]
	return known, ok
}

// close ends a job. last are the terms that it ended on, or nil if the donor ended it.
func (l *donorLease) close(s *session, request lease.Request, last *lease.Terms) {
	s.channel.Send(lease.Message{Close: true})
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.sessions, s.number)
	// An advert is judged anew for each job.
	if delete(l.known, kindOf(request)); last != nil && last.Slots > 0 && !last.Frozen && !request.Describe {
		l.known[kindOf(request)] = *last
	}
	l.idle.Reset(linger)
	if len(l.sessions)+len(l.known) == 0 {
		l.end(errIdle)
	}
}

func kindOf(request lease.Request) lease.Request {
	request.Job = ""
	return request
}

var errIdle = errors.New("the lease was no longer needed")

func (l *donorLease) endIfIdle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.sessions) == 0 {
		l.end(errIdle)
	}
}
