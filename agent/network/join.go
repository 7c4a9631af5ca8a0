package network

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"zing/agent/circle"
	"zing/agent/wire"
)

const joinProtocol = "/zing/join/1"

// How long an invite to a private circle lasts.
const (
	DefaultInviteLifetime = 24 * time.Hour
	MaxInviteLifetime     = 90 * 24 * time.Hour
)

const (
	maxKnockSize = 256
	// headStart lets an invite's maker answer before the other members named in it.
	headStart = 300 * time.Millisecond
)

// refusals travel as their index, so no text of another machine's reaches the terminal.
var refusals = []error{circle.ErrUnknownInvite, circle.ErrUsedInvite, circle.ErrExpiredInvite, circle.ErrRemoved}

type knock struct{ Secret circle.Secret }

type knockAnswer struct {
	// Records is empty in a refusal.
	Records list[circle.Signed]
	Refusal int
}

// InviteOptions shape an invite. The zero value suits a machine in one circle or none.
type InviteOptions struct {
	// Circle is a circle's name or id.
	Circle   string
	Lifetime time.Duration
	// Address is an IP address, with or without a port, that is forwarded to this machine. It is remembered.
	Address string
}

// Invites makes and redeems invites.
type Invites struct{ n *Node }

// Create returns a code for Join. On a machine in no circle, it founds one.
func (i Invites) Create(ctx context.Context, options InviteOptions) (string, error) {
	n := i.n
	lifetime := cmp.Or(options.Lifetime, DefaultInviteLifetime)
	if lifetime < time.Second || lifetime > MaxInviteLifetime {
		return "", fmt.Errorf("an invite can last from a second to %d days, not %s", MaxInviteLifetime/(24*time.Hour), lifetime)
	}
	release, err := n.listen()
	if err != nil {
		return "", err
	}
	defer release()
	if err := n.setOutside(options.Address); err != nil {
		return "", err
	}
	chosen, err := n.membership.FindCircle(options.Circle)
	if errors.Is(err, circle.ErrNoCircle) && options.Circle == "" {
		if chosen, err = n.membership.Create("", false); err != nil {
			// Another invite may have founded it just now.
			if founded, again := n.membership.FindCircle(""); again == nil {
				chosen, err = founded, nil
			}
		}
	}
	if err != nil {
		return "", err
	}
	n.awaitMapping()
	secret, err := n.membership.Invite(chosen.ID, lifetime)
	if err != nil {
		return "", err
	}
	code := circle.Code{Secret: secret, Contacts: []circle.Contact{n.door(n.membership.Self(), chosen.ID, circle.MaxContactAddrs)}}
	for _, id := range n.tellNow(ctx, chosen.ID, n.standIns(chosen.ID)) {
		code.Contacts = append(code.Contacts, n.door(id, chosen.ID, 2))
	}
	return code.Text()
}

// standIns picks members who can honour an invite while its maker is asleep or behind a NAT.
func (n *Node) standIns(circleID string) []peer.ID {
	online := n.Connected(circleID)
	reachable := slices.DeleteFunc(slices.Clone(online), func(id peer.ID) bool { return !n.mayRelay(id, circleID) })
	if len(reachable) == 0 {
		return online[:min(len(online), 1)]
	}
	return reachable[:min(len(reachable), circle.MaxContacts-1)]
}

func (n *Node) door(id peer.ID, circleID string, limit int) circle.Contact {
	addrs := cardAddrs(n.membership.PeerRecord(id, circleID))
	for _, conn := range n.host.Network().ConnsToPeer(id) {
		if dialledDirectly(conn) {
			addrs = slices.Insert(addrs, 0, conn.RemoteMultiaddr())
		}
	}
	door := circle.Contact{ID: id}
	for _, addr := range addrs {
		if at := addrPort(addr); len(door.Addrs) < limit && !slices.Contains(door.Addrs, at) {
			door.Addrs = append(door.Addrs, at)
		}
	}
	return door
}

// Join presents an invite, and returns its circle once this machine is a member.
func (i Invites) Join(ctx context.Context, text string) (circle.Info, error) {
	n := i.n
	code, err := circle.ParseCode(text)
	if err != nil {
		return circle.Info{}, err
	}
	if code.Contacts[0].ID == n.membership.Self() {
		return circle.Info{}, errors.New("this invite was made on this machine; run `zing join` with it on the other one")
	}
	release, err := n.listen()
	if err != nil {
		return circle.Info{}, err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	var refusal error
	for id := range n.openDoors(ctx, code.Contacts) {
		joined, err := n.knock(ctx, id, code.Secret)
		if err == nil {
			n.settleIn(ctx, id, joined.ID)
			return joined, nil
		}
		if refusal = err; id == code.Contacts[0].ID && slices.Contains(refusals, err) {
			break
		}
	}
	return circle.Info{}, cmp.Or(refusal, n.unanswered(code))
}

// openDoors dials all the doors, and streams those that answer.
func (n *Node) openDoors(ctx context.Context, doors []circle.Contact) <-chan peer.ID {
	addrs := map[peer.ID][]ma.Multiaddr{}
	var ids []peer.ID
	for _, door := range doors {
		ids = append(ids, door.ID)
		for _, at := range door.Addrs {
			addrs[door.ID] = append(addrs[door.ID], overBoth(at)...)
		}
	}
	return n.stream(ctx, func(ctx context.Context, emit func(peer.ID)) {
		makerFirst, makerFailed := context.WithTimeout(ctx, headStart)
		defer makerFailed()
		eachAtOnce(ids, func(id peer.ID) error {
			if id != ids[0] {
				<-makerFirst.Done()
			}
			err := n.dialAt(ctx, id, addrs[id])
			if err == nil {
				emit(id)
			} else if id == ids[0] {
				makerFailed()
			}
			return err
		})
	})
}

func (n *Node) unanswered(code circle.Code) error {
	var tried []string
	remote := false
	for _, door := range code.Contacts {
		for _, at := range door.Addrs {
			tried = append(tried, at.String())
			remote = remote || !at.Addr().IsLoopback()
		}
	}
	advice := "check that `zing agent` runs on the inviting machine, and run `zing doctor` there"
	if n.local && remote {
		advice = "this agent keeps to loopback; start it with `zing agent --listen " + ListenEverywhere + "`"
	}
	return fmt.Errorf("no member answered at %s; %s", strings.Join(tried, ", "), advice)
}

func (n *Node) knock(ctx context.Context, id peer.ID, secret circle.Secret) (circle.Info, error) {
	s, err := n.newStream(ctx, id, joinProtocol)
	if err != nil {
		return circle.Info{}, err
	}
	var answer knockAnswer
	err = converse(ctx, s, exchangeTimeout, func() error {
		if err := wire.Write(s, knock{secret}); err != nil {
			return err
		}
		answer, err = wire.Read[knockAnswer](s, maxBatchSize)
		return err
	})
	switch {
	case err != nil:
		return circle.Info{}, fmt.Errorf("the member broke off (%w); try the same invite again", err)
	case len(answer.Records) > 0:
		return n.membership.Adopt(answer.Records)
	case answer.Refusal >= 0 && answer.Refusal < len(refusals):
		return circle.Info{}, refusals[answer.Refusal]
	}
	return circle.Info{}, errors.New("the member could not record the admission; see its agent's log")
}

// settleIn hands this machine's card to the door, so that the circle knows it by the time Join returns.
func (n *Node) settleIn(ctx context.Context, door peer.ID, circleID string) {
	n.upkeep()
	n.tellNow(ctx, circleID, []peer.ID{door})
}

func (n *Node) answerJoin(s Stream) {
	id := s.Conn().RemotePeer()
	err := converse(n.ctx, s, exchangeTimeout, func() error {
		request, err := wire.Read[knock](s, maxKnockSize)
		if err != nil {
			return err
		}
		records, err := n.membership.Admit(request.Secret, id)
		if err != nil {
			n.log.Debug("refused a machine that asked to join", "peer", id, "reason", err)
		}
		return wire.Write(s, knockAnswer{records, slices.Index(refusals, err)})
	})
	if err != nil {
		n.log.Debug("join failed", "peer", id, "error", err)
	}
}

// Remove takes a member, or this machine, out of a circle, and says how many others were
// online to be told. The rest hear of it from those.
func (n *Node) Remove(ctx context.Context, circleID string, member peer.ID) (int, error) {
	n.Settled(ctx)
	if member == n.membership.Self() {
		// Upkeep would hang up on everyone before the word is out.
		n.turn.Lock()
		defer n.turn.Unlock()
	}
	others := slices.DeleteFunc(n.Connected(circleID), func(id peer.ID) bool { return id == member })
	if err := n.membership.Remove(circleID, member); err != nil {
		return 0, err
	}
	n.tellNow(ctx, circleID, others)
	return len(others), nil
}

// setOutside remembers an address that is forwarded to this machine.
func (n *Node) setOutside(text string) error {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	endpoint := n.membership.Endpoint()
	at, err := netip.ParseAddrPort(text)
	if ip, notIP := netip.ParseAddr(text); notIP == nil {
		at, err = netip.AddrPortFrom(ip, n.port()), nil
	}
	if err != nil || at.Port() == 0 || at.Addr().IsUnspecified() {
		return fmt.Errorf("%q is not an address; give an IP address, with or without a port, as in 192.0.2.7:%d", text, n.port())
	}
	endpoint.Outside = at.String()
	return n.membership.SetEndpoint(endpoint)
}
