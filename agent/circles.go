package agent

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"zing/agent/api"
	"zing/agent/circle"
	"zing/agent/lease"
	"zing/agent/network"
	"zing/agent/view"
)

func (a *agent) circleRoutes(mux *http.ServeMux) {
	handleOwn(a, mux, api.Invite, a.invite)
	handleOwn(a, mux, api.Join, a.join)
	handleOwn(a, mux, api.Peers, a.peers)
	handleOwn(a, mux, api.Helpers, a.helpers)
	handleOwn(a, mux, api.Circles, a.circles)
	handleOwn(a, mux, api.Found, a.found)
	handleOwn(a, mux, api.Remove, a.remove)
	handleOwn(a, mux, api.Leave, a.leave)
	handleOwn(a, mux, api.Rename, a.rename)
	handleOwn(a, mux, api.RenamePeer, a.renamePeer)
	handleOwn(a, mux, api.Doctor, a.doctor)
}

var errSpare = errors.New("another zing command is using this machine's identity; let it end, or run `zing agent` so that commands can share it")

// handleOwn serves an endpoint that makes sense only with the machine's lasting identity.
func handleOwn[Request, Reply any](a *agent, mux *http.ServeMux, endpoint api.Endpoint[Request, Reply], handler func(context.Context, Request) (Reply, error)) {
	endpoint.Handle(mux, func(ctx context.Context, request Request) (reply Reply, err error) {
		if a.spare {
			return reply, errSpare
		}
		return handler(ctx, request)
	})
}

func (a *agent) describeCircle(c circle.Info) api.Circle {
	return api.Circle{ID: c.ID, Name: c.Name, Open: c.Open, Members: len(a.membership.Members(c.ID)) + 1, Online: len(a.node.Connected(c.ID)) + 1}
}

func (a *agent) invite(ctx context.Context, request api.InviteRequest) (api.Invitation, error) {
	code, err := a.node.Invites.Create(ctx, network.InviteOptions(request))
	if err != nil {
		return api.Invitation{}, err
	}
	chosen, err := a.membership.FindCircle(request.Circle)
	invitation := api.Invitation{Code: code, Circle: a.describeCircle(chosen), Range: api.ThisNetwork}
	for _, p := range a.node.Peers() {
		invitation.Known = append(invitation.Known, p.ID.String())
	}
	if !chosen.Open {
		invitation.Expires = time.Now().Add(cmp.Or(request.Lifetime, network.DefaultInviteLifetime)).Truncate(time.Second)
	}
	if reach := a.node.Reachability(); reach.LoopbackOnly {
		invitation.Range = api.ThisMachine
	} else if reach.Public || reach.Reachable || len(reach.Relays) > 0 {
		invitation.Range = api.Anywhere
	} else if reach.Mapping {
		invitation.Range = api.ThisNetworkSoFar
	}
	return invitation, err
}

func (a *agent) join(ctx context.Context, code string) (api.Circle, error) {
	joined, err := a.node.Invites.Join(ctx, code)
	return a.describeCircle(joined), err
}

func (a *agent) peers(ctx context.Context, _ api.Nothing) ([]api.Peer, error) {
	return a.helpers(ctx, "")
}

// helpers lists the peers, each with its reason not to run a program, or anything if that is empty.
func (a *agent) helpers(ctx context.Context, program string) ([]api.Peer, error) {
	request := lease.Request{Program: program}
	if app, err := a.library.AppFor(program); err == nil {
		request.App = app.Name
	}
	if view.Supported {
		request.View = view.ThisProcessor()
	}
	a.node.Survey(ctx)
	peers, members := []api.Peer{}, a.node.Peers()
	for i, standing := range a.pool.Standings(ctx, members, request) {
		p := members[i]
		listed := api.Peer{ID: p.ID.String(), Name: p.Name, Online: p.Online, Address: p.Address, Relayed: p.Relayed, Apps: standing.Apps, AnyProgram: standing.AnyProgram}
		listed.Reason, listed.Remedy, _ = strings.Cut(standing.Why, "; ")
		if p.Version != nil {
			listed.OtherVersion, listed.NeedsUpgrade = true, p.Version.Older
		}
		for _, shared := range a.membership.Common(p.ID) {
			listed.Circles = append(listed.Circles, shared.Name)
		}
		peers = append(peers, listed)
	}
	return peers, nil
}

func (a *agent) circles(ctx context.Context, _ api.Nothing) ([]api.Circle, error) {
	a.node.Survey(ctx)
	circles := []api.Circle{}
	for _, c := range a.membership.Circles() {
		circles = append(circles, a.describeCircle(c))
	}
	return circles, nil
}

func (a *agent) found(_ context.Context, wanted api.Circle) (api.Circle, error) {
	founded, err := a.membership.Create(wanted.Name, wanted.Open)
	return a.describeCircle(founded), err
}

func (a *agent) remove(ctx context.Context, membership api.Membership) ([]api.Removal, error) {
	member, err := a.membership.FindMember(membership.Member)
	if err != nil {
		return nil, err
	}
	if member == a.membership.Self() {
		return nil, errors.New("that is this machine; use `zing circle leave`")
	}
	circles := a.membership.Common(member)
	if membership.Circle != "" {
		chosen, err := a.membership.FindCircle(membership.Circle)
		if err != nil {
			return nil, err
		}
		circles = []circle.Info{chosen}
	} else if permitted := slices.DeleteFunc(slices.Clone(circles), func(c circle.Info) bool { return !a.membership.MayRemove(c.ID) }); len(permitted) > 0 {
		circles = permitted
	}
	var removals []api.Removal
	for _, c := range circles {
		name, others := a.membership.Name(member), len(a.membership.Members(c.ID))-1
		told, err := a.node.Remove(ctx, c.ID, member)
		if err != nil {
			return nil, err
		}
		removals = append(removals, api.Removal{Member: name, Circle: c.Name, Told: told, Untold: others - told})
	}
	return removals, nil
}

func (a *agent) leave(ctx context.Context, name string) (api.Removal, error) {
	chosen, err := a.membership.FindCircle(name)
	if err != nil {
		return api.Removal{}, err
	}
	self, others := a.membership.Self(), len(a.membership.Members(chosen.ID))
	told, err := a.node.Remove(ctx, chosen.ID, self)
	return api.Removal{Member: a.membership.Name(self), Circle: chosen.Name, Told: told, Untold: others - told}, err
}

func (a *agent) rename(_ context.Context, name string) (_ string, err error) {
	if name != "" {
		err = a.membership.SetName(name)
	}
	return a.membership.Name(a.membership.Self()), err
}

func (a *agent) renamePeer(ctx context.Context, wish api.Nickname) (string, error) {
	member, err := a.membership.FindMember(wish.Member)
	if err != nil {
		return "", err
	}
	if member == a.membership.Self() {
		return a.rename(ctx, wish.Name)
	}
	err = a.membership.SetNickname(member, wish.Name)
	return a.membership.Name(member), err
}
