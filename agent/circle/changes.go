package circle

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/libp2p/go-libp2p/core/peer"
)

// Reasons for which Admit turns a machine away.
var (
	ErrUnknownInvite = errors.New("the circle does not know this invite, or its maker has left; ask for a new one")
	ErrUsedInvite    = errors.New("this invite has been used, and each works once; ask for a new one")
	ErrExpiredInvite = errors.New("this invite has expired, or a member's clock is wrong; ask for a new one")
	ErrRemoved       = errors.New("this machine was removed from the circle")
)

var errNotMember = errors.New("this machine is not in that circle")

// Secret is the part of an invite that only its bearer knows.
type Secret [16]byte

func (s Secret) token() Hash { return sha256.Sum256(s[:]) }

// Create starts a circle. With no name it takes this machine's.
func (b *Membership) Create(name string, open bool) (Info, error) {
	b.writing.Lock()
	defer b.writing.Unlock()
	name, err := checkName(cmp.Or(name, b.ownName(b.current.Load())))
	if err != nil {
		return Info{}, err
	}
	if slices.ContainsFunc(b.Circles(), func(c Info) bool { return strings.EqualFold(c.Name, name) }) {
		return Info{}, fmt.Errorf("this machine is already in a circle called %q; choose another name", name)
	}
	e, err := sign(b.key, record{Author: b.self, Time: time.Now().UnixNano(), Founding: &founding{name, open}})
	if err != nil {
		return Info{}, err
	}
	r := newRoster(e)
	return r.info(), b.commit(r, []*entry{e})
}

// declare signs and commits records from this machine's seat. The caller holds b.writing.
func (b *Membership) declare(r *roster, records ...record) error {
	if !r.has(b.self) {
		return errNotMember
	}
	var entries []*entry
	for _, made := range records {
		made.Circle, made.Author, made.Time = r.founding.Circle, b.self, time.Now().UnixNano()
		made.Seat = cmp.Or(made.Seat, r.seats[b.self][0].hash)
		e, err := sign(b.key, made)
		if err != nil {
			return err
		}
		entries = append(entries, e)
	}
	next, added := r.with(entries)
	if len(added) < len(entries) {
		return fmt.Errorf("the circle is full at %d records; start a new one with `zing circle new`", MaxRecords)
	}
	return b.commit(next, added)
}

// Invite records an invite, which any member then honours: once and within its
// lifetime, or in an open circle any number of times and for good.
func (b *Membership) Invite(circleID string, lifetime time.Duration) (Secret, error) {
	b.writing.Lock()
	defer b.writing.Unlock()
	var secret Secret
	rand.Read(secret[:])
	r := b.roster(circleID)
	invite := invitation{Token: secret.token()}
	if r != nil && !r.founding.Founding.Open {
		invite.Expires = time.Now().Add(lifetime).Unix()
	}
	return secret, b.declare(r, record{Invitation: &invite})
}

// Admit seats the bearer of an invite and returns the circle's records for it to Adopt.
// A member that asks again, say after a lost answer, gets them without using anything up.
func (b *Membership) Admit(secret Secret, newcomer peer.ID) ([]Signed, error) {
	b.writing.Lock()
	defer b.writing.Unlock()
	token := secret.token()
	r, invite := b.findInvite(token)
	if invite == nil {
		return nil, ErrUnknownInvite
	}
	if !r.has(newcomer) {
		if err := r.honours(invite, newcomer); err != nil {
			return nil, err
		}
		if err := b.declare(r, record{Admission: &admission{newcomer, token}}); err != nil {
			return nil, err
		}
		r = b.roster(r.founding.Circle)
	}
	records := make([]Signed, 0, len(r.entries))
	for _, e := range r.entries {
		records = append(records, e.signed)
	}
	return records, nil
}

func (b *Membership) findInvite(token Hash) (*roster, *invitation) {
	var oldest *entry
	rosters := b.current.Load().rosters
	for _, r := range rosters {
		for _, e := range r.entries {
			if e.Invitation != nil && e.Invitation.Token == token && r.has(b.self) &&
				slices.Contains(r.seats[e.Author], r.entries[e.Seat]) && (oldest == nil || byAge(e, oldest) < 0) {
				oldest = e
			}
		}
	}
	if oldest == nil {
		return nil, nil
	}
	return rosters[oldest.Circle], oldest.Invitation
}

func (r *roster) honours(invite *invitation, newcomer peer.ID) error {
	if r.founding.Founding.Open {
		if r.expelled(newcomer) {
			return ErrRemoved
		}
		return nil
	}
	for _, e := range r.entries {
		if e.Admission != nil && e.Admission.Token == invite.Token {
			return ErrUsedInvite
		}
	}
	if time.Now().Unix() >= invite.Expires {
		return ErrExpiredInvite
	}
	return nil
}

// Adopt enters the circle whose records Admit returned on another machine.
func (b *Membership) Adopt(records []Signed) (Info, error) {
	entries, err := verified(records, nil)
	if err != nil {
		return Info{}, err
	}
	first := slices.IndexFunc(entries, func(e *entry) bool { return e.Founding != nil })
	if first < 0 {
		return Info{}, errors.New("the circle's records lack its founding")
	}
	b.writing.Lock()
	defer b.writing.Unlock()
	founding := entries[first]
	r, added := cmp.Or(b.roster(founding.Circle), newRoster(founding)).with(entries)
	if !r.has(b.self) {
		return Info{}, errors.New("the circle's records do not make this machine a member; ask for a new invite")
	}
	return r.info(), b.commit(r, append(added, founding))
}

// MayRemove says whether this machine can remove others from a circle.
func (b *Membership) MayRemove(circleID string) bool {
	r := b.roster(circleID)
	return r.has(b.self) && r.mayRemove(b.self)
}

// Remove takes a member out of a circle. Removing Self leaves it.
func (b *Membership) Remove(circleID string, member peer.ID) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	r := b.roster(circleID)
	switch {
	case !r.has(b.self):
		return errNotMember
	case !r.has(member):
		return fmt.Errorf("%s is not in the circle %s", b.Name(member), r.info().Name)
	case member != b.self && !r.mayRemove(b.self):
		return fmt.Errorf("%s is an open circle, where only the founder, %s, removes members", r.info().Name, b.Name(r.founding.Author))
	}
	var records []record
	for _, seat := range r.seats[member] {
		made := record{Removal: &removal{Seat: seat.hash}}
		for _, e := range r.entries {
			if r.mayRemove(b.self) && e.Seat == seat.hash && (e.Admission != nil || e.Removal != nil) {
				made.Removal.Keep = append(made.Removal.Keep, e.hash)
			}
		}
		if member == b.self {
			made.Seat = seat.hash
		}
		records = append(records, made)
	}
	return b.declare(r, records...)
}

// Publish replaces this machine's card in a circle if it has changed, or in any case if
// anew is set. It fills in the name.
func (b *Membership) Publish(circleID string, card PeerRecord, anew bool) error {
	b.writing.Lock()
	defer b.writing.Unlock()
	r := b.roster(circleID)
	if !r.has(b.self) {
		return errNotMember
	}
	card.Name = b.ownName(b.current.Load())
	last := r.member(b.self)
	if !anew && last.PeerRecord.equal(card) {
		return nil
	}
	return b.declare(r, record{Presence: &presence{last.Serial + 1, card}})
}
