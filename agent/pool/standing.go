package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/circle"
	"zing/agent/lease"
	"zing/agent/network"
	"zing/agent/wire"
)

// Every reason for a peer not to help is "CAUSE; REMEDY". A peer that answers gives its own, and these are for one that doesn't.
const (
	whyAway   = "it is asleep, off or out of reach; wake it, and check that Zing runs there and that no firewall blocks its port"
	whySilent = "it doesn't answer; wake it, and check that its agent is running"
)

// standingWait is how long a member has to say whether it would help.
const standingWait = 1500 * time.Millisecond

func whyBanned(until time.Time) string {
	return "it returned a wrong result, and gets no work until " + until.Format(time.DateOnly) + "; check its memory and its apps with `zing doctor` there"
}

// Standings asks each peer whether it would help with a request's program, or at all if that names none.
func (p *Pool) Standings(ctx context.Context, peers []network.Peer, request lease.Request) []lease.Standing {
	ctx, cancel := context.WithTimeout(ctx, standingWait)
	defer cancel()
	standings := make([]lease.Standing, len(peers))
	var asking sync.WaitGroup
	for i, member := range peers {
		switch until, banned := p.history.bannedUntil(member.ID.String()); {
		case banned:
			standings[i].Why = whyBanned(until)
		case member.Version != nil:
			standings[i].Why = member.Version.Why()
		case !member.Online:
			standings[i].Why = whyAway
		default:
			asking.Go(func() {
				var err error
				if standings[i], err = p.askStanding(ctx, member.ID, request); err != nil {
					standings[i] = lease.Standing{Why: whySilent}
				}
			})
		}
	}
	asking.Wait()
	return standings
}

func (p *Pool) askStanding(ctx context.Context, id peer.ID, request lease.Request) (standing lease.Standing, err error) {
	// A job goes to the private circles, so one of those counts if there is any.
	for _, shared := range p.config.Membership.Common(id) {
		if request.Circle == "" || !shared.Open {
			request.Circle = shared.ID
		}
	}
	stream, err := p.config.Node.Open(ctx, id, lease.StandingProtocol)
	if err != nil {
		return standing, err
	}
	defer stream.Close()
	defer context.AfterFunc(ctx, func() { _ = stream.Reset() })()
	errAsk := wire.Write(stream, request)
	standing, err = wire.Read[lease.Standing](stream, lease.MaxStanding)
	standing.Why = lease.Clip(standing.Why)
	return standing, errors.Join(errAsk, err)
}

// Absent lists the members of these circles that are not online, and so were not asked, each with its reason.
func (p *Pool) Absent(circles []circle.Info) (absent []Machine) {
	for _, member := range p.config.Node.Peers() {
		if member.Online || !slices.ContainsFunc(circles, func(c circle.Info) bool { return p.config.Membership.Shares(member.ID, c.ID) }) {
			continue
		}
		m := Machine{Name: member.Name, Why: whyAway}
		if m.Known.ID = member.ID.String(); member.Version != nil {
			m.Why = member.Version.Why()
		}
		absent = append(absent, m)
	}
	return absent
}

// Reasons says why each of these machines that has no session doesn't help. Those with one reason are named together.
func Reasons(machines []Machine) string {
	const mostReasons, mostNames = 4, 4
	var reasons []string
	names := map[string][]string{}
	for _, m := range machines {
		if m.Session != 0 && !m.Frozen || slices.Contains(names[m.Why], m.Name) {
			continue
		}
		if names[m.Why] = append(names[m.Why], m.Name); len(names[m.Why]) == 1 {
			reasons = append(reasons, m.Why)
		}
	}
	reasons = reasons[:min(len(reasons), mostReasons)]
	for i, why := range reasons {
		who := strings.Join(names[why][:min(len(names[why]), mostNames)], ", ")
		if more := len(names[why]) - mostNames; more > 0 {
			who += fmt.Sprintf(" and %d more", more)
		}
		reasons[i] = who + ": " + why
	}
	return strings.Join(reasons, ". ")
}
