package donate

import (
	"errors"
	"fmt"
	"os"

	"github.com/libp2p/go-libp2p/core/peer"

	"zing/agent/lease"
	"zing/agent/owner"
)

// admit decides on a job's request.
func (d *Donor) admit(s *session, request lease.Request) (leave func(), err error) {
	leave = func() {}
	env, library, noView := os.Environ(), d.Library, errors.ErrUnsupported
	if s.own != nil {
		env, library = s.own.Env, s.own.Library
	} else {
		noView = d.whyNoView(request)
		// The offer is made even if the owner is busy, which is when they can answer it.
		if err := d.offerDescriptor(s, request); err != nil && noView != nil {
			return nil, err
		}
		admission, err := d.admitGuest(s.peer, request)
		if err != nil {
			return nil, err
		}
		s.admission, leave = admission, admission.Leave
		library = d.versions.libraryFor(library, s.peer, request)
	}
	if noView == nil {
		s.program, s.queue.terms.Fingerprint = broughtProgram(library, request), lease.ViewFingerprint
	} else if s.program, err = d.resolve(library, request, env, s.own != nil); err == nil && !s.inPlace() {
		s.queue.terms.Fingerprint, err = d.prove(s.ctx, s.program, env)
	}
	if noView != nil && !errors.Is(noView, errors.ErrUnsupported) {
		if s.queue.terms.NoView = noView.Error(); err != nil {
			err = fmt.Errorf("%w; %w", err, noView)
		}
	}
	if err != nil && !s.inPlace() {
		leave()
		return nil, &lease.Refusal{Why: err.Error()}
	}
	if request.Describe {
		s.queue.terms.Advert = d.advert(d.probes.version(s.program))
	}
	if s.program.app != nil {
		s.queue.terms.Overlap = s.program.app.Overlap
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

func (d *Donor) admitGuest(from peer.ID, request lease.Request) (*owner.Admission, error) {
	guest, err := d.guest(from, request)
	if err != nil {
		return nil, err
	}
	if guest.Stranger && request.App == "" {
		return nil, &lease.Refusal{Why: "an open circle runs described apps only"}
	}
	return d.Owner.Admit(guest)
}

func (d *Donor) guest(from peer.ID, request lease.Request) (owner.Guest, error) {
	in, err := d.Membership.FindCircle(request.Circle)
	if err != nil || !d.Membership.Shares(from, in.ID) {
		return owner.Guest{}, &lease.Refusal{Why: "it doesn't know this machine as a member of the circle yet", Passing: true}
	}
	return owner.Guest{
		Peer: from.String(), Circle: in.Name, Stranger: in.Open, Job: request.Job, App: request.App, Program: request.Program,
		Rank: d.Favours.Rank(from.String()),
	}, nil
}
