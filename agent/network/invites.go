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

	p2p "github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/peer"
	ma "github.com/multiformats/go-multiaddr"

	"zing/agent/circle"
	"zing/agent/wire"
)

const joinProtocol = "/zing/join/1"

// How long an invite to a private circle lasts.
const (
	DefaultInviteLifetime = 24 * time.Hour
	maxInviteLifetime     = 90 * 24 * time.Hour
)

const (
	maxJoinSize = 256
	// headStart lets an invite's maker answer before the other members named in it.
	headStart = 300 * time.Millisecond
)

// refusals travel as their index, so no text of another machine's reaches the terminal.
var refusals = []error{circle.ErrUnknownInvite, circle.ErrUsedInvite, circle.ErrExpiredInvite, circle.ErrRemoved}

type joinRequest struct{ Secret circle.Secret }

type joinAnswer struct {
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
type Invites struct {
	node *Node
	host *stack
}

// Create returns a code for Join. On a machine in no circle, it founds one.
func (i *Invites) Create(ctx context.Context, options InviteOptions) (string, error) {
	lifetime := cmp.Or(options.Lifetime, DefaultInviteLifetime)
	if lifetime < time.Second || lifetime > maxInviteLifetime {
		return "", fmt.Errorf("an invite can last from a second to %d days, not %s", maxInviteLifetime/(24*time.Hour), lifetime)
	}
	release, err := i.node.listen()
	if err != nil {
		return "", err
	}
	defer release()
	if err := i.setExternalAddress(options.Address); err != nil {
		return "", err
	}
	chosen, err := i.host.membership.FindCircle(options.Circle)
	if errors.Is(err, circle.ErrNoCircle) && options.Circle == "" {
		if chosen, err = i.host.membership.Create("", false); err != nil {
			// Another invite may have founded it just now.
			if founded, again := i.host.membership.FindCircle(""); again == nil {
				chosen, err = founded, nil
			}
		}
	}
	if err != nil {
		return "", err
	}
	i.node.awaitMapping()
	secret, err := i.host.membership.Invite(chosen.ID, lifetime)
	if err != nil {
		return "", err
	}
	code := circle.Code{Secret: secret, Contacts: []circle.Contact{i.contact(i.host.membership.Self(), chosen.ID, circle.MaxContactAddrs)}}
	// Other members can honour the invite while its maker is asleep or behind a NAT.
	others, most := i.node.links.relayCandidates(chosen.ID), circle.MaxContacts-1
	if len(others) == 0 {
		others, most = i.node.Connected(chosen.ID), 1
	}
	for _, id := range i.node.gossip.pushNow(ctx, chosen.ID, others[:min(len(others), most)]) {
		code.Contacts = append(code.Contacts, i.contact(id, chosen.ID, 2))
	}
	return code.Text()
}

func (i *Invites) contact(id peer.ID, circleID string, limit int) circle.Contact {
	addrs := recordAddrs(i.host.membership.PeerRecord(id, circleID))
	for _, conn := range i.host.Network().ConnsToPeer(id) {
		if direct(conn) && conn.Stat().Direction == p2p.DirOutbound {
			addrs = slices.Insert(addrs, 0, conn.RemoteMultiaddr())
		}
	}
	contact := circle.Contact{ID: id}
	for _, addr := range addrs {
		if at := addrPort(addr); len(contact.Addrs) < limit && !slices.Contains(contact.Addrs, at) {
			contact.Addrs = append(contact.Addrs, at)
		}
	}
	return contact
}

// Join presents an invite, and returns its circle once this machine is a member.
func (i *Invites) Join(ctx context.Context, text string) (circle.Info, error) {
	code, err := circle.ParseCode(text)
	if err != nil {
		return circle.Info{}, err
	}
	if code.Contacts[0].ID == i.host.membership.Self() {
		return circle.Info{}, errors.New("this invite was made on this machine; run `zing join` with it on the other one")
	}
	release, err := i.node.listen()
	if err != nil {
		return circle.Info{}, err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	var refusal error
	for id := range i.dialContacts(ctx, code.Contacts) {
		joined, err := i.redeem(ctx, id, code.Secret)
		if err == nil {
			// The circle has this machine's peer record by the time that Join returns.
			i.node.upkeep()
			i.node.gossip.pushNow(ctx, joined.ID, []peer.ID{id})
			return joined, nil
		}
		if refusal = err; id == code.Contacts[0].ID && slices.Contains(refusals, err) {
			break
		}
	}
	return circle.Info{}, cmp.Or(refusal, i.unanswered(code))
}

// dialContacts dials all the contacts, and streams those that answer.
func (i *Invites) dialContacts(ctx context.Context, contacts []circle.Contact) <-chan peer.ID {
	addrs := map[peer.ID][]ma.Multiaddr{}
	var ids []peer.ID
	for _, contact := range contacts {
		ids = append(ids, contact.ID)
		for _, at := range contact.Addrs {
			addrs[contact.ID] = append(addrs[contact.ID], tcpAndQUIC(at)...)
		}
	}
	return i.host.tasks.stream(ctx, func(ctx context.Context, emit func(peer.ID)) {
		makerFirst, makerFailed := context.WithTimeout(ctx, headStart)
		defer makerFailed()
		inParallel(ids, func(id peer.ID) error {
			if id != ids[0] {
				<-makerFirst.Done()
			}
			err := i.host.dial(ctx, id, addrs[id])
			if err == nil {
				emit(id)
			} else if id == ids[0] {
				makerFailed()
			}
			return err
		})
	})
}

func (i *Invites) unanswered(code circle.Code) error {
	var tried []string
	remote := false
	for _, contact := range code.Contacts {
		for _, at := range contact.Addrs {
			tried = append(tried, at.String())
			remote = remote || !at.Addr().IsLoopback()
		}
	}
	advice := "check that `zing agent` runs on the inviting machine, and run `zing doctor` there"
	if i.host.loopback && remote {
		advice = "this agent keeps to loopback; start it with `zing agent --listen " + ListenEverywhere + "`"
	}
	return fmt.Errorf("no member answered at %s; %s", strings.Join(tried, ", "), advice)
}

func (i *Invites) redeem(ctx context.Context, id peer.ID, secret circle.Secret) (circle.Info, error) {
	s, err := i.host.openStream(ctx, id, joinProtocol)
	if err != nil {
		return circle.Info{}, err
	}
	var answer joinAnswer
	err = converse(ctx, s, func() error {
		if err := wire.Write(s, joinRequest{secret}); err != nil {
			return err
		}
		answer, err = wire.Read[joinAnswer](s, maxBatchSize)
		return err
	})
	switch {
	case err != nil:
		return circle.Info{}, fmt.Errorf("the member broke off (%w); try the same invite again", err)
	case len(answer.Records) > 0:
		return i.host.membership.Adopt(answer.Records)
	case answer.Refusal >= 0 && answer.Refusal < len(refusals):
		return circle.Info{}, refusals[answer.Refusal]
	}
	return circle.Info{}, errors.New("the member could not record the admission; see its agent's log")
}

func (i *Invites) answer(s Stream) {
	id := s.Conn().RemotePeer()
	err := converse(i.host.tasks.ctx, s, func() error {
		request, err := wire.Read[joinRequest](s, maxJoinSize)
		if err != nil {
			return err
		}
		records, err := i.host.membership.Admit(request.Secret, id)
		if err != nil {
			i.host.log.Debug("refused a machine that asked to join", "peer", id, "reason", err)
		}
		return wire.Write(s, joinAnswer{records, slices.Index(refusals, err)})
	})
	if err != nil {
		i.host.log.Debug("join failed", "peer", id, "error", err)
	}
}

// setExternalAddress remembers an address that is forwarded to this machine.
func (i *Invites) setExternalAddress(text string) error {
	if text = strings.TrimSpace(text); text == "" {
		return nil
	}
	endpoint := i.host.membership.Endpoint()
	at, err := netip.ParseAddrPort(text)
	if ip, notIP := netip.ParseAddr(text); notIP == nil {
		at, err = netip.AddrPortFrom(ip, i.host.port()), nil
	}
	if err != nil || at.Port() == 0 || at.Addr().IsUnspecified() {
		return fmt.Errorf("%q is not an address; give an IP address, with or without a port, as in 192.0.2.7:%d", text, i.host.port())
	}
	endpoint.Outside = at.String()
	return i.host.membership.SetEndpoint(endpoint)
}
