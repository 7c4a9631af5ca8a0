// Package donate runs gridlets on this machine: guests' as the owner allows, and the owner's own.
package donate

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	randv2 "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/api"
	"zing/agent/blobs"
	"zing/agent/circle"
	"zing/agent/favours"
	"zing/agent/home"
	"zing/agent/lease"
	"zing/agent/network"
	"zing/agent/owner"
	"zing/agent/sandbox"
	"zing/agent/store"
	"zing/descriptors"
	"zing/gridlet"
	"zing/gridlet/wake"
)

const (
	// maxSessions bounds the leases that guests hold or ask for.
	maxSessions = 256
	requestWait = 10 * time.Second
	// farewellWait is how long a refusal may take to reach the submitter.
	farewellWait = 2 * time.Second
)

// Config is what a donor needs of the rest of the agent.
type Config struct {
	Home       home.Home
	DB         *store.DB
	Library    *descriptors.Library
	Membership *circle.Membership
	Node       *network.Node
	Blobs      *blobs.Store
	Favours    *favours.Ledger
	Owner      *owner.Owner
	Log        *slog.Logger
	// Needed offers the owner a published descriptor that a guest names. It returns why the guest can't count on it yet.
	Needed func(ctx context.Context, guest peer.ID, cid string) string
}

// Own describes one of the owner's own jobs.
type Own struct {
	// Env is that of the user's command. Its PATH says which copy of a program is meant.
	Env []string
	// Library has the descriptors that the job began with.
	Library *descriptors.Library
	// Shared is called after Setup. The files are read where they are.
	Shared func() []gridlet.Shared
}

// Donor serves leases.
type Donor struct {
	Config
	ctx       context.Context
	stop      context.CancelFunc
	helpers   sync.WaitGroup
	probes    *probes
	versions  versions
	guestLeft chan struct{}
	// Confinement gives the mode of the sandbox that works here, by a self-test at the first call.
	Confinement func() (string, error)

	gate      gate
	bandwidth *bandwidth
	// wake asks for the slots to be divided anew, and arrivals for guests to be audited.
	wake, arrivals chan struct{}

	mu       sync.Mutex
	guests   int
	sessions []*session
	sharer   favours.FairShare
	// served holds when each waiting peer last had a slot, or else when it asked.
	served map[string]time.Time
}

// Open sweeps away what an earlier agent left. The donor takes no guest before Welcome.
func Open(config Config) (*Donor, error) {
	if err := errors.Join(sandbox.RemoveAll(config.Home.Scratch()), os.MkdirAll(config.Home.Scratch(), 0o700)); err != nil {
		return nil, err
	}
	d := &Donor{
		Config: config, bandwidth: newBandwidth(), sharer: favours.FairShare{Seed: randv2.Uint64()},
		wake: make(chan struct{}, 1), arrivals: make(chan struct{}, 1), guestLeft: make(chan struct{}, 1),
	}
	d.ctx, d.stop = context.WithCancel(context.Background())
	d.probes = newProbes(d)
	d.Confinement = sync.OnceValues(func() (string, error) { return sandbox.Check(d.ctx, d.Home.Scratch()) })
	return d, nil
}

// Welcome advertises what this machine runs, and serves members' requests.
func (d *Donor) Welcome() {
	d.helpers.Go(d.advertise)
	d.helpers.Go(d.govern)
	d.helpers.Go(d.audit)
	d.helpers.Go(d.keepSpares)
	d.Node.Handle(lease.Protocol, func(stream network.Stream) {
		conn := lease.NewConn(paced{d.bandwidth, d.ctx, stream}, func() { _ = stream.Reset() })
		defer conn.Close()
		if d.enter() {
			defer d.leave()
			d.serve(d.ctx, conn, nil, stream.Conn().RemotePeer())
		}
	})
}

func (d *Donor) enter() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.ctx.Err() != nil || d.guests >= maxSessions {
		return false
	}
	d.guests++
	d.helpers.Add(1)
	return true
}

func (d *Donor) leave() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.guests--
	wake.Nudge(d.guestLeft)
	d.helpers.Done()
}

// Close drops every guest and waits until their processes and files are gone.
func (d *Donor) Close() {
	d.mu.Lock()
	d.stop()
	d.mu.Unlock()
	d.helpers.Wait()
}

// ServeOwn serves a lease for one of the owner's own jobs, until ctx or the lease ends.
func (d *Donor) ServeOwn(ctx context.Context, conn *lease.Conn, own Own) {
	d.serve(ctx, conn, &own, d.Membership.Self())
}

func (d *Donor) serve(ctx context.Context, conn *lease.Conn, own *Own, from peer.ID) {
	s := &session{
		donor: d, conn: conn, own: own, peer: from, dir: filepath.Join(d.Home.Scratch(), rand.Text()[:12]),
		finished: lease.NewQueue[*task](), changes: lease.NewQueue[lease.Terms](), tasks: map[int]*task{},
	}
	s.ctx, s.end = context.WithCancelCause(ctx)
	defer func() { d.warn("remove a lease's files", s.close()) }()
	s.helpers.Go(s.keepAlive)

	leave, err := d.admit(s)
	if err != nil {
		s.end(err)
		return
	}
	defer leave()
	d.reshare(func() { d.sessions = append(d.sessions, s) })
	wake.Nudge(d.wake)
	wake.Nudge(d.arrivals)
	defer d.reshare(func() { d.sessions = slices.DeleteFunc(d.sessions, func(other *session) bool { return other == s }) })
	s.serve()
}

// keepAlive holds the lease open until the session ends, and then says why if it can.
func (s *session) keepAlive() {
	alive, hangUp := context.WithCancel(context.Background())
	defer context.AfterFunc(s.ctx, func() {
		var refusal *lease.Refusal
		if !errors.As(context.Cause(s.ctx), &refusal) {
			hangUp()
			return
		}
		// Hanging up at once would overtake the message.
		time.AfterFunc(farewellWait, hangUp)
		s.send(lease.Message{Refusal: refusal})
		if s.own != nil {
			hangUp() // A pipe holds nothing back, so the message has been read.
		}
	})()
	s.conn.KeepAlive(alive)
	hangUp()
	s.end(errors.New("the lease was lost"))
}

// admit reads the request and decides on it.
func (d *Donor) admit(s *session) (leave func(), err error) {
	request, err := readRequest(s.conn)
	if err != nil {
		return nil, err
	}
	leave = func() {}
	env, library := os.Environ(), d.Library
	if s.own != nil {
		env, library = s.own.Env, s.own.Library
	} else {
		// The offer is made even if the owner is busy, which is when they can answer it.
		if err := d.offerDescriptor(s, request); err != nil {
			return nil, err
		}
		stay, err := d.admitGuest(s.peer, request)
		if err != nil {
			return nil, err
		}
		s.stay, leave = stay, stay.Leave
		library = d.versions.libraryFor(library, s.peer, request)
	}
	if s.program, err = d.resolve(library, request, env, s.own != nil); err == nil && !s.unconfined() {
		s.terms.Fingerprint, err = d.prove(s.ctx, s.program, env)
	}
	if err != nil {
		leave()
		return nil, &lease.Refusal{Why: err.Error()}
	}
	if request.Describe {
		s.terms.Advert = d.advert(d.probes.version(s.program))
	}
	if s.program.app != nil {
		s.terms.Overlap = s.program.app.Overlap
	}
	return leave, nil
}

// offerDescriptor refuses a guest whose published descriptor has not been accepted here in any version.
func (d *Donor) offerDescriptor(s *session, request lease.Request) error {
	if request.Published == "" || d.Owner.Settings().Donate == owner.Never {
		return nil
	}
	why := d.Needed(s.ctx, s.peer, request.Published)
	if _, err := d.Library.App(request.App); err != nil {
		return &lease.Refusal{Why: why}
	}
	return nil
}

func readRequest(conn *lease.Conn) (lease.Request, error) {
	defer time.AfterFunc(requestWait, conn.Close).Stop()
	for {
		message, _, err := conn.Receive()
		if err != nil {
			return lease.Request{}, err
		}
		if message.Request != nil {
			return *message.Request, nil
		}
	}
}

func (d *Donor) admitGuest(from peer.ID, request lease.Request) (*owner.Admission, error) {
	in, err := d.Membership.FindCircle(request.Circle)
	if err != nil || !d.Membership.Shares(from, in.ID) {
		return nil, &lease.Refusal{Why: "it doesn't know this machine as a member of the circle yet", Passing: true}
	}
	if in.Open && request.App == "" {
		return nil, &lease.Refusal{Why: "an open circle runs described apps only"}
	}
	return d.Owner.Admit(owner.Guest{
		Peer: from.String(), Circle: in.Name, Job: request.Job, App: request.App, Program: request.Program,
		Rank: d.Favours.Rank(from.String()),
	})
}

// Status says what this machine does for others.
func (d *Donor) Status() api.Donating {
	state := d.Owner.State()
	status := api.Donating{State: state.Phase.String(), Reason: state.Reason, Slots: d.Owner.Settings().Slots}
	status.Held = d.Owner.Settings().Hold.Holds(time.Now())
	if state.Phase == owner.Opened {
		if _, err := d.Confinement(); err != nil {
			status.State, status.Reason = owner.Closed.String(), err.Error()
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, s := range d.sessions {
		if s.mu.Lock(); s.own == nil {
			status.Guests += len(s.running)
		}
		s.mu.Unlock()
	}
	return status
}

// warn logs the failure of work that no user waits for. doing completes "could not".
func (d *Donor) warn(doing string, err error) {
	if err != nil {
		d.Log.Warn("could not "+doing, "error", err)
	}
}
