package network

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/circle"
	"zing/agent/wire"
	"zing/gridlet/wake"
)

const (
	pairProtocol = "/zing/pair/1"
	maxPairSize  = 4 << 10
	// confirmWait is how long the two owners have to compare the code.
	confirmWait = 3 * time.Minute
	// maxPairTries bounds the codes that a machine in the middle could draw in the hope of a match.
	maxPairTries = 8
)

// pairMessage is any step of the exchange. The caller commits to its nonce before it sees the other's, so
// that neither side, nor one in the middle, can choose the code.
type pairMessage struct {
	Name       string
	HasCircle  bool
	Commitment [sha256.Size]byte
	Nonce      [32]byte
	Agreed     bool
	Invite     string
}

// PairingState is how far a pairing has come.
type PairingState struct {
	Nearby []Nearby
	// With and Code are set while the owner is asked, and Agreed once they have said yes.
	With, Code string
	Agreed     bool
	// Problem is why the last try failed.
	Problem string
	// Joined is the circle that both are in at the end.
	Joined *circle.Info
}

// Pairing lets two machines on one network join by a short code that both owners compare. It is safe for concurrent use.
type Pairing struct {
	node *Node
	// circle is the one to invite to, or empty if there is none yet.
	circle  string
	ctx     context.Context
	stop    context.CancelFunc
	helpers sync.WaitGroup
	changed wake.Broadcast

	mu    sync.Mutex
	state PairingState
	tries int
	// answer is nil unless an exchange is under way.
	answer chan bool
}

// Pair announces this machine and looks for others, until the pairing is closed. name picks among several private circles.
func (n *Node) Pair(name string) (*Pairing, error) {
	if n.host.loopback {
		return nil, errors.New("this agent keeps to loopback; start it with `zing agent --listen " + ListenEverywhere + "`, or use an invite")
	}
	p, err := n.openPairing(name)
	if err != nil {
		return nil, err
	}
	n.upkeep() // It finds the addresses of sockets that have only just opened.
	if err := p.announce(); err != nil {
		p.Close()
		return nil, fmt.Errorf("can't announce this machine (%w); connect it to a network, or use an invite", err)
	}
	return p, nil
}

func (n *Node) openPairing(name string) (*Pairing, error) {
	private := slices.DeleteFunc(n.host.membership.Circles(), func(c circle.Info) bool { return c.Open })
	if name != "" {
		named, err := n.host.membership.FindCircle(name)
		if err != nil {
			return nil, err
		}
		private = []circle.Info{named}
	}
	p := &Pairing{node: n}
	if len(private) > 1 {
		return nil, errors.New("this machine is in several circles; name one with --circle")
	} else if len(private) == 1 {
		p.circle = private[0].ID
	}
	release, err := n.listen()
	if err != nil {
		return nil, err
	}
	if !n.pairing.CompareAndSwap(nil, p) {
		release()
		return nil, errors.New("this machine is being paired in another window or terminal; close that first")
	}
	p.ctx, p.stop = context.WithCancel(n.host.tasks.ctx)
	n.host.handleAnyone(pairProtocol, func(s Stream) {
		if !p.begin(func(answer <-chan bool) error { return p.exchange(s, false, answer) }) {
			_ = s.Reset()
		}
	})
	p.helpers.Go(func() {
		<-p.ctx.Done()
		n.host.RemoveStreamHandler(pairProtocol)
		release()
	})
	return p, nil
}

// Close ends the announcement and any exchange.
func (p *Pairing) Close() {
	p.mu.Lock()
	p.stop()
	p.mu.Unlock()
	p.helpers.Wait()
	p.node.pairing.CompareAndSwap(p, nil)
}

// Pairing returns the one that is open.
func (n *Node) Pairing() (*Pairing, error) {
	if p := n.pairing.Load(); p != nil {
		return p, nil
	}
	return nil, errors.New("the pairing has ended; start it again")
}

// State also returns a channel that is closed at its next change.
func (p *Pairing) State() (PairingState, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state, p.changed.Next()
}

func (p *Pairing) change(apply func(*PairingState)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	apply(&p.state)
	p.changed.Fire()
}

// Pick starts an exchange with a machine that is nearby.
func (p *Pairing) Pick(id string) error {
	state, _ := p.State()
	at := slices.IndexFunc(state.Nearby, func(other Nearby) bool { return other.ID.String() == id })
	if at < 0 {
		return errors.New("that machine is no longer there; open pairing on it again")
	}
	other, host := state.Nearby[at], p.node.host
	p.begin(func(answer <-chan bool) error {
		ctx, cancel := context.WithTimeout(p.ctx, dialTimeout)
		defer cancel()
		var s Stream
		err := host.dial(ctx, other.ID, other.Addrs)
		if err == nil {
			s, err = host.openStream(ctx, other.ID, pairProtocol)
		}
		if err != nil {
			return fmt.Errorf("%s doesn't answer; check that pairing is open there, and that no firewall blocks its port", other.Name)
		}
		return p.exchange(s, true, answer)
	})
	return nil
}

// Confirm takes the owner's word on a code. It counts only for the one that is on show.
func (p *Pairing) Confirm(code string, same bool) {
	p.change(func(state *PairingState) {
		if code != "" && code == state.Code && !state.Agreed {
			select {
			case p.answer <- same:
				state.Agreed = same
			default:
			}
		}
	})
}

// begin runs one exchange at a time.
func (p *Pairing) begin(exchange func(answer <-chan bool) error) (begun bool) {
	p.change(func(state *PairingState) {
		if p.tries >= maxPairTries {
			state.Problem = "too many tries have failed; close pairing and start it again"
		} else if begun = p.answer == nil && state.Joined == nil && p.ctx.Err() == nil; begun {
			answer := make(chan bool, 1)
			p.answer, p.tries, state.Problem = answer, p.tries+1, ""
			p.helpers.Go(func() { p.end(exchange(answer)) })
		}
	})
	return begun
}

func (p *Pairing) end(err error) {
	p.change(func(state *PairingState) {
		if p.answer, state.Code, state.Agreed = nil, "", false; err != nil {
			state.With, state.Problem = "", err.Error()
		}
	})
}

var errBrokeOff = errors.New("the other machine broke off; pick it again, on one machine only")

// exchange is the same on both sides but for who speaks first.
func (p *Pairing) exchange(s Stream, caller bool, answer <-chan bool) error {
	ctx, cancel := context.WithTimeout(p.ctx, confirmWait)
	defer cancel()
	defer s.Close()
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	theirs, code, err := p.agreeOnCode(s, caller)
	if err != nil {
		return errBrokeOff
	}
	name := plainName(theirs.Name)
	p.change(func(state *PairingState) { state.With, state.Code = name, code })

	refused := make(chan error, 1)
	p.helpers.Go(func() {
		verdict, err := wire.Read[pairMessage](s, maxPairSize)
		if err != nil || !verdict.Agreed {
			err = fmt.Errorf("the code was not confirmed on %s, so nothing has changed", name)
		}
		refused <- err
	})
	for range 2 {
		select {
		case err = <-refused:
		case same := <-answer:
			if err = wire.Write(s, pairMessage{Agreed: same}); !same {
				err = errors.New("the codes differ, so nothing has changed; another machine may have answered in its place")
			}
		case <-ctx.Done():
			err = errors.New("the code was not confirmed in time")
		}
		if err != nil {
			return err
		}
	}
	// The caller invites, unless only the other has a circle.
	enter := p.join
	if mine := p.circle != ""; mine != theirs.HasCircle && mine || mine == theirs.HasCircle && caller {
		enter = p.invite
	}
	joined, err := enter(ctx, s)
	if err == nil {
		p.change(func(state *PairingState) { state.Joined = &joined })
	}
	return err
}

func (p *Pairing) agreeOnCode(s Stream, caller bool) (theirs pairMessage, code string, err error) {
	membership := p.node.host.membership
	if err := s.SetDeadline(time.Now().Add(dialTimeout)); err != nil {
		return theirs, "", err
	}
	send := func(message pairMessage) { err = cmp.Or(err, wire.Write(s, message)) }
	receive := func() (message pairMessage) {
		if err == nil {
			message, err = wire.Read[pairMessage](s, maxPairSize)
		}
		return message
	}
	var nonce [32]byte
	_, _ = rand.Read(nonce[:]) // It never fails.
	self, other := membership.Self(), s.Conn().RemotePeer()
	hello := pairMessage{Name: membership.Name(self), HasCircle: p.circle != ""}
	if caller {
		hello.Commitment = sha256.Sum256(nonce[:])
		send(hello)
		theirs = receive()
		send(pairMessage{Nonce: nonce})
		code = shortCode(self, other, nonce, theirs.Nonce)
	} else {
		theirs, hello.Nonce = receive(), nonce
		send(hello)
		revealed := receive().Nonce
		if code = shortCode(other, self, revealed, nonce); sha256.Sum256(revealed[:]) != theirs.Commitment {
			err = errBrokeOff
		}
	}
	return theirs, code, cmp.Or(err, s.SetDeadline(time.Time{}))
}

// shortCode covers both identities, which the connection has proved.
func shortCode(caller, called peer.ID, first, second [32]byte) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s %x %x", pairProtocol, caller, called, first, second))
	number := binary.BigEndian.Uint64(sum[:]) % 1_000_000
	return fmt.Sprintf("%03d %03d", number/1000, number%1000)
}

func (p *Pairing) invite(ctx context.Context, s Stream) (none circle.Info, err error) {
	membership := p.node.host.membership
	if p.circle == "" {
		founded, err := membership.Create("", false)
		if err != nil {
			return none, err
		}
		p.circle = founded.ID
	}
	code, err := p.node.Invites.Create(ctx, InviteOptions{Circle: p.circle, Lifetime: confirmWait})
	if err != nil {
		return none, err
	}
	if wire.Write(s, pairMessage{Invite: code}) == nil {
		_, _ = wire.Read[pairMessage](s, maxPairSize) // The membership shows how it went.
	}
	if !membership.Shares(s.Conn().RemotePeer(), p.circle) {
		return none, errors.New("the other machine could not join; it says why")
	}
	return membership.FindCircle(p.circle)
}

func (p *Pairing) join(ctx context.Context, s Stream) (circle.Info, error) {
	message, err := wire.Read[pairMessage](s, maxPairSize)
	if err != nil {
		return circle.Info{}, errBrokeOff
	}
	return p.node.Invites.Join(ctx, message.Invite)
}
