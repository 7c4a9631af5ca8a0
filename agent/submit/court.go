package submit

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"zing/agent/donate"
	"zing/agent/lease"
)

const (
	firstRetry, arrivalRetry = 250 * time.Millisecond, 50 * time.Millisecond
	// A machine that is busy or away is asked again sooner than one that won't run the app.
	passingRetry = 2 * time.Second
	lastingRetry = 20 * time.Second
	dialWait     = 20 * time.Second
	// answerWait covers the slowest probe of an app.
	answerWait = 2 * time.Minute
)

// court holds a lease with one machine whenever that machine will grant one.
func (r *run) court(m *member) {
	for wait := firstRetry; ; wait *= 2 {
		began := time.Now()
		err := r.holdLease(m)
		r.post(func() { r.lost(m, err) })
		var refusal *lease.Refusal
		switch {
		case errors.As(err, &refusal) && !refusal.Passing:
			wait = lastingRetry
		case time.Since(began) > passingRetry:
			wait = firstRetry
		default:
			wait = min(wait, passingRetry)
		}
		select {
		case <-time.After(wait):
		case <-m.again:
			wait = arrivalRetry / 2 // It may be online a moment before it serves leases.
		case <-r.ctx.Done():
			return
		}
	}
}

// holdLease asks for a lease and serves it until it ends.
func (r *run) holdLease(m *member) error {
	ctx, cancel := context.WithCancel(r.ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()

	conn, err := r.dial(ctx, m, &helpers)
	if err != nil {
		return err
	}
	helpers.Go(func() { conn.KeepAlive(ctx) })
	terms, err := r.negotiate(m, conn)
	if err != nil {
		return err
	}
	l := newLink(ctx, r, m, conn)
	helpers.Go(l.send)
	r.post(func() { r.granted(m, l, terms) })
	return l.receive()
}

func (r *run) own() donate.Own {
	return donate.Own{Env: r.Env, Library: r.Library, Shared: r.sharedInputs}
}

// dial reaches a machine's donor. This machine's own is at the end of a pipe.
func (r *run) dial(ctx context.Context, m *member, helpers *sync.WaitGroup) (*lease.Conn, error) {
	if m.Local {
		near, far := net.Pipe()
		abort := func() { near.Close(); far.Close() }
		helpers.Go(func() { r.Donor.ServeOwn(ctx, lease.NewConn(far, abort), r.own()) })
		return lease.NewConn(near, abort), nil
	}
	ctx, cancel := context.WithTimeout(ctx, dialWait)
	defer cancel()
	stream, err := r.Node.Open(ctx, m.peer, lease.Protocol)
	if err != nil {
		return nil, err
	}
	return lease.NewConn(stream, func() { _ = stream.Reset() }), nil
}

func (r *run) negotiate(m *member, conn *lease.Conn) (lease.Terms, error) {
	defer time.AfterFunc(answerWait, conn.Close).Stop()
	request := r.request
	request.Circle = m.circle
	if err := conn.Send(lease.Message{Request: &request}); err != nil {
		return lease.Terms{}, err
	}
	for {
		message, _, err := conn.Receive()
		switch {
		case err != nil:
			return lease.Terms{}, err
		case message.Refusal != nil:
			return lease.Terms{}, message.Refusal.Bounded()
		}
		r.post(func() { m.heard = true })
		if message.Terms == nil {
			continue
		}
		ours, err := r.fingerprint()
		if err == nil && ours != message.Terms.Fingerprint {
			err = &lease.Refusal{Why: "its " + request.Program + " is another version than this machine's, and their pieces can't be mixed; install the same one on both"}
		}
		err = cmp.Or(err, r.judge.checkMember(m, message.Terms.Advert))
		return message.Terms.Bounded(), err
	}
}
