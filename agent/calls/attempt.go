package calls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"zing/agent/lease"
	"zing/agent/pool"
	"zing/agent/sandbox"
	"zing/gridlet"
	"zing/gridlet/each"
)

const (
	// mostReturned bounds what one call may put on this disk.
	mostReturned = 16 << 30
	// mostInMemory is how much of that is written only once, in its place.
	mostInMemory = 8 << 20
	// mostPiped bounds what a donor prints in vain for a reader that would have quit long since, as head does.
	mostPiped = 64 << 20
	// signalBase is what shells add to a signal's number to make an exit code.
	signalBase = 128
)

// attempt is one run of a call on a donor. It is the pool.Watcher of that run.
type attempt struct {
	session *session
	ticket  *ticket
	id      int
	donor   pool.Machine
	// sent is set unless it has to queue there, and started once the donor has told of that.
	sent    time.Time
	started atomic.Pointer[time.Time]
	// lost is nudged when the donor has stopped working on it.
	lost  chan struct{}
	ended chan ending
	// signal is the last that was passed on.
	signal syscall.Signal
	// received is the size of its result.
	received int64
}

type ending struct {
	result gridlet.Result
	size   int64
	err    error
}

// newAttempt takes a donor's slot. It needs the lock.
func (s *session) newAttempt(t *ticket, donor *pool.Machine) *attempt {
	s.lastAttempt++
	a := &attempt{session: s, ticket: t, id: s.lastAttempt, donor: *donor, lost: make(chan struct{}, 1), ended: make(chan ending, 1)}
	if s.load(donor.Known.ID) < donor.Slots {
		a.sent = time.Now()
	}
	s.attempts = append(s.attempts, a)
	return a
}

func (a *attempt) Sending()                     {}
func (a *attempt) Flowed(int64)                 {}
func (a *attempt) Printed(lease.Stream, []byte) {}
func (a *attempt) Sent(int64)                   {}
func (a *attempt) Progressed(float64)           {}
func (a *attempt) Started()                     { a.started.Store(new(time.Now().Add(-lease.TerseDelay))) }

func (a *attempt) Ended(result gridlet.Result, size int64, err error) {
	select {
	case a.ended <- ending{result, size, err}:
	default:
	}
}

// naming lets a call's words name files and programs, as those of a job do, and lets a.d be made of a.o.
func naming(argv []string) (n gridlet.Naming) {
	for _, word := range argv[1:] {
		if n.Words = append(n.Words, word); !strings.HasPrefix(word, "-") {
			n.Words, n.Values = append(n.Words, word+" "), append(n.Values, word)
		}
	}
	return n
}

// runMetered also notes what the move has cost this machine.
func (a *attempt) runMetered(ctx context.Context) (Placement, *setback, error) {
	b := a.session.balancer
	b.mu.Lock()
	began := b.meter.add(1, processorTime())
	b.mu.Unlock()
	placement, back, err := a.run(ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	if cost := b.meter.add(-1, processorTime()) - began; back == nil {
		b.history(a.ticket.call.kind()).costs.add(cost)
	}
	return placement, back, err
}

// run returns a setback unless the call is over.
func (a *attempt) run(ctx context.Context) (placement Placement, back *setback, err error) {
	s, call := a.session, a.ticket.call
	dir := filepath.Join(s.workDir(), strconv.Itoa(a.id))
	defer sandbox.RemoveAll(dir) //nolint:errcheck // It goes with the session at the latest.
	task := s.files.GrantCall(naming(call.Argv)).WithValues(call.Env)
	defer s.files.Release(task.Ticket.Grant)
	var piece gridlet.Gridlet
	bag, err := s.plan(call, fmt.Sprint(s.id, "-", a.id))
	if err == nil {
		defer bag.Close()
		piece, err = bag.CutForView(ctx, gridlet.Span{To: 1}, 1)
	}
	var result gridlet.Result
	switch {
	case err != nil:
		back = &setback{obstacle, err.Error()}
	case task.Obstacle != "":
		back = &setback{obstacle, task.Obstacle}
	default:
		s.files.Brief(&task.Ticket, a.donor.Known.ID)
		piece.Ticket, piece.Command.Env = &task.Ticket, task.Env
		if call.Streams.Piped {
			piece.Command.MostPrinted = mostPiped
		}
		result, back = a.await(ctx, piece, dir)
	}
	arrived := time.Now()
	typical := a.release()
	if back == nil && a.endsMake() {
		back = &setback{}
	}
	if back == nil {
		back = a.verify(task.Ticket, &result, arrived)
	}
	if back == nil {
		back, err = a.commit(ctx, bag, result)
	}
	switch {
	case back != nil && a.signal != 0:
		return Placement{Exit: -int(a.signal)}, nil, nil
	case back != nil:
		return placement, back, nil
	case a.signal != 0 && result.Exit == signalBase+int(a.signal):
		result.Exit = -int(a.signal)
	case a.signal == 0:
		took := result.Elapsed
		if started := a.started.Load(); started != nil {
			took = max(took, arrived.Sub(*started))
		} else if !a.sent.IsZero() {
			took = arrived.Sub(a.sent)
		}
		s.balancer.mu.Lock()
		s.balancer.history(call.kind()).ranAway(result.Peer, took)
		s.balancer.mu.Unlock()
	}
	s.peers.Credit(result.Peer, cmp.Or(typical, result.Elapsed).Seconds())
	return Placement{
		Exit: result.Exit, Peer: result.Peer, PeerName: a.donor.Name, Elapsed: result.Elapsed, Sent: s.files.TakeSent(result.Peer), Received: a.received,
	}, nil, err
}

// endsMake tells a call that was stopped along with make. That has deleted its unfinished targets by now, and would take one that came later for done.
func (a *attempt) endsMake() bool {
	return slices.Contains([]syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}, a.signal) &&
		slices.ContainsFunc(a.ticket.call.Env, func(pair string) bool { return strings.HasPrefix(pair, "MAKELEVEL=") })
}

// await sends the call, and returns once the donor no longer has it.
func (a *attempt) await(ctx context.Context, piece gridlet.Gridlet, dir string) (gridlet.Result, *setback) {
	peers, began := a.session.peers, time.Now()
	ctx, revoke := context.WithCancel(ctx)
	defer revoke()
	var cut atomic.Bool
	peers.Assigned()
	peers.Start(ctx, pool.Attempt{
		ID: a.id, Machine: a.donor.Known.ID, Session: a.donor.Session, Watcher: a, Dir: dir, Limit: mostReturned, Memory: mostInMemory,
		Cut: func(context.Context) (gridlet.Gridlet, error) {
			cut.Store(true)
			return piece, nil
		},
	})
	overdue := time.NewTimer(a.patience())
	defer overdue.Stop()
	for {
		select {
		case end := <-a.ended:
			if _, pastLimit := errors.AsType[*gridlet.LimitError](end.err); pastLimit {
				return end.result, &setback{obstacle, end.err.Error()}
			} else if end.err != nil {
				return end.result, &setback{mishap, a.donor.Name + " could not finish it: " + end.err.Error()}
			}
			a.received = end.size
			return end.result, nil
		case a.signal = <-a.ticket.call.Signals:
			if !cut.Load() {
				return gridlet.Result{}, &setback{}
			}
			peers.Signal(a.donor.Known.ID, a.id, a.signal)
		case <-overdue.C:
			if left := a.patience() - time.Since(began); left > 0 {
				overdue.Reset(max(left, time.Second))
				continue
			}
			return gridlet.Result{}, &setback{failure, "it took far longer than usual on " + a.donor.Name}
		case <-a.lost:
			return gridlet.Result{}, &setback{mishap, a.donor.Name + " has stopped working on it"}
		case <-ctx.Done():
			return gridlet.Result{}, &setback{failure, "it was stopped"}
		}
	}
}

// patience grows while the first call of its kind still runs here.
func (a *attempt) patience() time.Duration {
	b, k := a.session.balancer, a.ticket.call.kind()
	b.mu.Lock()
	defer b.mu.Unlock()
	typical := b.history(k).typical
	if a.ticket.seeks {
		return 2 * typical // This machine is free meanwhile.
	}
	longest, _ := b.here.longest(k, b.config.Slots())
	return max(leastPatience, patienceFactor*max(typical, longest))
}

// release gives the donor's slot to the next call, and returns what this one would have cost here.
func (a *attempt) release() time.Duration {
	s, b := a.session, a.session.balancer
	b.mu.Lock()
	defer b.mu.Unlock()
	s.attempts = slices.DeleteFunc(s.attempts, func(other *attempt) bool { return other == a })
	if len(s.waiting) == 0 && len(b.sessions) > 1 {
		s.survey() // Another session may want the slot.
	}
	s.wake()
	return b.history(a.ticket.call.kind()).typical
}

// verify checks that the attempt saw what it would have seen here.
func (a *attempt) verify(ticket gridlet.Ticket, result *gridlet.Result, arrived time.Time) *setback {
	report := result.Report
	if report == nil {
		return &setback{mishap, a.donor.Name + " did not report what it saw"}
	}
	seen, void := a.session.files.Verify(ticket, *report, a.session.files.MadeBy(result.Files))
	switch {
	case void == nil:
	case void.Learnable:
		return &setback{learnable, "it reads files that no run here has yet been seen to open"}
	case void.Here:
		return &setback{obstacle, void.Why}
	default:
		return &setback{mishap, void.Why}
	}
	result.Seen, result.Report = seen, nil
	setClock(result, report, arrived)
	return nil
}

// setClock dates the files that a run wrote by this machine's clock, or make would go by the donor's.
func setClock(result *gridlet.Result, report *gridlet.Report, arrived time.Time) {
	copied := map[int64]bool{}
	for _, stamp := range result.Seen {
		copied[stamp.Modified] = true
	}
	for i, file := range result.Files {
		if date := file.ModTime.UnixNano(); report.Began <= date && date <= report.Ended && !copied[date] {
			result.Files[i].ModTime = arrived.Add(time.Duration(date - report.Ended))
		}
	}
}

// commit puts the result's files in place, and passes on what it printed.
func (a *attempt) commit(ctx context.Context, bag *each.Bag, result gridlet.Result) (*setback, error) {
	if ctx.Err() != nil || result.Exit != 0 && a.signal == 0 {
		return &setback{failure, "it failed on " + a.donor.Name + ", perhaps for the lack of something"}, nil
	}
	// The plain command might not have got as far as its changes, and nothing tells whether they came before its output or after.
	call, changes := a.ticket.call, len(result.Files)+len(result.Removed) > 0
	if !call.fits(result, changes) {
		return &setback{failure, "it prints more than can be written at once"}, nil
	}
	if changes {
		call.Committing()
	}
	result.Exit = 0 // What a signal left counts, whatever the code.
	err := bag.Merge(ctx, gridlet.Span{To: 1}, result)
	void, _ := errors.AsType[*gridlet.Void](err)
	switch {
	case void == nil:
		return nil, err
	case void.Here && !void.Passing:
		return &setback{obstacle, void.Why}, nil
	}
	a.session.files.Invalidate()
	return &setback{failure, void.Why}, nil
}
